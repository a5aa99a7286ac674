// Traces in which the replay would wait for something that comes later, or never.
#include <inttypes.h>

#include "base/clock.h"
#include "recorder/salvage.h"
#include "recorder/writer.h"
#include "replay/replayer.h"
#include "tests/support/traces.h"

static Writer *writer;
static Session *session;  // Only numbers the entries.
static Toy toy;
static ReplayResult result;
static int64_t input;
static int64_t talker;

static int64_t write_request(uint32_t stream, RequestEntry *entry) {
  StreamRequest request = STREAM_REQUEST__INIT;
  request.n_entry = 1;
  request.entry = &entry;
  writer_request(writer, stream, &request, NO_BYTES);
  return entry->operation_id;
}

static void record_response(void *stream, const StreamResponse *response, Bytes wire) {
  writer_response(writer, *(uint32_t *)stream, response, wire);
}

// A success. `members` may be NULL.
static int64_t write_response(uint32_t stream, int64_t id, const ResponseEntry *members) {
  listener_answer((Listener){record_response, &stream}, id, NULL, members);
  return id;
}

static int64_t write_both(uint32_t stream, RequestEntry *entry) {
  return write_response(stream, write_request(stream, entry), NULL);
}

static void write_talker(void) {
  Arena *arena = test_arena();
  CompileResponse *compiled = message_new(arena, &compile_response__descriptor);
  compiled->metadata = message_new(arena, &compiled_program_metadata__descriptor);
  compiled->metadata->program_shape = message_new(arena, &xla__program_shape_proto__descriptor);
  compiled->metadata->program_shape->result = shape_to_proto(arena, TOY_SHAPE);
  compiled->executable = message_new(arena, &executable_info__descriptor);
  compiled->executable->name = compiled->executable->fingerprint = "host";
  compiled->executable->has_has_host_transfers = compiled->executable->has_host_transfers = true;
  ResponseEntry members = STREAM_RESPONSE__ENTRY__INIT;
  members.response_case = STREAM_RESPONSE__ENTRY__RESPONSE_COMPILE;
  members.compile = compiled;
  RequestEntry *compile = entry_compile(session, (Bytes){(const uint8_t *)"host", 4}, 1);
  talker = write_response(0, write_request(0, compile), &members);
}

static void start(void) {
  folder_enter();
  ASSERT_OK(writer_create(&(TraceOptions){TRACE}, &writer));
  session = ARENA_NEW(test_arena(), Session);
  session->client_id = 1;
  write_talker();
  input = write_both(0, entry_alloc(session, 0, TOY_SHAPE));
}

TestSuite(holdups, .init = start, .fini = folder_remove, .timeout = 120);

static int64_t write_launch(void) {
  return write_request(0, entry_launch(session, talker, HANDLES(input), 1, NULL));
}

// The launch's first exchange, which is answered with its transfer.
static int64_t write_question(int64_t launch) {
  HostExchangeResponse transfer = HOST_EXCHANGE_RESPONSE__INIT;
  transfer.to_host = true;
  transfer.shape = shape_to_proto(test_arena(), TOY_SHAPE);
  ResponseEntry members = STREAM_RESPONSE__ENTRY__INIT;
  members.response_case = STREAM_RESPONSE__ENTRY__RESPONSE_HOST_EXCHANGE;
  members.host_exchange = &transfer;
  return write_response(0, write_request(0, entry_exchange(session, launch, NO_BYTES)), &members);
}

static RequestEntry *having_waited_for(int64_t id, RequestEntry *entry) {
  entry->has_waited_for_id = true;
  entry->waited_for_id = id;
  return entry;
}

// As a tap sees another thread's work overtake a launch on the one stream. Each is waited for.
static void write_allocations(int count) {
  static int64_t counter = SESSION_MAX_IDS;
  RequestEntry *entry = entry_alloc(session, 0, TOY_SHAPE);
  int64_t last = 0;
  for (int i = 0; i < count; i++) {
    entry->operation_id = id_make(session->client_id, ++counter);
    last = write_both(0, having_waited_for(last, entry));
  }
}

// Twice, since the first pass decides whether its client can be kept for the second.
static Status *replay_file(const char *path) {
  Driver *driver = toy_open(&toy);
  Trace *trace = NULL;
  Replayer *replayer = NULL;
  ReplayOptions options = {.repeats = true};
  ASSERT_OK(trace_open(path, &trace));
  ASSERT_OK(replayer_create(trace, driver, &options, &replayer));
  Status *status = NULL;
  for (int pass = 0; !status && pass < 2; pass++) {
    status = replayer_run(replayer, PASS_REPETITION, &result);
    ASSERT_OK(result.first.difference);
    cr_assert_eq(toy.unanswered, 0);
  }
  replayer_destroy(replayer);
  trace_close(trace);
  driver_destroy(driver);
  return status;
}

static Status *replay(void) {
  writer_destroy(writer);
  return replay_file(TRACE);
}

