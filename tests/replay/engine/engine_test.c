// Measuring, partial recordings and other shardings, on recordings of the tiler.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "replay/replayer.h"
#include "tests/replay/engine/tiler.h"
#include "tests/support/traces.h"

TRACE_SUITE(engine);

enum { STEPS = 6, RESULTS = STEPS * TILER_CORES };

#define OUTPUT "output.trace"

static Session *start(CaptureOptions capture) {
  static Tiler tiler;
  Driver *shim = NULL;
  ASSERT_OK(shim_create(tiler_open(&tiler),
                        &(TraceOptions){TRACE, .overwrite = true, .capture = capture}, &shim));
  return session_open(shim);
}

static void record(CaptureOptions capture) {
  Session *session = start(capture);
  tiler_train(session, "step", STEPS, 0);
  recording_end(session);
}

static ReplayOptions verifying(void) {
  return (ReplayOptions){true, tolerances_default()};
}

static ReplayOptions bit_for_bit(void) {
  return (ReplayOptions){true, {.bit_for_bit = true}};
}

// Makes a pass for each letter of `passes`, w for a warm-up, and records them in OUTPUT.
static Status *try_passes(Tiler *tiler, ReplayOptions options, const char *passes,
                          ReplayResult *results) {
  Trace *trace = NULL;
  Replayer *replayer = NULL;
  ASSERT_OK(trace_open(TRACE, &trace));
  unlink(OUTPUT);
  ASSERT_OK(shim_create(tiler_open(tiler), &(TraceOptions){OUTPUT}, &options.shim));
  options.repeats = strlen(passes) > 1;
  Status *status = replayer_create(trace, options.shim, &options, &replayer);
  for (const char *pass = passes; !status && *pass; pass++) {
    status = replayer_run(replayer, *pass == 'w' ? PASS_WARM_UP : PASS_REPETITION, results++);
    cr_assert_eq(tiler->buffers, 0);
  }
  replayer_destroy(replayer);
  ASSERT_OK(shim_finish(options.shim));
  driver_destroy(options.shim);
  trace_close(trace);
  return status;
}

static ReplayResult replay_once(Tiler *tiler, ReplayOptions options) {
  ReplayResult result;
  ASSERT_OK(try_passes(tiler, options, "r", &result));
  return result;
}

static ReplayResult assert_matches(Tiler *tiler, ReplayOptions options, int64_t compared) {
  ReplayResult result = replay_once(tiler, options);
  ASSERT_OK(result.first.difference);
  cr_assert_eq(result.compared, compared, "%d were compared", (int)result.compared);
  return result;
}

// The kinds of the entries that the output's marks say were measured, with their counts.
static void assert_measured(const char *expected) {
  const char *rows = sql(OUTPUT,
                         "SELECT kind, count(*) FROM entries e WHERE 'Measure' = (SELECT method "
                         "FROM calls WHERE seq < e.seq AND method IN ('Measure', 'Pause') "
                         "ORDER BY seq DESC) GROUP BY kind ORDER BY kind");
  cr_assert_str_eq(rows, expected, "measured: %s", rows);
}

Test(engine, repetitions_share_one_compile_off_the_clock) {
  record((CaptureOptions){0});
  Tiler tiler = {.compile_time = 20 * MILLISECOND, .run_time = MILLISECOND};
  ReplayResult results[3];
  ASSERT_OK(try_passes(&tiler, verifying(), "wrr", results));
  cr_assert(tiler.compiles == 1 && tiler.runs == 3 * STEPS);
  cr_assert(results[0].times.compiling >= tiler.compile_time && results[0].times.measured == 0);
  for (int i = 1; i < 3; i++) {
    ASSERT_OK(results[i].first.difference);
    cr_assert(results[i].compared == RESULTS && results[i].measured_runs == STEPS);
    cr_assert(results[i].times.compiling == 0 && results[i].compiles == 0);
    cr_assert_geq(results[i].times.measured, STEPS * tiler.run_time);
  }
  assert_measured("alloc|4 free|2 launch|12 transfer_from|24 transfer_to|4");
  cr_assert_str_eq(sql(OUTPUT, "SELECT method FROM calls WHERE method IN ('WarmUp', 'Repetition')"),
                   "WarmUp Repetition Repetition");
}

Test(engine, a_range_measures_the_runs_of_one_program) {
  Session *session = start((CaptureOptions){0});
  tiler_train(session, "first", 3, 0);
  tiler_train(session, "second", STEPS, 0);
  recording_end(session);
  Tiler tiler = {0};
  ReplayOptions options = {.range = {"second", 2, 4}};
  cr_assert_eq(assert_matches(&tiler, options, 0).measured_runs, 3);
  assert_measured("launch|3 transfer_from|6");
  cr_assert_eq(tiler.runs, 3 + 4);
  options = verifying();
  options.range = (ReplayRange){.first = 3, .last = 4};
  assert_matches(&tiler, options, RESULTS + 6);
  assert_measured("alloc|2 free|1 launch|2 transfer_from|4 transfer_to|2");
  ReplayResult result;
  options.range = (ReplayRange){"first", 4};
  ASSERT_FAILS(try_passes(&tiler, options, "r", &result), STATUS_OUT_OF_RANGE, "3 runs of first");
}

