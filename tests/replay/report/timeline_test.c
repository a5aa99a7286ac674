// Timelines, idle time and overviews, of traces whose every time is set by the test.
#include <string.h>

#include "recorder/store.h"
#include "replay/report/events.h"
#include "replay/report/overview.h"
#include "tests/support/traces.h"
#include "tests/support/written.h"

TRACE_SUITE(timeline);

static Toy toy;
static Session *session;  // Only makes entries.
static Store *store;
static Trace *trace;
static int64_t compile_seq;

static void begin(void) {
  session = session_open(toy_open(&toy));
  ASSERT_OK(store_create(&(TraceOptions){TRACE, .back_end = "toy://"}, 0, &store));
}

static Bytes encode(const ProtobufCMessage *message) {
  uint8_t *data = arena_alloc(test_arena(), protobuf_c_message_get_packed_size(message) + 1, 1);
  return (Bytes){data, protobuf_c_message_pack(message, data)};
}

// Times are in microseconds, and no two entries share a submission or a completion. An entry that
// is done at 0 was never answered. Each has a stream of its own.
static int64_t put_answered(RequestEntry *request, int64_t core, int64_t submit, int64_t done,
                            ResponseEntry response) {
  const EntryInfo *kind = &entry_table[entry_kind(request)];
  StatusMessage ok = STATUS_MESSAGE__INIT;
  response.operation_id = request->operation_id;
  response.status = &ok;
  int64_t seq = 2 * submit + 1;
  if (entry_kind(request) == ENTRY_COMPILE) compile_seq = seq;
  bool has_program = kind->lane == LANE_COMPUTE || seq == compile_seq;
  EntryRow row = {seq,
                  request->operation_id,
                  kind->name,
                  session->client_id,
                  .stream = seq,
                  .core = core,
                  .program = has_program ? compile_seq : NO_VALUE,
                  .bytes = NO_VALUE,
                  .waited_for = NO_VALUE,
                  .submit_ns = 1000 * submit,
                  .request = encode(&request->base),
                  .done_ns = done ? 1000 * done : NO_VALUE,
                  .done_seq = done ? 2 * done : NO_VALUE,
                  .done_index = done ? 0 : NO_VALUE,
                  .status = done ? STATUS_OK : NO_VALUE,
                  .response = done ? encode(&response.base) : NO_BYTES};
  ASSERT_OK(store_put_entries(store, &(const EntryRow *){&row}, 1));
  return request->operation_id;
}

static int64_t put(RequestEntry *request, int64_t core, int64_t submit, int64_t done) {
  return put_answered(request, core, submit, done, (ResponseEntry)STREAM_RESPONSE__ENTRY__INIT);
}

static int64_t put_compile(const char *name, int64_t submit, int64_t done) {
  ExecutableInfo executable = EXECUTABLE_INFO__INIT;
  Xla__ProgramShapeProto shapes = XLA__PROGRAM_SHAPE_PROTO__INIT;
  CompiledProgramMetadata metadata = COMPILED_PROGRAM_METADATA__INIT;
  CompileResponse compiled = COMPILE_RESPONSE__INIT;
  ResponseEntry response = STREAM_RESPONSE__ENTRY__INIT;
  executable.name = (char *)name;
  metadata.program_shape = &shapes;
  compiled.metadata = &metadata;
  compiled.executable = &executable;
  response.response_case = STREAM_RESPONSE__ENTRY__RESPONSE_COMPILE;
  response.compile = &compiled;
  Bytes code = {(const uint8_t *)name, strlen(name)};
  return put_answered(entry_compile(session, code, 1), NO_VALUE, submit, done, response);
}

// Returns the launch's output.
static int64_t put_launch(int64_t program, int64_t input, int core, int64_t submit, int64_t done) {
  RequestEntry *launch = entry_launch(session, program, HANDLES(input), 1, HANDLES(0));
  launch->launch->core_id = arena_copy(test_arena(), &core, 1, sizeof core);
  return put(launch, core, submit, done) + 1;
}

static void end(void) {
  Driver *driver = session->driver;
  session_close(session);
  driver_destroy(driver);
  ASSERT_OK(store_close(store, NULL));
  ASSERT_OK(trace_open(TRACE, &trace));
}

