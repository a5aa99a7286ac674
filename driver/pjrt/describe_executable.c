// Describes a plugin's executable as a CompileResponse.
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "driver/pjrt/buffer_type.h"
#include "driver/pjrt/describe.h"

// Hosts ignore the Shardings extension of an older plugin, so it may not work.
enum { FIRST_MINOR_WITH_SHARDINGS = 91 };

typedef struct Inquiry {
  const PJRT_Api *api;
  Arena *arena;
  PJRT_Executable *executable;
  Outline outline;
  CompileResponse *response;
} Inquiry;

// Runs `body` below a guard, with the executable of `loaded`.
static Status *inquire(Inquiry *inquiry, PJRT_LoadedExecutable *loaded, Status *(*body)(void *)) {
  PJRT_LoadedExecutable_GetExecutable_Args got = {.loaded_executable = loaded};
  TRY(PJRT_CALL(inquiry->api, LoadedExecutable_GetExecutable, &got));
  inquiry->executable = got.executable;
  Status *status = arena_guard(inquiry->arena, body, inquiry);
  PJRT_Executable_Destroy_Args destroyed = {.executable = got.executable};
  return status_first(status, PJRT_CALL(inquiry->api, Executable_Destroy, &destroyed));
}

// The first call gives the size and the format, and the second the code.
static Status *read_outline(void *argument) {
  static const char hlo[] = "hlo_with_config";
  Inquiry *inquiry = argument;
  PJRT_Program program = {.struct_size = PJRT_SIZE_THROUGH(PJRT_Program, format_size)};
  PJRT_Executable_OptimizedProgram_Args args = {.executable = inquiry->executable,
                                                .program = &program};
  if (!pjrt_answered(PJRT_CALL(inquiry->api, Executable_OptimizedProgram, &args)) ||
      program.format_size != strlen(hlo) || memcmp(program.format, hlo, strlen(hlo)) != 0) {
    return NULL;
  }
  program.code = ARENA_ARRAY(inquiry->arena, char, program.code_size);
  TRY(PJRT_CALL(inquiry->api, Executable_OptimizedProgram, &args));
  Hlo__Program *message;
  TRY(message_unpack(inquiry->arena, &hlo__program__descriptor,
                     (Bytes){(const uint8_t *)program.code, program.code_size}, &message));
  return outline_from_hlo(inquiry->arena, message->hlo_module, &inquiry->outline);
}

Status *pjrt_outline_executable(const PJRT_Api *api, PJRT_LoadedExecutable *loaded, Arena *arena,
                                Outline *outline) {
  Inquiry inquiry = {api, arena};
  TRY(status_wrap(inquire(&inquiry, loaded, read_outline), "read the optimised program"));
  *outline = inquiry.outline;
  return NULL;
}

static Xla__ShapeProto *new_tuple(Arena *arena, size_t size) {
  Xla__ShapeProto *tuple = message_new(arena, &xla__shape_proto__descriptor);
  tuple->element_type = TYPE_TUPLE;
  tuple->n_tuple_shapes = size;
  tuple->tuple_shapes = ARENA_ARRAY(arena, Xla__ShapeProto *, size);
  return tuple;
}

static Status *copy_row_major(Arena *arena, const Xla__ShapeProto *proto, Xla__ShapeProto **copy) {
  if (proto->element_type != TYPE_TUPLE) {
    Shape shape;
    TRY(shape_from_proto(proto, &shape));
    *copy = shape_to_proto(arena, shape);
    return NULL;
  }
  *copy = new_tuple(arena, proto->n_tuple_shapes);
  for (size_t i = 0; i < proto->n_tuple_shapes; i++) {
    TRY(copy_row_major(arena, proto->tuple_shapes[i], &(*copy)->tuple_shapes[i]));
  }
  return NULL;
}

static Status *ask_for_result(const Inquiry *inquiry, Xla__ShapeProto **result) {
  PJRT_Executable_OutputElementTypes_Args types = {.executable = inquiry->executable};
  PJRT_Executable_OutputDimensions_Args sizes = {.executable = inquiry->executable};
  TRY(PJRT_CALL(inquiry->api, Executable_OutputElementTypes, &types));
  TRY(PJRT_CALL(inquiry->api, Executable_OutputDimensions, &sizes));
  *result = new_tuple(inquiry->arena, types.num_output_types);
  const int64_t *dims = sizes.dims;
  for (size_t i = 0; i < types.num_output_types; i++) {
    Shape shape = {type_from_pjrt(types.output_types[i]), (int)sizes.dim_sizes[i], dims};
    TRY(shape_check(shape));
    (*result)->tuple_shapes[i] = shape_to_proto(inquiry->arena, shape);
    if (shape.rank > 0) dims += shape.rank;
  }
  return NULL;
}

