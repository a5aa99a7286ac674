// tpurr bench: runs two sides in turn until it is clear whether the new one is slower.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/schemes.h"
#include "base/arithmetic.h"
#include "base/clock.h"
#include "cli/bench_ranks.h"
#include "cli/kernel_flags.h"
#include "cli/launcher.h"
#include "cli/report.h"
#include "cli/report_flags.h"
#include "cli/threshold.h"
#include "cli/workspace.h"
#include "driver/uri.h"
#include "replay/comparison.h"
#include "replay/statistics.h"

// Over all the looks. It is lower than that of `compare`, since more data can be had.
#define ERROR_RATE 0.01

// Unless the user sets one, the time limit is the longer of these.
enum { DEFAULT_LIMIT_SECONDS = 30, DEFAULT_LIMIT_ROUNDS = 16 };
enum { LONGEST_LIMIT_SECONDS = 100 * 24 * 3600, LOOKS_FOR_A_CAUSE = 2 };

typedef enum SideId { SIDE_BASE, SIDE_NEW, SIDE_COUNT } SideId;

static const char *const side_names[SIDE_COUNT] = {"base", "new"};

static const char *uris[SIDE_COUNT];
static const char *commands[SIDE_COUNT];
static const char *command_uri;
static const char *threshold;
static double limit_seconds = INFINITY;
static const char *warm_up;
static const char *repeat;
static const char *range;
static const char *pace;
static const char *timeout;

typedef struct Side {
  const char *label;
  Uri uri;             // Empty if a command picks its own plugin.
  const char *folder;  // Of its latest run's traces.
  const char **words;
  size_t word_count;
  Summary summary;
} Side;

typedef struct Bench {
  Arena arena;
  const char *trace;  // NULL to record commands.
  ComparisonOptions options;
  Workspace workspace;
  Side sides[SIDE_COUNT];
  RankedRun runs[SIDE_COUNT];
  Tether *tether;  // NULL unless this is one of several ranks.
  int64_t rounds;  // That have finished. A round is one run of each side.
  int64_t start;
  int64_t deadline;
  Verdicts comparison;
} Bench;

static Status *check_usage(const char *trace) {
  bool replays = trace || uris[SIDE_BASE] || uris[SIDE_NEW] || warm_up || repeat || range || pace;
  bool records = commands[SIDE_BASE] || commands[SIDE_NEW] || command_uri;
  bool is_whole = replays ? trace && uris[SIDE_BASE] && uris[SIDE_NEW]
                          : commands[SIDE_BASE] && commands[SIDE_NEW];
  if (replays == records || !is_whole) {
    return status_new(STATUS_INVALID_ARGUMENT,
                      "bench: give either TRACE --base URI --new URI, or --base-command STRING "
                      "--new-command STRING [--on URI]; see `tpurr bench --help`");
  }
  if (limit_seconds > 0) return report_flags_check();
  return status_new(STATUS_INVALID_ARGUMENT, "--time-limit must be above 0");
}

// The functions that take a Bench or an arena run below the guard of the bench's arena.

static void add_word(Bench *bench, Side *side, const char *word) {
  ARENA_APPEND(&bench->arena, side->words, side->word_count, word);
}

static void add_flag(Bench *bench, Side *side, const char *flag, const char *value) {
  if (value) add_word(bench, side, arena_printf(&bench->arena, "--%s=%s", flag, value));
}

static Status *prepare_side(Bench *bench, SideId id, const char *tpurr) {
  Side *side = &bench->sides[id];
  const char *uri = bench->trace ? uris[id] : command_uri;
  const char *anchored = uri;
  TRY(driver_anchor_uri(&bench->arena, &anchored));
  if (uri) TRY(uri_parse(&bench->arena, anchored, &side->uri));
  side->label = bench->trace ? uri : commands[id];
  side->folder = arena_printf(&bench->arena, "%s/%s", bench->workspace.folder, side_names[id]);
  add_word(bench, side, tpurr);
  add_word(bench, side, bench->trace ? "replay" : "record");
  const char *output = arena_printf(&bench->arena, "%s/run.trace", side->folder);
  add_flag(bench, side, "output", output);
  add_flag(bench, side, "on", uri);
  if (bench->trace) {
    add_flag(bench, side, "warm-up", warm_up ? warm_up : "1");
    add_flag(bench, side, "repeat", repeat);
    add_flag(bench, side, "range", range);
    add_flag(bench, side, "pace", pace);
  }
  add_word(bench, side, "--");
  if (!bench->trace) {
    add_word(bench, side, "/bin/sh");
    add_word(bench, side, "-c");
  }
  add_word(bench, side, bench->trace ? bench->trace : commands[id]);
  add_word(bench, side, NULL);
  bench->runs[id] = (RankedRun){side->words, output};
  return mkdir(side->folder, 0700) == 0 ? NULL : status_from_errno("create %s", side->folder);
}

