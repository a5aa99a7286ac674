// The time and memory of `tpurr compare` on two long traces. Usage: compare TPURR [ENTRIES]
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "bench/figure.h"
#include "bench/workload.h"
#include "recorder/reader.h"

static Status *skip_entry(UNUSED void *context, UNUSED const EntryRow *row) {
  return NULL;
}

static Status *skip_call(UNUSED void *context, UNUSED const CallRow *row) {
  return NULL;
}

static double seconds_to_read(void) {
  int64_t start = clock_now();
  Trace *trace = NULL;
  require(trace_open(scratch_path(), &trace));
  require(trace_scan(trace, &(TraceVisitor){skip_entry, skip_call}));
  trace_close(trace);
  return (double)(clock_now() - start) / SECOND;
}

// Each side opens and reads the file for itself, as it would two files.
static bool measure(const char *tpurr, const char *by, double peer_seconds) {
  const char *words[] = {tpurr, "compare", scratch_path(), scratch_path(), "--by", by, NULL};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  int64_t start = clock_now();
  pid_t child = 0;
  int status = -1;
  struct rusage usage = {0};
  if (posix_spawn(&child, tpurr, &actions, NULL, (char **)words, environ) == 0) {
    wait4(child, &status, 0, &usage);
  }
  double seconds = (double)(clock_now() - start) / SECOND;
  posix_spawn_file_actions_destroy(&actions);
  if (status != 0) require(status_new(STATUS_INTERNAL, "%s compare did not pass", tpurr));
  printf("by %s, with %.2f s of processor time in user mode:\n", by,
         (double)usage.ru_utime.tv_sec + (double)usage.ru_utime.tv_usec / 1e6);
  bool quick = figure_report(
      (Figure){"compare two traces", seconds, "s", AT_MOST, 2, "reading one's rows", peer_seconds});
  bool small = figure_report(
      (Figure){"its peak resident size", (double)usage.ru_maxrss * 1024 / 1e6, "MB", AT_MOST, 200});
  return quick && small;
}

int main(int argc, char **argv) {
  if (argc < 2) require(status_new(STATUS_INVALID_ARGUMENT, "usage: compare TPURR [ENTRIES]"));
  workload_record(argc > 2 ? strtoll(argv[2], NULL, 10) : 1000000);
  double peer_seconds = seconds_to_read();
  bool by_time = measure(argv[1], "time", peer_seconds);
  return measure(argv[1], "cost", peer_seconds) && by_time ? 0 : 1;
}
