// Compiles a program through the driver, and answers the slots that describe the result.
#include "driver/pjrt/plugin/executable.h"

#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "driver/pjrt/buffer_type.h"
#include "driver/pjrt/plugin/client.h"
#include "driver/pjrt/plugin/slots.h"
#include "driver/pjrt/plugin/values.h"
#include "proto/plugin.pb-c.h"

typedef struct Compilation {
  PJRT_Executable *executable;
  Link *link;
  const PJRT_TopologyDescription *topology;
  int64_t handle;
} Compilation;

static Status *flatten(Arena *arena, const Xla__ShapeProto *proto, Arrays *arrays) {
  if (proto && proto->element_type == TYPE_TUPLE) {
    for (size_t i = 0; i < proto->n_tuple_shapes; i++) {
      TRY(flatten(arena, proto->tuple_shapes[i], arrays));
    }
    return NULL;
  }
  ArrayType type;
  TRY(array_type_from_proto(proto, &type));
  ARENA_APPEND(arena, arrays->types, arrays->count, type);
  return NULL;
}

// Fills in the rest of `arrays` from its types, and from a memory kind for each or for none.
static Status *spell_out(const Compilation *compilation, char **kinds, size_t kind_count,
                         Arrays *arrays) {
  Arena *arena = &compilation->executable->arena;
  size_t count = arrays->count;
  size_t dim_count = 0;
  for (size_t i = 0; i < count; i++) {
    dim_count += arrays->types[i].shape.rank;
  }
  int64_t *dims = arrays->all_dims = ARENA_ARRAY(arena, int64_t, dim_count);
  arrays->element_types = ARENA_ARRAY(arena, PJRT_Buffer_Type, count);
  arrays->ranks = ARENA_ARRAY(arena, size_t, count);
  arrays->memory_kind_ids = ARENA_ARRAY(arena, int, count);
  arrays->memory_kinds = ARENA_ARRAY(arena, const char *, count);
  arrays->memory_kind_sizes = ARENA_ARRAY(arena, size_t, count);
  arrays->layouts = ARENA_ARRAY(arena, PJRT_Layouts_MemoryLayout *, count);
  for (size_t i = 0; i < count; i++) {
    Shape shape = arrays->types[i].shape;
    const PJRT_MemoryDescription *memory;
    TRY(pjrt_topology_find_memory(compilation->topology, i < kind_count ? kinds[i] : NULL,
                                  &memory));
    for (int d = 0; d < shape.rank; d++) {
      *dims++ = shape.dims[d];
    }
    arrays->element_types[i] = type_to_pjrt(shape.type);
    arrays->ranks[i] = shape.rank;
    arrays->memory_kind_ids[i] = memory->kind_id;
    arrays->memory_kinds[i] = arena_printf(arena, "%s", memory->kind);
    arrays->memory_kind_sizes[i] = strlen(memory->kind);
    char text[LAYOUT_TEXT_SIZE];
    arrays->layouts[i] = ARENA_NEW(arena, PJRT_Layouts_MemoryLayout);
    arrays->layouts[i]->text =
        arena_printf(arena, "%s", array_type_format_layout(arrays->types[i], text));
  }
  return NULL;
}

static Status *pack_shardings(Arena *arena, Xla__OpSharding *const *shardings, size_t count,
                              Arrays *arrays) {
  if (count != arrays->count || count == 0) return NULL;
  arrays->shardings = ARENA_ARRAY(arena, const char *, count);
  arrays->sharding_sizes = ARENA_ARRAY(arena, size_t, count);
  for (size_t i = 0; i < count; i++) {
    Bytes packed;
    TRY(message_pack(arena, shardings[i], &packed));
    arrays->shardings[i] = packed.size ? (const char *)packed.data : "";
    arrays->sharding_sizes[i] = packed.size;
  }
  return NULL;
}

