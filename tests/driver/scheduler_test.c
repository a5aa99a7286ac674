// Ordering, handles and failures, against a back end that only counts.
//
// A buffer is one integer. An upload sets it, or fails if it is empty. An execute gives each
// replica ten times the sum of all inputs, plus its number. A launch swaps its input for the host's
// reply.
#include "driver/scheduler/scheduler.h"

#include <stdlib.h>

#include "base/pool.h"
#include "tests/support/assertions.h"
#include "tests/support/builder.h"
#include "tests/support/random.h"
#include "tests/support/session.h"

static Pool *pool;
static atomic_int live_values;
static bool asynchronous;

static int *number(Objects objects) {
  return objects.at[0]->value;
}

static Status *ask_host(Task *task) {
  Xla__ShapeProto shape = XLA__SHAPE_PROTO__INIT;
  HostExchangeResponse transfer = HOST_EXCHANGE_RESPONSE__INIT;
  transfer.shape = &shape;
  transfer.channel_id = *number(task->reads);
  return task_exchange(task, &transfer, number(task->creates), sizeof(int));
}

static Status *perform(void *argument) {
  Task *task = argument;
  for (size_t i = 0; i < task->creates.count; i++, live_values++) {
    task->creates.at[i]->value = calloc(1, sizeof(int));
  }
  int sum = 0;
  for (int i = 0; i < task->replica_count; i++) {
    sum += *number(task->replicas[i]->reads);
  }
  for (int i = 0; i < task->replica_count; i++) {
    *number(task->replicas[i]->writes) = 10 * sum + i;
  }
  if (task->kind == ENTRY_TRANSFER_TO) {
    ProtobufCBinaryData data = task->entry->transfer_to->data;
    if (data.len == 0) return status_new(STATUS_DATA_LOSS, "empty upload");
    *number(task->writes) = *(const int *)data.data;
  } else if (task->kind == ENTRY_TRANSFER_FROM_TO) {
    *number(task->writes) = *number(task->reads);
  } else if (task->kind == ENTRY_TRANSFER_FROM) {
    task->response.response_case = STREAM_RESPONSE__ENTRY__RESPONSE_TRANSFER_FROM;
    task->response.transfer_from =
        message_new(&task->arena, &transfer_from_device_response__descriptor);
    task->response.transfer_from->data =
        (ProtobufCBinaryData){sizeof(int), task->reads.at[0]->value};
  }
  return task->kind == ENTRY_LAUNCH ? ask_host(task) : NULL;
}

static void perform_later(void *argument) {
  Task *task = argument;
  task->status = arena_guard(&task->arena, perform, task);
  task_finish(task);
}

static bool run(UNUSED Backend *backend, Task *task) {
  if (!asynchronous && task->kind != ENTRY_LAUNCH) {
    task->status = arena_guard(&task->arena, perform, task);
    return true;
  }
  PoolJob *job = arena_try_alloc(&task->arena, 1, sizeof *job);
  *job = (PoolJob){perform_later, task};
  if (pool_post(pool, job)) abort();
  return false;
}

static void release(UNUSED Backend *backend, UNUSED ObjectKind kind, void *value) {
  live_values--;
  free(value);
}

static void destroy(UNUSED Backend *backend) {
  pool_destroy(pool);
}

static Driver *driver;
static Session *session;

static void start(int64_t patience) {
  static const BackendVtable vtable = {.run = run, .release = release, .destroy = destroy};
  static Backend backend = {&vtable, SESSION_STREAMS};
  ASSERT_OK(pool_create(1, &pool));
  ASSERT_OK(scheduler_create(&backend, patience, &driver));
  session = session_open(driver);
}

static void start_patient(void) {
  start(3600 * SECOND);
}

static void start_impatient(void) {
  start(600 * MILLISECOND);
}

static void stop(void) {
  session_close(session);
  driver_destroy(driver);
  if (live_values != 0) abort();
}

TestSuite(scheduler, .init = start_patient, .fini = stop, .timeout = 60);
TestSuite(watchdog, .init = start_impatient, .fini = stop, .timeout = 60);

static int64_t buffer_of(int core, int value) {
  int64_t buffer = SUBMIT(core, entry_alloc, core, SHAPE(TYPE_S32));
  SUBMIT(core, entry_upload, buffer, &value, sizeof value);
  return buffer;
}

static int64_t download_after(int stream, int64_t buffer, int64_t id) {
  return session_submit(session, stream, entry_after(entry_download(session, buffer), HANDLES(id)));
}

static int downloaded(int64_t id) {
  ASSERT_OK(session_status(session, id));
  return *(const int *)session_response(session, id)->transfer_from->data.data;
}

