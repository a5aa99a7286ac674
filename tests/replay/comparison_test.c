// Pairing and verdicts on made-up summaries, and how often noise makes the verdicts wrong.
#include "replay/comparison.h"

#include <string.h>

#include "replay/statistics.h"
#include "tests/replay/noise.h"
#include "tests/support/assertions.h"
#include "tests/support/builder.h"

static const Noise calm = {0.002};
static Random random_state = {7};

static void release_summary(void *summary) {
  summary_destroy(summary);
}

static void add_job(Summary *summary) {
  int job = summary->job_count++;
  Status *status = series_add(&summary->runs, (Sample){1e9, {job, job}});
  if (status) ASSERT_OK(status);
}

static Summary *summary_of(int jobs) {
  Summary *summary = ARENA_NEW(test_arena(), Summary);
  arena_defer(test_arena(), release_summary, summary);
  for (int i = 0; i < jobs; i++) {
    add_job(summary);
  }
  return summary;
}

static void add_steps(ProgramSummary *program, Noise noise, double ns, int steps, int job) {
  noise_add_job(&random_state, noise, ns, steps, job, &program->service);
  program->executions = program->whole_runs = program->core_runs += steps;
  program->compiles++;
}

// `shape` is that of its second parameter.
static ProgramSummary *declare(Summary *summary, const char *name, const char *fingerprint,
                               const char *shape) {
  ProgramSummary *program = ARENA_NEW(test_arena(), ProgramSummary);
  ArraySummary parameters[] = {{"s32[]"}, {shape}};
  *program = (ProgramSummary){
      name, fingerprint, .has_cost = true,
      .parameters = {arena_copy(test_arena(), parameters, 2, sizeof *parameters), 2}};
  ARENA_APPEND(test_arena(), summary->catalog.programs, summary->catalog.count, program);
  return program;
}

static ProgramSummary *add(Summary *summary, const char *name, Noise noise, double ns, int steps) {
  ProgramSummary *program = declare(summary, name, name, "f32[8]");
  for (int job = 0; job < summary->job_count; job++) {
    add_steps(program, noise, ns, steps, job);
  }
  return program;
}

static Verdicts compare_with(const Summary *base, const Summary *next, Measure measure,
                             double error_rate) {
  Verdicts comparison;
  ComparisonOptions options = {measure, 0.05, 0, error_rate};
  Status *status = comparison_make(test_arena(), base, next, options, &comparison);
  if (status) ASSERT_OK(status);
  return comparison;
}

static Verdicts compare(const Summary *base, const Summary *next) {
  return compare_with(base, next, BY_TIME, 0.05);
}

static void assert_inconclusive(Verdicts comparison, const char *cause) {
  cr_assert_eq(comparison.verdict, VERDICT_INCONCLUSIVE, "%s", cause);
  cr_assert(strstr(comparison.reason, cause), "%s", comparison.reason);
}

Test(comparison, verdicts_of_one_program) {
  static const struct {
    double ns;
    double deviation;
    int steps;
    Verdict verdict;
  } cases[] = {
      {1.00e6, 0.002, 50, VERDICT_UNCHANGED},  {1.04e6, 0.002, 50, VERDICT_UNCHANGED},
      {1.06e6, 0.002, 50, VERDICT_REGRESSED},  {0.90e6, 0.002, 50, VERDICT_IMPROVED},
      {1.00e6, 0.5, 20, VERDICT_INCONCLUSIVE}, {2e6, 0.002, 5, VERDICT_REGRESSED},
      {2e6, 0.002, 4, VERDICT_INCONCLUSIVE},   {1e6, 0.002, 4, VERDICT_INCONCLUSIVE},
      {1e6, 0, 0, VERDICT_INCONCLUSIVE},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    Summary *base = summary_of(1);
    Summary *next = summary_of(1);
    add(base, "step", calm, 1e6, 50);
    add(next, "step", (Noise){cases[i].deviation}, cases[i].ns, cases[i].steps);
    cr_assert_eq(compare(base, next).verdict, cases[i].verdict, "case %zu", i);
  }
}

Test(comparison, a_flawed_side_never_passes) {
  for (Measure measure = BY_TIME; measure <= BY_COST; measure++) {
    Summary *base = summary_of(1);
    Summary *next = summary_of(1);
    Summary *other = summary_of(1);
    add(base, "step", calm, 1e6, 50);
    add(next, "step", calm, 1e6, 50);
    add(other, "other", calm, 1e6, 50);
    cr_assert_eq(compare_with(base, next, measure, 0.05).verdict, VERDICT_UNCHANGED);
    assert_inconclusive(compare_with(base, other, measure, 0.05), "no program in common");
    next->measured.failed = 1;
    assert_inconclusive(compare_with(base, next, measure, 0.05), "failed");
    next->incomplete = true;
    assert_inconclusive(compare_with(base, next, measure, 0.05), "new recording is incomplete");
  }
}