static Status *describe(const Compilation *compilation, const ResponseEntry *response) {
  PJRT_Executable *executable = compilation->executable;
  if (response->response_case != STREAM_RESPONSE__ENTRY__RESPONSE_COMPILE ||
      !response->compile->executable) {
    return status_new(STATUS_INTERNAL, "the driver did not describe the program that it compiled");
  }
  const ExecutableInfo *info = executable->info = response->compile->executable;
  const Xla__ProgramShapeProto *shape = response->compile->metadata->program_shape;
  for (size_t i = 0; i < shape->n_parameters; i++) {
    TRY(flatten(&executable->arena, shape->parameters[i], &executable->parameters));
  }
  TRY(flatten(&executable->arena, shape->result, &executable->outputs));
  TRY(spell_out(compilation, info->parameter_memory_kind, info->n_parameter_memory_kind,
                &executable->parameters));
  TRY(spell_out(compilation, info->output_memory_kind, info->n_output_memory_kind,
                &executable->outputs));
  TRY(pack_shardings(&executable->arena, info->parameter_sharding, info->n_parameter_sharding,
                     &executable->parameters));
  TRY(pack_shardings(&executable->arena, info->output_sharding, info->n_output_sharding,
                     &executable->outputs));
  for (size_t i = 0; i < info->n_donated_parameter; i++) {
    if ((size_t)info->donated_parameter[i] < executable->parameters.count) continue;
    return status_new(STATUS_INTERNAL, "the driver says that %s takes over parameter %d of %zu",
                      info->name, info->donated_parameter[i], executable->parameters.count);
  }
  executable->cost[0] = named_float("flops", info->flops);
  executable->cost[1] = named_float("transcendentals", info->transcendentals);
  executable->cost[2] = named_float("bytes accessed", info->bytes_accessed);
  return NULL;
}

static Status *read_options(PJRT_Executable *executable) {
  Status *status = message_unpack(&executable->arena, &xla__compile_options_proto__descriptor,
                                  executable->source.options, &executable->options);
  TRY(status_wrap(status, "compile options"));
  const Xla__ExecutableBuildOptionsProto *build = executable->options->executable_build_options;
  const Xla__DeviceAssignmentProto *assignment = build ? build->device_assignment : NULL;
  executable->replica_count = assignment ? assignment->replica_count : 1;
  executable->partition_count = assignment ? assignment->computation_count : 1;
  if (build && build->num_replicas) executable->replica_count = build->num_replicas;
  if (build && build->num_partitions) executable->partition_count = build->num_partitions;
  return NULL;
}

static Status *compile(void *argument) {
  Compilation *compilation = argument;
  PJRT_Executable *executable = compilation->executable;
  Arena *arena = &executable->arena;
  Source *source = &executable->source;
  source->code.data = arena_copy(arena, source->code.data, source->code.size, 1);
  source->options.data = arena_copy(arena, source->options.data, source->options.size, 1);
  TRY(read_options(executable));
  TRY(check_device_count(executable->replica_count, executable->partition_count,
                         compilation->topology->device_count));

  CompileRequest request = COMPILE_REQUEST__INIT;
  request.hlo_program = field_from_bytes(source->code);
  request.has_format = request.has_options = request.has_describe = true;
  request.has_num_replicas = request.has_num_partitions = true;
  request.format = source->format;
  request.options = field_from_bytes(source->options);
  request.num_replicas = executable->replica_count;
  request.num_partitions = executable->partition_count;
  request.describe = true;
  RequestEntry entry = STREAM_REQUEST__ENTRY__INIT;
  entry.request_case = STREAM_REQUEST__ENTRY__REQUEST_COMPILE;
  entry.compile = &request;
  ResponseEntry *response;
  TRY(link_ask(compilation->link, &entry, arena, &compilation->handle, &response));
  return describe(compilation, response);
}

Status *pjrt_executable_compile(Link *link, const PJRT_TopologyDescription *topology, Source source,
                                PJRT_Executable **result, int64_t *handle) {
  PJRT_Executable *executable = malloc(sizeof *executable);
  if (!executable) return status_out_of_memory();
  *executable = (PJRT_Executable){.references = 1, .source = source};
  Compilation compilation = {.executable = executable, .link = link, .topology = topology};
  Status *status = arena_guard(&executable->arena, compile, &compilation);
  if (status) {
    if (compilation.handle) link_free_handle(link, compilation.handle, 0);
    pjrt_executable_release(executable);
    return status;
  }
  *result = executable;
  *handle = compilation.handle;
  return NULL;
}

PJRT_Executable *pjrt_executable_retain(PJRT_Executable *executable) {
  atomic_fetch_add(&executable->references, 1);
  return executable;
}

void pjrt_executable_release(PJRT_Executable *executable) {
  if (!executable || atomic_fetch_sub(&executable->references, 1) != 1) return;
  arena_release(&executable->arena);
  free(executable);
}

Status *slot_executable_destroy(PJRT_Executable_Destroy_Args *args) {
  pjrt_executable_release(args->executable);
  return NULL;
}

