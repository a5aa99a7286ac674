// Recordings of the toy back end, replayed on toys that behave alike or differently.
#include "replay/replayer.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "recorder/check.h"
#include "recorder/writer.h"
#include "tests/support/traces.h"

TRACE_SUITE(replayer);

static const Bytes program_text = {(const uint8_t *)"text", 4};

// Another client is open all along, so that the replay's ids are not the recorded ones.
static ReplayResult replay_on(Toy *toy) {
  Driver *driver = toy_open(toy);
  uint32_t bystander = 0;
  ASSERT_OK(driver_open_client(driver, &bystander));
  Trace *trace = NULL;
  ASSERT_OK(trace_open(TRACE, &trace));
  ReplayResult result;
  ASSERT_OK(replay_trace(trace, driver, &(ReplayOptions){true, tolerances_default()}, &result));
  cr_assert_eq(toy->unanswered, 0);
  trace_close(trace);
  driver_destroy(driver);
  return result;
}

static ReplayResult assert_verifies(Toy *toy, int64_t results) {
  ReplayResult result = replay_on(toy);
  ASSERT_OK(result.first.difference);
  cr_assert_eq(result.compared, results);
  cr_assert_eq(result.untyped, 0);
  return result;
}

static void assert_finds(Toy *toy, int64_t id, const char *words) {
  ReplayResult result = replay_on(toy);
  ASSERT_FAILS(result.first.difference, STATUS_FAILED_PRECONDITION, words);
  cr_assert_eq(result.first.id, id);
}

Test(replayer, names_the_one_altered_result) {
  Toy recorded = {0};
  Session *session = recording_start(TRACE, &recorded);
  int64_t loaded = submit_program(session, "text");
  run_step(session, loaded);
  recorded.error = 0.5F;
  int64_t altered = run_step(session, loaded);
  recorded.error = 0.001F;
  run_step(session, loaded);
  recording_end(session);
  ReplayResult result = replay_on(&(Toy){0});
  cr_assert(result.compared == 3 && result.finding_count == 1 && result.first.id == altered);
  ASSERT_FAILS(result.first.difference, STATUS_FAILED_PRECONDITION,
               "at [1,2], was 12.5 and is now 12: off by 0.5");
}

Test(replayer, follows_launch_outputs_in_either_layout) {
  Session *session = recording_start(TRACE, &(Toy){.column_major = true});
  int64_t compiled = SUBMIT(0, entry_compile, program_text, 1);
  int64_t input = submit_input(session);
  int64_t launch = SUBMIT(0, entry_launch, compiled, HANDLES(input), 1, HANDLES(input));
  int64_t download = SUBMIT(1, entry_download, launch + 1);
  ASSERT_OK(session_status(session, download));
  recording_end(session);
  assert_verifies(&(Toy){.column_major = true, .error = 0.001F}, 1);
  assert_verifies(&(Toy){.column_major = false}, 1);
  assert_finds(&(Toy){.error = 1}, download, "at [1,2], was 12 and is now 13");
}

static int64_t submit_bytes(Session *session, int core) {
  RequestEntry *entry = entry_alloc(session, core, TOY_SHAPE);
  entry->alloc->size_case = ALLOCATE_REQUEST__SIZE_NUM_BYTES;
  entry->alloc->num_bytes = sizeof toy_input;
  return session_submit(session, 0, entry);
}

Test(replayer, types_bare_bytes_by_what_wrote_them) {
  Session *session = recording_start(TRACE, &(Toy){0});
  int64_t loaded = submit_program(session, "text");
  int64_t input = submit_input(session);
  int64_t output = submit_bytes(session, 0);
  int64_t copy = submit_bytes(session, 1);
  int64_t tuple = SUBMIT(0, entry_tuple, 0, HANDLES(output));
  SUBMIT(0, entry_execute, loaded, HANDLES(input), HANDLES(tuple));
  SUBMIT(0, entry_copy, output, copy);
  SUBMIT(0, entry_download, copy);
  SUBMIT(0, entry_upload, copy, toy_input, sizeof toy_input);
  ASSERT_OK(STATUS(0, entry_download, copy));
  recording_end(session);
  ReplayResult result = replay_on(&(Toy){.error = 0.001F});
  ASSERT_OK(result.first.difference);
  cr_assert(result.compared == 2 && result.untyped == 1);
}

