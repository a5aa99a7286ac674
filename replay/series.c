// A growing array of samples.
#include "replay/series.h"

#include <stdlib.h>

Status *series_add(Series *series, Sample sample) {
  if (series->count == series->capacity) {
    size_t capacity = 2 * series->capacity + 4;
    Sample *samples = reallocarray(series->samples, capacity, sizeof *samples);
    if (!samples) return status_out_of_memory();
    series->samples = samples;
    series->capacity = capacity;
  }
  series->samples[series->count++] = sample;
  series->total_ns += sample.ns;
  return NULL;
}

void series_destroy(Series *series) {
  free(series->samples);
}