Status *slot_executable_name(PJRT_Executable_Name_Args *args) {
  return answer_text(args->executable->info->name, &args->executable_name,
                     &args->executable_name_size);
}

Status *slot_executable_fingerprint(PJRT_Executable_Fingerprint_Args *args) {
  return answer_text(args->executable->info->fingerprint, &args->executable_fingerprint,
                     &args->executable_fingerprint_size);
}

Status *slot_executable_num_replicas(PJRT_Executable_NumReplicas_Args *args) {
  args->num_replicas = args->executable->replica_count;
  return NULL;
}

Status *slot_executable_num_partitions(PJRT_Executable_NumPartitions_Args *args) {
  args->num_partitions = args->executable->partition_count;
  return NULL;
}

Status *slot_executable_num_outputs(PJRT_Executable_NumOutputs_Args *args) {
  args->num_outputs = args->executable->outputs.count;
  return NULL;
}

Status *slot_executable_output_element_types(PJRT_Executable_OutputElementTypes_Args *args) {
  args->output_types = args->executable->outputs.element_types;
  args->num_output_types = args->executable->outputs.count;
  return NULL;
}

Status *slot_executable_output_dimensions(PJRT_Executable_OutputDimensions_Args *args) {
  args->num_outputs = args->executable->outputs.count;
  args->dims = args->executable->outputs.all_dims;
  args->dim_sizes = args->executable->outputs.ranks;
  return NULL;
}

Status *slot_executable_output_memory_kinds(PJRT_Executable_OutputMemoryKinds_Args *args) {
  args->num_outputs = args->executable->outputs.count;
  args->memory_kinds = args->executable->outputs.memory_kinds;
  args->memory_kind_sizes = args->executable->outputs.memory_kind_sizes;
  return NULL;
}

Status *slot_executable_parameter_memory_kinds(PJRT_Executable_ParameterMemoryKinds_Args *args) {
  args->num_parameters = args->executable->parameters.count;
  args->memory_kinds = args->executable->parameters.memory_kinds;
  args->memory_kind_sizes = args->executable->parameters.memory_kind_sizes;
  return NULL;
}

// No code is generated: the program is what runs.
Status *slot_executable_size_of_generated_code_in_bytes(
    PJRT_Executable_SizeOfGeneratedCodeInBytes_Args *args) {
  args->size_in_bytes = args->executable->source.code.size;
  return NULL;
}

Status *slot_executable_get_cost_analysis(PJRT_Executable_GetCostAnalysis_Args *args) {
  args->properties = args->executable->cost;
  args->num_properties = COUNT_OF(args->executable->cost);
  return NULL;
}

// Every memory but the default is the host's.
static int64_t total_bytes(const Arrays *arrays, bool on_host) {
  uint64_t total = 0;
  for (size_t i = 0; i < arrays->count; i++) {
    if ((arrays->memory_kind_ids[i] != 0) == on_host) total += shape_bytes(arrays->types[i].shape);
  }
  return (int64_t)total;
}

Status *slot_executable_get_compiled_memory_stats(
    PJRT_Executable_GetCompiledMemoryStats_Args *args) {
  const PJRT_Executable *executable = args->executable;
  const ExecutableInfo *info = executable->info;
  PJRT_Executable_GetCompiledMemoryStats_Args answer = {
      .struct_size = args->struct_size,
      .extension_start = args->extension_start,
      .executable = args->executable,
      .generated_code_size_in_bytes = executable->source.code.size,
      .argument_size_in_bytes = info->has_argument_bytes
                                    ? info->argument_bytes
                                    : total_bytes(&executable->parameters, false),
      .output_size_in_bytes =
          info->has_output_bytes ? info->output_bytes : total_bytes(&executable->outputs, false),
      .alias_size_in_bytes = info->alias_bytes,
      .temp_size_in_bytes = info->temporary_bytes,
      .host_argument_size_in_bytes = total_bytes(&executable->parameters, true),
      .host_output_size_in_bytes = total_bytes(&executable->outputs, true),
  };
  uint64_t peak = (uint64_t)answer.argument_size_in_bytes + answer.output_size_in_bytes -
                  info->alias_bytes + info->temporary_bytes + info->constant_bytes;
  answer.peak_memory_in_bytes = answer.total_size_in_bytes = answer.total_allocation_bytes =
      (int64_t)peak;
  memcpy(args, &answer,
         min_i64(args->struct_size, PJRT_Executable_GetCompiledMemoryStats_Args_STRUCT_SIZE));
  return NULL;
}

