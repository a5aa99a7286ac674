// What comparison.c shares with the gates by time and by cost. All of it runs below the guard of
// the gate's arena.
#pragma once

#include "replay/comparison.h"
#include "replay/pairing.h"

typedef struct Gate {
  Arena *arena;
  const Summary *base;
  const Summary *next;
  ComparisonOptions options;
  ProgramPairs pairs;
  Verdicts *comparison;
  bool seen[VERDICT_COUNT];  // Among the rows.
  const char *doubt;         // Why it cannot pass although no row has regressed, or NULL.
} Gate;

// Each fills in the comparison's rows, `seen` and `doubt`. Either may set the comparison's reason,
// which makes it inconclusive whatever the rows say.
MUST_USE Status *gate_by_time(Gate *gate);
void gate_by_cost(Gate *gate);

#define GATE_WARN(gate, ...)                                                                   \
  ARENA_APPEND((gate)->arena, (gate)->comparison->warnings, (gate)->comparison->warning_count, \
               arena_printf((gate)->arena, __VA_ARGS__))

// A total over all the runs of `summary`, for one.
static inline double per_run(const Summary *summary, double total) {
  return total / (double)summary->runs.count;
}

static inline double compiles_per_job(const Summary *summary) {
  return (double)summary->compiles.count / summary->job_count;
}
