// Timed samples, in the order in which they were taken.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

// Both numbers count from 0 within a summary.
typedef struct Origin {
  int32_t job;  // One start of a process, or of the processes of a slice.
  int32_t run;  // One repetition within a job.
} Origin;

typedef struct Sample {
  double ns;
  Origin origin;
} Sample;

// A zeroed Series is empty and ready.
typedef struct Series {
  Sample *samples;
  size_t count;
  double total_ns;
  size_t capacity;  // Private.
} Series;

MUST_USE Status *series_add(Series *series, Sample sample);

void series_destroy(Series *series);