static Status *prepare(Bench *bench) {
  char *tpurr = realpath("/proc/self/exe", NULL);
  if (!tpurr) return status_from_errno("find the tpurr command");
  arena_defer(&bench->arena, free, tpurr);
  // Only the times are wanted, and copying tensors would disturb them.
  TRY(capture_export(&(CaptureTexts){.of[CAPTURE_PAYLOADS] = payload_mode_names[PAYLOADS_NONE]}));
  if (bench->tether) TRY(ranks_prepare(bench->tether, &bench->workspace));
  TRY(prepare_side(bench, SIDE_BASE, tpurr));
  return prepare_side(bench, SIDE_NEW, tpurr);
}

static Status *run_side(Bench *bench, SideId id) {
  if (bench->tether) {
    return ranks_lead(bench->tether, &bench->workspace, bench->runs, id, bench->deadline);
  }
  const Side *side = &bench->sides[id];
  remove_tree(side->folder);
  if (mkdir(side->folder, 0700) != 0) return status_from_errno("create %s", side->folder);
  return workspace_run(&bench->workspace, side->words, bench->deadline);
}

typedef struct Intake {
  Summary *summary;
  const char *job;
} Intake;

static Status *add_process(void *context, UNUSED const char *path, Trace *trace) {
  const Intake *intake = context;
  return summary_add_process(intake->summary, trace, intake->job);
}

// All the processes of a run are one job.
static Status *take_in(Bench *bench, Side *side) {
  Runs runs;
  Status *status = trace_runs(&bench->arena, side->folder, &runs);
  if (status_code(status) == STATUS_NOT_FOUND && !runs.traces.count) {
    status_free(status);
    return status_new(STATUS_NOT_FOUND, "it never opened a device, so nothing was recorded");
  }
  TRY(status);
  Intake intake = {&side->summary, arena_printf(&bench->arena, "%" PRId64, bench->rounds)};
  return visit_traces(runs.traces, add_process, &intake);
}

static Status *name_side(const Bench *bench, SideId id, Status *status) {
  return status_wrap(status, "run %" PRId64 " of the %s side (%s)", bench->rounds + 1,
                     side_names[id], bench->sides[id].label);
}

// The order is the Thue-Morse sequence (AB BA BA AB...), which cancels drift and has no period that
// the machine could fall in with. A round that is cut short counts for neither side.
static Status *run_round(Bench *bench) {
  SideId first = __builtin_parityll(bench->rounds);
  for (int i = 0; i < SIDE_COUNT; i++) {
    SideId id = (first + i) % SIDE_COUNT;
    TRY(name_side(bench, id, run_side(bench, id)));
  }
  for (SideId id = 0; id < SIDE_COUNT; id++) {
    TRY(name_side(bench, id, take_in(bench, &bench->sides[id])));
  }
  if (++bench->rounds == 1 && isinf(limit_seconds)) {
    bench->deadline = bench->start + max_i64(DEFAULT_LIMIT_SECONDS * SECOND,
                                             DEFAULT_LIMIT_ROUNDS * (clock_now() - bench->start));
  }
  return NULL;
}

static double elapsed_seconds(const Bench *bench) {
  return (double)(clock_now() - bench->start) / SECOND;
}

static void show_progress(const Bench *bench) {
  if (!isatty(STDERR_FILENO)) return;
  fprintf(stderr, "\r\033[Kround %" PRId64 ", %.0f s\r", bench->rounds + 1, elapsed_seconds(bench));
}

// A regression that one look has shown stands, whatever later looks for its cause show.
static Status *take_look(Bench *bench, Look look) {
  Verdicts latest;
  bench->options.error_rate = ERROR_RATE * look.share;
  TRY(comparison_make(&bench->arena, &bench->sides[SIDE_BASE].summary,
                      &bench->sides[SIDE_NEW].summary, bench->options, &latest));
  latest.confidence = 1 - ERROR_RATE;
  if (bench->comparison.verdict != VERDICT_REGRESSED || latest.verdict == VERDICT_REGRESSED) {
    bench->comparison = latest;
  }
  return NULL;
}