Test(replayer, verifies_host_transfers) {
  Session *session = recording_start(TRACE, &(Toy){0});
  int64_t plain = SUBMIT(0, entry_compile, program_text, 1);
  int64_t talker = SUBMIT(0, entry_compile, (Bytes){(const uint8_t *)"host", 4}, 1);
  int64_t input = submit_input(session);
  int64_t doubled = SUBMIT(0, entry_launch, plain, HANDLES(input), 1, NULL) + 1;
  int64_t launch = SUBMIT(0, entry_launch, talker, HANDLES(doubled), 1, NULL);
  int64_t first = SUBMIT(0, entry_exchange, launch, NO_BYTES);
  ASSERT_OK(session_status(session, first));
  ASSERT_OK(STATUS(0, entry_exchange, launch, NO_BYTES));
  recording_end(session);
  assert_verifies(&(Toy){.run_time = 5 * MILLISECOND}, 1);
  assert_finds(&(Toy){.error = 1}, first, "was 12 and is now 13");
}

Test(replayer, stops_for_no_launch_that_needs_later_entries) {
  Session *session = recording_start(TRACE, &(Toy){0});
  int64_t talker = SUBMIT(0, entry_compile, (Bytes){(const uint8_t *)"host", 4}, 1);
  int64_t input = submit_input(session);
  int64_t launch = SUBMIT(0, entry_launch, talker, HANDLES(input), 1, NULL);
  ASSERT_OK(STATUS(1, entry_compile, program_text, 1));
  ASSERT_OK(STATUS(0, entry_exchange, launch, NO_BYTES));
  ASSERT_OK(STATUS(0, entry_exchange, launch, NO_BYTES));
  RequestEntry *late = entry_alloc(session, 1, TOY_SHAPE);
  int64_t copy = SUBMIT(0, entry_copy, input, late->operation_id);
  ASSERT_OK(STATUS(1, entry_compile, program_text, 1));
  session_submit(session, 1, late);
  ASSERT_OK(session_status(session, copy));
  recording_end(session);
  assert_verifies(&(Toy){0}, 1);
}

Test(replayer, a_change_of_status_is_a_finding) {
  Toy recorded = {.refuses_runs = true};
  Session *session = recording_start(TRACE, &recorded);
  int64_t loaded = submit_program(session, "text");
  int64_t buffer = submit_input(session);
  int64_t execute = SUBMIT(0, entry_execute, loaded, HANDLES(buffer), HANDLES(buffer));
  ASSERT_FAILS(STATUS(0, entry_download, buffer), STATUS_UNIMPLEMENTED, "refuses");
  recording_end(session);
  cr_assert_eq(assert_verifies(&recorded, 0).failed_again, 2);
  assert_finds(&(Toy){0}, execute, "it now succeeds, but had failed with UNIMPLEMENTED");
  unlink(TRACE);
  record_steps(TRACE, &(Toy){0}, "text", 1);
  assert_finds(&recorded, id_make(session->client_id, 6), "now fails with UNIMPLEMENTED: ");
}

Test(replayer, keeps_the_clients_waits) {
  record_steps(TRACE, &(Toy){0}, "text", 10);
  Toy slow = {.run_time = 3 * MILLISECOND};
  assert_verifies(&slow, 10);
  // Two frees, and a step's entries up to its execute.
  cr_assert_leq(slow.most_unanswered, 6);
}

