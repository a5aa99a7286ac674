// Builds HloModuleProtos and compile options.
#include "tests/driver/pjrt/programs.h"

#include "driver/shape.h"
#include "proto/compile_options.pb-c.h"
#include "proto/hlo.pb-c.h"
#include "proto/message.h"
#include "tests/support/assertions.h"

static Arena arena;
static Hlo__Computation *body;

static Xla__ShapeProto *matrix(void) {
  return shape_to_proto(&arena, (Shape){TYPE_F32, 2, matrix_dims});
}

static Xla__ShapeProto *scalar(ElementType type) {
  return shape_to_proto(&arena, (Shape){.type = type});
}

// The elements end at the first NULL.
static Xla__ShapeProto *tuple(Xla__ShapeProto *first, Xla__ShapeProto *second,
                              Xla__ShapeProto *third) {
  Xla__ShapeProto *shape = message_new(&arena, &xla__shape_proto__descriptor);
  shape->element_type = TYPE_TUPLE;
  shape->n_tuple_shapes = third ? 3 : 2;
  shape->tuple_shapes =
      arena_copy(&arena, (Xla__ShapeProto *[]){first, second, third}, 3, sizeof(void *));
  return shape;
}

// Adds the root so far. Its operands end at the first NULL.
static Hlo__Instruction *add(char *opcode, Xla__ShapeProto *shape, const Hlo__Instruction *first,
                             const Hlo__Instruction *second) {
  Hlo__Instruction *instruction = message_new(&arena, &hlo__instruction__descriptor);
  instruction->name = instruction->opcode = opcode;
  instruction->shape = shape;
  instruction->id = body->root_id = (int64_t)body->n_instructions + 1;
  if (first) ARENA_APPEND(&arena, instruction->operand_ids, instruction->n_operand_ids, first->id);
  if (second)
    ARENA_APPEND(&arena, instruction->operand_ids, instruction->n_operand_ids, second->id);
  ARENA_APPEND(&arena, body->instructions, body->n_instructions, instruction);
  return instruction;
}

static Hlo__Instruction *on_channel(int64_t channel, Hlo__Instruction *instruction) {
  instruction->channel_id = channel;
  instruction->is_host_transfer = true;
  return instruction;
}

static Status *build_pair(void *argument) {
  Hlo__Module *module = argument;
  module->name = "pair";
  Hlo__Instruction *x = add("parameter", matrix(), NULL, NULL);
  Hlo__Instruction *y = add("parameter", matrix(), NULL, NULL);
  y->parameter_number = 1;
  Hlo__Instruction *sum = add("add", matrix(), x, y);
  add("tuple", tuple(matrix(), matrix(), NULL), sum, add("multiply", matrix(), x, y));
  Hlo__Aliases *aliases = module->input_output_alias =
      message_new(&arena, &hlo__aliases__descriptor);
  Hlo__Aliases__Entry *alias = message_new(&arena, &hlo__aliases__entry__descriptor);
  ARENA_APPEND(&arena, alias->output_shape_index, alias->n_output_shape_index, 0);
  ARENA_APPEND(&arena, aliases->entries, aliases->n_entries, alias);
  return NULL;
}

static Status *build_talk(void *argument) {
  ((Hlo__Module *)argument)->name = "talk";
  Xla__ShapeProto *token = scalar(TYPE_TOKEN);
  Xla__ShapeProto *in_flight = tuple(matrix(), scalar(TYPE_U32), token);
  Hlo__Instruction *x = add("parameter", matrix(), NULL, NULL);
  Hlo__Instruction *last = add("after-all", token, NULL, NULL);
  last = on_channel(SEND_CHANNEL, add("send", in_flight, x, last));
  last = on_channel(SEND_CHANNEL, add("send-done", token, last, NULL));
  last = on_channel(RECV_CHANNEL, add("recv", in_flight, last, NULL));
  last = on_channel(RECV_CHANNEL, add("recv-done", tuple(matrix(), token, NULL), last, NULL));
  add("add", matrix(), x, add("get-tuple-element", matrix(), last, NULL));
  return NULL;
}

