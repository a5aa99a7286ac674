// The back end's options and its table of entries.
#include "simulator/device/simulator.h"

#include <sched.h>
#include <stdlib.h>

#include "simulator/device/device.h"
#include "simulator/device/transfer.h"

static Status *allocate(Simulator *simulator, Task *task) {
  const AllocateRequest *request = task->entry->alloc;
  if (request->size_case == ALLOCATE_REQUEST__SIZE_SHAPE) {
    TRY(numerics_check_type(simulator->numerics, (ElementType)request->shape->element_type));
  }
  Array *array = NULL;
  TRY(array_from_request(&simulator->memory, request, &array));
  task->creates.at[0]->value = array;
  return NULL;
}

static Status *upload(Simulator *simulator, Task *task) {
  Bytes data = bytes_from_field(task->entry->transfer_to->data);
  return array_upload(&simulator->memory, task->writes.at[0]->value, data, &task->arena);
}

static Status *download(Simulator *simulator, Task *task) {
  Bytes data = array_download(&simulator->memory, task->reads.at[0]->value, &task->arena);
  task->response.response_case = STREAM_RESPONSE__ENTRY__RESPONSE_TRANSFER_FROM;
  task->response.transfer_from =
      message_new(&task->arena, &transfer_from_device_response__descriptor);
  task->response.transfer_from->data = field_from_bytes(data);
  return NULL;
}

static Status *copy(Simulator *simulator, Task *task) {
  return array_copy(&simulator->memory, task->reads.at[0]->value, task->writes.at[0]->value,
                    &task->arena);
}

// Every core can run a compiled program as it is.
static Status *load(UNUSED Simulator *simulator, UNUSED Task *task) {
  return NULL;
}

static Status *report_memory(Simulator *simulator, Task *task) {
  MemoryStatsResponse usage = memory_usage(&simulator->memory, task->entry->memory_stats->core_id);
  task->response.response_case = STREAM_RESPONSE__ENTRY__RESPONSE_MEMORY_STATS;
  task->response.memory_stats = arena_copy(&task->arena, &usage, 1, sizeof usage);
  return NULL;
}

// These run at once, on the thread that finds them ready, below the guard of the task's arena.
static Status *(*const handlers[ENTRY_KIND_COUNT])(Simulator *, Task *) = {
    [ENTRY_ALLOC] = allocate,
    [ENTRY_TRANSFER_TO] = upload,
    [ENTRY_TRANSFER_FROM] = download,
    [ENTRY_TRANSFER_FROM_TO] = copy,
    [ENTRY_COMPILE] = executable_compile,
    [ENTRY_LOAD] = load,
    [ENTRY_MEMORY_STATS] = report_memory,
};

typedef struct Handling {
  Simulator *simulator;
  Task *task;
} Handling;

static Status *handle(void *argument) {
  const Handling *handling = argument;
  return handlers[handling->task->kind](handling->simulator, handling->task);
}

static bool run(Backend *backend, Task *task) {
  Simulator *simulator = (Simulator *)backend;
  if (entry_table[task->kind].lane == LANE_COMPUTE) return execution_start(simulator, task);
  task->status = arena_guard(&task->arena, handle, &(Handling){simulator, task});
  return true;
}

static SystemInfo *describe(Backend *backend, Arena *arena) {
  const Simulator *simulator = (Simulator *)backend;
  SystemInfo *info = topology_describe(simulator->topology, simulator->memory.hbm_bytes, arena);
  info->platform_name = "tpu";
  info->platform_version = simulator->numerics == NUMERICS_TPU
                               ? "tpurr " TPURR_VERSION " simulator, numerics=tpu"
                               : "tpurr " TPURR_VERSION " simulator, numerics=exact";
  info->n_memory_kind = MEMORY_KIND_COUNT;
  info->memory_kind = (char **)memory_kinds;
  return info;
}

static void release(Backend *backend, ObjectKind kind, void *value) {
  if (kind == OBJECT_PROGRAM) {
    executable_free(value);
  } else {
    array_free(&((Simulator *)backend)->memory, value);
  }
}

static void destroy(Backend *backend) {
  Simulator *simulator = (Simulator *)backend;
  pool_destroy(simulator->pool);
  memory_deinit(&simulator->memory);
  free(simulator);
}

static int usable_processors(void) {
  cpu_set_t set;
  return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
}

static Status *configure(Simulator *simulator, const Uri *uri) {
  static const char *const options[] = {"numerics", "executor", "threads", "hbm", "slowdown", NULL};
  static const char *const numerics_names[] = {
      [NUMERICS_TPU] = "tpu", [NUMERICS_EXACT] = "exact", NULL};
  static const char *const executor_names[] = {
      [EXECUTOR_TASK] = "task", [EXECUTOR_SYNC] = "sync", NULL};
  enum { MAX_THREADS = 1024, MAX_SLOWDOWN = 1000 };
  TRY(topology_find(uri->target, &simulator->topology));
  int numerics = NUMERICS_TPU;
  int executor = EXECUTOR_TASK;
  int64_t threads = usable_processors();
  int64_t hbm_bytes = simulator->topology->chip->hbm_bytes;
  simulator->slowdown = 1;
  TRY(uri_check_options(uri, options));
  TRY(uri_choice(uri, "numerics", numerics_names, &numerics));
  TRY(uri_choice(uri, "executor", executor_names, &executor));
  TRY(uri_integer(uri, "threads", 1, MAX_THREADS, &threads));
  TRY(uri_size(uri, "hbm", &hbm_bytes));
  TRY(uri_number(uri, "slowdown", 1, MAX_SLOWDOWN, &simulator->slowdown));
  simulator->numerics = (Numerics)numerics;
  simulator->executor = (Executor)executor;
  simulator->backend.core_count = topology_core_count(simulator->topology);
  TRY(memory_init(&simulator->memory, simulator->backend.core_count, hbm_bytes));
  return pool_create(executor == EXECUTOR_SYNC ? 1 : (int)threads, &simulator->pool);
}

Status *simulator_open(const Uri *uri, Driver **driver) {
  static const BackendVtable vtable = {
      .describe = describe,
      .run = run,
      .release = release,
      .destroy = destroy,
  };
  Simulator *simulator = calloc(1, sizeof *simulator);
  if (!simulator) return status_out_of_memory();
  simulator->backend.vtable = &vtable;
  Status *status = configure(simulator, uri);
  if (!status) return scheduler_create(&simulator->backend, DEFAULT_PATIENCE, driver);
  destroy(&simulator->backend);
  return status;
}
