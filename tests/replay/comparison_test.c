// Pairing and verdicts, on made-up samples.
#include "replay/comparison.h"

#include <stdio.h>

#include "tests/support/assertions.h"
#include "tests/support/builder.h"

// Its samples rise from `least` in steps of `step`.
static void add(Summary *summary, const char *name, const char *fingerprint, int count, int least,
                int step) {
  ProgramSummary *program = ARENA_NEW(test_arena(), ProgramSummary);
  program->name = name;
  snprintf(program->fingerprint, sizeof program->fingerprint, "%s", fingerprint);
  for (int i = 0; i < count; i++) {
    ARENA_APPEND(test_arena(), program->samples, program->sample_count, least + i * step);
  }
  ARENA_APPEND(test_arena(), summary->programs, summary->program_count, program);
}

static TimeComparison compare(const Summary *base, const Summary *next) {
  TimeComparison comparison;
  ASSERT_OK(comparison_make(test_arena(), base, next, 0.05, &comparison));
  return comparison;
}

Test(comparison, verdicts_of_one_program) {
  static const struct {
    int count;
    int least;
    int step;
    Verdict verdict;
  } cases[] = {
      {21, 1000, 1, VERDICT_UNCHANGED},     {21, 1045, 1, VERDICT_UNCHANGED},
      {21, 1055, 1, VERDICT_REGRESSED},     {21, 900, 1, VERDICT_IMPROVED},
      {21, 100, 100, VERDICT_INCONCLUSIVE}, {5, 2000, 1, VERDICT_REGRESSED},
      {4, 2000, 1, VERDICT_INCONCLUSIVE},   {4, 1000, 1, VERDICT_INCONCLUSIVE},
      {0, 0, 0, VERDICT_INCONCLUSIVE},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    Summary base = {0};
    Summary next = {0};
    add(&base, "step", "a", 21, 1000, 1);
    add(&next, "step", "a", cases[i].count, cases[i].least, cases[i].step);
    cr_assert_eq(compare(&base, &next).verdict, cases[i].verdict, "case %zu", i);
    next.incomplete = true;
    cr_assert_eq(compare(&base, &next).verdict, VERDICT_INCONCLUSIVE);
  }
}

Test(comparison, a_rare_program_matters_in_proportion_to_its_time) {
  Summary base = {0};
  Summary next = {0};
  add(&base, "step", "a", 100, 1000, 0);
  add(&next, "step", "a", 100, 1000, 0);
  add(&base, "init", "b", 1, 1000, 0);
  add(&next, "init", "b", 1, 3000, 0);
  cr_assert_eq(compare(&base, &next).verdict, VERDICT_UNCHANGED);
  next.programs[1]->samples[0] = 9000;
  cr_assert_eq(compare(&base, &next).verdict, VERDICT_INCONCLUSIVE);
}

Test(comparison, pairs_by_fingerprint_and_then_by_name) {
  Summary base = {0};
  Summary next = {0};
  add(&base, "step", "a", 9, 100, 0);
  add(&base, "step", "b", 9, 200, 0);
  add(&base, "gone", "c", 9, 300, 0);
  add(&next, "step", "d", 9, 150, 0);
  add(&next, "renamed", "b", 9, 200, 0);
  add(&next, "added", "e", 9, 400, 0);
  TimeComparison comparison = compare(&base, &next);
  const ProgramPair *pairs = comparison.pairs;
  cr_assert_eq(comparison.pair_count, 4);
  cr_assert(pairs[0].verdict == VERDICT_REGRESSED && pairs[0].recompiled && pairs[0].change == 0.5);
  cr_assert(pairs[1].base == base.programs[1] && pairs[1].next == next.programs[1]);
  cr_assert(pairs[2].verdict == VERDICT_NEW && pairs[2].next == next.programs[2]);
  cr_assert(pairs[3].verdict == VERDICT_MISSING && pairs[3].base == base.programs[2]);
}
