// From ops to terms. Translating runs below arena_guard().
#pragma once

#include "simulator/kernels/elementwise/term.h"

// Whether the op gives each element's position. Only the planner writes an iota of no dimensions.
static inline bool op_is_position(const Op *op) {
  return op->code == OP_IOTA && op->results[0]->shape.rank == 0;
}

// The result of an element-wise op, given a term for each operand.
Term *translate_elementwise(Graph *graph, const Op *op, Term *const *operands);

// Fills in a term for each result of `region`, given one for each parameter. formula_compile()
// says what the region may hold.
MUST_USE Status *translate_region(Graph *graph, const Region *region, Term *const *parameters,
                                  Term **results);
