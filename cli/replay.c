// tpurr replay: drives a back end with a trace.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "api/schemes.h"
#include "cli/kernel_flags.h"
#include "cli/launcher.h"
#include "cli/output.h"
#include "cli/replay_job.h"
#include "cli/tolerance_flags.h"
#include "driver/uri.h"
#include "recorder/shim.h"

static const char *uri = DEFAULT_URI;
static const char *output;
static const char *range_text;
static const char *pace = "full";
static const char *timeout;
static int warm_up;
static int repeat = 1;
static int read_ahead_mib = DEFAULT_READ_AHEAD >> 20;
static int verify;
static int force;
static int as_json;

typedef struct Replays {
  Arena arena;
  ReplayPlan plan;
  TracePaths traces;
  ReplayReport report;
  Driver *driver;
} Replays;

// Moves `*text` past a number. Returns 0 if there is none.
static int64_t read_run_number(const char **text) {
  char *end = (char *)*text;
  int64_t number = isdigit((unsigned char)**text) ? strtoll(*text, &end, 10) : 0;
  if (number) *text = end;
  return number;
}

static Status *read_range(Arena *arena, ReplayRange *range) {
  const char *colon = strrchr(range_text, ':');
  const char *rest = colon ? colon + 1 : range_text;
  range->first = read_run_number(&rest);
  bool valid = range->first && strncmp(rest, "..", 2) == 0;
  if (valid) {
    rest += 2;
    range->last = read_run_number(&rest);
  }
  if (!valid || *rest || (range->last && range->last < range->first)) {
    return status_new(STATUS_INVALID_ARGUMENT,
                      "--range \"%s\": expected [PROGRAM:]FIRST..[LAST] with 1 <= FIRST <= LAST, "
                      "as in jit_step:10..50",
                      range_text);
  }
  if (!colon) return NULL;
  char *name = arena_try_alloc(arena, colon - range_text + 1, 1);
  if (!name) return status_out_of_memory();
  range->program = memcpy(name, range_text, colon - range_text);
  return NULL;
}

static Status *read_options(Arena *arena, ReplayOptions *options) {
  if (repeat < 1) return status_new(STATUS_INVALID_ARGUMENT, "--repeat must be at least 1");
  if (warm_up < 0) return status_new(STATUS_INVALID_ARGUMENT, "--warm-up must be at least 0");
  if (read_ahead_mib < 1) {
    return status_new(STATUS_INVALID_ARGUMENT, "--read-ahead must be at least 1");
  }
  *options = (ReplayOptions){
      .verify = verify,
      .recorded_pace = strcasecmp(pace, "recorded") == 0,
      .repeats = warm_up || repeat > 1,
      .read_ahead = (size_t)read_ahead_mib << 20,
  };
  if (!options->recorded_pace && strcasecmp(pace, "full") != 0) {
    return status_new(STATUS_INVALID_ARGUMENT, "--pace must be full or recorded, not \"%s\"", pace);
  }
  if (range_text) TRY(read_range(arena, &options->range));
  return tolerance_flags_read(verify, &options->tolerances);
}

// Every input is opened before the output is made, so that a bad one overwrites nothing.
static Status *refuse_as_output(UNUSED void *context, const char *path, UNUSED Trace *trace) {
  if (!output || !is_same_file(path, output)) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT, "it is also the output; give -o another name");
}

static Status *open_driver(Driver **driver) {
  TRY(driver_open(uri, driver));
  if (!output) return NULL;
  TraceOptions options = {.path = output, .overwrite = force, .back_end = uri};
  TRY(capture_from_environment(&options.capture));
  return shim_create(*driver, &options, driver);
}

static Status *replay_pass(ReplayReport *report, Replayer *replayer, PassReport pass) {
  Status *status = replayer_run(replayer, pass.kind, &pass.result);
  clear_progress();
  pass.difference = status_message(pass.result.first.difference);
  if (!status) report_pass(report, &pass);
  status_free(pass.result.first.difference);
  return status;
}

static Status *replay_repeatedly(void *context, const char *path, Trace *trace) {
  Replays *replays = context;
  Replayer *replayer = NULL;
  TRY(report_gaps(&replays->report, path, trace));
  TRY(replayer_create(trace, replays->driver, &replays->plan.options, &replayer));
  Status *status = NULL;
  for (int i = -warm_up; !status && i < repeat; i++) {
    PassKind kind = i < 0 ? PASS_WARM_UP : PASS_REPETITION;
    status = replay_pass(&replays->report, replayer,
                         (PassReport){path, trace_info(trace)->complete, kind});
  }
  replayer_destroy(replayer);
  return status;
}

static Status *replay_in_turn(Replays *replays) {
  TRY(open_driver(&replays->driver));
  replays->plan.options.flags = &replays->report.variables.flags;
  if (output) replays->plan.options.shim = replays->driver;
  TRY(visit_traces(replays->traces, replay_repeatedly, replays));
  return output ? shim_finish(replays->driver) : NULL;
}