static Status *describe_signature(const Inquiry *inquiry, Xla__ProgramShapeProto *shape) {
  const Xla__ProgramShapeProto *known = inquiry->outline.signature;
  if (!known) return ask_for_result(inquiry, &shape->result);
  shape->n_parameters = shape->n_parameter_names = known->n_parameters;
  shape->parameters = ARENA_ARRAY(inquiry->arena, Xla__ShapeProto *, known->n_parameters);
  shape->parameter_names = ARENA_ARRAY(inquiry->arena, char *, known->n_parameters);
  for (size_t i = 0; i < known->n_parameters; i++) {
    shape->parameter_names[i] = "";
    TRY(copy_row_major(inquiry->arena, known->parameters[i], &shape->parameters[i]));
  }
  return copy_row_major(inquiry->arena, known->result, &shape->result);
}

// A plugin's fingerprint may be binary, so it is hashed. One that it does not have is empty.
static Status *describe_identity(const Inquiry *inquiry, ExecutableInfo *info) {
  PJRT_Executable_Name_Args name = {.executable = inquiry->executable};
  TRY(PJRT_CALL(inquiry->api, Executable_Name, &name));
  info->name =
      arena_printf(inquiry->arena, "%.*s", (int)name.executable_name_size, name.executable_name);
  info->fingerprint = "";
  PJRT_Executable_Fingerprint_Args print = {.executable = inquiry->executable};
  if (pjrt_answered(PJRT_CALL(inquiry->api, Executable_Fingerprint, &print)) &&
      print.executable_fingerprint_size > 0) {
    XXH128_hash_t hash =
        XXH3_128bits(print.executable_fingerprint, print.executable_fingerprint_size);
    info->fingerprint =
        arena_printf(inquiry->arena, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
  }
  return NULL;
}

static char **copy_texts(Arena *arena, const char *const *texts, const size_t *sizes,
                         size_t count) {
  char **copies = ARENA_ARRAY(arena, char *, count);
  for (size_t i = 0; i < count; i++) {
    copies[i] = arena_printf(arena, "%.*s", (int)sizes[i], texts[i]);
  }
  return copies;
}

static void describe_memory_kinds(const Inquiry *inquiry, ExecutableInfo *info) {
  PJRT_Executable_ParameterMemoryKinds_Args in = {.executable = inquiry->executable};
  PJRT_Executable_OutputMemoryKinds_Args out = {.executable = inquiry->executable};
  if (pjrt_answered(PJRT_CALL(inquiry->api, Executable_ParameterMemoryKinds, &in))) {
    info->n_parameter_memory_kind = in.num_parameters;
    info->parameter_memory_kind =
        copy_texts(inquiry->arena, in.memory_kinds, in.memory_kind_sizes, in.num_parameters);
  }
  if (pjrt_answered(PJRT_CALL(inquiry->api, Executable_OutputMemoryKinds, &out))) {
    info->n_output_memory_kind = out.num_outputs;
    info->output_memory_kind =
        copy_texts(inquiry->arena, out.memory_kinds, out.memory_kind_sizes, out.num_outputs);
  }
}

static bool find_cost(const PJRT_Executable_GetCostAnalysis_Args *costs, const char *name,
                      double *cost) {
  const PJRT_NamedValue *value =
      pjrt_find_value(costs->properties, costs->num_properties, name, PJRT_NamedValue_kFloat);
  if (value) *cost = value->float_value;
  return value;
}

static void describe_costs(const Inquiry *inquiry, ExecutableInfo *info) {
  PJRT_Executable_GetCostAnalysis_Args costs = {.executable = inquiry->executable};
  if (pjrt_answered(PJRT_CALL(inquiry->api, Executable_GetCostAnalysis, &costs))) {
    info->has_flops = find_cost(&costs, "flops", &info->flops);
    info->has_transcendentals = find_cost(&costs, "transcendentals", &info->transcendentals);
    info->has_bytes_accessed = find_cost(&costs, "bytes accessed", &info->bytes_accessed);
  }
  PJRT_Executable_GetCompiledMemoryStats_Args memory = {.executable = inquiry->executable};
  if (pjrt_answered(PJRT_CALL(inquiry->api, Executable_GetCompiledMemoryStats, &memory))) {
    info->has_temporary_bytes = info->has_alias_bytes = true;
    info->temporary_bytes = memory.temp_size_in_bytes;
    info->alias_bytes = memory.alias_size_in_bytes;
  }
}

static Status *unpack_shardings(Arena *arena, const char *const *wires, const size_t *sizes,
                                size_t wire_count, Xla__OpSharding ***shardings, size_t *count) {
  *count = wires ? wire_count : 0;
  *shardings = ARENA_ARRAY(arena, Xla__OpSharding *, *count);
  for (size_t i = 0; i < *count; i++) {
    TRY(message_unpack(arena, &xla__op_sharding__descriptor,
                       (Bytes){(const uint8_t *)wires[i], sizes[i]}, &(*shardings)[i]));
  }
  return NULL;
}

static Status *ask_for_shardings(const Inquiry *inquiry, const PJRT_Shardings_Extension *extension,
                                 ExecutableInfo *info) {
  PJRT_Shardings_PJRT_Executable_ParameterShardings_Args in = {sizeof in,
                                                               .executable = inquiry->executable};
  PJRT_Shardings_PJRT_Executable_OutputShardings_Args out = {sizeof out,
                                                             .executable = inquiry->executable};
  TRY(pjrt_status(inquiry->api, extension->PJRT_Shardings_PJRT_Executable_ParameterShardings(&in)));
  TRY(pjrt_status(inquiry->api, extension->PJRT_Shardings_PJRT_Executable_OutputShardings(&out)));
  TRY(unpack_shardings(inquiry->arena, in.shardings, in.sharding_sizes, in.num_parameters,
                       &info->parameter_sharding, &info->n_parameter_sharding));
  return unpack_shardings(inquiry->arena, out.shardings, out.sharding_sizes, out.num_outputs,
                          &info->output_sharding, &info->n_output_sharding);
}

// Appends one for each leaf of `shape`. A sharding that is no tuple goes for all of a tuple.
static void flatten_sharding(Arena *arena, const Xla__ShapeProto *shape, Xla__OpSharding *sharding,
                             Xla__OpSharding ***list, size_t *count) {
  size_t leaves =
      outline_outputs(arena, &(Xla__ProgramShapeProto){.result = (Xla__ShapeProto *)shape}).count;
  for (size_t i = 0; i < leaves; i++) {
    ARENA_APPEND(arena, *list, *count,
                 i < sharding->n_tuple_shardings ? sharding->tuple_shardings[i] : sharding);
  }
}

static Status *describe_shardings(const Inquiry *inquiry, ExecutableInfo *info) {
  PJRT_Executable_NumPartitions_Args partitions = {.executable = inquiry->executable};
  TRY(PJRT_CALL(inquiry->api, Executable_NumPartitions, &partitions));
  if (partitions.num_partitions <= 1) return NULL;
  const PJRT_Shardings_Extension *extension =
      pjrt_find_extension(inquiry->api, PJRT_Extension_Type_Shardings, sizeof *extension);
  if (extension && inquiry->api->pjrt_api_version.minor_version >= FIRST_MINOR_WITH_SHARDINGS) {
    return ask_for_shardings(inquiry, extension, info);
  }
  const Hlo__Module *module = inquiry->outline.module;
  const Xla__ProgramShapeProto *signature = inquiry->outline.signature;
  if (!module || !signature) return NULL;
  for (size_t i = 0; i < module->n_spmd_parameters_shardings && i < signature->n_parameters; i++) {
    flatten_sharding(inquiry->arena, signature->parameters[i], module->spmd_parameters_shardings[i],
                     &info->parameter_sharding, &info->n_parameter_sharding);
  }
  if (module->spmd_output_sharding) {
    flatten_sharding(inquiry->arena, signature->result, module->spmd_output_sharding,
                     &info->output_sharding, &info->n_output_sharding);
  }
  return NULL;
}

static Status *describe(void *argument) {
  Inquiry *inquiry = argument;
  Arena *arena = inquiry->arena;
  CompileResponse *response = inquiry->response = message_new(arena, &compile_response__descriptor);
  response->metadata = message_new(arena, &compiled_program_metadata__descriptor);
  response->metadata->program_shape = message_new(arena, &xla__program_shape_proto__descriptor);
  ExecutableInfo *info = response->executable = message_new(arena, &executable_info__descriptor);
  info->donated_parameter = inquiry->outline.donated;
  info->n_donated_parameter = inquiry->outline.donated_count;
  info->has_has_host_transfers = inquiry->outline.signature != NULL;
  info->has_host_transfers = inquiry->outline.channel_count > 0;
  TRY(describe_identity(inquiry, info));
  TRY(describe_signature(inquiry, response->metadata->program_shape));
  describe_memory_kinds(inquiry, info);
  describe_costs(inquiry, info);
  return describe_shardings(inquiry, info);
}

Status *pjrt_describe_executable(const PJRT_Api *api, PJRT_LoadedExecutable *loaded,
                                 const Outline *outline, Arena *arena, CompileResponse **response) {
  Inquiry inquiry = {api, arena, .outline = *outline};
  TRY(status_wrap(inquire(&inquiry, loaded, describe), "describe the executable"));
  *response = inquiry.response;
  return NULL;
}
