// Estimates how two series differ, allowing for samples that are not independent. Any thread may
// call these functions.
//
// Samples are grouped into units that nearly are independent, and each unit gives one value. The
// logarithms of those values are compared by their trimmed means, with Student's t.
#pragma once

#include "base/arena.h"
#include "replay/verdicts.h"

enum {
  MIN_RUNS = 3,    // For jobs or runs to be the unit.
  MIN_BLOCKS = 5,  // For blocks of successive samples to be. A block has at least one sample.
};

typedef enum Statistic {
  STATISTIC_MEDIAN,
  STATISTIC_TAIL,
  STATISTIC_MEAN,
  STATISTIC_SUM
} Statistic;

// From the least to the most variation that it takes in.
typedef enum Unit { UNIT_NONE, UNIT_BLOCK, UNIT_RUN, UNIT_JOB } Unit;

typedef struct Contrast {
  Unit unit;  // The lesser of the two sides'. With UNIT_NONE there is only a `log_ratio`.
  double log_ratio;
  double standard_error;
  double degrees_of_freedom;
} Contrast;

// These take series that have samples, and need no guard.
MUST_USE Status *series_statistic(const Series *series, Statistic statistic, double *value);
MUST_USE Status *series_contrast(const Series *base, const Series *next, Statistic statistic,
                                 Contrast *contrast);

// With an interval that misses the true change with probability `error_rate`.
Estimate contrast_estimate(Contrast contrast, double error_rate);

// A test that looks at growing data again and again, until it is clear. Each look spends a part of
// one error rate, and the parts add up to at most the whole.
typedef struct Look {
  int64_t rounds;  // The number of pairs of runs after which it is taken. It is even.
  double share;    // Of the error rate.
} Look;

// `number` counts from 0.
Look look_at(int number);