Test(replayer, keeps_batches_clients_and_resets) {
  Toy recorded = {0};
  Session *first = recording_start(TRACE, &recorded);
  Session *session = session_open(first->driver);
  RequestEntry *batch[] = {entry_alloc(session, 0, TOY_SHAPE), entry_alloc(session, 1, TOY_SHAPE)};
  stream_submit_entries(session->streams[2], batch, COUNT_OF(batch));
  run_step(first, submit_program(first, "text"));
  run_step(session, submit_program(session, "text"));
  ASSERT_OK(driver_reset(first->driver));
  ASSERT_FAILS(STATUS(0, entry_download, batch[0]->operation_id), STATUS_CANCELLED, "");
  session_close(session);
  session = session_open(first->driver);
  run_step(session, submit_program(session, "text"));
  session_close(session);
  recording_end(first);
  Toy replayed = {0};
  cr_assert_eq(assert_verifies(&replayed, 3).entries, 30);
  cr_assert_eq(replayed.batches, recorded.batches);
  cr_assert_eq(replayed.clients, recorded.clients + 1);
}

static RequestEntry *without_waits(RequestEntry *entry) {
  entry->has_waited_for_id = true;
  return entry;
}

static RequestEntry *entry_replica(Session *session, int64_t loaded, int64_t buffer) {
  static int64_t cores[] = {0, 1};
  Arena *arena = test_arena();
  Xla__DeviceAssignmentProto__ComputationDevice *devices =
      message_new(arena, &xla__device_assignment_proto__computation_device__descriptor);
  devices->n_replica_device_ids = 2;
  devices->replica_device_ids = cores;
  Xla__DeviceAssignmentProto *assignment =
      message_new(arena, &xla__device_assignment_proto__descriptor);
  assignment->replica_count = 2;
  assignment->computation_count = 1;
  ARENA_APPEND(arena, assignment->computation_devices, assignment->n_computation_devices, devices);
  RequestEntry *entry = entry_execute(session, loaded, HANDLES(buffer), HANDLES(buffer));
  entry->execute->device_assignment = assignment;
  return entry;
}

// Records that a driver answered `entry` at once, whatever it needs.
static int64_t write_answered(Writer *writer, uint32_t stream, RequestEntry *entry) {
  StreamRequest request = STREAM_REQUEST__INIT;
  StreamResponse response = STREAM_RESPONSE__INIT;
  ResponseEntry answer = STREAM_RESPONSE__ENTRY__INIT;
  answer.operation_id = entry->operation_id;
  answer.status = &(StatusMessage)STATUS_MESSAGE__INIT;
  request.n_entry = response.n_entry = 1;
  request.entry = &entry;
  response.entry = &(ResponseEntry *){&answer};
  writer_request(writer, stream, &request, NO_BYTES);
  writer_response(writer, stream, &response, NO_BYTES);
  return entry->operation_id;
}

Test(replayer, does_not_wait_for_one_replica_before_sending_the_next) {
  Writer *writer = NULL;
  ASSERT_OK(writer_create(&(TraceOptions){TRACE}, &writer));
  Session *session = ARENA_NEW(test_arena(), Session);
  int64_t compiled = write_answered(writer, 0, entry_compile(session, program_text, 2));
  for (int core = 0; core < 2; core++) {
    int64_t loaded = write_answered(writer, core, entry_load(session, core, compiled));
    int64_t buffer = write_answered(writer, core, entry_alloc(session, core, TOY_SHAPE));
    write_answered(writer, core, entry_replica(session, loaded, buffer));
  }
  writer_destroy(writer);
  Toy toy = {0};
  assert_verifies(&toy, 0);
  cr_assert_eq(toy.runs, 1);
}

Test(replayer, bounds_what_is_in_flight_behind_a_slow_entry) {
  enum { COUNT = 12000 };
  Writer *writer = NULL;
  ASSERT_OK(writer_create(&(TraceOptions){TRACE}, &writer));
  Session *session = ARENA_NEW(test_arena(), Session);
  int64_t compiled = write_answered(writer, 0, entry_compile(session, program_text, 1));
  int64_t buffer = write_answered(writer, 0, entry_alloc(session, 0, TOY_SHAPE));
  write_answered(writer, 0, entry_launch(session, compiled, HANDLES(buffer), 1, NULL));
  RequestEntry *entry = without_waits(entry_upload(session, buffer, toy_input, sizeof toy_input));
  for (int i = 0; i < COUNT; i++, entry->operation_id++) {
    write_answered(writer, 0, entry);
  }
  writer_destroy(writer);
  Toy slow = {.run_time = 300 * MILLISECOND};
  cr_assert_eq(assert_verifies(&slow, 0).entries, COUNT + 3);
  cr_assert_lt(slow.most_unanswered, COUNT / 4);
}

