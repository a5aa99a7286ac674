// tpurr replay: drives a back end with a trace.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include "api/schemes.h"
#include "cli/report.h"
#include "recorder/shim.h"
#include "replay/replayer.h"

// A tolerance that the command line does not set.
#define UNSET (-INFINITY)

static const char *uri = DEFAULT_URI;
static const char *output;
static const char **type_tolerances;
static double relative_tolerance = UNSET;
static double absolute_tolerance = UNSET;
static int repeat = 1;
static int verify;
static int force;
static int as_json;

typedef struct Replays {
  Driver *driver;
  ReplayOptions options;
  json_t *runs;
  int64_t compared;
  int64_t finding_count;
} Replays;

static Status *set_for_all_types(const char *flag, double value, bool relative,
                                 Tolerances *tolerances) {
  if (value == UNSET) return NULL;
  if (!isfinite(value) || value < 0) {
    return status_new(STATUS_INVALID_ARGUMENT, "%s must be at least 0", flag);
  }
  for (Tolerance *type = tolerances->of; type < tolerances->of + TYPE_COUNT; type++) {
    *(relative ? &type->relative : &type->absolute) = value;
  }
  return NULL;
}

static Status *read_options(ReplayOptions *options) {
  if (repeat < 1) return status_new(STATUS_INVALID_ARGUMENT, "--repeat must be at least 1");
  if (!verify && (type_tolerances || relative_tolerance != UNSET || absolute_tolerance != UNSET)) {
    return status_new(STATUS_INVALID_ARGUMENT, "a tolerance has no effect without --verify");
  }
  *options = (ReplayOptions){.verify = verify, .tolerances = tolerances_default()};
  TRY(set_for_all_types("--rtol", relative_tolerance, true, &options->tolerances));
  TRY(set_for_all_types("--atol", absolute_tolerance, false, &options->tolerances));
  for (const char **setting = type_tolerances; setting && *setting; setting++) {
    TRY(tolerances_set(&options->tolerances, *setting));
  }
  return NULL;
}

// Every input is opened before the output is made, so that a bad one overwrites nothing.
static Status *refuse_as_output(UNUSED void *context, const char *path, UNUSED Trace *trace) {
  struct stat in;
  struct stat out;
  if (!output || stat(path, &in) != 0 || stat(output, &out) != 0) return NULL;
  if (in.st_dev != out.st_dev || in.st_ino != out.st_ino) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT, "it is also the output; give -o another name");
}

static Status *open_driver(Driver **driver) {
  TRY(driver_open(uri, driver));
  if (!output) return NULL;
  ShimOptions options = {.path = output, .overwrite = force, .back_end = uri};
  return shim_create(*driver, &options, driver);
}

static json_t *describe(const char *path, bool complete, const ReplayResult *result) {
  const Finding *first = &result->first;
  json_t *finding = json_null();
  if (result->finding_count) {
    finding = json_pack("{sI sI ss so}", "id", (json_int_t)first->id, "seq", (json_int_t)first->seq,
                        "kind", entry_table[first->kind].name, "difference",
                        json_text(status_message(first->difference)));
  }
  return json_pack(
      "{so sb sI sI sI sI sI sI sI so}", "path", json_text(path), "complete", complete, "entries",
      (json_int_t)result->entries, "duration_ns", (json_int_t)result->times.total, "failed_again",
      (json_int_t)result->failed_again, "unjudged", (json_int_t)result->unjudged, "compared",
      (json_int_t)result->compared, "compared_as_bytes", (json_int_t)result->untyped, "findings",
      (json_int_t)result->finding_count, "first_finding", finding);
}

