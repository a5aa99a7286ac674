// Applies the reducer of a fusion to dense arrays, as a tree that keeps its operands in order.
//
// A reducer of k values works on bundles: k arrays of as many elements, one for each value.
#pragma once

#include "simulator/kernels/elementwise/formula.h"

typedef const void *const *Bundle;

// Never changes once it is prepared, so any thread may use it, with scratch of its own.
typedef struct Reducer {
  int count;                 // Of values.
  const ElementType *types;  // That they accumulate in.
  int64_t cost;              // Of combining two elements: roughly, in additions.
  size_t scratch_bytes;      // A multiple of 64, as the alignment of scratch must be.
  // Private:
  const Formula *formula;
  const Loop *loop;  // In place of the formula, if that is one commutative op.
  Fold *fold;        // May be NULL even so.
  int64_t capacity;
  int64_t total_capacity;
  int level_count;
  size_t arguments, tables, counts;  // Offsets in scratch, which begins with the formula's.
  size_t *arrays;                    // The same, for each array of each bundle in scratch.
} Reducer;

// The sizes that a reducer is made for.
typedef struct ReducerLimits {
  int64_t capacity;        // The most elements in the input of reducer_collapse().
  int64_t total_capacity;  // The most elements in a running total.
  int64_t additions;       // The most calls of reducer_add() for one total.
} ReducerLimits;

// Runs below arena_guard().
MUST_USE Status *reducer_prepare(Arena *arena, const Region *region, ReducerLimits limits,
                                 Reducer *reducer);

// Readies `scratch` for the functions below. The bundles that they return lie in it.
void reducer_begin(const Reducer *reducer, void *scratch);

// Reduces arrays of dimensions [groups, length, width] to [groups, width]. The result is good until
// the next call, and may be `values` itself.
Bundle reducer_collapse(const Reducer *reducer, void *scratch, Bundle values, int64_t groups,
                        int64_t length, int64_t width);

// Adds `values` at the right of a running total of `count` elements.
void reducer_add(const Reducer *reducer, void *scratch, Bundle values, int64_t count);

// Ends a running total, which is good until the next addition. NULL if nothing was added.
Bundle reducer_total(const Reducer *reducer, void *scratch, int64_t count);

// Puts a bundle of single elements, the `initial` values, at the left of each element of `values`.
// If that is NULL it just repeats them. The result is good until the next call of any function.
Bundle reducer_start_from(const Reducer *reducer, void *scratch, Bundle initial, Bundle values,
                          int64_t count);