// A back end reads the variables once, so the first trace of a folder speaks for all.
static Status *restore_variables(void *context, UNUSED const char *path, Trace *trace) {
  Replays *replays = context;
  return variables_restore(trace_info(trace), replays->plan.uri, &replays->arena,
                           &replays->report.variables);
}

static Status *prepare(Replays *replays) {
  ReplayPlan *plan = &replays->plan;
  TRY(launcher_read_timeout(timeout, &plan->timeout));
  TRY(trace_job_first(&replays->arena, plan->path, &plan->processes, &replays->traces));
  TRY(read_options(&replays->arena, &plan->options));
  TRY(kernel_flags_apply(&uri, 1));
  plan->uri = uri;
  TRY(driver_anchor_uri(&replays->arena, &plan->uri));
  TRY(uri_parse(&replays->arena, plan->uri, &(Uri){0}));  // Later, the trace would get the blame.
  TRY(status_wrap(refuse_as_output(NULL, plan->path, NULL), "%s", plan->path));
  TRY(visit_traces(replays->traces, refuse_as_output, NULL));
  if (!plan->processes.count) TRY(job_refuse_lone(plan->path));
  return visit_traces((TracePaths){replays->traces.paths, 1}, restore_variables, replays);
}

// Both consume `status`, which is that of the preparations.
static int run_alone(Replays *replays, Status *status) {
  if (!status) {
    report_variables(&replays->report);
    status = replays->plan.processes.count ? replay_job_alone(&replays->plan, &replays->report)
                                           : replay_in_turn(replays);
  }
  driver_destroy(replays->driver);
  return report_conclude(&replays->report, status);
}

static int run_as_rank(Replays *replays, Tether *tether, Status *status) {
  const ReplayPlan *plan = &replays->plan;
  Rank *rank = tether_rank(tether);
  if (!status) status = launcher_check_count(rank, plan->path, plan->processes.count);
  if (!status && rank->index == 0) report_variables(&replays->report);
  if (!status) status = replay_job_as_rank(plan, rank, &replays->report);
  if (rank->index != 0) {
    team_fail(rank->team, status);
    return tether_close(tether, EXIT_WELL);
  }
  team_fail(rank->team, status_retain(status));
  return tether_close(tether, report_conclude(&replays->report, status));
}

static int run(const char *const *operands) {
  Replays replays = {.plan = {operands[0], .output = output, .force = force, .warm_up = warm_up,
                              .repeat = repeat}};
  report_begin(&replays.report, &replays.plan.options, as_json);
  // The variables are set before MPI starts its threads.
  Status *status = prepare(&replays);
  Tether *tether = NULL;
  Status *joining = launcher_join(replays.plan.processes.count, replays.plan.timeout, &tether);
  int exit_status = tether ? run_as_rank(&replays, tether, status)
                           : run_alone(&replays, status_first(status, joining));
  report_destroy(&replays.report);
  arena_release(&replays.arena);
  return exit_status;
}

const Verb replay_verb = {
    .name = "replay",
    .summary = "Drives a back end with a trace",
    .example = "tpurr replay run.trace --on sim:// --verify",
    .operands = "TRACE",
    .operand_count = 1,
    .options =
        (const struct poptOption[]){
            {"on", 0, POPT_ARG_STRING, &uri, 0, "The back end (default: " DEFAULT_URI ")", "URI"},
            {"warm-up", 0, POPT_ARG_INT, &warm_up, 0, "First replay this many times, unmeasured",
             "N"},
            {"repeat", 0, POPT_ARG_INT, &repeat, 0, "Replay this many times", "N"},
            {"range", 0, POPT_ARG_STRING, &range_text, 0,
             "Measure only these runs of a program, counting from 1", "[PROGRAM:]FIRST..[LAST]"},
            {"pace", 0, POPT_ARG_STRING, &pace, 0,
             "Go at full speed, or no faster than the recording (default: full)", "full|recorded"},
            {"read-ahead", 0, POPT_ARG_INT | POPT_ARGFLAG_SHOW_DEFAULT, &read_ahead_mib, 0,
             "The memory for reading ahead", "MIB"},
            {"verify", 0, POPT_ARG_NONE, &verify, 0, "Check results against the recording", NULL},
            {"output", 'o', POPT_ARG_STRING, &output, 0, "Record the replay; a job's into a folder",
             "TRACE"},
            {"force", 0, POPT_ARG_NONE, &force, 0, "Overwrite the output if it exists", NULL},
            {"json", 0, POPT_ARG_NONE, &as_json, 0, "Print JSON", NULL},
            TIMEOUT_FLAG(&timeout),
            TOLERANCE_FLAGS,
            KERNEL_FLAGS,
            POPT_TABLEEND,
        },
    .run = run,
};
