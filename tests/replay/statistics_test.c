// Intervals against a textbook's, and their coverage under noise whose true change is known.
#include "replay/statistics.h"

#include <math.h>

#include "tests/replay/noise.h"
#include "tests/support/assertions.h"

static Series one_sample_a_job(const double *logs, int count) {
  Series series = {0};
  for (int i = 0; i < count; i++) {
    ASSERT_OK(series_add(&series, (Sample){1e6 * exp(logs[i] / 100), {i, i}}));
  }
  return series;
}

// Consumes both.
static Contrast contrast_of(Series base, Series next, Statistic statistic) {
  Contrast contrast;
  Status *status = series_contrast(&base, &next, statistic, &contrast);
  if (status) ASSERT_OK(status);
  series_destroy(&base);
  series_destroy(&next);
  return contrast;
}

// Part of Student's sleep data. The intervals are those of SciPy's ttest_rel() and ttest_ind().
static const double first_drug[] = {0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7};
static const double second_drug[] = {1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5};

Test(statistics, equal_numbers_of_runs_give_the_paired_interval) {
  Contrast contrast = contrast_of(one_sample_a_job(first_drug, 7), one_sample_a_job(second_drug, 7),
                                  STATISTIC_MEDIAN);
  Estimate estimate = contrast_estimate(contrast, 0.05);
  cr_assert_float_eq(100 * log1p(estimate.low), 0.605196, 1e-5);
  cr_assert_float_eq(100 * log1p(estimate.high), 1.966233, 1e-5);
}

Test(statistics, other_numbers_give_welchs) {
  Contrast contrast = contrast_of(one_sample_a_job(first_drug, 5), one_sample_a_job(second_drug, 7),
                                  STATISTIC_MEDIAN);
  Estimate estimate = contrast_estimate(contrast, 0.05);
  cr_assert_float_eq(100 * log1p(estimate.low), 0.345113, 1e-5);
  cr_assert_float_eq(100 * log1p(estimate.high), 4.529173, 1e-5);
}

Test(statistics, one_disturbed_run_decides_nothing) {
  static const double calm[10] = {0};
  static const double disturbed[10] = {1, -1, 0, 300, 1, -1, 0, 1, -1, 0};
  Contrast contrast =
      contrast_of(one_sample_a_job(calm, 10), one_sample_a_job(disturbed, 10), STATISTIC_MEDIAN);
  cr_assert_lt(contrast_estimate(contrast, 0.05).high, 0.02);
}

Test(statistics, intervals_widen_steadily_down_to_any_error_rate) {
  for (int tenths = 20; tenths < 3000; tenths += tenths / 7) {
    double previous = 0;
    for (int power = 1; power < 20; power++) {
      Contrast contrast = {UNIT_JOB, 0, 1e-9, tenths / 10.0};
      double high = contrast_estimate(contrast, pow(10, -power)).high;
      cr_assert_geq(high, previous, "%d tenths of a degree, 1e-%d", tenths, power);
      previous = high;
    }
  }
}

Test(statistics, intervals_cover_the_true_change) {
  static const struct {
    Noise noise;
    int steps;
    int base_jobs;
    int next_jobs;
    Unit unit;
  } cases[] = {
      {{0.1}, 20, 1, 1, UNIT_BLOCK},
      {{0.1, 0.9}, 400, 1, 1, UNIT_BLOCK},  // Taken as independent, steps would cover 35%.
      {{0.1, 0.5, .outliers = 0.1}, 100, 1, 1, UNIT_BLOCK},
      {{0.05, 0.9, 0.05}, 10, 3, 3, UNIT_JOB},
      {{0.05, 0.9, 0.05, 0.05}, 10, 15, 15, UNIT_JOB},
      {{0.05, 0.9, 0.05}, 10, 4, 9, UNIT_JOB},
      {{0.01, 0.5, 0.05}, 20, 1, 6, UNIT_BLOCK},
  };
  enum { TRIALS = 400 };
  Random random = {5};
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    int covered = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
      Series base = {0};
      Series next = {0};
      for (int job = 0; job < cases[i].base_jobs; job++) {
        noise_add_job(&random, cases[i].noise, 1e6, cases[i].steps, job, &base);
      }
      for (int job = 0; job < cases[i].next_jobs; job++) {
        noise_add_job(&random, cases[i].noise, 1.2e6, cases[i].steps, job, &next);
      }
      Contrast contrast = contrast_of(base, next, STATISTIC_MEDIAN);
      Estimate estimate = contrast_estimate(contrast, 0.05);
      covered += contrast.unit == cases[i].unit && estimate.low < 0.2 && estimate.high > 0.2;
    }
    // 95%, less three standard errors; and not so wide that they never miss.
    cr_expect(covered >= 0.917 * TRIALS && covered < TRIALS, "case %zu: %d", i, covered);
  }
}

Test(statistics, looks_are_balanced_and_spend_no_more_than_the_whole) {
  double spent = 0;
  for (int number = 0; number < 100; number++) {
    Look look = look_at(number);
    spent += look.share;
    cr_assert(look.rounds % 2 == 0 && look.rounds < look_at(number + 1).rounds);
  }
  cr_assert(spent > 0.9 && spent <= 1);
}
