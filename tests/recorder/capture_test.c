// Capture options: their parsing, what each payload mode keeps, checkpoints, notes and gaps.
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "recorder/check.h"
#include "recorder/writer.h"
#include "tests/recorder/training.h"

TRACE_SUITE(capture);

Test(capture, settings_pass_through_the_environment) {
  CaptureTexts texts = {{[CAPTURE_PAYLOADS] = "hash",
                         [CAPTURE_MAX_SIZE] = "2G",
                         [CAPTURE_QUEUE_SIZE] = "8M",
                         [CAPTURE_WHEN_FULL] = "drop",
                         [CAPTURE_WINDOW] = "a:b:10000:11",
                         [CAPTURE_CHECKPOINT_EVERY] = "5"}};
  ASSERT_OK(capture_export(&texts));
  CaptureOptions options;
  ASSERT_OK(capture_from_environment(&options));
  cr_assert(options.payloads == PAYLOADS_HASH && options.drops_payloads);
  cr_assert(options.max_size == INT64_C(2) << 30 && options.queue_size == 8 << 20);
  cr_assert_str_eq(options.window.program, "a:b");
  cr_assert(options.window.first == 10000 && options.window.launches == 11);
  cr_assert(options.checkpoint_interval == 5 && options.ring.size == 0);

  ASSERT_OK(capture_parse(&(CaptureTexts){{[CAPTURE_FLIGHT_RECORDER] = "1M"}}, &options));
  cr_assert(options.payloads == PAYLOADS_NONE && options.ring.signal == SIGUSR2);
  cr_assert(options.ring.slow_factor == 2 && options.ring.slow_margin == 20 * MILLISECOND);
}

Test(capture, bad_settings_are_refused_by_name) {
  static const struct {
    CaptureTexts texts;
    const char *words;
  } cases[] = {
      {{{[CAPTURE_PAYLOADS] = "some"}}, "--payloads=some: expected one of: full, hash, none"},
      {{{[CAPTURE_MAX_SIZE] = "100"}}, "--max-size=100: expected a size of at least"},
      {{{[CAPTURE_QUEUE_SIZE] = "-1"}}, "--queue-size=-1"},
      {{{[CAPTURE_WINDOW] = "step:5"}}, "PROGRAM:FIRST:COUNT"},
      {{{[CAPTURE_WINDOW] = "step:0:5"}}, "count from 1"},
      {{{[CAPTURE_WINDOW] = "step:1:5x"}}, "--window"},
      {{{[CAPTURE_WINDOW] = "step:1:"}}, "--window"},
      {{{[CAPTURE_CHECKPOINT_EVERY] = "0"}}, "--checkpoint-every=0"},
      {{{[CAPTURE_SLOW_FACTOR] = "3"}}, "--slow-factor needs --flight-recorder"},
      {{{[CAPTURE_FLIGHT_RECORDER] = "1M", [CAPTURE_SLOW_FACTOR] = ".5"}}, "at least 1"},
      {{{[CAPTURE_FLIGHT_RECORDER] = "1M", [CAPTURE_PAYLOADS] = "full"}}, "--payloads full"},
      {{{[CAPTURE_FLIGHT_RECORDER] = "1M", [CAPTURE_WINDOW] = ":1:1"}}, "with --window"},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    ASSERT_FAILS(capture_parse(&cases[i].texts, &(CaptureOptions){0}), STATUS_INVALID_ARGUMENT,
                 cases[i].words);
  }
}

static bool trace_holds(const void *bytes, size_t size) {
  Bytes file = file_read(TRACE);
  return memmem(file.data, file.size, bytes, size);
}

// Each is short, or has no repeats, so that compression would not hide it.
static const char *const secrets[] = {
    "tiny upload",
    "A larger upload, which no message holds: 0123456789 !#$%&()*+-./:;<=>?@[]^_{|}~",
    "reply to the device",
    "sent to the host",
    "unknown field",
    "odd wire form",
};

