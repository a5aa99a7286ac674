// Runs, steps and memory of synthetic traces, whose every time is known.
#include "replay/summary.h"

#include <stdio.h>

#include "base/clock.h"
#include "recorder/marks.h"
#include "recorder/store.h"
#include "replay/comparison.h"
#include "tests/support/traces.h"

TRACE_SUITE(summary);

// Writes a trace of entries that run one after another.
typedef struct Script {
  Store *store;
  Session *session;  // Only makes entries.
  int64_t seq;
  int64_t now;
  int64_t program;  // The seq of the latest compile.
  int64_t handle;   // And its handle.
} Script;

static Script script_start(TraceOptions options) {
  Script script = {.session = ARENA_NEW(test_arena(), Session)};
  ASSERT_OK(store_create(&options, 0, &script.store));
  return script;
}

static void mark(Script *script, const char *method) {
  ASSERT_OK(store_put_call(script->store, &(CallRow){++script->seq, method, NO_VALUE, NO_VALUE,
                                                     script->now, script->now}));
}

static int64_t put(Script *script, RequestEntry *request, int64_t milliseconds, int64_t bytes,
                   CompileResponse *compiled) {
  ResponseEntry *response = message_new(test_arena(), &stream_response__entry__descriptor);
  response->status = message_new(test_arena(), &status_message__descriptor);
  response->response_case = compiled ? STREAM_RESPONSE__ENTRY__RESPONSE_COMPILE : 0;
  response->compile = compiled;
  EntryRow row = {script->seq + 1,
                  request->operation_id,
                  entry_table[entry_kind(request)].name,
                  .program = script->program,
                  .bytes = bytes,
                  .submit_ns = script->now,
                  .done_ns = script->now + milliseconds * MILLISECOND,
                  .done_seq = script->seq + 2};
  ASSERT_OK(message_pack(test_arena(), request, &row.request));
  ASSERT_OK(message_pack(test_arena(), response, &row.response));
  ASSERT_OK(store_put_entries(script->store, &(const EntryRow *){&row}, 1));
  script->seq = row.done_seq;
  script->now = row.done_ns;
  return row.id;
}

// A program with one result of 24 bytes, and 1000 bytes of temporaries.
static void compile(Script *script, int64_t milliseconds) {
  Arena *arena = test_arena();
  CompileResponse *response = message_new(arena, &compile_response__descriptor);
  response->metadata = message_new(arena, &compiled_program_metadata__descriptor);
  response->metadata->program_shape = message_new(arena, &xla__program_shape_proto__descriptor);
  response->metadata->program_shape->result = shape_to_proto(arena, TOY_SHAPE);
  response->executable = message_new(arena, &executable_info__descriptor);
  response->executable->name = response->executable->fingerprint = "step";
  response->executable->has_temporary_bytes = true;
  response->executable->temporary_bytes = 1000;
  script->program = script->seq + 1;
  RequestEntry *request = entry_compile(script->session, (Bytes){(const uint8_t *)"text", 4}, 1);
  script->handle = put(script, request, milliseconds, 4, response);
}

// Each step spends `host` milliseconds on the host, and then `device` in a launch.
static void steps(Script *script, int count, int64_t host, int64_t device) {
  for (int i = 0; i < count; i++) {
    script->now += host * MILLISECOND;
    put(script, entry_launch(script->session, script->handle, NULL, 0, NULL), device, 0, NULL);
  }
}

static void release_summary(void *summary) {
  summary_destroy(summary);
}

static Summary *summary_new(void) {
  Summary *summary = ARENA_NEW(test_arena(), Summary);
  summary->follows_memory = true;
  arena_defer(test_arena(), release_summary, summary);
  return summary;
}

// Ends the script, and moves its trace into the summary.
static Summary *finish(Script *script, Summary *summary) {
  Trace *trace = NULL;
  ASSERT_OK(store_close(script->store, NULL));
  ASSERT_OK(trace_open(TRACE, &trace));
  ASSERT_OK(summary_add_trace(summary, trace));
  trace_close(trace);
  cr_assert_eq(remove(TRACE), 0);
  return summary;
}

static void assert_samples(const Series *series, const char *expected) {
  const char *text = "";
  for (const Sample *at = series->samples; at < series->samples + series->count; at++) {
    text = arena_printf(test_arena(), "%s%s%g@%d.%d", text, *text ? " " : "", at->ns / MILLISECOND,
                        at->origin.job, at->origin.run);
  }
  cr_assert_str_eq(text, expected, "the samples are %s", text);
}

