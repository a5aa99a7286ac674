// Converts layouts with programs that copy their argument.
//
// An upload can ask for a layout too, but XLA's CPU plugin then relabels the data without moving
// it.
#include "driver/pjrt/host/layout.h"

#include "driver/pjrt/host/buffer.h"
#include "driver/pjrt/host/source.h"

// `order` is NULL for row-major.
static Xla__ShapeProto *ordered_shape(Arena *arena, Shape shape, const int64_t *order) {
  Xla__ShapeProto *proto = shape_to_proto(arena, shape);
  if (order) proto->layout->minor_to_major = (int64_t *)order;
  return proto;
}

static Status *write_options(Arena *arena, Xla__ShapeProto *from, Xla__ShapeProto *to,
                             Bytes *wire) {
  Xla__ExecutableBuildOptionsProto build = XLA__EXECUTABLE_BUILD_OPTIONS_PROTO__INIT;
  build.has_device_ordinal = build.has_num_replicas = build.has_num_partitions = true;
  build.device_ordinal = -1;
  build.num_replicas = build.num_partitions = 1;
  build.result_layout = to;
  Xla__CompileOptionsProto options = XLA__COMPILE_OPTIONS_PROTO__INIT;
  options.n_argument_layouts = 1;
  options.argument_layouts = &from;
  options.executable_build_options = &build;
  options.has_compile_portable_executable = options.compile_portable_executable = true;
  return message_pack(arena, &options, wire);
}

static Status *write_module(Arena *arena, Xla__ShapeProto *from, Xla__ShapeProto *to, Bytes *wire) {
  Hlo__Instruction parameter = HLO__INSTRUCTION__INIT;
  parameter.name = parameter.opcode = "parameter";
  parameter.shape = from;
  parameter.id = 1;
  Hlo__Instruction copy = HLO__INSTRUCTION__INIT;
  copy.name = copy.opcode = "copy";
  copy.shape = to;
  copy.n_operand_ids = 1;
  copy.operand_ids = &parameter.id;
  Hlo__Computation body = HLO__COMPUTATION__INIT;
  body.n_instructions = 2;
  body.instructions = (Hlo__Instruction *[]){&parameter, &copy};
  body.root_id = copy.id = 2;
  Xla__ProgramShapeProto signature = XLA__PROGRAM_SHAPE_PROTO__INIT;
  signature.n_parameters = signature.n_parameter_names = 1;
  signature.parameters = &from;
  signature.parameter_names = &parameter.name;
  signature.result = to;
  TRY(message_pack(arena, &signature, wire));
  Hlo__Module module = HLO__MODULE__INIT;
  module.name = body.name = "convert_layout";
  module.n_computations = 1;
  module.computations = (Hlo__Computation *[]){&body};
  module.entry_computation_id = body.id = 3;
  module.host_program_shape = field_from_bytes(*wire);
  return message_pack(arena, &module, wire);
}

// The options name both shapes, so they are the key.
static Status *find_converter(Job *job, Xla__ShapeProto *from, Xla__ShapeProto *to,
                              PJRT_LoadedExecutable **converter) {
  Host *host = job->host;
  Source source = {.format = PROGRAM_FORMAT__HLO_MODULE};
  TRY(write_options(job->arena, from, to, &source.options));
  Bytes key = source.options;
  pthread_mutex_lock(&host->mutex);
  *converter = map_get(&host->converters, key.data, key.size);
  pthread_mutex_unlock(&host->mutex);
  if (*converter) return NULL;

  PJRT_LoadedExecutable *compiled;
  TRY(write_module(job->arena, from, to, &source.code));
  TRY(host_source_compile(job, &source, NULL, 0, &compiled));
  pthread_mutex_lock(&host->mutex);
  *converter = map_get(&host->converters, key.data, key.size);
  if (!*converter && map_put(&host->converters, key.data, key.size, compiled))
    *converter = compiled;
  pthread_mutex_unlock(&host->mutex);
  if (*converter != compiled) host_unload(host, compiled);
  return *converter ? NULL : status_out_of_memory();
}

static bool is_port_order(const int64_t *order, const Port *port) {
  int rank = port->shape.rank;
  for (int i = 0; i < rank; i++) {
    if (order[i] != (port->minor_to_major ? port->minor_to_major[i] : rank - 1 - i)) return false;
  }
  return true;
}

Status *host_layout_convert(Job *job, PJRT_Buffer *buffer, int core, const Port *port,
                            PJRT_Buffer **copy) {
  const PJRT_Api *api = job->host->api;
  const int64_t *own = host_buffer_order(api, buffer, port->shape.rank);
  *copy = NULL;
  if (!own || is_port_order(own, port)) return NULL;
  PJRT_LoadedExecutable_Execute_Args args = {
      .options = &(PJRT_ExecuteOptions){EXECUTE_OPTIONS_SIZE},
      .argument_lists = (PJRT_Buffer *const *[]){&buffer},
      .num_devices = 1,
      .num_args = 1,
      .output_lists = &copy,
      .execute_device = job->host->devices[core],
  };
  TRY(find_converter(job, ordered_shape(job->arena, port->shape, own),
                     ordered_shape(job->arena, port->shape, port->minor_to_major),
                     &args.executable));
  return PJRT_CALL(api, LoadedExecutable_Execute, &args);
}

static void unload_converter(void *host, void *converter) {
  host_unload(host, converter);
}

void host_layout_forget(Host *host) {
  map_each(&host->converters, unload_converter, host);
  map_clear(&host->converters, NULL);
}
