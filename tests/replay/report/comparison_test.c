// What each report of a comparison says.
#include "replay/report/comparison.h"

#include <math.h>
#include <string.h>

#include "tests/support/assertions.h"
#include "tests/support/builder.h"
#include "tests/support/written.h"

#define HOSTILE "</script><b x=\"'|`\n\033[31m\xff{{figures}}"

static Times around(double ns, size_t count) {
  Series *series = ARENA_NEW(test_arena(), Series);
  *series = (Series){ARENA_ARRAY(test_arena(), Sample, count), count};
  for (size_t i = 0; i < count; i++) {
    series->samples[i].ns = ns * (0.95 + 0.001 * (double)(i * 37 % 101));
  }
  return (Times){series, ns, 1.045 * ns};
}

static Verdicts by_time(const char *name, size_t samples) {
  const Estimate none = {NAN, NAN, NAN};
  const TimeRow rows[] = {
      {SUBJECT_PROGRAM, name, around(1e6, samples), around(1.2e6, samples),
       .typical = {.2, .15, .25}, .tail = {.3, .1, INFINITY}, .verdict = VERDICT_REGRESSED},
      {SUBJECT_STEP, "step", around(2e6, samples), around(2e6, samples), .typical = {0, -.01, .01},
       .tail = none, .verdict = VERDICT_UNCHANGED},
      {SUBJECT_PROGRAM, "jit_gone", around(0, 1), .typical = none, .tail = none,
       .verdict = VERDICT_MISSING},
  };
  return (Verdicts){
      BY_TIME,
      VERDICT_REGRESSED,
      .threshold = 0.05,
      .confidence = 0.95,
      .base = {name, name, 3},
      .next = {"new.trace", NULL, 4},
      .times = arena_copy(test_arena(), rows, COUNT_OF(rows), sizeof *rows),
      .time_count = COUNT_OF(rows),
      .changes = arena_copy(test_arena(), &(ProgramChange){PROGRAM_RECOMPILED, name, name}, 1,
                            sizeof(ProgramChange)),
      .change_count = 1,
      .warnings = arena_copy(test_arena(), &name, 1, sizeof name),
      .warning_count = 1,
  };
}

static const char *report(Verdicts comparison, ReportFormat format) {
  return WRITTEN(ASSERT_OK(comparison_write(&comparison, format, stream)));
}

Test(report, the_terminal_has_a_table_and_ends_with_the_verdict) {
  const char *text = report(by_time("jit_f", 20), REPORT_TERMINAL);
  assert_has(
      text,
      "  verdict    change          interval     base      new    tail  samples  what\n"
      "  regressed  +20.0%  +15.0% to +25.0%  1.00 ms  1.20 ms  +30.0%    20/20  jit_f\n"
      "  unchanged   +0.0%    -1.0% to +1.0%  2.00 ms  2.00 ms            20/20  step\n"
      "  missing                                 0 ns        -              1/0  jit_gone\n");
  cr_assert_str_eq(strstr(text, "warning"),
                   "warning: jit_f\nregressed: jit_f by +20.0%, at a threshold of 5%\n");
  assert_has(report(by_time("jit_f", 20), REPORT_COLOUR_TERMINAL), "\033[1;31mregressed\033[m");
}

Test(report, markdown_has_a_table) {
  assert_has(report(by_time("jit_f", 20), REPORT_MARKDOWN),
             "|:--|--:|--:|--:|--:|--:|--:|:--|\n| **regressed** | +20.0% | +15.0% to +25.0% | "
             "1.00 ms | 1.20 ms | +30.0% | 20/20 | `jit_f` |\n");
}

Test(report, a_hostile_name_changes_no_structure) {
  static const char *const structure[][5] = {
      [REPORT_TERMINAL] = {"\n", "\033", "\xff"},
      [REPORT_COLOUR_TERMINAL] = {"\n", "\033", "\xff"},
      [REPORT_MARKDOWN] = {"\n", "|", "<b ", "</script", "\xff"},
      [REPORT_PAGE] = {"<", ">", "\"", "'", "\xff"},
  };
  for (ReportFormat format = 0; format < COUNT_OF(structure); format++) {
    const char *tame = report(by_time("jit_f", 20), format);
    const char *hostile = report(by_time(HOSTILE, 20), format);
    cr_assert_eq(count_of(hostile, "?{{figures}}"), count_of(tame, "jit_f"), "%s", hostile);
    for (size_t i = 0; i < COUNT_OF(*structure) && structure[format][i]; i++) {
      cr_assert_eq(count_of(hostile, structure[format][i]), count_of(tame, structure[format][i]),
                   "format %d, mark %zu:\n%s", format, i, hostile);
    }
  }
}

