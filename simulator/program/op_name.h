// Ops by name, and in messages.
#pragma once

#include "simulator/program/ir.h"

// OP_UNKNOWN for a name that no row of ops.def has. StableHLO names lack dialect and version.
OpCode op_from_stablehlo_name(const char *name);
OpCode op_from_hlo_name(const char *name);

// "dot_general"; for a custom call its target, and for an unknown op its own name.
const char *op_name(const Op *op);

// Consumes `status`, and puts the op's name and source line before it. Success stays success.
MUST_USE Status *op_blame(const Op *op, Status *status);

// Whether the op's row has the kernel `elementwise`.
static inline bool op_is_elementwise(OpCode code) {
  return code < OP_CONSTANT;
}
