// tpurr compare: whether programs have become slower.
#include <math.h>
#include <stdio.h>

#include "cli/report.h"
#include "replay/comparison.h"

// How many programs the table shows, unless more than that have regressed.
enum { TABLE_LENGTH = 30 };

static double threshold_percent = 5;
static int as_json;

static Status *add_trace(void *summary, UNUSED const char *path, Trace *trace) {
  return summary_add_trace(summary, trace);
}

static Status *summarise(Arena *arena, const char *path, Summary *summary) {
  TracePaths traces;
  TRY(trace_paths(arena, path, &traces));
  return visit_traces(traces, add_trace, summary);
}

static json_t *describe_side(const ProgramSummary *program) {
  if (!program) return json_null();
  return json_pack("{ss sI sf}", "fingerprint", program->fingerprint, "samples",
                   (json_int_t)program->sample_count, "median_service_ns",
                   program_median_ns(program));
}

static json_t *describe(const TimeComparison *comparison) {
  json_t *programs = json_array();
  for (size_t i = 0; i < comparison->pair_count; i++) {
    const ProgramPair *pair = &comparison->pairs[i];
    json_t *change = pair->base && pair->next ? json_real(100 * pair->change) : json_null();
    json_array_append_new(
        programs, json_pack("{so ss so sb so so}", "name", json_text(pair->name), "verdict",
                            verdict_names[pair->verdict], "change_percent", change, "recompiled",
                            pair->recompiled, "base", describe_side(pair->base), "new",
                            describe_side(pair->next)));
  }
  return json_pack("{ss ss? sf so}", "verdict", verdict_names[comparison->verdict], "reason",
                   comparison->reason, "threshold_percent", threshold_percent, "programs",
                   programs);
}

static void print_side(const ProgramSummary *program) {
  if (program) {
    printf("%10s %7zu ", DURATION_TEXT(program_median_ns(program)), program->sample_count);
  } else {
    printf("%10s %7s ", "-", "-");
  }
}

static void print_pair(const ProgramPair *pair) {
  print_side(pair->base);
  print_side(pair->next);
  if (pair->base && pair->next) {
    printf("%+8.1f%%", 100 * pair->change);
  } else {
    printf("%9s", "-");
  }
  printf("  %-15s  ", verdict_names[pair->verdict]);
  print_text(pair->name);
  puts(pair->recompiled ? " (recompiled)" : "");
}

static void print_table(const TimeComparison *comparison) {
  if (comparison->pair_count) {
    printf("%10s %7s %10s %7s %9s  %-15s  %s\n", "base", "runs", "new", "runs", "change", "verdict",
           "program");
  }
  size_t left_out = 0;
  for (size_t i = 0; i < comparison->pair_count; i++) {
    const ProgramPair *pair = &comparison->pairs[i];
    bool notable = pair->verdict == VERDICT_REGRESSED || !pair->base || !pair->next;
    if (i < TABLE_LENGTH || notable) {
      print_pair(pair);
    } else {
      left_out++;
    }
  }
  if (left_out) printf("and %zu more programs, which --json lists\n", left_out);
  if (comparison->reason) {
    printf("%s: %s\n", verdict_names[comparison->verdict], comparison->reason);
  } else {
    printf("%s, by median service time at a threshold of %g%%\n",
           verdict_names[comparison->verdict], threshold_percent);
  }
}

static int run(const char *const *operands) {
  if (!isfinite(threshold_percent) || threshold_percent < 0) {
    return exit_for(status_new(STATUS_INVALID_ARGUMENT, "--threshold must be at least 0"));
  }
  Arena arena = {0};
  Summary base = {0};
  Summary next = {0};
  TimeComparison comparison = {0};
  Status *status = summarise(&arena, operands[0], &base);
  if (!status) status = summarise(&arena, operands[1], &next);
  if (!status) status = comparison_make(&arena, &base, &next, threshold_percent / 100, &comparison);
  if (!status && as_json) print_json(describe(&comparison));
  if (!status && !as_json) print_table(&comparison);
  summary_destroy(&next);
  summary_destroy(&base);
  arena_release(&arena);
  if (status) return exit_for_trace(status);
  if (comparison.verdict == VERDICT_INCONCLUSIVE) return EXIT_INCONCLUSIVE;
  return comparison.verdict == VERDICT_REGRESSED ? EXIT_FINDING : EXIT_WELL;
}

const Verb compare_verb = {
    .name = "compare",
    .summary = "Compares the times of two traces' programs",
    .operands = "BASE NEW",
    .operand_count = 2,
    .options =
        (const struct poptOption[]){
            {"threshold", 0, POPT_ARG_DOUBLE | POPT_ARGFLAG_SHOW_DEFAULT, &threshold_percent, 0,
             "The slowdown that counts as a regression", "PERCENT"},
            {"json", 0, POPT_ARG_NONE, &as_json, 0, "Print JSON", NULL},
            POPT_TABLEEND,
        },
    .run = run,
};
