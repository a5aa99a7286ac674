// Prints figures beside their targets and peers.
#include "bench/figure.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

bool figure_report(Figure figure) {
  bool met = figure.bound == NO_TARGET || (figure.bound == AT_MOST ? figure.value <= figure.target
                                                                   : figure.value >= figure.target);
  printf("%-52s %9.1f %s", figure.name, figure.value, figure.unit);
  if (figure.bound != NO_TARGET) {
    printf("; target at %s %.1f: %s", figure.bound == AT_MOST ? "most" : "least", figure.target,
           met ? "met" : "MISSED");
  }
  if (figure.peer) printf("; %s: %.1f", figure.peer, figure.peer_value);
  putchar('\n');
  fflush(stdout);
  return met;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double median(double *values, size_t count) {
  qsort(values, count, sizeof *values, ascending);
  return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static int64_t processor_time(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * SECOND + time.tv_nsec;
}

int64_t thread_time(void) {
  return processor_time(CLOCK_THREAD_CPUTIME_ID);
}

int64_t process_time(void) {
  return processor_time(CLOCK_PROCESS_CPUTIME_ID);
}

static char scratch[32];

static void remove_scratch(void) {
  unlink(scratch);
}

const char *scratch_path(void) {
  if (!*scratch) {
    snprintf(scratch, sizeof scratch, "bench-%d.trace", (int)getpid());
    atexit(remove_scratch);
  }
  return scratch;
}

void require(Status *status) {
  if (!status) return;
  log_failure(status);
  exit(2);
}