Test(engine, the_recorded_pace_keeps_the_hosts_time) {
  Session *session = start((CaptureOptions){0});
  tiler_train(session, "step", STEPS, 10 * MILLISECOND);
  recording_end(session);
  ReplayResult result = assert_matches(&(Tiler){0}, (ReplayOptions){.recorded_pace = true}, 0);
  cr_assert_geq(result.times.measured, 10 * MILLISECOND * STEPS);
}

Test(engine, reading_ahead_in_little_memory_changes_nothing) {
  Session *session = start((CaptureOptions){0});
  tiler_train(session, "step", 300, 0);
  recording_end(session);
  ReplayOptions options = verifying();
  options.read_ahead = 1;
  cr_assert_gt(assert_matches(&(Tiler){0}, options, 600).times.reading, 0);
  assert_measured("alloc|2 free|1 launch|300 transfer_from|600 transfer_to|2");
}

Test(engine, every_other_sharding_and_layout_verifies) {
  record((CaptureOptions){0});
  for (int i = 0; i < 8; i++) {
    for (int j = i % 2; j < 8; j += 3) {
      Tiler tiler = {{i / 2, i % 2}, {j / 2, j % 2}};
      ReplayResult results[2];
      ASSERT_OK(try_passes(&tiler, bit_for_bit(), "rr", results));
      ASSERT_OK(results[0].first.difference);
      ASSERT_OK(results[1].first.difference);
      cr_assert_eq(results[1].compared, RESULTS);
      cr_assert_eq(results[1].converted, STEPS * ((i != 0) + (j != 0)));
      cr_assert_leq(tiler.most_buffers, 3 * TILER_CORES);
    }
  }
  assert_measured("alloc|4 free|2 launch|12 transfer_from|24 transfer_to|4");
}

Test(engine, a_resharded_replay_finds_errors_and_can_itself_be_replayed) {
  record((CaptureOptions){0});
  Tiler tiler = {{UNCUT}, {BY_COLUMNS}, .drift = 1};
  ASSERT_FAILS(replay_once(&tiler, verifying()).first.difference, STATUS_FAILED_PRECONDITION,
               "f32[2,6] differs");
  cr_assert_eq(rename(OUTPUT, TRACE), 0);
  cr_assert_eq(assert_matches(&(Tiler){.drift = 1}, bit_for_bit(), 3 * RESULTS).converted,
               2 * STEPS);
}

Test(engine, other_shards_without_shardings_are_refused) {
  record((CaptureOptions){0});
  assert_matches(&(Tiler){.output.column_major = true, .hides_shardings = true}, verifying(),
                 RESULTS);
  ReplayResult result;
  ASSERT_FAILS(
      try_passes(&(Tiler){.output = {UNCUT}, .hides_shardings = true}, verifying(), "r", &result),
      STATUS_UNIMPLEMENTED, "output 0: cannot convert shards of f32[4,6] to f32[2,6]");
}

Test(engine, a_refused_executable_is_compiled_from_its_source) {
  record((CaptureOptions){0});
  cr_assert_eq(assert_matches(&(Tiler){0}, verifying(), RESULTS).from_source, 0);
  Tiler tiler = {.refuses_executables = true};
  cr_assert_eq(assert_matches(&tiler, verifying(), RESULTS).from_source, 1);
}

// A launch of a job whose only process is this one.
static int64_t submit_shared(Session *session, int stream, int64_t program, int64_t input) {
  static int32_t zero;
  static LaunchSpan span = LAUNCH_SPAN__INIT;
  span.process = span.core_on_host = &zero;
  span.n_process = span.n_core_on_host = 1;
  RequestEntry *entry = entry_launch(session, program, HANDLES(input), 1, HANDLES(0));
  entry->launch->span = &span;
  entry->has_waited_for_id = true;  // For nothing, whatever has been answered by now.
  return session_submit(session, stream, entry);
}

// Of the output's launches that succeeded, counting from 0.
static EntryRow replayed_launch(Trace *output, int position) {
  const char *query = arena_printf(
      test_arena(),
      "SELECT seq FROM entries WHERE kind = 'launch' AND status = 0 ORDER BY seq LIMIT 1 OFFSET %d",
      position);
  EntryRow row;
  ASSERT_OK(trace_row(output, TABLE_ENTRIES, strtoll(sql(OUTPUT, query), NULL, 10), &row));
  return row;
}

