// Kernels that the planner uses for no op, or for only a part of one.
#pragma once

#include "simulator/kernels/kernel.h"

// Copies its one operand to its one result.
extern const Kernel copy_kernel;

// Fills a result of one dimension with 0, 1, 2 and so on.
extern const Kernel iota_kernel;

// Into and out of a nested shard_map. The op's `manual.operand_shardings` is the one array's
// sharding.
extern const Kernel take_shard_kernel;
extern const Kernel join_shards_kernel;
