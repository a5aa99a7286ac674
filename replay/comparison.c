// Compares medians, with confidence intervals that assume nothing of the distributions' shapes.
#include "replay/comparison.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"

const char *const verdict_names[VERDICT_COUNT] = {
    [VERDICT_REGRESSED] = "regressed",
    [VERDICT_INCONCLUSIVE] = "inconclusive",
    [VERDICT_IMPROVED] = "improved",
    [VERDICT_UNCHANGED] = "unchanged",
    [VERDICT_TOO_FEW_SAMPLES] = "too few samples",
    [VERDICT_NEW] = "new",
    [VERDICT_MISSING] = "missing",
};

// In the order in which they are tried.
typedef enum Match { MATCH_BOTH, MATCH_FINGERPRINT, MATCH_NAME, MATCH_COUNT } Match;

static bool matches(const ProgramSummary *a, const ProgramSummary *b, Match match) {
  return (match == MATCH_NAME || strcmp(a->fingerprint, b->fingerprint) == 0) &&
         (match == MATCH_FINGERPRINT || strcmp(a->name, b->name) == 0);
}

// Fills in `pairs`, which has room for the programs of both sides. `left` has room for the next's.
static void pair_up(const Summary *base, const Summary *next, const ProgramSummary **left,
                    TimeComparison *comparison) {
  for (size_t i = 0; i < base->program_count; i++) {
    if (base->programs[i]->sample_count == 0) continue;
    comparison->pairs[comparison->pair_count++] =
        (ProgramPair){base->programs[i]->name, .base = base->programs[i]};
  }
  for (size_t i = 0; i < next->program_count; i++) {
    left[i] = next->programs[i]->sample_count ? next->programs[i] : NULL;
  }
  for (Match match = 0; match < MATCH_COUNT; match++) {
    for (size_t p = 0; p < comparison->pair_count; p++) {
      ProgramPair *pair = &comparison->pairs[p];
      for (size_t i = 0; !pair->next && i < next->program_count; i++) {
        if (!left[i] || !matches(pair->base, left[i], match)) continue;
        pair->name = left[i]->name;
        pair->next = left[i];
        pair->recompiled = match == MATCH_NAME;
        left[i] = NULL;
      }
    }
  }
  for (size_t i = 0; i < next->program_count; i++) {
    if (!left[i]) continue;
    comparison->pairs[comparison->pair_count++] = (ProgramPair){left[i]->name, .next = left[i]};
  }
}

typedef struct Interval {
  int64_t low;
  int64_t high;
} Interval;

// About 95% for the median: the number of samples below it is binomial, with deviation sqrt(n)/2.
static Interval median_interval(const ProgramSummary *program) {
  int64_t count = (int64_t)program->sample_count;
  int64_t outside = max_i64(llround((count - 1.96 * sqrt(count)) / 2) - 1, 0);
  return (Interval){program->samples[outside], program->samples[count - 1 - outside]};
}

static Verdict judge(ProgramPair *pair, double threshold) {
  if (!pair->base) return VERDICT_NEW;
  if (!pair->next) return VERDICT_MISSING;
  pair->change =
      fmax(program_median_ns(pair->next), 1) / fmax(program_median_ns(pair->base), 1) - 1;
  if (pair->base->sample_count < MIN_SAMPLES || pair->next->sample_count < MIN_SAMPLES) {
    return VERDICT_TOO_FEW_SAMPLES;
  }
  Interval before = median_interval(pair->base);
  Interval after = median_interval(pair->next);
  if (pair->change > threshold) {
    return after.low > before.high ? VERDICT_REGRESSED : VERDICT_INCONCLUSIVE;
  }
  bool improved = pair->change < -threshold && after.high < before.low;
  return improved ? VERDICT_IMPROVED : VERDICT_UNCHANGED;
}

static int worst_first(const void *first, const void *second) {
  const ProgramPair *a = first;
  const ProgramPair *b = second;
  if (a->verdict != b->verdict) return (int)a->verdict - (int)b->verdict;
  if (a->change != b->change) return a->change < b->change ? 1 : -1;
  return strcmp(a->name, b->name);
}

// Why the pairs allow no verdict of "unchanged" or "improved", or NULL if they do.
static const char *find_doubt(const TimeComparison *comparison, double threshold) {
  size_t paired = 0;
  size_t judged = 0;
  double total_ns = 0;
  double doubtful_ns = 0;
  for (size_t i = 0; i < comparison->pair_count; i++) {
    const ProgramPair *pair = &comparison->pairs[i];
    if (!pair->base || !pair->next) continue;
    double base_ns = program_median_ns(pair->base) * (double)pair->base->sample_count;
    paired++;
    judged += pair->verdict != VERDICT_TOO_FEW_SAMPLES;
    total_ns += base_ns;
    if (pair->verdict == VERDICT_INCONCLUSIVE || pair->verdict == VERDICT_TOO_FEW_SAMPLES) {
      doubtful_ns += base_ns * pair->change;
    }
  }
  if (!paired) return "the two sides ran no program in common";
  if (!judged) return "too few samples: no program ran 5 times on both sides; replay with --repeat";
  if (doubtful_ns <= threshold * total_ns) return NULL;
  return "it looks slower, but the samples are too few or too noisy; replay with --repeat";
}

static void conclude(TimeComparison *comparison, bool incomplete, double threshold) {
  bool seen[VERDICT_COUNT] = {0};
  for (size_t i = 0; i < comparison->pair_count; i++) {
    seen[comparison->pairs[i].verdict] = true;
  }
  if (incomplete) {
    comparison->reason = "a trace is incomplete; record it again";
  } else if (!seen[VERDICT_REGRESSED]) {
    comparison->reason = find_doubt(comparison, threshold);
  }
  comparison->verdict = comparison->reason        ? VERDICT_INCONCLUSIVE
                        : seen[VERDICT_REGRESSED] ? VERDICT_REGRESSED
                        : seen[VERDICT_IMPROVED]  ? VERDICT_IMPROVED
                                                  : VERDICT_UNCHANGED;
}

Status *comparison_make(Arena *arena, const Summary *base, const Summary *next, double threshold,
                        TimeComparison *comparison) {
  *comparison = (TimeComparison){
      .pairs =
          arena_try_alloc(arena, base->program_count + next->program_count, sizeof(ProgramPair)),
  };
  const ProgramSummary **left = arena_try_alloc(arena, next->program_count, sizeof *left);
  if (!comparison->pairs || !left) return status_out_of_memory();
  pair_up(base, next, left, comparison);
  for (size_t i = 0; i < comparison->pair_count; i++) {
    comparison->pairs[i].verdict = judge(&comparison->pairs[i], threshold);
  }
  qsort(comparison->pairs, comparison->pair_count, sizeof(ProgramPair), worst_first);
  conclude(comparison, base->incomplete || next->incomplete, threshold);
  return NULL;
}
