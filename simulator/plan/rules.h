// What the planner knows of each op but those of control flow, which inline.c handles.
#pragma once

#include "simulator/plan/planner.h"

// Gives a node for each result of an op, of which at least one has elements unless it has effects.
typedef Status *Lowering(Planner *planner, const Op *op, Node *const *operands, Node **results);

// Whether an op may be taken for an equal one, or be moved out of a loop.
typedef enum Mobility {
  MOBILITY_NONE,
  MOBILITY_COMPUTED,  // It cannot fail, has no effects, and gives the same on any device.
  MOBILITY_FREE,      // The same, and its result needs little or no memory of its own.
} Mobility;

typedef struct OpRule {
  Lowering *lower;
  Mobility mobility;
  bool is_cheap;  // A fusion may compute it again, rather than read it from memory.
  // From ops.def:
  const Kernel *kernel;
  AttributeKind attributes;
} OpRule;

OpRule op_rule(OpCode code);

Lowering lower_constant, lower_identity, lower_kernel, lower_map, lower_view;  // lower.c
Lowering lower_elementwise, lower_reduce;                                      // simplify.c
Lowering lower_iota;                                                           // ramp.c
Lowering lower_product;                                                        // dot.c
