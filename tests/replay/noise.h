// Seeded times with the kinds of noise that real ones have.
#pragma once

#include "replay/series.h"
#include "tests/support/random.h"

// Deviations are of the time's logarithm.
typedef struct Noise {
  double step_deviation;
  double correlation;  // Of each step with the one before.
  double job_deviation;
  double outliers;  // The chance that a step is preempted, and takes five times as long.
} Noise;

// Appends one run of a job, whose median in the long run is `ns`.
void noise_add_job(Random *random, Noise noise, double ns, int steps, int job, Series *series);
