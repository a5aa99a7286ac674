// Every message that the writer is shown comes back byte for byte.
#include "recorder/rebuild.h"

#include <string.h>

#include "base/clock.h"
#include "recorder/check.h"
#include "recorder/writer.h"
#include "tests/recorder/training.h"
#include "tests/support/random.h"
#include "tests/support/traces.h"

TRACE_SUITE(rebuild);

typedef struct Script {
  Writer *writer;
  Random random;
  Session ids;  // Only numbers entries.
  TraceMessage *messages;
  size_t count;
  size_t checked;
} Script;

static void expect(Script *script, TraceMessage message) {
  ARENA_APPEND(test_arena(), script->messages, script->count, message);
}

static Status *compare_next(void *context, const TraceMessage *message) {
  Script *script = context;
  cr_assert_lt(script->checked, script->count);
  const TraceMessage *expected = &script->messages[script->checked++];
  cr_assert(strcmp(message->method, expected->method) == 0 && message->stream == expected->stream &&
                message->is_response == expected->is_response &&
                message->wire.size == expected->wire.size &&
                memcmp(message->wire.data, expected->wire.data, message->wire.size) == 0,
            "message %zu differs", script->checked - 1);
  return NULL;
}

static void finish_and_compare(Script *script) {
  ASSERT_OK(writer_finish(script->writer));
  writer_destroy(script->writer);
  Trace *trace = NULL;
  ASSERT_OK(trace_open(TRACE, &trace));
  ASSERT_OK(trace_rebuild(trace, compare_next, script));
  ASSERT_OK(trace_check(trace, fail_on_damage, NULL));
  trace_close(trace);
  cr_assert_eq(script->checked, script->count);
}

static bool one_in(Script *script, int n) {
  return random_between(&script->random, 1, n) == 1;
}

static Bytes random_payload(Script *script) {
  static const size_t edges[] = {0,          INLINE_PAYLOAD_SIZE, INLINE_PAYLOAD_SIZE + 1,
                                 CHUNK_SIZE, CHUNK_SIZE + 1,      2 * CHUNK_SIZE - 1};
  size_t size = one_in(script, 8) ? edges[random_bits(&script->random) % COUNT_OF(edges)]
                                  : (size_t)random_between(&script->random, 1, 300);
  uint64_t *words = ARENA_ARRAY(test_arena(), uint64_t, size / 8 + 1);
  size_t stride = one_in(script, 2) ? 1 : 50;
  for (size_t i = 0; i <= size / 8; i += stride) {
    words[i] = random_bits(&script->random);
  }
  return (Bytes){(const uint8_t *)words, size};
}

static void maybe_add_unknown_field(Script *script, ProtobufCMessage *message) {
  static ProtobufCMessageUnknownField field = {777, PROTOBUF_C_WIRE_TYPE_32BIT, 4,
                                               (uint8_t *)"abcd"};
  if (!one_in(script, 10)) return;
  message->n_unknown_fields = 1;
  message->unknown_fields = &field;
}

static RequestEntry *random_request(Script *script) {
  Session *session = &script->ids;
  int64_t handle = random_between(&script->random, 1, session->counter + 1);
  Bytes payload = random_payload(script);
  RequestEntry *entries[] = {
      entry_alloc(session, 1, TOY_SHAPE),
      entry_upload(session, handle, payload.data, payload.size),
      entry_after(entry_download(session, handle), HANDLES(handle, -5)),
      entry_compile(session, payload, 1),
      entry_launch(session, handle, HANDLES(handle), 2, HANDLES(handle)),
      entry_exchange(session, handle, payload),
      entry_empty(session),
  };
  RequestEntry *entry = entries[random_bits(&script->random) % COUNT_OF(entries)];
  // Few ids, so that some repeat and some responses match no request.
  entry->operation_id = random_between(&script->random, 0, 20);
  session->counter = 20;
  maybe_add_unknown_field(script, &entry->base);
  if (entry->request_case) maybe_add_unknown_field(script, &entry->alloc->base);
  return entry;
}

static ResponseEntry *random_response(Script *script) {
  Arena *arena = test_arena();
  ResponseEntry *entry = message_new(arena, &stream_response__entry__descriptor);
  entry->operation_id = random_between(&script->random, 0, 20);
  entry->status = message_new(arena, &status_message__descriptor);
  if (one_in(script, 4)) entry->status->code = (int)random_between(&script->random, -1, 20);
  if (one_in(script, 4)) entry->status->message = "it's \"bad\" \xff";
  if (one_in(script, 2)) {
    entry->response_case = STREAM_RESPONSE__ENTRY__RESPONSE_TRANSFER_FROM;
    entry->transfer_from = message_new(arena, &transfer_from_device_response__descriptor);
    entry->transfer_from->data = field_from_bytes(random_payload(script));
  }
  maybe_add_unknown_field(script, &entry->base);
  return entry;
}