static ProtobufCBinaryData secret(int index) {
  return field_from_bytes((Bytes){(const uint8_t *)secrets[index], strlen(secrets[index])});
}

static void record_secrets(PayloadMode mode) {
  Session *session = ARENA_NEW(test_arena(), Session);  // Only to make entries.
  Writer *writer = NULL;
  ASSERT_OK(writer_create(&(TraceOptions){TRACE, true, .capture = {mode}}, &writer));
  RequestEntry *entries[] = {
      entry_upload(session, 1, secret(0).data, secret(0).len),
      entry_upload(session, 1, secret(1).data, secret(1).len),
      entry_exchange(session, 1, bytes_from_field(secret(2))),
      entry_empty(session),
      entry_compile(session, (Bytes){(const uint8_t *)"the program", 11}, 1),
  };
  const char *field = arena_printf(test_arena(), "%c%s", (int)secret(4).len, secrets[4]);
  entries[3]->base.n_unknown_fields = 1;
  entries[3]->base.unknown_fields = &(ProtobufCMessageUnknownField){
      99, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, strlen(field), (uint8_t *)field};
  StreamRequest request = STREAM_REQUEST__INIT;
  request.entry = entries;
  request.n_entry = COUNT_OF(entries);
  writer_request(writer, 0, &request, bytes_from_field(secret(5)));

  ResponseEntry *answer = message_new(test_arena(), &stream_response__entry__descriptor);
  answer->operation_id = entries[2]->operation_id;
  answer->status = message_new(test_arena(), &status_message__descriptor);
  answer->response_case = STREAM_RESPONSE__ENTRY__RESPONSE_HOST_EXCHANGE;
  answer->host_exchange = message_new(test_arena(), &host_exchange_response__descriptor);
  answer->host_exchange->shape = shape_to_proto(test_arena(), TOY_SHAPE);
  answer->host_exchange->has_data = true;
  answer->host_exchange->data = secret(3);
  StreamResponse response = STREAM_RESPONSE__INIT;
  response.entry = &answer;
  response.n_entry = 1;
  writer_response(writer, 0, &response, NO_BYTES);
  writer_destroy(writer);
}

Test(capture, only_full_payloads_keep_any_tensor) {
  for (PayloadMode mode = PAYLOADS_FULL; mode <= PAYLOADS_NONE; mode++) {
    record_secrets(mode);
    for (size_t i = 0; i < COUNT_OF(secrets); i++) {
      cr_assert_eq(trace_holds(secrets[i], strlen(secrets[i])), mode == PAYLOADS_FULL, "%s: %s",
                   payload_mode_names[mode], secrets[i]);
    }
    cr_assert(trace_holds("the program", 11));
    ASSERT_SQL("SELECT bytes FROM entries", "11 79 35 - 11");
    Trace *trace = open_sound(TRACE);
    EntryRow row;
    ASSERT_OK(trace_row(trace, TABLE_ENTRIES, 2, &row));
    cr_assert_eq(trace_kept(trace, &row, row.request_payload), mode);
    cr_assert(digest_matches(row.request_payload, bytes_from_field(secret(1))));
    Bytes other = {arena_alloc(test_arena(), secret(1).len, 1), secret(1).len};
    cr_assert_eq(digest_matches(row.request_payload, other), mode == PAYLOADS_NONE);
  }
}

static void count_damage(void *count, Status *damage) {
  ++*(int *)count;
  status_free(damage);
}

Test(capture, traces_without_tensors_replay) {
  for (PayloadMode mode = PAYLOADS_HASH; mode <= PAYLOADS_NONE; mode++) {
    Training job = training_start((CaptureOptions){mode});
    training_run(&job, 3);
    recording_end(job.session);
    cr_assert_not(trace_holds(training_x, sizeof training_x));
    cr_assert_eq(replay_soundly(TRACE).made_up, 3);
    sql(TRACE, "DELETE FROM chunks");  // The program's.
    Trace *trace = NULL;
    int damaged = 0;
    ASSERT_OK(trace_open(TRACE, &trace));
    ASSERT_OK(trace_check(trace, count_damage, &damaged));
    trace_close(trace);
    cr_assert_eq(damaged, 1);
  }
}

