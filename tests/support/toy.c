// The toy back end, and the driver in front of it that counts.
#include "tests/support/toy.h"

#include <stdlib.h>
#include <string.h>

#include "base/pool.h"
#include "driver/scheduler/scheduler.h"
#include "driver/shape.h"
#include "tests/support/assertions.h"

typedef struct ToyBackend {
  Backend base;
  Toy *toy;
  Pool *pool;
} ToyBackend;

// A buffer's bytes, or a program's text.
typedef struct Block {
  size_t size;
  uint8_t data[];
} Block;

typedef struct Run {
  PoolJob job;
  const Toy *toy;
  Task *task;
} Run;

static Block *block_create(size_t size, const void *data) {
  Block *block = calloc(1, sizeof *block + size + 1);
  if (!block) abort();
  block->size = size;
  if (data) memcpy(block->data, data, size);
  return block;
}

static SystemInfo *describe(UNUSED Backend *backend, Arena *arena) {
  SystemInfo *info = message_new(arena, &system_info__descriptor);
  info->cpu = message_new(arena, &cpu_info__descriptor);
  info->device_kind = "toy";
  for (int id = 0; id < 2; id++) {
    TpuCoreInfo *core = message_new(arena, &tpu_core_info__descriptor);
    core->id = id;
    ARENA_APPEND(arena, info->local_core, info->n_local_core, core);
  }
  return info;
}

static bool talks_to_host(const Block *program) {
  return strncmp((const char *)program->data, "host", 4) == 0;
}

static Status *send_to_host(Task *task, const Block *input) {
  HostExchangeResponse *transfer = message_new(&task->arena, &host_exchange_response__descriptor);
  transfer->to_host = transfer->has_data = true;
  transfer->shape = shape_to_proto(&task->arena, TOY_SHAPE);
  transfer->data = field_from_bytes((Bytes){input->data, input->size});
  return task_exchange(task, transfer, NULL, 0);
}

static Status *run_replica(void *argument) {
  const Run *run = argument;
  Task *task = run->task;
  const Block *input = task->reads.at[0]->value;
  if (talks_to_host(task->program->value)) TRY(send_to_host(task, input));
  bool launch = task->kind == ENTRY_LAUNCH;
  float in[TOY_ELEMENTS];
  float out[TOY_ELEMENTS];
  memcpy(in, input->data, sizeof in);
  for (int i = 0; i < TOY_ELEMENTS; i++) {
    int at = launch && run->toy->column_major ? i % 3 * 2 + i / 3 : i;
    out[at] = 2 * in[i] + (i == TOY_WRONG_ELEMENT ? run->toy->error : 0);
  }
  if (launch) {
    task->creates.at[0]->value = block_create(sizeof out, out);
  } else {
    memcpy(((Block *)task->writes.at[0]->value)->data, out, sizeof out);
  }
  return NULL;
}

static void run_replicas(void *argument) {
  Run *run = argument;
  Task *task = run->task;
  clock_sleep(run->toy->run_time);
  task->status = arena_guard(&task->arena, run_replica, run);
  for (int i = 1; !task->status && i < task->replica_count; i++) {
    task->status = run_replica(&(Run){.toy = run->toy, .task = task->replicas[i]});
  }
  task_finish(task);
}

static void compile(const Toy *toy, Task *task) {
  Arena *arena = &task->arena;
  ProtobufCBinaryData text = task->entry->compile->hlo_program;
  task->creates.at[0]->value = block_create(text.len, text.data);
  Xla__ShapeProto *result = shape_to_proto(arena, TOY_SHAPE);
  result->layout->minor_to_major[0] = !toy->column_major;
  result->layout->minor_to_major[1] = toy->column_major;
  CompileResponse *response = message_new(arena, &compile_response__descriptor);
  response->metadata = message_new(arena, &compiled_program_metadata__descriptor);
  response->metadata->program_shape = message_new(arena, &xla__program_shape_proto__descriptor);
  response->metadata->program_shape->result = result;
  if (talks_to_host(task->creates.at[0]->value)) {
    response->executable = message_new(arena, &executable_info__descriptor);
    response->executable->name = response->executable->fingerprint = "host";
    response->executable->has_has_host_transfers = response->executable->has_host_transfers = true;
  }
  task->response.response_case = STREAM_RESPONSE__ENTRY__RESPONSE_COMPILE;
  task->response.compile = response;
}

static Status *allocate(Task *task) {
  const AllocateRequest *alloc = task->entry->alloc;
  Shape shape = {TYPE_U8, 1, &alloc->num_bytes};
  if (alloc->size_case == ALLOCATE_REQUEST__SIZE_SHAPE) TRY(shape_from_proto(alloc->shape, &shape));
  task->creates.at[0]->value = block_create(shape_bytes(shape), NULL);
  return NULL;
}