static void write_random_batch(Script *script) {
  bool is_response = one_in(script, 2);
  uint32_t stream = random_between(&script->random, 0, 2);
  RequestEntry *requests[4];
  ResponseEntry *responses[4];
  StreamRequest request = STREAM_REQUEST__INIT;
  StreamResponse response = STREAM_RESPONSE__INIT;
  request.entry = requests;
  response.entry = responses;
  request.n_entry = response.n_entry = random_between(&script->random, 0, 4);
  for (size_t i = 0; i < request.n_entry; i++) {
    if (is_response) responses[i] = random_response(script);
    if (!is_response) requests[i] = random_request(script);
  }
  ProtobufCMessage *message = is_response ? &response.base : &request.base;
  maybe_add_unknown_field(script, message);
  Bytes encoded;
  ASSERT_OK(message_pack(test_arena(), message, &encoded));
  if (one_in(script, 10)) encoded = random_payload(script);
  if (one_in(script, 20) && encoded.size) encoded.size--;
  Bytes packed;
  ASSERT_OK(message_pack(test_arena(), message, &packed));
  Bytes wire = one_in(script, 3) ? NO_BYTES : encoded;
  if (is_response) writer_response(script->writer, stream, &response, wire);
  if (!is_response) writer_request(script->writer, stream, &request, wire);
  expect(script, (TraceMessage){STREAM_EXECUTE, stream, is_response, 0, wire.data ? wire : packed});
}

Test(rebuild, random_messages) {
  Script script = {.random = {7}};
  ASSERT_OK(writer_create(&(TraceOptions){TRACE}, &script.writer));
  for (int i = 0; i < 500; i++) {
    write_random_batch(&script);
    // A commit stores the unanswered entries, whose responses then take another path.
    if (i == 250) clock_sleep(300 * MILLISECOND);
  }
  finish_and_compare(&script);
  ASSERT_SQL("SELECT DISTINCT codec FROM chunks ORDER BY 1", "lz4 raw");
}

Test(rebuild, keeps_a_wire_only_where_encoding_differs) {
  // One entry with id 5, and the same with that number padded to two bytes.
  static const uint8_t plain[] = {0xF2, 0x01, 3, 0xA8, 0x01, 5};
  static const uint8_t padded[] = {0xF2, 0x01, 4, 0xA8, 0x01, 0x85, 0};
  Script script = {0};
  ASSERT_OK(writer_create(&(TraceOptions){TRACE}, &script.writer));
  const Bytes wires[] = {{plain, sizeof plain}, {padded, sizeof padded}, {plain, sizeof plain}};
  for (size_t i = 0; i < COUNT_OF(wires); i++) {
    StreamRequest *request = NULL;
    ASSERT_OK(message_unpack(test_arena(), &stream_request__descriptor, wires[i], &request));
    writer_request(script.writer, 0, request, wires[i]);
    expect(&script, (TraceMessage){STREAM_EXECUTE, .wire = wires[i]});
  }
  finish_and_compare(&script);
  ASSERT_SQL("SELECT seq FROM wires; SELECT id FROM entries", "2 5 5 5");
}

Test(rebuild, unary_calls) {
  static const uint8_t padded[] = {0x08, 0x89, 0};  // client_id = 9.
  Script script = {0};
  ASSERT_OK(writer_create(&(TraceOptions){TRACE}, &script.writer));
  OpenRequest request = OPEN_REQUEST__INIT;
  Call call = {METHOD_OPEN, &request.base, .response_wire = {padded, sizeof padded}};
  writer_call(script.writer, &call, clock_now(), NULL);
  Status *refusal = status_new(STATUS_UNAVAILABLE, "busy");
  writer_call(script.writer, &call, clock_now(), refusal);
  status_free(refusal);
  expect(&script, (TraceMessage){"Open", NO_VALUE, false, .wire = {padded, 0}});
  expect(&script, (TraceMessage){"Open", NO_VALUE, true, .wire = call.response_wire});
  expect(&script, (TraceMessage){"Open", NO_VALUE, false, .wire = {padded, 0}});
  finish_and_compare(&script);
  ASSERT_SQL("SELECT client, status, error FROM calls", "9|0|- -|14|busy");
}

Test(rebuild, more_unanswered_entries_than_the_writer_holds_back) {
  enum { COUNT = 17000 };
  Script script = {0};
  ASSERT_OK(writer_create(&(TraceOptions){TRACE}, &script.writer));
  StreamRequest request = STREAM_REQUEST__INIT;
  StreamResponse response = STREAM_RESPONSE__INIT;
  for (int i = 0; i < COUNT; i++) {
    RequestEntry *asked = message_new(test_arena(), &stream_request__entry__descriptor);
    ResponseEntry *answer = message_new(test_arena(), &stream_response__entry__descriptor);
    asked->operation_id = i + 1;
    answer->operation_id = COUNT - i;
    answer->status = message_new(test_arena(), &status_message__descriptor);
    ARENA_APPEND(test_arena(), request.entry, request.n_entry, asked);
    ARENA_APPEND(test_arena(), response.entry, response.n_entry, answer);
  }
  writer_request(script.writer, 0, &request, NO_BYTES);
  writer_response(script.writer, 0, &response, NO_BYTES);
  expect(&script, (TraceMessage){STREAM_EXECUTE});
  expect(&script, (TraceMessage){STREAM_EXECUTE, .is_response = true});
  ASSERT_OK(message_pack(test_arena(), &request, &script.messages[0].wire));
  ASSERT_OK(message_pack(test_arena(), &response, &script.messages[1].wire));
  finish_and_compare(&script);
  ASSERT_SQL("SELECT count(*), count(done_ns) FROM entries", "17000|17000");
}
