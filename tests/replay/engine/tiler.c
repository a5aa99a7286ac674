// Finds each element of a shard by plain index arithmetic, apart from driver/sharding.h.
#include "tests/replay/engine/tiler.h"

#include <stdlib.h>
#include <string.h>

#include "driver/scheduler/scheduler.h"
#include "tests/support/assertions.h"

enum { ELEMENTS = TILER_ROWS * TILER_COLUMNS };

typedef struct TilerBackend {
  Backend base;
  Tiler *tiler;
} TilerBackend;

typedef struct Shard {
  size_t size;
  float at[ELEMENTS];
} Shard;

typedef struct Work {
  Tiler *tiler;
  Task *task;
} Work;

static int shard_rows(Cut cut) {
  return cut == BY_ROWS || cut == BY_ROWS_REVERSED ? TILER_ROWS / TILER_CORES : TILER_ROWS;
}

static int shard_columns(Cut cut) {
  return cut == BY_COLUMNS ? TILER_COLUMNS / TILER_CORES : TILER_COLUMNS;
}

static int shard_elements(Cut cut) {
  return shard_rows(cut) * shard_columns(cut);
}

// Where element `index` of a core's shard lies in the whole array.
static int position(Tiling tiling, int core, int index) {
  int rows = shard_rows(tiling.cut);
  int columns = shard_columns(tiling.cut);
  int row = tiling.column_major ? index % rows : index / columns;
  int column = tiling.column_major ? index / rows : index % columns;
  if (tiling.cut == BY_ROWS) row += core * rows;
  if (tiling.cut == BY_ROWS_REVERSED) row += (1 - core) * rows;
  if (tiling.cut == BY_COLUMNS) column += core * columns;
  return row * TILER_COLUMNS + column;
}

static Xla__ShapeProto *describe_shard(Arena *arena, Tiling tiling) {
  int64_t *dims = arena_copy(arena, (int64_t[]){shard_rows(tiling.cut), shard_columns(tiling.cut)},
                             2, sizeof *dims);
  Xla__ShapeProto *shape = shape_to_proto(arena, (Shape){TYPE_F32, 2, dims});
  shape->layout->minor_to_major[0] = !tiling.column_major;
  shape->layout->minor_to_major[1] = tiling.column_major;
  return shape;
}

static Xla__OpSharding *describe_cut(Arena *arena, Cut cut) {
  static int64_t counts[][2] = {
      [BY_ROWS] = {2, 1}, [BY_COLUMNS] = {1, 2}, [BY_ROWS_REVERSED] = {2, 1}};
  static int64_t devices[] = {0, 1, 0};
  Xla__OpSharding *sharding = message_new(arena, &xla__op_sharding__descriptor);
  if (cut == UNCUT) return sharding;
  sharding->type = XLA__OP_SHARDING__TYPE__OTHER;
  sharding->n_tile_assignment_dimensions = sharding->n_tile_assignment_devices = 2;
  sharding->tile_assignment_dimensions = counts[cut];
  sharding->tile_assignment_devices = devices + (cut == BY_ROWS_REVERSED);
  return sharding;
}

static Status *compile(Tiler *tiler, Task *task) {
  const CompileRequest *request = task->entry->compile;
  if (request->format == PROGRAM_FORMAT__EXECUTABLE && tiler->refuses_executables) {
    return status_new(STATUS_INVALID_ARGUMENT, "it is another plugin's");
  }
  Arena *arena = &task->arena;
  tiler->compiles++;
  clock_sleep(tiler->compile_time);
  task->creates.at[0]->value = tiler;
  Xla__ProgramShapeProto *signature = message_new(arena, &xla__program_shape_proto__descriptor);
  ARENA_APPEND(arena, signature->parameters, signature->n_parameters,
               describe_shard(arena, tiler->input));
  signature->result = describe_shard(arena, tiler->output);
  ExecutableInfo *info = message_new(arena, &executable_info__descriptor);
  info->name = info->fingerprint =
      arena_printf(arena, "%.*s", (int)request->hlo_program.len, request->hlo_program.data);
  if (!tiler->hides_shardings) {
    ARENA_APPEND(arena, info->parameter_sharding, info->n_parameter_sharding,
                 describe_cut(arena, tiler->input.cut));
    ARENA_APPEND(arena, info->output_sharding, info->n_output_sharding,
                 describe_cut(arena, tiler->output.cut));
  }
  task->response.response_case = STREAM_RESPONSE__ENTRY__RESPONSE_COMPILE;
  task->response.compile = message_new(arena, &compile_response__descriptor);
  task->response.compile->metadata = message_new(arena, &compiled_program_metadata__descriptor);
  task->response.compile->metadata->program_shape = signature;
  task->response.compile->executable = info;
  return NULL;
}

static Shard *create_shard(Tiler *tiler, Object *object, size_t size) {
  Shard *shard = object->value = calloc(1, sizeof *shard);
  if (!shard) abort();
  shard->size = size;
  int buffers = ++tiler->buffers;
  if (buffers > tiler->most_buffers) tiler->most_buffers = buffers;
  return shard;
}

