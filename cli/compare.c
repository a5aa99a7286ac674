// tpurr compare: whether a change has made a job slower or dearer.
#include <strings.h>

#include "base/thread.h"
#include "cli/report.h"
#include "cli/report_flags.h"
#include "cli/threshold.h"
#include "replay/comparison.h"

#define ERROR_RATE 0.05

static const char *threshold;
static const char *measure;

typedef struct Side {
  const char *path;
  Runs runs;
  Summary summary;
  Status *status;
} Side;

static Status *add_trace(void *summary, UNUSED const char *path, Trace *trace) {
  return summary_add_trace(summary, trace);
}

// Without progress, which one thread alone can show.
static void *summarise_quietly(void *argument) {
  Side *side = argument;
  for (size_t i = 0; i < side->runs.traces.count && !side->status; i++) {
    Trace *trace = NULL;
    Status *status = trace_open(side->runs.traces.paths[i], &trace);
    if (!status) status = summary_add_trace(&side->summary, trace);
    trace_close(trace);
    side->status = status_wrap(status, "%s", side->runs.traces.paths[i]);
  }
  return NULL;
}

static Status *summarise_both(Side *base, Side *next) {
  pthread_t thread;
  TRY(thread_start(&thread, "summarise", summarise_quietly, base));
  Status *status = visit_traces(next->runs.traces, add_trace, &next->summary);
  pthread_join(thread, NULL);
  return status_first(base->status, status);
}

typedef struct Warning {
  Arena *arena;
  Verdicts *comparison;
  const Side *sides[2];
} Warning;

// Runs below the arena's guard, as does the next.
static void warn(const Warning *warning, const Side *side, TracePaths job, const char *finding) {
  if (!finding) return;
  Verdicts *comparison = warning->comparison;
  const char *text =
      arena_printf(warning->arena, "in the %s job (%s), %s",
                   side == warning->sides[0] ? "base" : "new", job.paths[0], finding);
  ARENA_APPEND(warning->arena, comparison->warnings, comparison->warning_count, text);
}

static Status *warn_of_jobs(void *argument) {
  const Warning *warning = argument;
  for (size_t i = 0; i < COUNT_OF(warning->sides); i++) {
    const Side *side = warning->sides[i];
    for (size_t j = 0; j < side->runs.job_count; j++) {
      Diagnosis diagnosis;
      JobFindings findings;
      TracePaths job = side->runs.jobs[j];
      TRY(examine_job(warning->arena, side->path, job, &diagnosis, &findings));
      warn(warning, side, job, findings.straggler);
      warn(warning, side, job, findings.divergence);
    }
  }
  return NULL;
}

static Status *parse_options(ComparisonOptions *options) {
  *options = (ComparisonOptions){BY_TIME, DEFAULT_THRESHOLD, .error_rate = ERROR_RATE};
  if (measure && strcasecmp(measure, "cost") == 0) {
    options->measure = BY_COST;
  } else if (measure && strcasecmp(measure, "time") != 0) {
    return status_new(STATUS_INVALID_ARGUMENT, "--by must be time or cost, not \"%s\"", measure);
  }
  TRY(threshold_parse(threshold, &options->threshold));
  if (threshold) options->count_threshold = options->threshold;
  return report_flags_check();
}

static Status *compare(Arena *arena, Side *base, Side *next, Verdicts *comparison) {
  ComparisonOptions options;
  TRY(parse_options(&options));
  TRY(trace_runs(arena, base->path, &base->runs));
  TRY(trace_runs(arena, next->path, &next->runs));
  base->summary.follows_memory = next->summary.follows_memory = options.measure == BY_COST;
  TRY(summarise_both(base, next));
  TRY(comparison_make(arena, &base->summary, &next->summary, options, comparison));
  comparison->base.label = base->path;
  comparison->next.label = next->path;
  return arena_guard(arena, warn_of_jobs, &(Warning){arena, comparison, {base, next}});
}

static int run(const char *const *operands) {
  Arena arena = {0};
  Side base = {operands[0]};
  Side next = {operands[1]};
  Verdicts comparison;
  Status *status = compare(&arena, &base, &next, &comparison);
  ExitStatus exit_status = status ? exit_for_trace(status) : report_flags_deliver(&comparison);
  summary_destroy(&next.summary);
  summary_destroy(&base.summary);
  arena_release(&arena);
  return exit_status;
}

const Verb compare_verb = {
    .name = "compare",
    .summary = "Says whether one trace, or folder of runs, is slower or dearer than another",
    .example = "tpurr compare base.trace new.trace --threshold 5",
    .operands = "BASE NEW",
    .operand_count = 2,
    .options =
        (const struct poptOption[]){
            {"threshold", 0, POPT_ARG_STRING, &threshold, 0,
             "The rise that is a regression (default: 5; by cost, 0 for counts)", "PERCENT"},
            {"by", 0, POPT_ARG_STRING, &measure, 0, "What to compare (default: time)", "time|cost"},
            REPORT_FLAGS,
            POPT_TABLEEND,
        },
    .run = run,
};