// Hosts take HLO back only together with a configuration.
static Status *add_config(Arena *arena, const PJRT_Executable *executable, Bytes *code) {
  Plugin__HloModule *module;
  TRY(message_unpack(arena, &plugin__hlo_module__descriptor, *code, &module));
  Plugin__HloModuleConfig config = PLUGIN__HLO_MODULE_CONFIG__INIT;
  config.entry_computation_layout = module->host_program_shape;
  config.replica_count = executable->replica_count;
  config.num_partitions = executable->partition_count;
  Plugin__HloModuleWithConfig message = PLUGIN__HLO_MODULE_WITH_CONFIG__INIT;
  message.hlo_module = field_from_bytes(*code);
  message.config = &config;
  return message_pack(arena, &message, code);
}

// A program without code asks for the size.
static Status *answer_program(Bytes code, const char *format, PJRT_Program *program) {
  if (program->code && program->code_size < code.size) {
    return status_new(STATUS_INVALID_ARGUMENT, "the program needs %zu bytes, and code has %zu",
                      code.size, program->code_size);
  }
  if (program->code) memcpy(program->code, code.data, code.size);
  program->code_size = code.size;
  return answer_text(format, &program->format, &program->format_size);
}

// Hosts turn the program into HLO, which has none of these. Bytecode spells out the ops that it
// uses.
static bool has_shardy_ops(Bytes code) {
  static const char *const names[] = {"manual_computation", "sharding_constraint",
                                      "sharding_group"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    if (memmem(code.data, code.size, names[i], strlen(names[i]) + 1)) return true;
  }
  return false;
}

// Back ends keep their plans to themselves, so this is the program as it was given.
Status *slot_executable_optimized_program(PJRT_Executable_OptimizedProgram_Args *args) {
  if (!args->program) return status_new(STATUS_INVALID_ARGUMENT, "the program to fill in is NULL");
  Bytes code = args->executable->source.code;
  if (args->executable->source.format == PROGRAM_FORMAT__MLIR) {
    if (has_shardy_ops(code)) {
      return status_new(STATUS_UNIMPLEMENTED, "%s was not partitioned, so it has no form in HLO",
                        args->executable->info->name);
    }
    return answer_program(code, "mlir", args->program);
  }
  Arena arena = {0};
  Status *status = add_config(&arena, args->executable, &code);
  if (!status) status = answer_program(code, "hlo_with_config", args->program);
  arena_release(&arena);
  return status;
}

static void free_options(PJRT_SerializedCompileOptions *serialized) {
  free(serialized);
}

Status *slot_executable_get_compile_options(PJRT_Executable_GetCompileOptions_Args *args) {
  TRY(answer_copy(args->executable->source.options, &args->serialized_bytes,
                  &args->serialized_bytes_size));
  args->serialized_compile_options = (PJRT_SerializedCompileOptions *)args->serialized_bytes;
  args->serialized_compile_options_deleter = free_options;
  return NULL;
}

static void free_serialized(PJRT_SerializedExecutable *serialized) {
  free(serialized);
}

Status *slot_executable_serialize(PJRT_Executable_Serialize_Args *args) {
  const Source *source = &args->executable->source;
  Plugin__SerializedExecutable message = PLUGIN__SERIALIZED_EXECUTABLE__INIT;
  message.format = source->format;
  message.code = field_from_bytes(source->code);
  message.options = field_from_bytes(source->options);
  uint8_t *data = malloc(plugin__serialized_executable__get_packed_size(&message));
  if (!data) return status_out_of_memory();
  args->serialized_bytes = (const char *)data;
  args->serialized_bytes_size = plugin__serialized_executable__pack(&message, data);
  args->serialized_executable = (PJRT_SerializedExecutable *)data;
  args->serialized_executable_deleter = free_serialized;
  return NULL;
}

Status *pjrt_executable_deserialize(Arena *arena, Bytes serialized, Source *source) {
  Plugin__SerializedExecutable *message;
  Status *status =
      message_unpack(arena, &plugin__serialized_executable__descriptor, serialized, &message);
  TRY(status_wrap(status, "the executable is damaged, or tpurr did not serialise it"));
  *source = (Source){message->format, bytes_from_field(message->code),
                     bytes_from_field(message->options)};
  return NULL;
}