static const char *text_of(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static double number_of(const json_t *object, const char *key) {
  return json_number_value(json_object_get(object, key));
}

// The slices as "track: name start-end;", and the arrows as "(from>to)" in microseconds.
static const char *export(void) {
  const char *text = WRITTEN({
    EventWriter writer = {stream};
    events_begin(&writer);
    ASSERT_OK(events_add_trace(&writer, trace, TRACE, 0));
    events_end(&writer);
  });
  trace_close(trace);
  const json_t *events = json_object_get(json_keep(json_loads(text, 0, NULL)), "traceEvents");
  const char *tracks[16] = {0};
  return WRITTEN(for (size_t i = 0; i < json_array_size(events); i++) {
    const json_t *event = json_array_get(events, i);
    const char **track = &tracks[(int)number_of(event, "tid")];
    double start = number_of(event, "ts");
    char phase = *text_of(event, "ph");
    if (phase == 'M' && !*track) *track = text_of(json_object_get(event, "args"), "name");
    if (phase == 's') fprintf(stream, "(%g>", start);
    if (phase == 'i') fprintf(stream, "%s at %g;", text_of(event, "name"), start);
    if (phase == 'f') fprintf(stream, "%g)", start);
    if (phase != 'X') continue;
    fprintf(stream, "%s: %s %g-%g;", *track, text_of(event, "name"), start,
            start + number_of(event, "dur"));
  });
}

Test(timeline, slices_are_service_times_with_arrows_along_the_data) {
  begin();
  int64_t program = put_compile("f\"\n\xff", 0, 10);
  int64_t input = put(entry_alloc(session, 0, TOY_SHAPE), 0, 11, 12);
  put(entry_upload(session, input, toy_input, sizeof toy_input), 0, 14, 20);
  int64_t first = put_launch(program, input, 0, 30, 50);
  int64_t second = put_launch(program, first, 0, 31, 80);
  put(entry_download(session, second), 0, 32, 90);
  put_launch(program, input, 1, 40, 44);
  put_launch(program, second, 1, 100, 0);
  end();
  const char *slices = export();
  cr_assert_str_eq(slices,
                   "host: f\"\n? 0-10;"
                   "core 0 upload: upload 14-20;"
                   "core 0 compute: f\"\n? 30-50;(17>40)"
                   "core 1 compute: f\"\n? 40-44;(17>42)"
                   "core 0 compute: f\"\n? 50-80;(40>65)"
                   "core 0 download: download 80-90;(65>85)"
                   "core 1 compute: f\"\n? 100-100;",
                   "%s", slices);
}

Test(timeline, one_slice_sends_a_bounded_number_of_arrows) {
  begin();
  int64_t program = put_compile("f", 0, 1);
  int64_t weights = put_launch(program, 0, 0, 2, 4);
  for (int64_t step = 1; step <= 100; step++) {
    put_launch(program, weights, 0, 10 * step, 10 * step + 4);
  }
  end();
  cr_assert_eq(count_of(export(), "(3>"), 64);
}

Test(timeline, idle_time_goes_to_what_was_outstanding) {
  begin();
  int64_t program = put_compile("first", 0, 10);
  int64_t output = put_launch(program, 0, 0, 20, 100);
  put_launch(program, 0, 1, 30, 40);  // Core 1 rests after this, but the device does not.
  put_launch(program, 0, 1, 60, 70);
  put(entry_download(session, output), 0, 61, 130);
  program = put_compile("second", 120, 200);
  output = put_launch(program, 0, 0, 205, 210);
  put(entry_download(session, output), 0, 240, 400);
  for (int64_t i = 0; i < 6; i++) {
    put_launch(program, 0, 0, 250 + 10 * i, 251 + 11 * i);
  }
  end();
  trace_close(trace);
  Overview overview;
  ASSERT_OK(overview_make(TRACE, (Progress){0}, &overview));
  Idleness idleness = overview.traces[0].idleness;
  const int64_t by_cause[IDLE_CAUSE_COUNT] = {
      [IDLE_COMPILE] = 80000,
      [IDLE_DOWNLOAD] = (20 + 10 + 9 + 8 + 7 + 6 + 5) * 1000,
      [IDLE_HOST] = (5 + 30) * 1000};
  cr_assert_arr_eq(idleness.by_cause_ns, by_cause, sizeof by_cause);
  cr_assert(idleness.span_ns == 286000 && idleness.idle_ns == 180000);
  const IdleGap *gaps = idleness.longest;
  cr_assert(idleness.longest_count == LONGEST_GAPS && gaps[4].duration_ns == 7000);
  cr_assert(gaps[0].start_ns == 100000 && gaps[0].duration_ns == 105000);
  cr_assert(gaps[0].cause == IDLE_COMPILE && gaps[1].cause == IDLE_HOST);
  cr_assert_str_eq(gaps[0].previous_program, "first");
  cr_assert_str_eq(gaps[0].next_program, "second");
  overview_destroy(&overview);
}

// An excerpt whose compile and first launch only recreate what was live.
static void record_excerpt(void) {
  begin();
  int64_t program = put_compile("f", 0, 1);
  int64_t live = put_launch(program, 0, 0, 2, 3);
  put_launch(program, live, 0, 10, 20);
  ASSERT_OK(store_note_integer(store, "prelude_end", 6));
  ASSERT_OK(store_note_text(store, "excerpt", "launches 5 to 6"));
  ASSERT_OK(store_note_text(store, "plugin", "/lib/\033[2J.so"));
  ASSERT_OK(store_note_text(store, VARIABLE_PREFIX "XLA_FLAGS", "--fast"));
  ASSERT_OK(store_put_gap(store, &(GapRow){1, 15000, 3, "a raw buffer"}));
  store_count_dropped_payloads(store, 1);
  end();
}

Test(timeline, has_the_gaps_and_not_the_prelude) {
  record_excerpt();
  cr_assert_str_eq(export(), "a raw buffer at 15;core 0 compute: f 10-20;");
}

Test(timeline, an_overview_has_the_notes) {
  record_excerpt();
  trace_close(trace);
  Overview overview;
  ASSERT_OK(overview_make(TRACE, (Progress){0}, &overview));
  const char *text = WRITTEN(ASSERT_OK(overview_write(&overview, stream)));
  assert_has(text, "  holds             launches 5 to 6\n");
  assert_has(text, "  plugin            /lib/?[2J.so\n");
  assert_has(text,
             "  dropped payloads  1\n"
             "  XLA_FLAGS         --fast\n"
             "  not followed      a raw buffer (3, the first at 15.0 us)\n");
  int count = 0;
  const char *flags = "";
  json_unpack(json_keep(overview_json(&overview)), "{s[{s[{si}] s{ss}}]}", "traces", "gaps",
              "count", &count, "variables", "XLA_FLAGS", &flags);
  cr_assert(count == 3 && strcmp(flags, "--fast") == 0);
  overview_destroy(&overview);
}