Test(summary, a_recording_is_one_run_without_its_compiles) {
  Script script = script_start((TraceOptions){TRACE});
  compile(&script, 100);
  steps(&script, 3, 2, 5);
  compile(&script, 200);
  steps(&script, 2, 1, 5);
  Summary *summary = finish(&script, summary_new());
  cr_assert(summary->catalog.count == 1 && summary->catalog.programs[0]->compiles == 2);
  assert_samples(&summary->runs, "33@0.0");
  assert_samples(&summary->compiles, "100@0.0 200@0.0");
  assert_samples(&summary->catalog.programs[0]->steps, "7@0.0 7@0.0 6@0.0");
}

Test(summary, a_replay_counts_only_what_its_marks_measure) {
  Script script = script_start((TraceOptions){TRACE});
  mark(&script, MARK_WARM_UP);
  compile(&script, 100);
  steps(&script, 2, 0, 50);
  for (int repetition = 1; repetition <= 2; repetition++) {
    mark(&script, MARK_REPETITION);
    for (int span = 0; span < 2; span++) {
      steps(&script, 1, 0, 70);
      mark(&script, MARK_MEASURE);
      steps(&script, 1, 1, repetition);
      mark(&script, MARK_PAUSE);
    }
  }
  Summary *summary = finish(&script, summary_new());
  assert_samples(&summary->runs, "4@0.0 6@0.1");
  assert_samples(&summary->compiles, "100@0.0");
  assert_samples(&summary->catalog.programs[0]->service, "1@0.0 1@0.0 2@0.1 2@0.1");
  cr_assert_eq(summary->catalog.programs[0]->executions, 10);
}

Test(summary, the_processes_of_a_job_are_one_run_as_long_as_the_slowest) {
  static const struct {
    const char *job;
    int process;
    int time;
  } traces[] = {{"a", 0, 3}, {"b", 0, 9}, {"a", 1, 4}, {"b", 1, 2}, {"a", 0, 7}};
  Summary *summary = summary_new();
  for (size_t i = 0; i < COUNT_OF(traces); i++) {
    Script script = script_start((TraceOptions){
        TRACE, .job = traces[i].job, .process_index = traces[i].process, .process_count = 2});
    compile(&script, 100);
    steps(&script, 1, 0, traces[i].time);
    finish(&script, summary);
  }
  assert_samples(&summary->runs, "4@0.0 9@1.1 7@2.2");
}

Test(summary, peak_memory_follows_outputs_donations_and_frees) {
  Script script = script_start((TraceOptions){TRACE});
  Session *session = script.session;
  compile(&script, 1);
  put(&script,
      entry_dealloc(session, put(&script, entry_alloc(session, 0, TOY_SHAPE), 1, 900, NULL)), 1, 0,
      NULL);
  int64_t state = put(&script, entry_alloc(session, 0, TOY_SHAPE), 1, 24, NULL);
  for (int i = 0; i < 3; i++) {
    RequestEntry *launch = entry_launch(session, script.handle, HANDLES(state), 1, HANDLES(state));
    state = put(&script, launch, 1, 0, NULL) + 1;
  }
  put(&script, entry_launch(session, script.handle, HANDLES(state), 1, NULL), 1, 0, NULL);
  cr_assert_eq(finish(&script, summary_new())->peak_bytes, 2 * 24 + 1000);
}

Test(summary, time_on_the_host_is_pinned_on_the_step) {
  Summary *sides[2];
  for (int side = 0; side < 2; side++) {
    Script script = script_start((TraceOptions){TRACE});
    compile(&script, 100);
    steps(&script, 20, 1 + side, 5);
    sides[side] = finish(&script, summary_new());
  }
  Verdicts comparison;
  ASSERT_OK(comparison_make(test_arena(), sides[0], sides[1],
                            (ComparisonOptions){BY_TIME, 0.05, 0, 0.05}, &comparison));
  const TimeRow *rows = comparison.times;
  cr_assert(comparison.verdict == VERDICT_REGRESSED && rows[0].subject == SUBJECT_STEP);
  cr_assert_float_eq(rows[0].typical.change, 1 / 6.0, 1e-9);
  cr_assert(rows[1].subject == SUBJECT_PROGRAM && rows[1].verdict == VERDICT_UNCHANGED);
}