static const PJRT_Program *build(Status *(*fill)(void *module)) {
  static PJRT_Program program = {.struct_size = sizeof program, .format = "hlo", .format_size = 3};
  static Hlo__Computation computation;
  arena_release(&arena);
  body = &computation;
  hlo__computation__init(body);
  body->name = "main";
  Hlo__Module module = HLO__MODULE__INIT;
  module.entry_computation_id = body->id = 100;
  module.computations = &body;
  module.n_computations = 1;
  ASSERT_OK(arena_guard(&arena, fill, &module));
  Bytes code;
  ASSERT_OK(message_pack(&arena, &module, &code));
  program.code = (char *)code.data;
  program.code_size = code.size;
  return &program;
}

const PJRT_Program *pair_program(void) {
  return build(build_pair);
}

const PJRT_Program *talk_program(void) {
  return build(build_talk);
}

Bytes compile_options(int replica_count, const int64_t *device_ids, bool portable) {
  static uint8_t wire[256];
  Xla__DeviceAssignmentProto__ComputationDevice row =
      XLA__DEVICE_ASSIGNMENT_PROTO__COMPUTATION_DEVICE__INIT;
  row.n_replica_device_ids = replica_count;
  row.replica_device_ids = (int64_t *)device_ids;
  Xla__DeviceAssignmentProto assignment = XLA__DEVICE_ASSIGNMENT_PROTO__INIT;
  assignment.replica_count = replica_count;
  assignment.n_computation_devices = assignment.computation_count = 1;
  assignment.computation_devices = (Xla__DeviceAssignmentProto__ComputationDevice *[]){&row};
  Xla__ExecutableBuildOptionsProto build_options = XLA__EXECUTABLE_BUILD_OPTIONS_PROTO__INIT;
  build_options.has_num_replicas = true;
  build_options.num_replicas = replica_count;
  build_options.device_assignment = device_ids ? &assignment : NULL;
  Xla__CompileOptionsProto options = XLA__COMPILE_OPTIONS_PROTO__INIT;
  options.executable_build_options = &build_options;
  options.has_compile_portable_executable = options.compile_portable_executable = portable;
  return (Bytes){wire, xla__compile_options_proto__pack(&options, wire)};
}

PJRT_LoadedExecutable *compile(const PJRT_Program *program, Bytes options) {
  return CALL(Client_Compile, .client = host.client, .program = program,
              .compile_options = (const char *)options.data, .compile_options_size = options.size)
      .executable;
}

PJRT_Event *launch(PJRT_LoadedExecutable *executable, PJRT_Device *device,
                   PJRT_ExecuteOptions *options, PJRT_Buffer *const *arguments, size_t count,
                   PJRT_Buffer **outputs) {
  PJRT_Event *done = NULL;
  CALL(LoadedExecutable_Execute, .executable = executable, .options = options,
       .argument_lists = &arguments, .num_devices = 1, .num_args = count, .output_lists = &outputs,
       .device_complete_events = &done, .execute_device = device);
  return done;
}

void assert_pair_runs(PJRT_LoadedExecutable *executable, PJRT_Device *device) {
  PJRT_Buffer *arguments[] = {upload(device, one_to_six),
                              upload(device, (float[]){2, 2, 2, 3, 3, 3})};
  PJRT_Buffer *outputs[2];
  await(launch(executable, device, NULL, arguments, 2, outputs));
  assert_holds(outputs[0], (float[]){3, 4, 5, 7, 8, 9});
  assert_holds(outputs[1], (float[]){2, 4, 6, 12, 15, 18});
  cr_assert(is_deleted(arguments[0]) && !is_deleted(arguments[1]));
  for (int i = 0; i < 2; i++) {
    cr_assert_eq(CALL(Buffer_Device, .buffer = outputs[i]).device, device);
    destroy(arguments[i]);
    destroy(outputs[i]);
  }
}
