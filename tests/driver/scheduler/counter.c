// The back end that counts, and the entries that several tests send it.
#include "tests/driver/scheduler/counter.h"

#include <stdlib.h>

#include "base/pool.h"

Driver *driver;
Session *session;
atomic_int live_values;
bool asynchronous;
sem_t long_compile;

static Pool *pool;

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
  if (task->kind == ENTRY_COMPILE && task->entry->compile->hlo_program.len) sem_wait(&long_compile);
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

static void start(int64_t patience) {
  static const BackendVtable vtable = {.run = run, .release = release, .destroy = destroy};
  static Backend backend = {&vtable, SESSION_STREAMS};
  sem_init(&long_compile, 0, 0);
  ASSERT_OK(pool_create(1, &pool));
  ASSERT_OK(scheduler_create(&backend, patience, &driver));
  session = session_open(driver);
}

void counter_start(void) {
  start(3600 * SECOND);
}

void counter_start_impatient(void) {
  start(600 * MILLISECOND);
}

void counter_stop(void) {
  session_close(session);
  driver_destroy(driver);
  if (live_values != 0) abort();
}

int64_t buffer_of(int core, int value) {
  int64_t buffer = SUBMIT(core, entry_alloc, core, SHAPE(TYPE_S32));
  SUBMIT(core, entry_upload, buffer, &value, sizeof value);
  return buffer;
}

int64_t download_after(int stream, int64_t buffer, int64_t id) {
  return session_submit(session, stream, entry_after(entry_download(session, buffer), HANDLES(id)));
}

int downloaded(int64_t id) {
  ASSERT_OK(session_status(session, id));
  return *(const int *)session_response(session, id)->transfer_from->data.data;
}

int64_t submit_replica(int core, int64_t program, int64_t buffer) {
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
