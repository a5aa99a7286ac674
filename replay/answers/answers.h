// The trace:// back end, which answers from a recording. See docs/reference/offline.md.
#pragma once

#include "driver/driver.h"
#include "driver/uri.h"

// The URI's target is the trace's path. Options other than its own are the simulator's.
MUST_USE Status *answers_open(const Uri *uri, Driver **driver);

// Where answers have come from, in all of the process's trace:// drivers so far.
typedef struct AnswerTally {
  int64_t recorded_runs;
  int64_t simulated_runs;   // That the trace lacks.
  int64_t recomputed_runs;  // That it has, without a result that was needed.
  int64_t recorded_reads;   // Downloads. Those of what the client uploaded are in neither count.
  int64_t simulated_reads;
  int64_t misses;  // Requests that failed because the trace lacks them.
} AnswerTally;

// Any thread may call these two.
AnswerTally answers_tally(void);

// The message of the last miss, cut short if need be; empty if there was none.
void answers_last_miss(char *text, size_t size);
