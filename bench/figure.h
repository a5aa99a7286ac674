// What every benchmark needs: clocks, a scratch file, and one way to report a figure.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

typedef enum Bound { NO_TARGET, AT_MOST, AT_LEAST } Bound;

typedef struct Figure {
  const char *name;
  double value;
  const char *unit;
  Bound bound;
  double target;
  const char *peer;  // What else was measured in this run, in the same unit; or NULL.
  double peer_value;
} Figure;

// Prints one line. Returns whether the figure meets its target.
bool figure_report(Figure figure);

// Reorders `values`.
double median(double *values, size_t count);

// The processor time of the calling thread, and of the whole process, in nanoseconds.
int64_t thread_time(void);
int64_t process_time(void);

// The same name at each call, in the current folder. The file is removed at exit.
const char *scratch_path(void);

typedef struct Usage {
  double seconds;
  double user_seconds;
  double peak_bytes;
} Usage;

// Runs a program with its output in the file `output`, and exits unless it succeeds.
Usage usage_of(const char *const *words, const char *output);

// Likewise calls a function in a child process, which then does nothing else.
Usage usage_of_call(void (*function)(const void *argument), const void *argument);

// Exits if `status` is a failure.
void require(Status *status);
