// A log-normal AR(1) process around a level that each job draws anew.
#include "tests/replay/noise.h"

#include <math.h>

#include "tests/support/assertions.h"

static double normal(Random *random) {
  return sqrt(-2 * log((1 - random_real(random)) / 2)) * cos(M_PI * random_real(random));
}

void noise_add_job(Random *random, Noise noise, double ns, int steps, int job, Series *series) {
  double level = ns * exp(noise.job_deviation * normal(random));
  double state = normal(random);
  for (int i = 0; i < steps; i++) {
    state = noise.correlation * state +
            sqrt(1 - noise.correlation * noise.correlation) * normal(random);
    double factor = (random_real(random) + 1) / 2 < noise.outliers ? 5 : 1;
    Sample sample = {factor * level * exp(noise.step_deviation * state), {job, job}};
    if (series_add(series, sample)) cr_assert_fail("out of memory");
  }
}