static Status *transfer(Task *task) {
  const Block *source = task->reads.count ? task->reads.at[0]->value : NULL;
  Bytes data = source ? (Bytes){source->data, source->size}
                      : bytes_from_field(task->entry->transfer_to->data);
  if (task->writes.count) {
    Block *target = task->writes.at[0]->value;
    if (target->size != data.size) return status_new(STATUS_INVALID_ARGUMENT, "wrong size");
    if (data.size) memcpy(target->data, data.data, data.size);
    return NULL;
  }
  task->response.response_case = STREAM_RESPONSE__ENTRY__RESPONSE_TRANSFER_FROM;
  task->response.transfer_from =
      message_new(&task->arena, &transfer_from_device_response__descriptor);
  task->response.transfer_from->data = field_from_bytes(data);
  return NULL;
}

static Status *run_at_once(void *argument) {
  const Run *run = argument;
  Task *task = run->task;
  Lane lane = entry_table[task->kind].lane;
  if (lane == LANE_COMPUTE) return status_new(STATUS_UNIMPLEMENTED, "the toy refuses to run");
  if (lane != LANE_NONE) return transfer(task);
  if (task->kind == ENTRY_ALLOC) return allocate(task);
  if (task->kind == ENTRY_COMPILE) compile(run->toy, task);
  return NULL;
}

static bool run_task(Backend *base, Task *task) {
  ToyBackend *backend = (ToyBackend *)base;
  Run *run = arena_try_alloc(&task->arena, 1, sizeof *run);
  if (!run) abort();
  *run = (Run){{run_replicas, run}, backend->toy, task};
  if (entry_table[task->kind].lane != LANE_COMPUTE || backend->toy->refuses_runs) {
    task->status = arena_guard(&task->arena, run_at_once, run);
    return true;
  }
  backend->toy->runs++;
  if (pool_post(backend->pool, &run->job)) abort();
  return false;
}

static void release(UNUSED Backend *backend, UNUSED ObjectKind kind, void *value) {
  free(value);
}

static void destroy_backend(Backend *backend) {
  pool_destroy(((ToyBackend *)backend)->pool);
  free(backend);
}

typedef struct Counter {
  Driver base;
  Driver *inner;
  Toy *toy;
} Counter;

typedef struct CountedStream {
  Stream base;
  Stream *inner;
  Listener listener;
  Toy *toy;
} CountedStream;

static Status *count_call(Driver *driver, Call *call) {
  ((Counter *)driver)->toy->clients += call->method == METHOD_OPEN;
  return driver_call(((Counter *)driver)->inner, call);
}

static void count_responses(void *context, const StreamResponse *response, Bytes wire) {
  CountedStream *stream = context;
  stream->toy->unanswered -= (int)response->n_entry;
  stream->listener.on_response(stream->listener.context, response, wire);
}

static Status *open_counted(Driver *driver, Listener listener, Stream **stream) {
  CountedStream *counted = malloc(sizeof *counted);
  if (!counted) abort();
  *counted = (CountedStream){{driver}, .listener = listener, .toy = ((Counter *)driver)->toy};
  *stream = &counted->base;
  return driver_open_stream(((Counter *)driver)->inner, (Listener){count_responses, counted},
                            &counted->inner);
}

static void count_requests(Stream *base, const StreamRequest *request, Bytes wire) {
  CountedStream *stream = (CountedStream *)base;
  int unanswered = (int)request->n_entry;
  unanswered += atomic_fetch_add(&stream->toy->unanswered, unanswered);
  if (unanswered > stream->toy->most_unanswered) stream->toy->most_unanswered = unanswered;
  stream->toy->batches++;
  stream_submit(stream->inner, request, wire);
}

static void close_counted(Stream *stream) {
  stream_close(((CountedStream *)stream)->inner);
  free(stream);
}

static void destroy_counter(Driver *driver) {
  driver_destroy(((Counter *)driver)->inner);
  free(driver);
}

Driver *toy_open(Toy *toy) {
  static const BackendVtable backend_vtable = {describe, run_task, release, destroy_backend};
  static const DriverVtable counter_vtable = {count_call, open_counted, count_requests,
                                              close_counted, destroy_counter};
  ToyBackend *backend = malloc(sizeof *backend);
  Counter *counter = malloc(sizeof *counter);
  if (!backend || !counter) abort();
  *backend = (ToyBackend){{&backend_vtable, .core_count = 2}, toy};
  *counter = (Counter){{&counter_vtable}, .toy = toy};
  ASSERT_OK(pool_create(1, &backend->pool));
  // Longer than any test, so that one which relies on the scheduler's patience hangs and fails.
  ASSERT_OK(scheduler_create(&backend->base, 3600 * SECOND, &counter->inner));
  return &counter->base;
}