static Status *replay_salvaged_up_to(int64_t lost) {
  writer_destroy(writer);
  sql(TRACE, arena_printf(test_arena(), "DELETE FROM entries WHERE id = %" PRId64, lost));
  ASSERT_OK(trace_salvage(TRACE, "salvaged.trace", false, &(Salvaged){0}));
  return replay_file("salvaged.trace");
}

static void assert_lacks(int64_t id, const char *kind, const char *what) {
  const char *message =
      arena_printf(test_arena(), "entry %" PRId64 " (%s) cannot end as it did: the trace lacks %s",
                   id, kind, what);
  ASSERT_FAILS(replay(), STATUS_DATA_LOSS, message);
}

static const char *reply_to(int64_t question) {
  return arena_printf(test_arena(), "the host's reply to its transfer in entry %" PRId64, question);
}

Test(holdups, a_missing_reply_is_named) {
  int64_t launch = write_launch();
  int64_t question = write_question(launch);
  write_response(0, launch, NULL);
  write_both(1, having_waited_for(launch, entry_download(session, launch + 1)));
  write_both(2, entry_compile(session, (Bytes){(const uint8_t *)"text", 4}, 1));
  assert_lacks(launch, "launch", reply_to(question));
}

Test(holdups, a_launch_without_any_exchange_is_named) {
  assert_lacks(write_response(0, write_launch(), NULL), "launch", "its exchanges with the host");
}

Test(holdups, a_long_trace_is_not_piled_up_behind_a_missing_reply) {
  enum { COUNT = 10000 };
  int64_t launch = write_launch();
  int64_t question = write_question(launch);
  write_response(0, launch, NULL);
  write_allocations(COUNT);
  assert_lacks(launch, "launch", reply_to(question));
  cr_assert_lt(toy.most_unanswered, COUNT / 2);
}

Test(holdups, a_missing_dependency_is_named) {
  int64_t missing = entry_empty(session)->operation_id;
  int64_t download = write_both(0, entry_after(entry_download(session, input), HANDLES(missing)));
  write_allocations(3);
  assert_lacks(download, "transfer_from", arena_printf(test_arena(), "entry %" PRId64, missing));
}

Test(holdups, a_wait_is_passed_over_until_the_reply_that_it_needs_has_come) {
  int64_t launch = write_launch();
  write_question(launch);
  write_allocations(3);
  write_both(0, entry_exchange(session, launch, NO_BYTES));
  write_response(0, launch, NULL);
  write_allocations(3);
  ASSERT_OK(replay());
  cr_assert_eq(result.unjudged, 0);
}

Test(holdups, a_wait_is_passed_over_until_the_entry_that_it_needs_has_come) {
  RequestEntry *late = entry_alloc(session, 1, TOY_SHAPE);
  int64_t copy = write_both(0, entry_copy(session, input, late->operation_id));
  write_both(1, having_waited_for(copy, late));
  ASSERT_OK(replay());
  cr_assert_eq(result.unjudged, 0);
}

// What its callback did on another stream is still waited for, and judged.
Test(holdups, what_is_behind_a_launch_that_was_killed_in_a_callback_is_not_judged) {
  toy.run_time = 20 * MILLISECOND;
  int64_t plain = write_both(1, entry_compile(session, (Bytes){(const uint8_t *)"text", 4}, 1));
  write_question(write_launch());
  write_allocations(3);
  write_both(1, entry_launch(session, plain, HANDLES(input), 1, NULL));
  ASSERT_OK(replay());
  cr_assert_eq(result.unjudged, 1 + 3);
}

Test(holdups, a_launch_whose_reply_was_cut_off_is_an_unfinished_tail) {
  int64_t launch = write_launch();
  write_question(launch);
  int64_t download = write_request(1, entry_download(session, launch + 1));
  int64_t reply = write_both(0, entry_exchange(session, launch, NO_BYTES));
  write_response(0, launch, NULL);
  write_response(1, download, NULL);
  ASSERT_OK(replay_salvaged_up_to(reply));
  cr_assert_eq(result.unjudged, 2);
}

Test(holdups, so_is_a_copy_whose_target_was_cut_off) {
  RequestEntry *late = entry_alloc(session, 1, TOY_SHAPE);
  int64_t copy = write_request(0, entry_copy(session, input, late->operation_id));
  write_both(1, late);
  write_response(0, copy, NULL);
  ASSERT_OK(replay_salvaged_up_to(late->operation_id));
  cr_assert_eq(result.unjudged, 1);
}

// JAX 0.2 closes its client before its streams, on which frees may still be travelling.
Test(holdups, a_free_may_come_after_its_clients_close) {
  CloseRequest close = CLOSE_REQUEST__INIT;
  close.client_id = session->client_id;
  Call call = {METHOD_CLOSE, &close.base, .response = &((CloseResponse)CLOSE_RESPONSE__INIT).base};
  writer_call(writer, &call, clock_now(), NULL);
  write_both(0, entry_dealloc(session, input));
  ASSERT_OK(replay());
}