static Status *launch(Tiler *tiler, Task *task) {
  float whole[ELEMENTS] = {0};
  for (int core = 0; core < TILER_CORES; core++) {
    const Shard *shard = task->reads.at[core]->value;
    if (shard->size != shard_elements(tiler->input.cut) * sizeof(float)) {
      return status_new(STATUS_INVALID_ARGUMENT, "a shard has the wrong size");
    }
    for (int i = 0; i < shard_elements(tiler->input.cut); i++) {
      whole[position(tiler->input, core, i)] = shard->at[i];
    }
  }
  tiler->runs++;
  tiler->first_input = whole[0];
  clock_sleep(tiler->run_time);
  int count = shard_elements(tiler->output.cut);
  for (int core = 0; core < TILER_CORES; core++) {
    Shard *shard = create_shard(tiler, task->creates.at[core], count * sizeof(float));
    for (int i = 0; i < count; i++) {
      int at = position(tiler->output, core, i);
      shard->at[i] = whole[at] + (float)at + tiler->drift;
    }
  }
  return NULL;
}

static Status *do_work(void *argument) {
  Tiler *tiler = ((Work *)argument)->tiler;
  Task *task = ((Work *)argument)->task;
  if (task->kind == ENTRY_COMPILE) return compile(tiler, task);
  if (task->kind == ENTRY_LAUNCH) return launch(tiler, task);
  if (task->kind == ENTRY_ALLOC) {
    Shape shape;
    TRY(shape_from_proto(task->entry->alloc->shape, &shape));
    create_shard(tiler, task->creates.at[0], shape_bytes(shape));
  } else if (task->kind == ENTRY_TRANSFER_TO) {
    Shard *shard = task->writes.at[0]->value;
    cr_assert_eq(task->entry->transfer_to->data.len, shard->size);
    memcpy(shard->at, task->entry->transfer_to->data.data, shard->size);
  } else if (task->kind == ENTRY_TRANSFER_FROM) {
    Shard *shard = task->reads.at[0]->value;
    task->response.response_case = STREAM_RESPONSE__ENTRY__RESPONSE_TRANSFER_FROM;
    task->response.transfer_from =
        message_new(&task->arena, &transfer_from_device_response__descriptor);
    task->response.transfer_from->data = (ProtobufCBinaryData){shard->size, (uint8_t *)shard->at};
  } else {
    return status_new(STATUS_UNIMPLEMENTED, "the tiler cannot do that");
  }
  return NULL;
}

static bool run_task(Backend *backend, Task *task) {
  task->status =
      arena_guard(&task->arena, do_work, &(Work){((TilerBackend *)backend)->tiler, task});
  return true;
}

static SystemInfo *describe(UNUSED Backend *backend, Arena *arena) {
  SystemInfo *info = message_new(arena, &system_info__descriptor);
  info->cpu = message_new(arena, &cpu_info__descriptor);
  return info;
}

static void release(Backend *backend, ObjectKind kind, void *value) {
  if (kind != OBJECT_BUFFER) return;
  ((TilerBackend *)backend)->tiler->buffers--;
  free(value);
}

static void destroy(Backend *backend) {
  free(backend);
}

Driver *tiler_open(Tiler *tiler) {
  static const BackendVtable vtable = {
      .describe = describe, .run = run_task, .release = release, .destroy = destroy};
  TilerBackend *backend = malloc(sizeof *backend);
  if (!backend) abort();
  *backend = (TilerBackend){{&vtable, .core_count = TILER_CORES}, tiler};
  Driver *driver = NULL;
  ASSERT_OK(scheduler_create(&backend->base, 3600 * SECOND, &driver));
  return driver;
}

// It is precompiled, and its source has the same text.
static int64_t submit_compile(Session *session, const char *name) {
  RequestEntry *entry = entry_compile(session, (Bytes){(const uint8_t *)name, strlen(name)}, 1);
  CompileRequest *compile = entry->compile;
  compile->has_format = compile->has_source = compile->has_num_partitions = true;
  compile->format = PROGRAM_FORMAT__EXECUTABLE;
  compile->source = compile->hlo_program;
  compile->num_partitions = TILER_CORES;
  return session_submit(session, 0, entry);
}

static int64_t submit_shard(Session *session, int core) {
  float values[ELEMENTS / TILER_CORES];
  for (size_t i = 0; i < COUNT_OF(values); i++) {
    values[i] = (float)(100 * position((Tiling){BY_ROWS}, core, (int)i) + 1);
  }
  Shape shape = {TYPE_F32, 2, (const int64_t[]){shard_rows(BY_ROWS), TILER_COLUMNS}};
  int64_t buffer = SUBMIT(0, entry_alloc, core, shape);
  SUBMIT(0, entry_upload, buffer, values, sizeof values);
  return buffer;
}

void tiler_train(Session *session, const char *name, int steps, int64_t think_time) {
  static int32_t cores[] = {0, 1};
  int64_t program = submit_compile(session, name);
  int64_t shards[TILER_CORES + 1] = {submit_shard(session, 0)};
  shards[1] = submit_shard(session, 1);
  for (int step = 0; step < steps; step++) {
    RequestEntry *entry = entry_launch(session, program, shards, TILER_CORES, shards);
    entry->launch->n_core_id = TILER_CORES;
    entry->launch->core_id = cores;
    int64_t launched = session_submit(session, 0, entry);
    for (int core = 0; core < TILER_CORES; core++) {
      shards[core] = launched + 1 + core;
      ASSERT_OK(STATUS(1, entry_download, shards[core]));
    }
    clock_sleep(think_time);
  }
  ASSERT_OK(STATUS(0, entry_free, HANDLES(program)));
}
