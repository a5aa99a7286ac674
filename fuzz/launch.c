// Reads a program once to learn its signature, so that all its entries can go in one batch.
#include "fuzz/launch.h"

#include "driver/entry.h"
#include "fuzz/bounds.h"
#include "fuzz/client.h"
#include "fuzz/sandbox.h"
#include "tests/support/blank_entry.h"
#include "tests/support/random.h"

enum { CORE_COUNT = 8, HOST_EXCHANGES = 2 };

typedef struct Script {
  Arena *arena;
  CompileRequest compile;
  Program *program;
  Random random;
  StreamRequest *request;
  int64_t last_id;
} Script;

static RequestEntry *add_entry(Script *script, EntryKind kind) {
  RequestEntry *entry = blank_entry(script->arena, kind);
  entry->operation_id = ++script->last_id;
  ARENA_APPEND(script->arena, script->request->entry, script->request->n_entry, entry);
  return entry;
}

// Any bits at all, or small numbers such as make good indices and counts.
static Bytes make_up_contents(Script *script, Shape shape) {
  size_t size = shape_bytes(shape);
  uint8_t *data = arena_alloc(script->arena, size, 1);
  bool wild = random_bits(&script->random) % 2;
  for (size_t i = 0; i < size; i += wild ? 1 : type_bytes(shape.type)) {
    data[i] = random_bits(&script->random) % (wild ? 256 : 4);
  }
  return (Bytes){data, size};
}

static int64_t add_argument(Script *script, int core, int index) {
  int64_t dims[SHAPE_MAX_RANK];
  const Program *program = script->program;
  Shape shape =
      port_shard_shape(&program->parameters[index], program->main->parameters[index]->shape, dims);
  RequestEntry *alloc = add_entry(script, ENTRY_ALLOC);
  alloc->alloc->core_id = core;
  alloc->alloc->size_case = ALLOCATE_REQUEST__SIZE_SHAPE;
  alloc->alloc->shape = shape_to_proto(script->arena, shape);
  if (!bounds_admit(program)) return alloc->operation_id;
  TransferToDeviceRequest *upload = add_entry(script, ENTRY_TRANSFER_TO)->transfer_to;
  upload->target_handle = alloc->operation_id;
  upload->data = field_from_bytes(make_up_contents(script, shape));
  return alloc->operation_id;
}

static void add_launch(Script *script, int64_t compiled, int device_count) {
  Arena *arena = script->arena;
  const Program *program = script->program;
  LaunchRequest launch = LAUNCH_REQUEST__INIT;
  launch.compiled_program_handle = compiled;
  launch.output_count = (int64_t)device_count * program->main->result_count;
  for (int core = 0; core < device_count; core++) {
    ARENA_APPEND(arena, launch.core_id, launch.n_core_id, core);
    for (int i = 0; i < program->main->parameter_count; i++) {
      int64_t handle = add_argument(script, core, i);
      ARENA_APPEND(arena, launch.input_handle, launch.n_input_handle, handle);
      if (!program->parameters[i].donated) continue;
      ARENA_APPEND(arena, launch.donated_handle, launch.n_donated_handle, handle);
    }
  }
  *add_entry(script, ENTRY_LAUNCH)->launch = launch;
  int64_t id = script->last_id;
  script->last_id += launch.output_count;
  for (int i = 0; i < HOST_EXCHANGES; i++) {
    add_entry(script, ENTRY_HOST_EXCHANGE)->host_exchange->launch_operation_id = id;
  }
  FreeRequest outputs = FREE_REQUEST__INIT;
  for (int64_t handle = id + 1; handle <= id + launch.output_count; handle++) {
    add_entry(script, ENTRY_TRANSFER_FROM)->transfer_from->source_handle = handle;
    ARENA_APPEND(arena, outputs.handle, outputs.n_handle, handle);
  }
  *add_entry(script, ENTRY_FREE)->free = outputs;
}

static Status *write_script(void *argument) {
  Script *script = argument;
  script->request = message_new(script->arena, &stream_request__descriptor);
  int device_count = script->program->partition_count;
  if (device_count == 1) device_count = (int)script->compile.num_replicas;
  *add_entry(script, ENTRY_COMPILE)->compile = script->compile;
  if (device_count <= CORE_COUNT) add_launch(script, script->last_id, device_count);
  return NULL;
}

StreamRequest *launch_script(Arena *arena, ProgramFormat format, Bytes code, size_t variant) {
  // StableHLO states its own partitions.
  static const struct {
    int replicas, partitions;
  } lineups[] = {{1, 1}, {2, 1}, {1, 1}, {1, 4}, {4, 1}, {1, 2}, {2, 1}};
  Script script = {arena, COMPILE_REQUEST__INIT, .random = {variant}, .last_id = id_make(1, 0)};
  CompileRequest *compile = &script.compile;
  compile->hlo_program = field_from_bytes(code);
  compile->has_format = compile->has_num_replicas = compile->has_num_partitions = true;
  compile->has_describe = compile->describe = true;
  compile->format = format;
  compile->num_replicas = lineups[variant % COUNT_OF(lineups)].replicas;
  if (format != PROGRAM_FORMAT__MLIR) {
    compile->num_partitions = lineups[variant % COUNT_OF(lineups)].partitions;
  }
  Status *status = program_read_request(compile, &script.program);
  if (script.program && script.program->partition_count > 1) compile->num_replicas = 1;
  if (!status) status = arena_guard(arena, write_script, &script);
  program_free(script.program);
  StreamRequest *request = status ? NULL : script.request;
  may_fail(status);
  return request;
}

void launch_fuzz(ProgramFormat format, Bytes code) {
  bounds_start_input();
  Arena arena = {0};
  const StreamRequest *request = launch_script(&arena, format, code, code.size);
  if (request) client_play_on_simulator(request, code.size, NULL);
  arena_release(&arena);
}