Test(comparison, a_tiny_shared_program_does_not_vouch_for_the_rest) {
  Summary *base = summary_of(1);
  Summary *next = summary_of(1);
  add(base, "convert", calm, 1e4, 50);
  add(next, "convert", calm, 1e4, 50);
  add(base, "scan", calm, 1e9, 1);
  ProgramSummary *scan = add(next, "scan", calm, 1e9, 1);
  assert_inconclusive(compare(base, next), "too few samples");
  scan->name = scan->fingerprint = "other";
  assert_inconclusive(compare(base, next), "almost no program in common");
}

Test(comparison, the_replicas_of_one_run_are_one_sample) {
  Summary *base = summary_of(1);
  add(base, "step", calm, 1e6, 8)->whole_runs = 1;
  assert_inconclusive(compare(base, base), "too few samples");
}

Test(comparison, a_small_program_counts_by_what_it_adds_to_the_run) {
  static const struct {
    double ns;
    int steps;
    Verdict verdict;
  } cases[] = {
      {1.5e4, 50, VERDICT_UNCHANGED},  // It adds 0.5%.
      {3e4, 50, VERDICT_REGRESSED},    // 2%
      {1e6, 1, VERDICT_UNCHANGED},     // 2%, on the word of one sample.
      {5e6, 1, VERDICT_INCONCLUSIVE},  // 10%
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    Summary *base = summary_of(1);
    Summary *next = summary_of(1);
    add(base, "step", calm, 1e6, 50);
    add(next, "step", calm, 1e6, 50);
    add(base, "small", calm, 1e4, cases[i].steps);
    add(next, "small", calm, cases[i].ns, cases[i].steps);
    Verdicts comparison = compare(base, next);
    cr_assert_eq(comparison.verdict, cases[i].verdict, "case %zu", i);
    if (comparison.verdict == VERDICT_REGRESSED) cr_assert_str_eq(comparison.times->name, "small");
  }
}

Test(comparison, many_small_slowdowns_do_not_pass) {
  Summary *base = summary_of(1);
  Summary *next = summary_of(1);
  for (int i = 0; i < 50; i++) {
    const char *name = arena_printf(test_arena(), "op%d", i);
    add(base, name, calm, 1e5, 10);
    add(next, name, calm, 1.2e5, 10);
  }
  assert_inconclusive(compare(base, next), "together seem to add");
}

Test(comparison, a_crowd_of_tiny_noisy_programs_decides_nothing) {
  for (int trial = 0; trial < 20; trial++) {
    Summary *base = summary_of(5);
    Summary *next = summary_of(5);
    double slowdown = trial % 2 ? 1.1 : 1;
    add(base, "step", (Noise){0.02, 0.5, 0.005}, 1e7, 20);
    add(next, "step", (Noise){0.02, 0.5, 0.005}, 1e7 * slowdown, 20);
    for (int i = 0; i < 40; i++) {
      const char *name = arena_printf(test_arena(), "op%d", i);
      add(base, name, (Noise){0.3, 0.5, 0.3}, 1e4, 5);
      add(next, name, (Noise){0.3, 0.5, 0.3}, 1e4, 5);
    }
    Verdicts comparison = compare(base, next);
    cr_assert_eq(comparison.verdict, trial % 2 ? VERDICT_REGRESSED : VERDICT_UNCHANGED);
    cr_assert_neq(comparison.times[1].verdict, VERDICT_REGRESSED);
  }
}

// Takes looks as `tpurr bench` does, at five programs of which the first is `slowdown` as slow.
static Verdict run_until_clear(Noise noise, double slowdown, int looks) {
  Summary *sides[] = {summary_of(0), summary_of(0)};
  static const char *const names[] = {"a", "b", "c", "d", "e"};
  for (size_t i = 0; i < 2 * COUNT_OF(names); i++) {
    declare(sides[i % 2], names[i / 2], names[i / 2], "f32[]");
  }
  Verdicts comparison = {.is_open = true};
  for (int number = 0; number < looks && comparison.is_open; number++) {
    Look look = look_at(number);
    for (int side = 0; side < 2; side++) {
      for (Summary *summary = sides[side]; summary->job_count < look.rounds; add_job(summary)) {
        for (size_t i = 0; i < COUNT_OF(names); i++) {
          double ns = (i ? 1e6 : 2e6) * (side && !i ? slowdown : 1);
          add_steps(summary->catalog.programs[i], noise, ns, 3, summary->job_count);
        }
      }
    }
    comparison = compare_with(sides[0], sides[1], BY_TIME, 0.01 * look.share);
  }
  return comparison.verdict;
}

Test(comparison, repeated_looks_at_several_programs_raise_few_false_alarms) {
  int alarms = 0;
  for (int trial = 0; trial < 200; trial++) {
    alarms += run_until_clear((Noise){0.2, 0.8, 0.3, 0.1}, 1, 5) == VERDICT_REGRESSED;
  }
  cr_assert_leq(alarms, 2);
}