Test(report, json_has_numbers_or_nulls) {
  Verdicts comparison = by_time(HOSTILE, 20);
  const char *name = NULL;
  const char *subject = NULL;
  double change = 0;
  double low = 0;
  double median = 0;
  cr_assert_eq(
      json_unpack(json_keep(comparison_json(&comparison)),
                  "{s[{ss sf s[ff] s[fn] s{sf}} {sn sn sn}!] s[{ss}!]}", "programs", "name", &name,
                  "change_percent", &change, "interval_percent", &low, &(double){0},
                  "tail_interval_percent", &(double){0}, "new", "median_ns", &median,
                  "change_percent", "interval_percent", "new", "times", "subject", &subject),
      0);
  cr_assert_str_eq(name, "</script><b x=\"'|`\n\033[31m?{{figures}}");
  cr_assert(change == 20 && low == 15 && median == 1.2e6 && strcmp(subject, "step") == 0);
}

Test(report, the_page_stays_small) {
  const char *page = report(by_time("jit_f", 250000), REPORT_PAGE);
  cr_assert_lt(strlen(page), 40000);
  cr_assert(count_of(page, "<figure") == 2 && count_of(page, "{{") == 0);
  cr_assert_lt(strstr(page, "<figcaption><code>step"), strstr(page, "<figcaption><code>jit_f"));
}

Test(report, charts_survive_samples_without_spread) {
  Verdicts comparison = by_time("jit_f", 2);
  comparison.times[0].base = comparison.times[0].next = around(0, 5);
  comparison.times[1].base = around(1e-3, 500);
  comparison.times[1].next = around(9e18, 2);
  comparison.threshold = 0;
  const char *page = report(comparison, REPORT_PAGE);
  cr_assert(count_of(page, "class=\"line ") == 4 && !strstr(page, "nan") && !strstr(page, "inf"));
}

Test(report, long_tables_keep_regressions_and_totals) {
  Verdicts comparison = by_time("jit_f", 2);
  TimeRow *rows = ARENA_ARRAY(test_arena(), TimeRow, 1001);
  for (size_t i = 0; i < 1000; i++) {
    rows[i] = comparison.times[i < 40 ? 0 : 2];
  }
  rows[1000] = comparison.times[1];
  comparison.times = rows;
  comparison.time_count = 1001;
  const char *text = report(comparison, REPORT_TERMINAL);
  cr_assert_eq(count_of(text, "\n  regressed"), 40);
  assert_has(text, "  step\n  and 960 more, which --json lists");
  assert_has(text, "jit_f by +20.0%, and 39 more");
}

Test(report, costs_have_their_units) {
  CostRow costs[] = {
      {"downloads", "bytes downloaded", COST_BYTES, VERDICT_REGRESSED, 0, 2048, INFINITY},
      {"flops", "FLOPs", COST_FLOPS, VERDICT_UNCHANGED, 3e9, 3e9, 0},
  };
  Verdicts comparison = {BY_COST,       VERDICT_REGRESSED, .threshold = 0.05, .base = {"a"},
                         .next = {"b"}, .costs = costs,    .cost_count = 2};
  const char *text = report(comparison, REPORT_TERMINAL);
  assert_has(text, "unchanged   +0.0%  3.00 G    3.00 G  FLOPs\n");
  assert_has(text, "regressed: bytes downloaded from 0 B to 2.00 KiB");
  cr_assert_null(strstr(report(comparison, REPORT_PAGE), "Distributions"));
  cr_assert_eq(json_unpack(json_keep(comparison_json(&comparison)), "{s{s{sn}}}", "costs",
                           "downloads", "change_percent"),
               0);
}
