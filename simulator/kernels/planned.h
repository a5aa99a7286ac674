// Kernels that the planner uses for no op, or for only a part of one.
#pragma once

#include "simulator/kernels/kernel.h"

// Copies its one operand to its one result.
extern const Kernel copy_kernel;

// Fills a result of one dimension with 0, 1, 2 and so on.
extern const Kernel iota_kernel;
