// Says whether a change has made a job slower or dearer. See docs/reference/comparing.md.
#pragma once

#include "replay/summary.h"
#include "replay/verdicts.h"

typedef struct ComparisonOptions {
  Measure measure;
  double threshold;        // The least change that counts, as a fraction.
  double count_threshold;  // By cost: the same for compiles, launches and round trips.
  double error_rate;       // By time: the chance that any of the intervals misses.
} ComparisonOptions;

// Each summary has at least one trace, and by cost has followed memory. The comparison is in
// `arena` and borrows from them. The caller fills in its labels and flags. Needs no guard.
MUST_USE Status *comparison_make(Arena *arena, const Summary *base, const Summary *next,
                                 ComparisonOptions options, Verdicts *comparison);
