// Combines updates into scattered places, some of which may be the same, as if one at a time.
#pragma once

#include "simulator/kernels/indexing/combiner.h"
#include "simulator/kernels/indexing/offsets.h"

// The shortest run that is worth a call of the formula.
enum { UPDATER_LONG_RUN = 16 };

// One thread's. It lives in that thread's scratch, and borrows the combiner.
typedef struct Updater {
  const Combiner *combiner;
  int64_t length;  // Of each run.
  CombinerScratch scratch;
  void **old_values;
  void **new_values;
} Updater;

// For at most `count` runs at a time.
Updater updater_take(const Combiner *combiner, int64_t length, int64_t count, Scratch *scratch);

// Applies at most OFFSET_BATCH runs. There is a dense target and source for each of the combiner's
// results.
void updater_apply(const Updater *updater, int64_t count, const Tensor *targets,
                   const int64_t *target_offsets, const Tensor *sources,
                   const int64_t *source_offsets);