// Whether it has regressed, and the program that seems to add the most is not yet shown to have.
static bool lacks_a_cause(const Verdicts *comparison) {
  const TimeRow *suspect = NULL;
  for (size_t i = 0; i < comparison->time_count; i++) {
    const TimeRow *row = &comparison->times[i];
    if (row->subject != SUBJECT_PROGRAM) continue;
    if (!suspect || row->added_ns > suspect->added_ns) suspect = row;
  }
  return comparison->verdict == VERDICT_REGRESSED && suspect &&
         suspect->verdict == VERDICT_INCONCLUSIVE &&
         suspect->typical.change > comparison->threshold;
}

static void explain_time_limit(Bench *bench) {
  Verdicts *comparison = &bench->comparison;
  // A verdict from fewer would rest on the steps of single processes.
  bool too_few = bench->rounds < MIN_RUNS;
  if (!too_few && comparison->verdict != VERDICT_INCONCLUSIVE) return;
  comparison->verdict = VERDICT_INCONCLUSIVE;
  comparison->reason = arena_printf(
      &bench->arena, "%s; the time limit came after %" PRId64 " rounds, so raise --time-limit",
      too_few ? "too few samples" : comparison->reason, bench->rounds);
}

static Status *run_until_clear(Bench *bench) {
  for (int number = 0, further_looks = 0;; number++) {
    Look look = look_at(number);
    int64_t seen = bench->rounds;
    Status *status = NULL;
    while (!status && bench->rounds < look.rounds) {
      show_progress(bench);
      status = run_round(bench);
    }
    bool time_is_up = status_code(status) == STATUS_DEADLINE_EXCEEDED;
    if (!time_is_up) TRY(status);
    status_free(status);
    if (bench->rounds > seen) TRY(take_look(bench, look));
    if (time_is_up) explain_time_limit(bench);
    bool seeks_cause = lacks_a_cause(&bench->comparison) && further_looks++ < LOOKS_FOR_A_CAUSE;
    if (time_is_up || !(bench->comparison.is_open || seeks_cause)) return NULL;
  }
}

static const char *join(Arena *arena, const char *flags, const char *name, const char *value) {
  return arena_printf(arena, "%s%s%s='%s'", flags, *flags ? " " : "", name, value);
}

// The variables as the runs' own traces note them, and the options of the URI.
static const char *effective_flags(Arena *arena, const Side *side) {
  const char *flags = "";
  for (Setting setting = SETTING_FIRST_VARIABLE; setting < SETTING_COUNT; setting++) {
    const char *name = setting_name(setting);
    const char *value = side->summary.settings[setting];
    bool is_overridden = uri_option(&side->uri, arena_printf(arena, "env.%s", name));
    if (value && *value && !is_overridden) flags = join(arena, flags, name, value);
  }
  for (size_t i = 0; i < side->uri.option_count; i++) {
    flags = join(arena, flags, side->uri.options[i].name, side->uri.options[i].value);
  }
  return *flags ? flags : "none";
}

static bool leads(const Bench *bench) {
  return !bench->tether || tether_rank(bench->tether)->index == 0;
}

static Status *measure(void *argument) {
  Bench *bench = argument;
  TRY(prepare(bench));
  if (!leads(bench)) return ranks_follow(bench->tether, &bench->workspace, bench->runs, SIDE_COUNT);
  bench->start = clock_now();
  bench->deadline = bench->start + (int64_t)(fmin(limit_seconds, LONGEST_LIMIT_SECONDS) * SECOND);
  bench->comparison = (Verdicts){.verdict = VERDICT_INCONCLUSIVE,
                                 .threshold = bench->options.threshold,
                                 .confidence = 1 - ERROR_RATE};
  TRY(run_until_clear(bench));
  for (SideId id = 0; id < SIDE_COUNT; id++) {
    ComparisonSide *shown = id == SIDE_BASE ? &bench->comparison.base : &bench->comparison.next;
    shown->label = bench->sides[id].label;
    shown->flags = effective_flags(&bench->arena, &bench->sides[id]);
  }
  return bench->tether ? ranks_dismiss(bench->tether) : NULL;
}

