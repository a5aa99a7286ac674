// The custom calls that stand for ops of the IR.
#pragma once

#include "simulator/program/ir.h"

// What a reader found in a custom call's configuration. Only borrowed for the call.
typedef struct CustomCallConfig {
  Bytes text;             // `backend_config`, if that is a string.
  bool sharded;           // The program has several partitions.
  int64_t reduction_dim;  // From the dictionary of an ApproxTopK; else -1.
} CustomCallConfig;

// Turns `op`, an OP_CUSTOM_CALL with all its operands, results and called computations, into the op
// that its target stands for. Its results stay the same values. Leaves any other target as it is.
// The op need not be valid. The caller blames the op for an error.
MUST_USE Status *custom_call_resolve(Op *op, CustomCallConfig config);
