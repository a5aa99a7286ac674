// The peak memory of recording and of replaying a trace, and of one that is ten times as long.
//
// Usage: memory [ENTRIES], for the longer trace; 10 million by default.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/figure.h"
#include "bench/workload.h"
#include "recorder/shim.h"
#include "replay/replayer.h"

// The shorter trace must still fill the queue, which holds 65,536 entries.
enum { DEFAULT_ENTRIES = 10000000, LEAST_ENTRIES = 2000000, NAME_SIZE = 96 };

// Peak memory varies from run to run by about one of the queue's blocks, of 1 MiB.
#define ALLOWANCE_MIB 2.0

static void record_with(int64_t entries, CaptureOptions capture) {
  Driver *shim = NULL;
  TraceOptions options = {scratch_path(), .overwrite = true, .capture = capture};
  require(shim_create(idle_driver(), &options, &shim));
  workload_run_small(shim, entries);
  require(shim_finish(shim));
}

static void record(int64_t entries) {
  record_with(entries, (CaptureOptions){0});
}

// All but the last step go to the live state, as they do from the flight recorder. How full the
// queue gets is then a matter of chance, so it is kept small.
static void record_window(int64_t entries) {
  record_with(entries, (CaptureOptions){.queue_size = 1 << 20,
                                        .window = {"", entries / ENTRIES_PER_STEP, 1}});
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
  char name[NAME_SIZE];
  snprintf(name, sizeof name, "replaying %" PRId64 " entries with verification", entries);
  figure_report((Figure){name, (double)result.times.total / (double)result.entries, "ns/entry"});
}

typedef struct Stage {
  const char *name;
  void (*work)(int64_t entries);
  int64_t entries;
} Stage;

static void run_stage(const void *argument) {
  const Stage *stage = argument;
  stage->work(stage->entries);
}

// In MiB.
static double peak_memory(Stage stage, int64_t entries) {
  stage.entries = entries;
  return usage_of_call(run_stage, &stage).peak_bytes / (1 << 20);
}

int main(int count, char **arguments) {
  static const Stage stages[] = {
      {"a window after", record_window}, {"recording", record}, {"replaying", replay}};
  int64_t entries = count > 1 ? strtoll(arguments[1], NULL, 10) : DEFAULT_ENTRIES;
  if (entries < LEAST_ENTRIES) {
    require(status_new(STATUS_INVALID_ARGUMENT, "ask for at least %d entries", LEAST_ENTRIES));
  }
  scratch_path();  // Named here, so that the children share it.
  double shorter[COUNT_OF(stages)];
  for (size_t i = 0; i < COUNT_OF(stages); i++) {
    shorter[i] = peak_memory(stages[i], entries / 10);
  }
  bool met = true;
  for (size_t i = 0; i < COUNT_OF(stages); i++) {
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "peak memory, %s %" PRId64 " entries", stages[i].name, entries);
    met &= figure_report((Figure){name, peak_memory(stages[i], entries), "MiB", AT_MOST,
                                  shorter[i] + ALLOWANCE_MIB, "a tenth as many", shorter[i]});
  }
  return !met;
}
