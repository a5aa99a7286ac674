// Turns a compile entry into a program and options that a plugin accepts.
#include "driver/pjrt/host/source.h"

#include <inttypes.h>
#include <string.h>

#include "proto/plugin.pb-c.h"

typedef Xla__ExecutableBuildOptionsProto BuildOptions;
typedef Xla__DeviceAssignmentProto__ComputationDevice AssignedPartition;

static Status *choose_code(Job *job, bool recompiled, Source *source) {
  const CompileRequest *request = job->task->entry->compile;
  source->format = recompiled ? request->source_format : request->format;
  source->code = bytes_from_field(recompiled ? request->source : request->hlo_program);
  if ((unsigned)source->format > PROGRAM_FORMAT__EXECUTABLE) {
    return status_new(STATUS_INVALID_ARGUMENT, "unknown program format %d", source->format);
  }
  if (source->format == PROGRAM_FORMAT__EXECUTABLE && job->host->settings.flag_count > 0) {
    return status_new(STATUS_FAILED_PRECONDITION,
                      "xla.%s cannot apply to a program that was recorded precompiled, without its "
                      "source; record again with JAX_ENABLE_COMPILATION_CACHE=false",
                      job->host->settings.flags[0]->key);
  }
  if (source->format != PROGRAM_FORMAT__HLO_PROTO) return NULL;
  Plugin__HloProto *wrapper;
  TRY(message_unpack(job->arena, &plugin__hlo_proto__descriptor, source->code, &wrapper));
  *source = (Source){PROGRAM_FORMAT__HLO_MODULE, bytes_from_field(wrapper->hlo_module)};
  return NULL;
}

static bool holds_tuple(Xla__ShapeProto *const *shapes, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (shapes[i]->element_type == TYPE_TUPLE) return true;
  }
  return false;
}

static bool is_nested(const Xla__ShapeProto *shape) {
  return holds_tuple(shape->tuple_shapes, shape->n_tuple_shapes);
}

// Some plugins abort on other tuples than these.
static Status *outline_module(Job *job, Bytes code, Outline *outline) {
  Hlo__Module *module;
  TRY(message_unpack(job->arena, &hlo__module__descriptor, code, &module));
  TRY(outline_from_hlo(job->arena, module, outline));
  const Xla__ProgramShapeProto *shape = outline->signature;
  bool nested = shape->n_parameters == 1 ? is_nested(shape->parameters[0])
                                         : holds_tuple(shape->parameters, shape->n_parameters);
  if (!nested && !is_nested(shape->result)) return NULL;
  return status_new(STATUS_UNIMPLEMENTED,
                    "%s: PJRT takes a tuple only as the result or the only parameter, and only of "
                    "arrays",
                    module->name);
}

// Without options, one replica is compiled to run on any core, as a legacy program can.
static Xla__CompileOptionsProto *make_options(Job *job, const Outline *outline) {
  const CompileRequest *request = job->task->entry->compile;
  Xla__CompileOptionsProto *options =
      message_new(job->arena, &xla__compile_options_proto__descriptor);
  const Xla__ProgramShapeProto *shape = outline->signature;
  options->has_parameter_is_tupled_arguments = options->has_compile_portable_executable = true;
  options->parameter_is_tupled_arguments =
      shape && holds_tuple(shape->parameters, shape->n_parameters);
  options->compile_portable_executable = request->num_replicas <= 1 && request->num_partitions <= 1;
  return options;
}

static int64_t first_given(int64_t first, int64_t second, int64_t third) {
  if (first) return first;
  if (second) return second;
  return third ? third : 1;
}

