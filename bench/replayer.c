// What the replayer costs for each entry, against a driver that answers at once.
//
// Usage: replayer [ENTRIES]
#include "replay/replayer.h"

#include <stdlib.h>

#include "bench/figure.h"
#include "bench/workload.h"

enum { DEFAULT_ENTRIES = 300000, ROUNDS = 5, TARGET_NS = 2000 };

int main(int argc, char **argv) {
  int64_t entries = argc > 1 ? strtoll(argv[1], NULL, 10) : DEFAULT_ENTRIES;
  if (entries < ENTRIES_PER_STEP) {
    require(status_new(STATUS_INVALID_ARGUMENT, "ENTRIES must be at least %d", ENTRIES_PER_STEP));
  }
  workload_record(entries);
  Trace *trace = NULL;
  require(trace_open(scratch_path(), &trace));
  double direct[ROUNDS];
  double measured[ROUNDS];
  double total[ROUNDS];
  double own_thread[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    int64_t start = thread_time();
    workload_run_small(idle_driver(), entries);
    direct[round] = (double)(thread_time() - start) / (double)entries;
    ReplayResult result;
    start = thread_time();
    require(replay_trace(trace, idle_driver(), &(ReplayOptions){0}, &result));
    own_thread[round] = (double)(thread_time() - start) / (double)result.entries;
    require(result.first.difference);
    measured[round] = (double)result.times.measured / (double)result.measured_entries;
    total[round] = (double)result.times.total / (double)result.entries;
  }
  trace_close(trace);
  const char *peer = "the same calls, made directly";
  double bare = median(direct, ROUNDS);
  bool met = figure_report((Figure){"replaying, on the clock", median(measured, ROUNDS), "ns/entry",
                                    AT_MOST, TARGET_NS, peer, bare});
  met &= figure_report((Figure){"replaying, processor time of the replaying thread",
                                median(own_thread, ROUNDS), "ns/entry", AT_MOST, TARGET_NS, peer,
                                bare});
  met &= figure_report((Figure){"replaying, with all waits for reading", median(total, ROUNDS),
                                "ns/entry", AT_MOST, TARGET_NS, peer, bare});
  return !met;
}