// The first is held up on its stream, and a failed one lies between it and the last.
Test(engine, shared_launches_keep_their_order_across_streams) {
  Session *session = recording_start(TRACE, &(Toy){.run_time = 20 * MILLISECOND});
  int64_t program = SUBMIT(0, entry_compile, (Bytes){(const uint8_t *)"text", 4}, 1);
  int64_t input = submit_input(session);
  ASSERT_OK(STATUS(0, entry_download, input));
  int64_t slow = SUBMIT(0, entry_launch, program, HANDLES(input), 1, HANDLES(0));
  int64_t first = submit_shared(session, 0, program, slow + 1);
  int64_t failed = submit_shared(session, 1, input, input);
  int64_t last = submit_shared(session, 2, program, input);
  ASSERT_OK(session_status(session, first));
  cr_assert_neq(session_response(session, failed)->status->code, STATUS_OK);
  ASSERT_OK(session_status(session, last));
  recording_end(session);

  Trace *trace = NULL;
  Driver *shim = NULL;
  Toy toy = {.run_time = 20 * MILLISECOND};
  ReplayResult result;
  ASSERT_OK(trace_open(TRACE, &trace));
  ASSERT_OK(shim_create(toy_open(&toy), &(TraceOptions){OUTPUT}, &shim));
  ASSERT_OK(replay_trace(trace, shim, &(ReplayOptions){0}, &result));
  ASSERT_OK(shim_finish(shim));
  driver_destroy(shim);
  trace_close(trace);
  ASSERT_OK(result.first.difference);

  ASSERT_OK(trace_open(OUTPUT, &trace));
  EntryRow earlier = replayed_launch(trace, 1);
  EntryRow later = replayed_launch(trace, 2);
  RequestEntry *request = NULL;
  ASSERT_OK(row_request(&later, NULL, test_arena(), &request));
  bool waits = request->n_wait_for_id == 1 && request->wait_for_id[0] == earlier.id;
  cr_assert(waits || earlier.done_seq < later.seq);
  trace_close(trace);
}

Test(engine, missing_memory_statistics_are_no_finding) {
  Session *session = recording_start(TRACE, &(Toy){0});
  ASSERT_OK(STATUS(0, entry_memory_stats, 0));
  recording_end(session);
  cr_assert_eq(assert_matches(&(Tiler){0}, verifying(), 0).unjudged, 1);
}

Test(engine, inputs_that_were_not_kept_are_made_up_and_not_verified) {
  for (PayloadMode mode = PAYLOADS_HASH; mode <= PAYLOADS_NONE; mode++) {
    record((CaptureOptions){mode});
    Tiler first = {0};
    Tiler second = {0};
    ReplayResult result = assert_matches(&first, verifying(), 0);
    cr_assert(result.made_up == TILER_CORES && result.unchecked_made_up == RESULTS);
    assert_matches(&second, (ReplayOptions){0}, 0);
    cr_assert(first.first_input > 0 && first.first_input <= 0.125F);
    cr_assert_eq(first.first_input, second.first_input);
  }
}

Test(engine, checkpoints_keep_drift_from_adding_up) {
  ReplayOptions options = {true};
  options.tolerances.of[TYPE_F32].absolute = 0.6;
  record((CaptureOptions){0});
  ASSERT_FAILS(replay_once(&(Tiler){.drift = 0.25F}, options).first.difference,
               STATUS_FAILED_PRECONDITION, "off by 0.75");
  record((CaptureOptions){.checkpoint_interval = 2});
  Tiler resharding = {{BY_COLUMNS}, {UNCUT}, .drift = 0.25F};
  cr_assert_eq(assert_matches(&resharding, options, RESULTS + STEPS).checkpoints, STEPS / 2);
  cr_assert_eq(assert_matches(&resharding, (ReplayOptions){0}, 0).checkpoints, 0);
}

Test(engine, checkpoints_verify_a_trace_of_hashes) {
  record((CaptureOptions){PAYLOADS_HASH, .checkpoint_interval = 4});
  ReplayResult same = replay_once(&(Tiler){0}, verifying());
  ASSERT_OK(same.first.difference);
  cr_assert(same.checkpoints > 0 && same.unchecked_missing == 0);
  int64_t outputs = TILER_CORES * same.checkpoints;
  cr_assert(same.compared > outputs && same.compared + same.unchecked_made_up == RESULTS + outputs);
  ReplayResult near = replay_once(&(Tiler){.drift = 5e-4F}, verifying());
  ASSERT_OK(near.first.difference);
  cr_assert_gt(near.unchecked_missing, 0);
  ASSERT_FAILS(replay_once(&(Tiler){.drift = 1}, verifying()).first.difference,
               STATUS_FAILED_PRECONDITION, "output 0 of the checkpoint: f32[2,6] differs");
}