static Status *complete_build_options(Job *job, Xla__CompileOptionsProto *options) {
  const CompileRequest *request = job->task->entry->compile;
  BuildOptions *build = options->executable_build_options;
  if (!build) {
    build = message_new(job->arena, &xla__executable_build_options_proto__descriptor);
    build->has_device_ordinal = build->has_use_spmd_partitioning = true;
    build->device_ordinal = -1;
    build->use_spmd_partitioning = request->num_partitions > 1;
    options->executable_build_options = build;
  }
  Xla__DeviceAssignmentProto assigned = {0};
  if (build->device_assignment) assigned = *build->device_assignment;
  int64_t replicas =
      first_given(build->num_replicas, assigned.replica_count, request->num_replicas);
  int64_t partitions =
      first_given(build->num_partitions, assigned.computation_count, request->num_partitions);
  build->has_num_replicas = build->has_num_partitions = true;
  build->num_replicas = replicas;
  build->num_partitions = partitions;
  int devices = job->host->info->core_count;
  if (replicas > 0 && partitions > 0 && replicas <= devices / partitions) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT,
                    "it has %" PRId64 " replicas of %" PRId64
                    " partitions, but the plugin has %d devices",
                    replicas, partitions, devices);
}

// Finds a core by the plugin's id for it if there is one, and else by its number.
static const TpuCoreInfo *find_core(const SystemInfo *info, int64_t id) {
  const TpuCoreInfo *numbered = NULL;
  for (size_t chip = 0; chip < info->n_tpu_chip; chip++) {
    for (size_t i = 0; i < info->tpu_chip[chip]->n_core; i++) {
      const TpuCoreInfo *core = info->tpu_chip[chip]->core[i];
      if (core->device_id == id) return core;
      if (core->id == id) numbered = core;
    }
  }
  return numbered;
}

// A recording's device ids may be another plugin's. Should they come to name the wrong cores, the
// first launch compiles again.
static Status *adapt_assignment(const SystemInfo *info, const BuildOptions *build) {
  const Xla__DeviceAssignmentProto *assignment = build->device_assignment;
  if (!assignment) return NULL;
  bool fits = (int64_t)assignment->n_computation_devices == build->num_partitions;
  for (size_t i = 0; fits && i < assignment->n_computation_devices; i++) {
    const AssignedPartition *partition = assignment->computation_devices[i];
    fits = (int64_t)partition->n_replica_device_ids == build->num_replicas;
    for (size_t j = 0; j < partition->n_replica_device_ids; j++) {
      int64_t *id = &partition->replica_device_ids[j];
      const TpuCoreInfo *core = find_core(info, *id);
      if (!core) {
        return status_new(STATUS_INVALID_ARGUMENT,
                          "it is assigned to device %" PRId64 ", but the plugin has %d devices",
                          *id, info->core_count);
      }
      *id = core->device_id;
    }
  }
  if (fits) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT,
                    "its device assignment does not match its replicas and partitions");
}

static Status *read_options(Job *job, const Outline *outline, Xla__CompileOptionsProto **result) {
  Bytes recorded = bytes_from_field(job->task->entry->compile->options);
  Xla__CompileOptionsProto *options;
  if (recorded.size == 0) {
    options = make_options(job, outline);
  } else {
    TRY(message_unpack(job->arena, &xla__compile_options_proto__descriptor, recorded, &options));
  }
  TRY(complete_build_options(job, options));
  TRY(adapt_assignment(job->host->info, options->executable_build_options));
  const Settings *settings = &job->host->settings;
  Xla__CompileOptionsProto__Override **flags = NULL;
  size_t count = 0;
  for (size_t i = 0; i < options->n_env_option_overrides; i++) {
    ARENA_APPEND(job->arena, flags, count, options->env_option_overrides[i]);
  }
  for (size_t i = 0; i < settings->flag_count; i++) {
    ARENA_APPEND(job->arena, flags, count, settings->flags[i]);
  }
  options->env_option_overrides = flags;
  options->n_env_option_overrides = count;
  *result = options;
  return NULL;
}

Status *host_source_read(Job *job, bool recompiled, Arena *kept, Source *source, Outline *outline) {
  *outline = (Outline){0};
  TRY(choose_code(job, recompiled, source));
  if (source->format == PROGRAM_FORMAT__HLO_MODULE) TRY(outline_module(job, source->code, outline));
  void *code = arena_try_alloc_raw(kept, source->code.size + 1);
  if (!code) return status_out_of_memory();
  if (source->code.size > 0) memcpy(code, source->code.data, source->code.size);
  source->code.data = code;
  if (source->format == PROGRAM_FORMAT__EXECUTABLE && job->task->entry->compile->options.len == 0) {
    return NULL;
  }
  Xla__CompileOptionsProto *options;
  TRY(read_options(job, outline, &options));
  return message_pack(kept, options, &source->options);
}