Test(scheduler, a_copy_waits_for_a_target_that_has_not_arrived) {
  int64_t source = buffer_of(0, 7);
  RequestEntry *target = entry_alloc(session, 1, SHAPE(TYPE_S32));
  int64_t copy = SUBMIT(0, entry_copy, source, target->operation_id);
  int64_t behind = SUBMIT(0, entry_dealloc, source);
  cr_assert(!session_has_answer(session, copy) && !session_has_answer(session, behind));
  session_submit(session, 1, target);
  cr_assert_eq(downloaded(download_after(1, target->operation_id, copy)), 7);
  ASSERT_OK(session_status(session, behind));
}

Test(scheduler, a_failed_write_spoils_its_buffer_until_the_next) {
  int64_t spoiled = buffer_of(0, 1);
  int64_t other = buffer_of(0, 2);
  int64_t failed = SUBMIT(0, entry_upload, spoiled, NULL, 0);
  ASSERT_FAILS(session_status(session, failed), STATUS_DATA_LOSS, "transfer_to: empty upload");
  cr_assert_eq(downloaded(SUBMIT(0, entry_download, other)), 2);
  ASSERT_FAILS(STATUS(0, entry_copy, spoiled, other), STATUS_DATA_LOSS, "empty upload");
  const char *expected = arena_printf(
      test_arena(), "depends on entry %ld, which failed: transfer_to: empty upload", failed);
  int64_t download = SUBMIT(0, entry_download, other);
  cr_assert_str_eq(session_response(session, download)->status->message, expected);
  SUBMIT(0, entry_upload, spoiled, &(int){3}, sizeof(int));
  cr_assert_eq(downloaded(SUBMIT(0, entry_download, spoiled)), 3);

  // A free fails with what it waited for, but still frees.
  RequestEntry *dealloc = entry_after(entry_dealloc(session, other), HANDLES(failed));
  ASSERT_FAILS(session_status(session, session_submit(session, 1, dealloc)), STATUS_DATA_LOSS,
               expected);
  cr_assert_eq(live_values, 1);
}

Test(scheduler, a_failure_is_remembered_after_its_text_is_gone) {
  int64_t buffer = buffer_of(0, 1);
  int64_t failed = SUBMIT(0, entry_upload, buffer, NULL, 0);
  for (int i = 0; i < 200; i++) {
    SUBMIT(0, entry_upload, buffer, NULL, 0);
  }
  ASSERT_FAILS(session_status(session, download_after(0, buffer_of(0, 1), failed)),
               STATUS_FAILED_PRECONDITION, "which failed");
}

Test(scheduler, bad_entries_name_their_cause) {
  int64_t buffer = buffer_of(0, 1);
  int64_t program = SUBMIT(0, entry_compile, NO_BYTES, 1);
  int64_t loaded = SUBMIT(0, entry_load, 1, program);
  int64_t nowhere = SUBMIT(0, entry_alloc, 4, SHAPE(TYPE_S32));
  ASSERT_FAILS(STATUS(0, entry_download, nowhere), STATUS_NOT_FOUND, "there is no core 4");
  ASSERT_OK(STATUS(0, entry_dealloc, nowhere));
  ASSERT_FAILS(STATUS(0, entry_download, 12345), STATUS_NOT_FOUND, "unknown handle 12345");
  ASSERT_FAILS(STATUS(0, entry_download, program), STATUS_INVALID_ARGUMENT,
               "is a compiled program, not a buffer");
  ASSERT_FAILS(STATUS(0, entry_execute, loaded, HANDLES(buffer), HANDLES(buffer)),
               STATUS_INVALID_ARGUMENT, "is on core 0, not on core 1");
  ASSERT_OK(STATUS(0, entry_dealloc, buffer));
  ASSERT_FAILS(STATUS(0, entry_dealloc, buffer), STATUS_NOT_FOUND, "has been freed");

  RequestEntry *malformed = entry_empty(session);
  malformed->malformed = "it lacks its data";
  session_submit(session, 0, malformed);
  ASSERT_FAILS(STATUS(0, entry_download, malformed->operation_id), STATUS_INVALID_ARGUMENT,
               "malformed entry: it lacks its data");
  RequestEntry *twice = entry_memory_stats(session, 0);
  session_submit(session, 0, twice);
  ASSERT_FAILS(session_status(session, session_submit(session, 0, twice)), STATUS_ALREADY_EXISTS,
               "used before");
}

