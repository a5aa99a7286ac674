// The time and memory of `tpurr compare` on two long traces. Usage: compare TPURR [ENTRIES]
#include <stdio.h>
#include <stdlib.h>

#include "bench/figure.h"
#include "bench/workload.h"

// Each side opens and reads the file for itself, as it would two files.
static bool measure(const char *tpurr, const char *by, double peer_seconds) {
  const char *words[] = {tpurr, "compare", scratch_path(), scratch_path(), "--by", by, NULL};
  Usage usage = usage_of(words, "/dev/null");
  printf("by %s, with %.2f s of processor time in user mode:\n", by, usage.user_seconds);
  bool quick = figure_report((Figure){"compare two traces", usage.seconds, "s", AT_MOST, 2,
                                      "reading one's rows", peer_seconds});
  bool small =
      figure_report((Figure){"its peak resident size", usage.peak_bytes / 1e6, "MB", AT_MOST, 200});
  return quick && small;
}

int main(int argc, char **argv) {
  if (argc < 2) require(status_new(STATUS_INVALID_ARGUMENT, "usage: compare TPURR [ENTRIES]"));
  workload_record(argc > 2 ? strtoll(argv[2], NULL, 10) : 1000000);
  double peer_seconds = seconds_to_read(scratch_path());
  bool by_time = measure(argv[1], "time", peer_seconds);
  return measure(argv[1], "cost", peer_seconds) && by_time ? 0 : 1;
}
