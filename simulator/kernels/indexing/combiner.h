// The region of a scatter or a windowed reduction, with loops of its own for the commonest ones.
#pragma once

#include "simulator/kernels/elementwise/formula.h"
#include "simulator/kernels/indexing/loops.h"
#include "simulator/kernels/scratch.h"

// Never changes once it is prepared, so any thread may use it.
typedef struct Combiner {
  int count;  // Of results. The region has twice as many parameters.
  const ElementType *types;
  const Formula *formula;
  const CombinerLoops *loops;  // May be NULL.
  bool assigns;                // The results are the second half of the parameters.
} Combiner;

// Both run below arena_guard().
MUST_USE Status *combiner_prepare(Arena *arena, const Region *region, Combiner *combiner);

// Makes plain arithmetic on floats of under 32 bits take and give f32 instead.
MUST_USE Status *combiner_widen(Arena *arena, Combiner *combiner);

// What one thread needs to run a combiner's formula.
typedef struct CombinerScratch {
  void *formula;
  const void **inputs;
} CombinerScratch;

// Ready for up to `longest` elements at a time.
CombinerScratch combiner_take_scratch(const Combiner *combiner, Scratch *scratch, int64_t longest);

// Each list has a dense array for each result. `results` may be `left` or `right`.
void combiner_run(const Combiner *combiner, CombinerScratch scratch, int64_t count,
                  void *const *left, void *const *right, void *const *results);