// A failure is for rank 0 to report, so the ranks meet even then.
static Status *join_ranks(Bench *bench) {
  int64_t patience = 0;
  TracePaths processes = {0};
  Status *status = launcher_read_timeout(timeout, &patience);
  if (!bench->trace) return status;
  if (!status) status = trace_job(&bench->arena, bench->trace, &processes);
  if (!status && !processes.count) status = job_refuse_lone(bench->trace);
  TRY(status_first(status, launcher_join(processes.count, patience, &bench->tether)));
  if (!bench->tether) return NULL;
  return launcher_check_count(tether_rank(bench->tether), bench->trace, processes.count);
}

static Status *run_bench(Bench *bench) {
  TRY(join_ranks(bench));
  TRY(check_usage(bench->trace));
  TRY(bench->trace ? kernel_flags_apply(uris, SIDE_COUNT) : kernel_flags_apply(&command_uri, 1));
  TRY(threshold_parse(threshold, &bench->options.threshold));
  TRY(workspace_open(&bench->workspace));
  Status *status = arena_guard(&bench->arena, measure, bench);
  if (isatty(STDERR_FILENO)) fputs("\033[K", stderr);
  workspace_close(&bench->workspace);
  return status;
}

static int run(const char *const *operands) {
  Bench bench = {.trace = operands[0], .options = {BY_TIME, DEFAULT_THRESHOLD}};
  Status *status = run_bench(&bench);
  if (bench.tether) team_fail(tether_rank(bench.tether)->team, status_retain(status));
  int exit_status = EXIT_WELL;
  if (leads(&bench)) {
    exit_status = status ? exit_for(status) : report_flags_deliver(&bench.comparison);
  } else {
    status_free(status);
  }
  if (bench.tether) exit_status = tether_close(bench.tether, exit_status);
  for (SideId id = 0; id < SIDE_COUNT; id++) {
    summary_destroy(&bench.sides[id].summary);
  }
  arena_release(&bench.arena);
  return exit_status;
}

static const struct poptOption replay_options[] = {
    {"base", 0, POPT_ARG_STRING, &uris[SIDE_BASE], 0, "The back end to compare against", "URI"},
    {"new", 0, POPT_ARG_STRING, &uris[SIDE_NEW], 0, "The back end on trial", "URI"},
    {"warm-up", 0, POPT_ARG_STRING, &warm_up, 0, "Unmeasured passes in each run (default: 1)", "N"},
    {"repeat", 0, POPT_ARG_STRING, &repeat, 0, "Measured passes in each run (default: 1)", "N"},
    {"range", 0, POPT_ARG_STRING, &range, 0, "What is measured, as for `tpurr replay`",
     "[PROGRAM:]FIRST..[LAST]"},
    {"pace", 0, POPT_ARG_STRING, &pace, 0, "As for `tpurr replay`", "full|recorded"},
    TIMEOUT_FLAG(&timeout),
    POPT_TABLEEND,
};

static const struct poptOption command_options[] = {
    {"base-command", 0, POPT_ARG_STRING, &commands[SIDE_BASE], 0,
     "The shell command to compare against", "STRING"},
    {"new-command", 0, POPT_ARG_STRING, &commands[SIDE_NEW], 0, "The shell command on trial",
     "STRING"},
    {"on", 0, POPT_ARG_STRING, &command_uri, 0, "The back end of both (default: their own plugin)",
     "URI"},
    POPT_TABLEEND,
};

const Verb bench_verb = {
    .name = "bench",
    .summary = "Times a trace on two back ends, or two commands, until the verdict is clear",
    .example = "tpurr bench run.trace --base pjrt:///old/libtpu.so --new pjrt:///new/libtpu.so",
    .operands = "[TRACE]",
    .operand_count = AT_MOST_ONE,
    .options =
        (const struct poptOption[]){
            {"threshold", 0, POPT_ARG_STRING, &threshold, 0,
             "The slowdown that is a regression (default: 5)", "PERCENT"},
            {"time-limit", 0, POPT_ARG_DOUBLE, &limit_seconds, 0,
             "When to give up (default: 30, or 16 rounds if those take longer)", "SECONDS"},
            {NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)replay_options, 0, "With a trace:", NULL},
            {NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)command_options, 0, "With commands:", NULL},
            KERNEL_FLAGS,
            REPORT_FLAGS,
            POPT_TABLEEND,
        },
    .run = run,
};
