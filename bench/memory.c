// The peak memory of recording and of replaying a trace, and of one that is ten times as long.
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/figure.h"
#include "bench/workload.h"
#include "recorder/shim.h"
#include "replay/replayer.h"

enum { SHORT_TRACE = 1000000, LONG_TRACE = 10 * SHORT_TRACE };

// Peak memory varies from run to run by about one of the queue's blocks, of 1 MiB.
#define ALLOWANCE_MIB 2.0

static void record(int64_t entries) {
  Driver *shim = NULL;
  require(shim_create(idle_driver(), &(ShimOptions){scratch_path(), .overwrite = true}, &shim));
  workload_run_small(shim, entries);
  require(shim_finish(shim));
}

static void replay(int64_t entries) {
  Trace *trace = NULL;
  ReplayOptions options = {.verify = true, .tolerances = tolerances_default()};
  ReplayResult result;
  require(trace_open(scratch_path(), &trace));
  require(replay_trace(trace, idle_driver(), &options, &result));
  require(result.first.difference);
  if (result.compared != entries / ENTRIES_PER_STEP) {
    require(status_new(STATUS_INTERNAL, "the replay did not verify every step"));
  }
  figure_report((Figure){entries == LONG_TRACE ? "replaying 10 million entries with verification"
                                               : "replaying 1 million entries with verification",
                         (double)result.times.total / (double)result.entries, "ns/entry"});
}

// The peak resident size, in MiB, of a process that does nothing else.
static double peak_memory(void (*work)(int64_t entries), int64_t entries) {
  pid_t child = fork();
  if (child == 0) {
    work(entries);
    _exit(0);
  }
  int status = 0;
  struct rusage usage;
  if (child < 0 || wait4(child, &status, 0, &usage) != child || status != 0) exit(2);
  return (double)usage.ru_maxrss / 1024;
}

static bool report(const char *name, double long_trace, double short_trace) {
  return figure_report((Figure){name, long_trace, "MiB", AT_MOST, short_trace + ALLOWANCE_MIB,
                                "1 million entries", short_trace});
}

int main(void) {
  scratch_path();  // Named here, so that the children share it.
  double record_short = peak_memory(record, SHORT_TRACE);
  double replay_short = peak_memory(replay, SHORT_TRACE);
  double record_long = peak_memory(record, LONG_TRACE);
  double replay_long = peak_memory(replay, LONG_TRACE);
  bool met = report("peak memory, recording 10 million entries", record_long, record_short);
  met &= report("peak memory, replaying 10 million entries", replay_long, replay_short);
  return !met;
}