Test(scheduler, a_tuple_neither_frees_nor_keeps_its_leaves) {
  int64_t program = SUBMIT(0, entry_compile, NO_BYTES, 1);
  int64_t loaded = SUBMIT(0, entry_load, 0, program);
  int64_t input = buffer_of(0, 4);
  int64_t output = buffer_of(0, 0);
  int64_t inner = SUBMIT(0, entry_tuple, 0, HANDLES(input));
  int64_t inputs = SUBMIT(0, entry_tuple, 0, HANDLES(inner));
  int64_t outputs = SUBMIT(0, entry_tuple, 0, HANDLES(output));
  SUBMIT(0, entry_execute, loaded, HANDLES(inputs), HANDLES(outputs));
  SUBMIT(0, entry_dealloc, outputs);
  cr_assert_eq(downloaded(SUBMIT(0, entry_download, output)), 40);
  SUBMIT(0, entry_dealloc, input);
  ASSERT_FAILS(STATUS(0, entry_execute, loaded, HANDLES(inputs), HANDLES(output)), STATUS_NOT_FOUND,
               "freed");
}

// One of two replicas, which run on cores 3 and 1 in that order, from and into `buffer`.
static int64_t submit_replica(int core, int64_t program, int64_t buffer) {
  static int64_t cores[] = {3, 1};
  Xla__DeviceAssignmentProto *assignment =
      message_new(test_arena(), &xla__device_assignment_proto__descriptor);
  Xla__DeviceAssignmentProto__ComputationDevice *devices =
      message_new(test_arena(), &xla__device_assignment_proto__computation_device__descriptor);
  devices->n_replica_device_ids = COUNT_OF(cores);
  devices->replica_device_ids = cores;
  ARENA_APPEND(test_arena(), assignment->computation_devices, assignment->n_computation_devices,
               devices);
  int64_t loaded = SUBMIT(core, entry_load, core, program);
  RequestEntry *execute = entry_execute(session, loaded, HANDLES(buffer), HANDLES(buffer));
  execute->execute->device_assignment = assignment;
  return session_submit(session, core, execute);
}

Test(scheduler, replicas_run_together_in_each_cores_order) {
  int64_t program = SUBMIT(0, entry_compile, NO_BYTES, 2);
  int64_t first = buffer_of(3, 1);
  int64_t second = buffer_of(1, 2);
  int64_t early = submit_replica(1, program, second);
  submit_replica(1, program, second);
  cr_assert(!session_has_answer(session, early));
  submit_replica(3, program, first);
  submit_replica(3, program, first);
  cr_assert_eq(downloaded(SUBMIT(3, entry_download, first)), 610);
  cr_assert_eq(downloaded(SUBMIT(1, entry_download, second)), 611);
  ASSERT_FAILS(session_status(session, submit_replica(2, program, buffer_of(2, 0))),
               STATUS_INVALID_ARGUMENT, "core 2 is not in the device assignment");
}

Test(scheduler, one_failed_replica_fails_them_all) {
  int64_t program = SUBMIT(0, entry_compile, NO_BYTES, 2);
  int64_t spoiled = buffer_of(1, 2);
  SUBMIT(1, entry_upload, spoiled, NULL, 0);
  int64_t sound = submit_replica(3, program, buffer_of(3, 1));
  submit_replica(1, program, spoiled);
  ASSERT_FAILS(session_status(session, sound), STATUS_DATA_LOSS, "empty upload");
}

Test(scheduler, a_launch_talks_to_the_host_and_consumes_its_donation) {
  int64_t program = SUBMIT(0, entry_compile, NO_BYTES, 1);
  int64_t input = buffer_of(0, 5);
  int64_t launch = SUBMIT(0, entry_launch, program, HANDLES(input), 2, HANDLES(input));
  int64_t download = SUBMIT(0, entry_download, launch + 1);
  int64_t first = SUBMIT(0, entry_exchange, launch, NO_BYTES);
  cr_assert_eq(session_response(session, first)->host_exchange->channel_id, 5);
  const int reply = 6;
  int64_t last =
      SUBMIT(0, entry_exchange, launch, ((Bytes){(const uint8_t *)&reply, sizeof reply}));
  cr_assert_null(session_response(session, last)->host_exchange);
  cr_assert_eq(downloaded(download), 6);
  ASSERT_FAILS(STATUS(0, entry_download, input), STATUS_NOT_FOUND, "freed");

  launch = SUBMIT(0, entry_launch, program, HANDLES(launch + 2), 1, NULL);
  SUBMIT(0, entry_exchange, launch, NO_BYTES);
  SUBMIT(0, entry_exchange, launch, NO_BYTES);
  ASSERT_FAILS(STATUS(0, entry_download, launch + 1), STATUS_INVALID_ARGUMENT, "sent 0 bytes");
}

