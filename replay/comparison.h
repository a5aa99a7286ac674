// Pairs the programs of two summaries, and says whether their service times have changed.
#pragma once

#include "replay/summary.h"

// Five samples are the fewest whose range holds the median with more than 90% confidence.
enum { MIN_SAMPLES = 5 };

// From the worst to the least notable.
typedef enum Verdict {
  VERDICT_REGRESSED,
  VERDICT_INCONCLUSIVE,
  VERDICT_IMPROVED,
  VERDICT_UNCHANGED,
  VERDICT_TOO_FEW_SAMPLES,
  VERDICT_NEW,
  VERDICT_MISSING,
  VERDICT_COUNT,
} Verdict;

extern const char *const verdict_names[VERDICT_COUNT];

typedef struct ProgramPair {
  const char *name;            // The later one.
  const ProgramSummary *base;  // NULL for a new program.
  const ProgramSummary *next;  // NULL for a missing one.
  bool recompiled;             // They share a name but not a fingerprint.
  double change;               // Of the median: 0.1 is 10% slower.
  Verdict verdict;
} ProgramPair;

typedef struct TimeComparison {
  Verdict verdict;     // Regressed, inconclusive, improved or unchanged.
  const char *reason;  // Why it is inconclusive, else NULL.
  ProgramPair *pairs;  // Of the programs that ran, the worst first.
  size_t pair_count;
} TimeComparison;

// A change counts if it is above `threshold`, a fraction. The comparison is in `arena`, and borrows
// from the summaries. Needs no guard.
MUST_USE Status *comparison_make(Arena *arena, const Summary *base, const Summary *next,
                                 double threshold, TimeComparison *comparison);