Test(comparison, repeated_looks_catch_a_tenth_and_pass_no_change) {
  int caught = 0;
  int passed = 0;
  Noise noise = {0.02, 0.8, 0.02, 0.02};
  for (int trial = 0; trial < 100; trial++) {
    caught += run_until_clear(noise, 1.1, 8) == VERDICT_REGRESSED;
    passed += run_until_clear(noise, 1, 8) == VERDICT_UNCHANGED;
  }
  cr_assert(caught >= 95 && passed >= 95, "caught %d and passed %d", caught, passed);
}

Test(comparison, pairs_by_fingerprint_then_by_name_and_shapes_then_by_name) {
  static const struct {
    const char *name;
    const char *fingerprint;
    const char *shape;
  } programs[][2] = {
      {{"step", "a", "f32[1]"}, {"step", "A", "f32[2]"}},
      {{"step", "b", "f32[2]"}, {"step", "B", "f32[1]"}},
      {{"step", "c", "f32[3]"}, {"renamed", "c", "f32[3]"}},
      {{"layer.12", "d", "f32[4]"}, {"layer.345", "D", "f32[5]"}},
      {{"eval", "e", "f32[32]"}, {"eval", "e", "f32[32]"}},
      {{"gone", "f", "f32[6]"}, {"eval", "E", "f32[17]"}},
      {{"eval", "g", "f32[7]"}, {"eval", "g", "f32[7]"}},
      {{"same", "h", "f32[8]"}, {"added", "H", "f32[8]"}},
  };
  Summary *sides[] = {summary_of(1), summary_of(1)};
  for (size_t i = 0; i < 2 * COUNT_OF(programs); i++) {
    __typeof__(**programs) *program = &programs[i / 2][i % 2];
    add_steps(declare(sides[i % 2], program->name, program->fingerprint, program->shape), calm, 1e6,
              5, 0);
  }
  Verdicts comparison = compare(sides[0], sides[1]);
  const char *text = "";
  for (size_t i = 0; i < comparison.change_count; i++) {
    ProgramChange change = comparison.changes[i];
    text = arena_printf(test_arena(), "%s%s %s: %s\n", text, program_change_names[change.kind],
                        change.name, change.detail ? change.detail : "-");
  }
  cr_assert_str_eq(text,
                   "recompiled step: its shapes are the same, and its code is not\n"
                   "recompiled step: its shapes are the same, and its code is not\n"
                   "recompiled layer.345: parameter 1 was f32[4] and is f32[5]\n"
                   "recompiled eval: parameter 1 was f32[32] and is f32[17]\n"
                   "new added: -\nmissing gone: -\nmissing same: -\n",
                   "%s", text);
}

Test(comparison, warns_of_other_hardware) {
  Summary *base = summary_of(3);
  Summary *next = summary_of(3);
  add(base, "step", calm, 1e6, 5);
  add(next, "step", calm, 1e6, 5);
  base->settings[SETTING_DEVICE_KIND] = next->settings[SETTING_DEVICE_KIND] = "TPU v4";
  cr_assert_eq(compare(base, next).warning_count, 0);
  next->settings[SETTING_DEVICE_KIND] = "TPU v5";
  Verdicts comparison = compare(base, next);
  cr_assert(comparison.warning_count == 1 && strstr(comparison.warnings[0], "\"TPU v5\""));
}

Test(comparison, the_roofline_takes_the_slower_of_arithmetic_and_memory) {
  Summary *base = summary_of(2);
  Summary *next = summary_of(1);
  base->settings[SETTING_DEVICE_KIND] = "TPU v5 lite";
  ProgramSummary *before = add(base, "step", calm, 1e6, 10);
  ProgramSummary *after = add(next, "step", calm, 1e6, 10);
  before->flops = after->flops = 197e9;  // A millisecond's worth.
  after->bytes_accessed = 2 * 820e6;     // Two.
  Verdicts comparison = compare_with(base, next, BY_COST, 0);
  const CostRow *row = comparison.costs;
  cr_assert(comparison.verdict == VERDICT_REGRESSED && row[1].verdict == VERDICT_UNCHANGED);
  cr_assert_str_eq(row->name, "roofline estimate (TPU v5 lite)");
  cr_assert_float_eq(row->base, 10e6, 1);
  cr_assert_float_eq(row->next, 20e6, 1);
}

Test(comparison, a_changed_program_of_unknown_cost_does_not_pass) {
  Summary *base = summary_of(1);
  Summary *next = summary_of(1);
  add(base, "step", calm, 1e6, 10)->has_cost = false;
  ProgramSummary *program = add(next, "step", calm, 1e6, 10);
  program->has_cost = false;
  program->unreadable = "it is opaque";
  cr_assert_eq(compare_with(base, next, BY_COST, 0).verdict, VERDICT_UNCHANGED);
  program->fingerprint = "other";
  assert_inconclusive(compare_with(base, next, BY_COST, 0), "it is opaque");
}