Test(scheduler, closing_cancels_what_waits_and_spares_other_clients) {
  Session *other = session_open(driver);
  int64_t others = session_submit(other, 0, entry_alloc(other, 0, SHAPE(TYPE_S32)));
  ASSERT_FAILS(STATUS(0, entry_download, others), STATUS_NOT_FOUND, "unknown handle");
  int64_t buffer = buffer_of(0, 1);
  int64_t program = SUBMIT(0, entry_compile, NO_BYTES, 2);
  int64_t waiting[4];
  waiting[0] = SUBMIT(0, entry_launch, program, HANDLES(buffer), 1, NULL);
  waiting[1] = SUBMIT(0, entry_download, buffer);
  waiting[2] = submit_replica(1, program, buffer_of(1, 1));
  waiting[3] = SUBMIT(2, entry_download, buffer + 1000);
  ASSERT_OK(driver_close_client(driver, session->client_id));
  for (size_t i = 0; i < COUNT_OF(waiting); i++) {
    ASSERT_FAILS(session_status(session, waiting[i]), STATUS_CANCELLED, "closed");
  }
  ASSERT_FAILS(STATUS(0, entry_download, buffer), STATUS_CANCELLED, "is closed");
  ASSERT_OK(STATUS(0, entry_dealloc, buffer));
  cr_assert_eq(live_values, 1);
  ASSERT_OK(driver_reset(driver));
  cr_assert_eq(live_values, 0);
  session_close(other);
}

// A number is handed from buffer to buffer across streams that are fed in a random order.
Test(scheduler, dependencies_hold_under_any_arrival_order) {
  enum { HOPS = 600 };
  asynchronous = true;
  Random random = {4};
  static RequestEntry *queues[SESSION_STREAMS][2 * HOPS];
  int lengths[SESSION_STREAMS] = {0};
  int64_t buffer = buffer_of(0, 42);
  int64_t written = buffer + 1;
  for (int hop = 0; hop < HOPS; hop++) {
    RequestEntry *entries[2] = {entry_alloc(session, 0, SHAPE(TYPE_S32))};
    entries[1] =
        entry_after(entry_copy(session, buffer, entries[0]->operation_id), HANDLES(written));
    buffer = entries[0]->operation_id;
    written = entries[1]->operation_id;
    for (int i = 0; i < 2; i++) {
      int64_t stream = random_between(&random, 0, SESSION_STREAMS - 1);
      queues[stream][lengths[stream]++] = entries[i];
    }
  }
  int sent[SESSION_STREAMS] = {0};
  for (int left = 2 * HOPS; left > 0;) {
    int stream = (int)random_between(&random, 0, SESSION_STREAMS - 1);
    for (int64_t n = random_between(&random, 1, 50); n > 0 && sent[stream] < lengths[stream];
         n--, left--) {
      session_submit(session, stream, queues[stream][sent[stream]++]);
    }
  }
  cr_assert_eq(downloaded(download_after(0, buffer, written)), 42);
}

Test(watchdog, an_id_that_never_comes_is_named_and_the_stream_goes_on) {
  int64_t skipped = entry_empty(session)->operation_id;
  int64_t buffer = buffer_of(0, 8);
  int64_t dependant = download_after(1, buffer, download_after(0, buffer, skipped));
  ASSERT_FAILS(STATUS(2, entry_download, buffer + 999), STATUS_NOT_FOUND, "unknown handle");
  ASSERT_FAILS(session_status(session, dependant), STATUS_NOT_FOUND,
               "no entry with that id has arrived");
  cr_assert_eq(downloaded(SUBMIT(0, entry_download, buffer)), 8);
}

Test(watchdog, a_cycle_is_broken) {
  RequestEntry *first = entry_memory_stats(session, 0);
  RequestEntry *second = entry_after(entry_memory_stats(session, 0), HANDLES(first->operation_id));
  session_submit(session, 1, second);
  session_submit(session, 0, entry_after(first, HANDLES(second->operation_id)));
  ASSERT_FAILS(session_status(session, second->operation_id), STATUS_ABORTED,
               "cannot start before");
}

Test(watchdog, a_replica_that_never_joins_is_named) {
  int64_t lonely = submit_replica(3, SUBMIT(0, entry_compile, NO_BYTES, 2), buffer_of(3, 1));
  ASSERT_FAILS(session_status(session, lonely), STATUS_DEADLINE_EXCEEDED,
               "replica 1 of 2, on core 1");
}