static void assert_weights(Trace *trace, const CheckpointRow *row, int steps) {
  Bytes contents = NO_BYTES;
  ASSERT_OK(trace_payload(trace, row->payload, test_arena(), &contents));
  cr_assert_eq(contents.size, sizeof training_x);
  for (int i = 0; i < TRAINING_ELEMENTS; i++) {
    cr_assert_eq(((const float *)contents.data)[i], 2 * training_x[i] * (float)steps);
  }
}

Test(capture, checkpoints_hold_donated_inputs_and_outputs_in_any_mode) {
  for (PayloadMode mode = PAYLOADS_FULL; mode <= PAYLOADS_NONE; mode++) {
    Training job = training_start((CaptureOptions){mode, .checkpoint_interval = 3});
    training_run(&job, 6);
    int64_t sixth = job.launch;
    training_run(&job, 1);
    recording_end(job.session);
    ASSERT_SQL("SELECT count(*) FROM entries WHERE kind = 'transfer_from'", "7");
    ASSERT_SQL("SELECT sum(is_output), count(*) FROM checkpoints GROUP BY launch", "2|5 2|5");
    Trace *trace = open_sound(TRACE);
    CheckpointRow *rows = NULL;
    size_t count = 0;
    ASSERT_OK(trace_checkpoint(trace, job.launch, test_arena(), &rows, &count));
    cr_assert_eq(count, 0);
    ASSERT_OK(trace_checkpoint(trace, sixth, test_arena(), &rows, &count));
    cr_assert(count == 5 && rows[1].handle == job.x && rows[3].handle == sixth + 1);
    assert_weights(trace, &rows[2], 5);
    assert_weights(trace, &rows[3], 6);
    cr_assert_eq(replay_soundly(TRACE).checkpoints, 2);
  }
}

Test(capture, a_checkpoint_sees_the_uploads_of_its_own_batch) {
  Training job = training_start((CaptureOptions){.checkpoint_interval = 1});
  Session *session = job.session;
  RequestEntry *batch[3] = {entry_upload(session, job.y, training_x, sizeof training_x)};
  batch[1] = entry_launch(session, job.program, HANDLES(job.a, job.x, job.y), 2, HANDLES(job.y));
  batch[2] = entry_dealloc(session, batch[1]->operation_id + 1);
  stream_submit_entries(session->streams[0], batch, COUNT_OF(batch));
  ASSERT_OK(session_status(session, batch[2]->operation_id));
  recording_end(session);
  ASSERT_SQL("SELECT count(payload), count(DISTINCT payload) FROM checkpoints", "5|4");
}

Test(capture, notes_variables_and_gaps_reach_the_reader) {
  setenv("XLA_FLAGS", "--a='b c'", true);
  setenv("ACCESS_KEY", "not for traces", true);
  unsetenv("LIBTPU_INIT_ARGS");
  Writer *writer = NULL;
  ASSERT_OK(writer_create(&(TraceOptions){TRACE}, &writer));
  writer_note(writer, "plugin", "first");
  writer_note(writer, "plugin", "/lib/it's.so");
  for (int i = 0; i < 5; i++) {
    writer_gap(writer, i == 1 ? "once" : "often");
  }
  writer_destroy(writer);
  Trace *trace = open_sound(TRACE);
  const TraceInfo *info = trace_info(trace);
  cr_assert_str_eq(info->plugin, "/lib/it's.so");
  cr_assert_str_eq(info->variables[0], "--a='b c'");
  cr_assert_str_empty(info->variables[1]);
  cr_assert_str_not_empty(info->command);
  cr_assert_not(trace_holds("not for traces", 14));
  cr_assert_eq(info->row_count[TABLE_GAPS], 2);
  GapRow gap;
  ASSERT_OK(trace_row(trace, TABLE_GAPS, 1, &gap));
  cr_assert(gap.count == 4 && strcmp(gap.reason, "often") == 0);
}