Test(replayer, a_dependency_may_come_much_later_on_another_stream) {
  enum { COUNT = 3500 };
  Session *session = recording_start(TRACE, &(Toy){0});
  int64_t input = submit_input(session);
  RequestEntry *late = entry_alloc(session, 1, TOY_SHAPE);
  SUBMIT(0, entry_copy, input, late->operation_id);
  int64_t last = 0;
  for (int i = 0; i < COUNT; i++) {
    last = SUBMIT(0, entry_download, input);
  }
  session_submit(session, 1, late);
  ASSERT_OK(session_status(session, last));
  recording_end(session);
  assert_verifies(&(Toy){0}, COUNT);
}

Test(replayer, bad_ids_fail_again) {
  Session *session = recording_start(TRACE, &(Toy){0});
  int64_t input = submit_input(session);
  RequestEntry *twin = entry_download(session, input);
  RequestEntry *stranger = entry_download(session, input);
  twin->operation_id = input;
  stranger->operation_id = id_make(777, 50);
  session_submit(session, 1, twin);
  session_submit(session, 1, stranger);
  ASSERT_FAILS(session_status(session, session_submit(session, 1, entry_empty(session))),
               STATUS_INVALID_ARGUMENT, "");
  recording_end(session);
  cr_assert_eq(assert_verifies(&(Toy){0}, 0).failed_again, 3);
}

// Runs steps, and leaves two entries waiting for what never comes.
_Noreturn static void record_until_killed(void) {
  Session *session = recording_start(TRACE, &(Toy){0});
  run_step(session, submit_program(session, "text"));
  int64_t compiled = SUBMIT(0, entry_compile, program_text, 2);
  int64_t loaded = SUBMIT(0, entry_load, 0, compiled);
  int64_t input = submit_input(session);
  SUBMIT(0, entry_replica, loaded, input);
  SUBMIT(1, entry_copy, input, input + 100);
  for (;;) {
    pause();
  }
}

static void note_damage(void *sound, Status *damage) {
  *(bool *)sound = false;
  status_free(damage);
}

// Whether a copy of the trace, without its log, is sound and has that many entries.
static bool main_file_holds(int64_t entries) {
  if (access(TRACE, F_OK) != 0) return false;
  file_write("copy", file_read(TRACE));
  Trace *trace = NULL;
  bool sound = true;
  Status *status = trace_open("copy", &trace);
  if (!status) status = trace_check(trace, note_damage, &sound);
  sound = sound && !status && trace_info(trace)->row_count[TABLE_ENTRIES] == entries;
  status_free(status);
  trace_close(trace);
  return sound;
}

Test(replayer, a_killed_recording_replays, .disabled = UNDER_THREAD_SANITIZER) {
  pid_t child = fork();
  if (child == 0) record_until_killed();
  for (int tries = 0; tries < 200 && !main_file_holds(15); tries++) {
    clock_sleep(50 * MILLISECOND);
  }
  int status = 0;
  kill(child, SIGKILL);
  cr_assert(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGKILL);
  Trace *trace = NULL;
  ASSERT_OK(trace_open(TRACE, &trace));
  cr_assert_not(trace_info(trace)->complete);
  trace_close(trace);
  ReplayResult result = assert_verifies(&(Toy){0}, 1);
  cr_assert(result.entries == 15 && result.unjudged == 2);
  // The main file alone holds as much.
  cr_assert(unlink(TRACE "-wal") == 0 && unlink(TRACE "-shm") == 0);
  cr_assert_eq(assert_verifies(&(Toy){0}, 1).entries, 15);
}