static void print_result(const char *path, bool complete, const ReplayResult *result) {
  printf("%s: replayed %" PRId64 " entries in %s%s\n", path, result->entries,
         DURATION_TEXT((double)result->times.total), complete ? "" : "; the trace is incomplete");
  if (result->failed_again) {
    printf("  %" PRId64 " failed, as they had in the recording\n", result->failed_again);
  }
  if (result->unjudged) {
    printf("  %" PRId64 " had no outcome in the recording to compare with\n", result->unjudged);
  }
  if (result->untyped) {
    printf("  %" PRId64 " results of unknown type were compared byte by byte\n", result->untyped);
  }
  if (result->finding_count) {
    const Finding *first = &result->first;
    printf("  %" PRId64 " %s from the recording; the first is entry %" PRId64 " (%s):\n  ",
           result->finding_count, result->finding_count == 1 ? "differs" : "differ", first->id,
           entry_table[first->kind].name);
    print_text(status_message(first->difference));
    putchar('\n');
  } else if (verify && result->compared) {
    printf("  verified: %" PRId64 " of %" PRId64 " results match the recording\n", result->compared,
           result->compared);
  } else if (verify) {
    puts("  nothing was verified: the trace holds no download and no transfer to the host");
  }
  fflush(stdout);
}

static Status *replay_repeatedly(void *context, const char *path, Trace *trace) {
  Replays *replays = context;
  bool complete = trace_info(trace)->complete;
  Status *status = NULL;
  for (int i = 0; !status && i < repeat; i++) {
    ReplayResult result;
    status = replay_trace(trace, replays->driver, &replays->options, &result);
    clear_progress();
    if (!status && as_json) json_array_append_new(replays->runs, describe(path, complete, &result));
    if (!status && !as_json) print_result(path, complete, &result);
    replays->compared += result.compared;
    replays->finding_count += result.finding_count;
    status_free(result.first.difference);
  }
  return status;
}

static Status *replay_all(Arena *arena, const char *path, Replays *replays) {
  TracePaths traces;
  TRY(read_options(&replays->options));
  TRY(trace_paths(arena, path, &traces));
  TRY(visit_traces(traces, refuse_as_output, NULL));
  TRY(open_driver(&replays->driver));
  TRY(visit_traces(traces, replay_repeatedly, replays));
  return output ? shim_finish(replays->driver) : NULL;
}

static int run(const char *const *operands) {
  Arena arena = {0};
  Replays replays = {.runs = json_array()};
  Status *status = replay_all(&arena, operands[0], &replays);
  driver_destroy(replays.driver);
  arena_release(&arena);
  bool verified = replays.compared && !replays.finding_count;
  if (!status && as_json) {
    print_json(json_pack("{sI sI sb sO}", "findings", (json_int_t)replays.finding_count, "compared",
                         (json_int_t)replays.compared, "verified", verified, "runs", replays.runs));
  }
  json_decref(replays.runs);
  if (status) return exit_for_trace(status);
  if (replays.finding_count) return EXIT_FINDING;
  return verify && !verified ? EXIT_INCONCLUSIVE : EXIT_WELL;
}

const Verb replay_verb = {
    .name = "replay",
    .summary = "Drives a back end with a trace",
    .operands = "TRACE",
    .operand_count = 1,
    .options =
        (const struct poptOption[]){
            {"on", 0, POPT_ARG_STRING | POPT_ARGFLAG_SHOW_DEFAULT, &uri, 0, "The back end", "URI"},
            {"repeat", 0, POPT_ARG_INT, &repeat, 0, "Replay this many times", "N"},
            {"verify", 0, POPT_ARG_NONE, &verify, 0, "Check results against the recording", NULL},
            {"rtol", 0, POPT_ARG_DOUBLE, &relative_tolerance, 0,
             "The relative tolerance of every floating-point type", "X"},
            {"atol", 0, POPT_ARG_DOUBLE, &absolute_tolerance, 0,
             "The absolute tolerance of every floating-point type", "X"},
            {"tolerance", 0, POPT_ARG_ARGV, &type_tolerances, 0,
             "The tolerances of one type, as in f32=1e-3,1e-5; may be repeated",
             "TYPE=RTOL[,ATOL]"},
            {"output", 'o', POPT_ARG_STRING, &output, 0, "Record the replay", "TRACE"},
            {"force", 0, POPT_ARG_NONE, &force, 0, "Overwrite the output if it exists", NULL},
            {"json", 0, POPT_ARG_NONE, &as_json, 0, "Print JSON", NULL},
            POPT_TABLEEND,
        },
    .run = run,
};