static Status *assign_cores(Job *job, const int32_t *cores, size_t count, Bytes *wire) {
  Arena *arena = job->arena;
  Xla__CompileOptionsProto *options;
  TRY(message_unpack(arena, &xla__compile_options_proto__descriptor, *wire, &options));
  BuildOptions *build = options->executable_build_options;
  if (!build) {
    return status_new(STATUS_FAILED_PRECONDITION,
                      "it was precompiled for other cores, and has no options to change");
  }
  if ((int64_t)count != build->num_replicas * build->num_partitions) {
    return status_new(STATUS_INVALID_ARGUMENT, "it runs on %" PRId64 " cores, but was given %zu",
                      build->num_replicas * build->num_partitions, count);
  }
  Xla__DeviceAssignmentProto *assignment = build->device_assignment =
      message_new(arena, &xla__device_assignment_proto__descriptor);
  assignment->replica_count = (int32_t)build->num_replicas;
  assignment->computation_count = (int32_t)build->num_partitions;
  for (int64_t i = 0; i < build->num_partitions; i++) {
    AssignedPartition *partition =
        message_new(arena, &xla__device_assignment_proto__computation_device__descriptor);
    for (size_t j = i; j < count; j += build->num_partitions) {
      ARENA_APPEND(arena, partition->replica_device_ids, partition->n_replica_device_ids,
                   job->host->info->local_core[cores[j]]->device_id);
    }
    ARENA_APPEND(arena, assignment->computation_devices, assignment->n_computation_devices,
                 partition);
  }
  options->compile_portable_executable = false;
  build->has_device_ordinal = true;
  build->device_ordinal = -1;
  return message_pack(arena, options, wire);
}

static Status *deserialize(const Host *host, Bytes code, Bytes options,
                           PJRT_LoadedExecutable **loaded) {
  PJRT_Executable_DeserializeAndLoad_Args args = {
      .client = host->client,
      .serialized_executable = (const char *)code.data,
      .serialized_executable_size = code.size,
      .overridden_serialized_compile_options = (const char *)options.data,
      .overridden_serialized_compile_options_size = options.size,
  };
  TRY(status_wrap(PJRT_CALL(host->api, Executable_DeserializeAndLoad, &args),
                  "load a precompiled program, which needs the plugin that compiled it"));
  *loaded = args.loaded_executable;
  return NULL;
}

Status *host_source_compile(Job *job, const Source *source, const int32_t *cores, size_t count,
                            PJRT_LoadedExecutable **loaded) {
  Bytes options = source->options;
  if (count > 0) TRY(assign_cores(job, cores, count, &options));
  if (source->format == PROGRAM_FORMAT__EXECUTABLE) {
    return deserialize(job->host, source->code, options, loaded);
  }
  const char *format = source->format == PROGRAM_FORMAT__MLIR ? "mlir" : "hlo";
  PJRT_Program program = {
      .struct_size = PJRT_SIZE_THROUGH(PJRT_Program, format_size),
      .code = (char *)source->code.data,
      .code_size = source->code.size,
      .format = format,
      .format_size = strlen(format),
  };
  PJRT_Client_Compile_Args args = {
      .client = job->host->client,
      .program = &program,
      .compile_options = (const char *)options.data,
      .compile_options_size = options.size,
  };
  TRY(PJRT_CALL(job->host->api, Client_Compile, &args));
  *loaded = args.executable;
  return NULL;
}

void host_unload(const Host *host, PJRT_LoadedExecutable *loaded) {
  PJRT_LoadedExecutable_Destroy_Args args = {.executable = loaded};
  status_free(PJRT_CALL(host->api, LoadedExecutable_Destroy, &args));
}
