// Prints figures beside their targets and peers.
#include "bench/figure.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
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

// `child` is negative if it could not be started.
static Usage await_child(pid_t child, int64_t start, const char *name) {
  int status = -1;
  struct rusage usage = {0};
  if (child > 0) wait4(child, &status, 0, &usage);
  if (status != 0) require(status_new(STATUS_INTERNAL, "%s did not pass", name));
  return (Usage){(double)(clock_now() - start) / SECOND,
                 (double)usage.ru_utime.tv_sec + (double)usage.ru_utime.tv_usec / 1e6,
                 (double)usage.ru_maxrss * 1024};
}

Usage usage_of(const char *const *words, const char *output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output, O_WRONLY | O_CREAT | O_TRUNC,
                                   0600);
  int64_t start = clock_now();
  pid_t child = -1;
  if (posix_spawn(&child, words[0], &actions, NULL, (char **)words, environ) != 0) child = -1;
  posix_spawn_file_actions_destroy(&actions);
  return await_child(child, start, words[0]);
}

Usage usage_of_call(void (*function)(const void *argument), const void *argument) {
  int64_t start = clock_now();
  pid_t child = fork();
  if (child == 0) {
    function(argument);
    _exit(0);
  }
  return await_child(child, start, "a child process");
}

void require(Status *status) {
  if (!status) return;
  log_failure(status);
  exit(2);
}
