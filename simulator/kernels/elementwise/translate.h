// From ops to terms. Both functions run below arena_guard().
#pragma once

#include "simulator/kernels/elementwise/term.h"

// The result of an element-wise op, given a term for each operand.
Term *translate_elementwise(Graph *graph, const Op *op, Term *const *operands);

// Fills in a term for each result of `region`, given one for each parameter. formula_compile()
// says what the region may hold.
MUST_USE Status *translate_region(Graph *graph, const Region *region, Term *const *parameters,
                                  Term **results);
