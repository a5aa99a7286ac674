// A stable merge sort for any comparator. One that is inconsistent still gives a permutation.
#pragma once

#include "simulator/kernels/scratch.h"

// One thread's. It lives in that thread's scratch, and borrows the rest.
typedef struct Merger {
  const Formula *comparator;
  const ElementType *types;  // Of the operands.
  int count;
  void *formula_scratch;
  void **inputs;
} Merger;

Merger merger_take(const Formula *comparator, const ElementType *types, int count,
                   Scratch *scratch);

// Each of `operands` is a dense [line_count, length]. Lists, for each line, the positions of its
// elements in order. `order` and `spare` are as long as an operand.
void merger_order(const Merger *merger, void *const *operands, int64_t line_count, int64_t length,
                  int64_t *order, int64_t *spare);
