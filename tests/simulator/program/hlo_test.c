// What the HLO reader makes of a module's structure, and of particular damage to it.
#include <string.h>

#include "proto/message.h"
#include "tests/simulator/program/modules.h"
#include "tests/support/assertions.h"

static Hlo__Module *load(const char *name) {
  return module_load(test_arena(), name);
}

static Hlo__Computation *entry(const Hlo__Module *module) {
  return module->computations[module->n_computations - 1];
}

static Hlo__Instruction *find(const Hlo__Module *module, const char *opcode) {
  for (size_t i = module->n_computations; i-- > 0;) {
    for (size_t j = 0; j < module->computations[i]->n_instructions; j++) {
      Hlo__Instruction *instruction = module->computations[i]->instructions[j];
      if (strcmp(instruction->opcode, opcode) == 0) return instruction;
    }
  }
  cr_assert_fail("no %s", opcode);
  return NULL;
}

static void free_program(void *program) {
  program_free(program);
}

static Status *try_reading(const Hlo__Module *module, Program **program) {
  TRY(program_read(PROGRAM_FORMAT__HLO_MODULE, module_pack(test_arena(), module), program));
  arena_defer(test_arena(), free_program, *program);
  return NULL;
}

static const Program *read_module(const Hlo__Module *module) {
  Program *program = NULL;
  ASSERT_OK(try_reading(module, &program));
  return program;
}

static const Op *find_op(const Program *program, OpCode code) {
  for (int i = 0; i < program->main->op_count; i++) {
    if (program->main->ops[i]->code == code) return program->main->ops[i];
  }
  return NULL;
}

static const char *fingerprint(const Hlo__Module *module) {
  char *text = arena_alloc(test_arena(), FINGERPRINT_TEXT_SIZE, 1);
  ASSERT_OK(program_fingerprint(read_module(module), text));
  return text;
}

// Loads `name` as `module`, runs `damage`, and expects reading to fail.
#define REFUSES(name, damage, words)                                                    \
  do {                                                                                  \
    Hlo__Module *module = load(name);                                                   \
    damage;                                                                             \
    ASSERT_FAILS(try_reading(module, &(Program *){0}), STATUS_INVALID_ARGUMENT, words); \
  } while (0)

Test(hlo, both_clients_give_the_same_source_line) {
  const Op *old = find_op(read_module(load("legacy_products")), OP_CONVOLUTION);
  const Op *new = find_op(read_module(load("products")), OP_CONVOLUTION);
  cr_assert_str_eq(old->location.file, "write_modules.py");
  cr_assert_str_eq(new->location.file, "write_modules.py");
  cr_assert(old->location.line > 0 && old->location.line == new->location.line);
}

Test(hlo, only_the_strict_fingerprint_heeds_leeway) {
  Hlo__Module *modules[] = {load("reductions"), load("reductions"), load("reductions")};
  cr_assert(find(modules[0], "sort")->is_stable);
  find(modules[1], "sort")->is_stable = false;
  find(modules[2], "add")->result_accuracy = field_from_bytes((Bytes){(uint8_t[]){8, 1}, 2});
  char strict[COUNT_OF(modules)][FINGERPRINT_TEXT_SIZE];
  for (size_t i = 0; i < COUNT_OF(modules); i++) {
    cr_assert_str_eq(fingerprint(modules[i]), fingerprint(modules[0]));
    ASSERT_OK(program_strict_fingerprint(read_module(modules[i]), strict[i]));
    if (i > 0) cr_assert_str_neq(strict[i], strict[0]);
  }
}

Test(hlo, reads_shardings_and_manual_calls) {
  CompileRequest request = COMPILE_REQUEST__INIT;
  request.format = PROGRAM_FORMAT__HLO_MODULE;
  request.hlo_program = field_from_bytes(module_pack(test_arena(), load("sharded")));
  request.num_partitions = 4;
  Program *program = NULL;
  ASSERT_OK(program_read_request(&request, &program));
  arena_defer(test_arena(), free_program, program);
  const int64_t along_x[] = {0, 0, 1, 1};
  const int64_t along_y[] = {0, 1, 0, 1};
  cr_assert_arr_eq(program->parameters[0].sharding.tile_of, along_x, sizeof along_x);
  cr_assert_arr_eq(program->results[0].sharding.tile_of, along_y, sizeof along_y);
  cr_assert_eq(program->results[0].sharding.counts[1], 2);
  const Manual *manual = &find_op(program, OP_MANUAL)->attributes.manual;
  cr_assert_arr_eq(manual->operand_shardings[0].tile_of, along_x, sizeof along_x);
  cr_assert_null(find_op(program, OP_CUSTOM_CALL));
}

Test(hlo, errors_name_the_program_the_op_and_its_line) {
  REFUSES("products", find(module, "dot")->shape->dimensions[0] = 5, "jit_products: ");
  REFUSES("legacy_products", find(module, "dot")->n_operand_ids = 1,
          "dot_general at write_modules.py:");
  REFUSES("products", find(module, "dot")->operand_ids[0] = 77, "dot at write_modules.py:");
}

Test(hlo, a_module_may_come_wrapped) {
  Hlo__Program wrapper = HLO__PROGRAM__INIT;
  Program *program = NULL;
  ASSERT_FAILS(program_read(PROGRAM_FORMAT__HLO_PROTO, NO_BYTES, &program), STATUS_INVALID_ARGUMENT,
               "no module");
  wrapper.hlo_module = load("host");
  Bytes code;
  ASSERT_OK(message_pack(test_arena(), &wrapper, &code));
  ASSERT_FAILS(program_read(7, code, &program), STATUS_INVALID_ARGUMENT, "format");
  ASSERT_OK(program_read(PROGRAM_FORMAT__HLO_PROTO, code, &program));
  cr_assert_str_eq(program->name, "host");
  program_free(program);
}

Test(hlo, results_keep_their_nesting) {
  Ints nesting = read_module(load("factorizations"))->result_nesting;
  const int64_t expected[] = {2, 3, -1, -1, -1, 2, -1, -1};
  cr_assert_eq(nesting.count, COUNT_OF(expected));
  cr_assert_arr_eq(nesting.at, expected, sizeof expected);
}

Test(hlo, host_transfers_are_single_ops) {
  Hlo__Module *module = load("host");
  const Program *program = read_module(module);
  const Op *send = find_op(program, OP_SEND_TO_HOST);
  const Op *receive = find_op(program, OP_RECEIVE_FROM_HOST);
  cr_assert(send->attributes.channel == 2 && receive->attributes.channel == 3);
  cr_assert_eq(receive->operands[0], send->results[0]);
  cr_assert_arr_eq(program->main->results, receive->results, 2 * sizeof(Value *));
  find(module, "send")->is_host_transfer = false;
  cr_assert_str_eq(find_op(read_module(module), OP_UNKNOWN)->attributes.opaque.name, "send");
}

Test(hlo, eigh_takes_its_flags_from_the_config) {
  Hlo__Module *module = load("factorizations");
  Triangle flags = find_op(read_module(module), OP_EIGH)->attributes.triangle;
  cr_assert(!flags.lower && flags.unsorted);
  ProtobufCBinaryData *config =
      &entry(module)->instructions[entry(module)->n_instructions - 2]->backend_config;
  config->data[0] = config->data[2] = '1';
  flags = find_op(read_module(module), OP_EIGH)->attributes.triangle;
  cr_assert(flags.lower && !flags.unsorted);
  config->len = 3;
  ASSERT_FAILS(try_reading(module, &(Program *){0}), STATUS_INVALID_ARGUMENT, "backend_config");
}

Test(hlo, aliases_and_donors_become_ports) {
  Hlo__Module *module = load("factorizations");
  Hlo__Aliases__Entry alias = HLO__ALIASES__ENTRY__INIT;
  alias.n_output_shape_index = 2;
  alias.output_shape_index = (int64_t[]){1, 0};
  module->input_output_alias->n_entries = 1;
  module->input_output_alias->entries = (Hlo__Aliases__Entry *[]){&alias};
  const Port *ports = read_module(module)->parameters;
  cr_assert(ports[0].donated && ports[0].aliased_result == 3 && !ports[1].donated);

  Hlo__Donors__Entry donor = HLO__DONORS__ENTRY__INIT;
  donor.parameter_number = 1;
  module->buffer_donor->n_entries = 1;
  module->buffer_donor->entries = (Hlo__Donors__Entry *[]){&donor};
  ports = read_module(module)->parameters;
  cr_assert(ports[1].donated && ports[1].aliased_result == -1);

  donor.parameter_number = 2;
  ASSERT_FAILS(try_reading(module, &(Program *){0}), STATUS_INVALID_ARGUMENT, "no parameter 2");
  alias.n_output_shape_index = 1;
  ASSERT_FAILS(try_reading(module, &(Program *){0}), STATUS_INVALID_ARGUMENT, "to a tuple");
}

Test(hlo, ids_that_lead_nowhere_or_in_circles) {
  REFUSES("movement", module->entry_computation_id = 999, "entry");
  REFUSES("movement", entry(module)->root_id = 999, "root");
  REFUSES("movement", find(module, "transpose")->operand_ids[0] = find(module, "transpose")->id,
          "no earlier instruction");
  REFUSES("control_flow", find(module, "while")->called_computation_ids[0] = entry(module)->id,
          "no earlier computation");
  REFUSES("movement", find(module, "transpose")->id = find(module, "parameter")->id, "is taken");
  REFUSES("control_flow", entry(module)->id = module->computations[0]->id, "is taken");
  REFUSES("movement", find(module, "parameter")->parameter_number = 1, "taken");
  REFUSES("factorizations", find(module, "get-tuple-element")->tuple_index = 2, "no tuple element");
  REFUSES("factorizations", find(module, "get-tuple-element")->tuple_index = 0,
          "expected f32[4,4]");
}

Test(hlo, literals_must_match_their_shapes) {
  REFUSES("expansions", find(module, "constant")->literal = NULL, "no literal");
  REFUSES("expansions", find(module, "constant")->literal->n_f32s = 3, "12 bytes");
  REFUSES("expansions", find(module, "constant")->literal->shape->dimensions[0] = 3, "is f32[3]");
  REFUSES("expansions", find(module, "constant")->literal->shape->layout->minor_to_major[0] = 1,
          "layout");
}

// Makes the root an op that takes a tuple of `count` arrays `count` times.
static void square(Hlo__Module *module, int count) {
  Hlo__Computation *main = entry(module);
  const Hlo__Instruction *parameter = main->instructions[0];
  Hlo__Instruction *tuple = main->instructions[main->n_instructions - 2];
  Hlo__Instruction *user = main->instructions[main->n_instructions - 1];
  tuple->opcode = "tuple";
  user->opcode = "mystery";
  tuple->n_operand_ids = user->n_operand_ids = tuple->shape->n_tuple_shapes = count;
  tuple->operand_ids = ARENA_ARRAY(test_arena(), int64_t, count);
  user->operand_ids = ARENA_ARRAY(test_arena(), int64_t, count);
  tuple->shape->tuple_shapes = ARENA_ARRAY(test_arena(), Xla__ShapeProto *, count);
  for (int i = 0; i < count; i++) {
    tuple->operand_ids[i] = parameter->id;
    tuple->shape->tuple_shapes[i] = parameter->shape;
    user->operand_ids[i] = tuple->id;
  }
}

Test(hlo, tuples_cannot_unfold_without_bound) {
  REFUSES("factorizations", square(module, 10000), "too large");
}

Test(hlo, an_opaque_op_is_known_by_its_config_and_not_its_place) {
  Hlo__Module *module = load("products");
  Hlo__Instruction *call = find(module, "dot");
  call->opcode = "custom-call";
  call->custom_call_target = "mystery";
  const char *before = fingerprint(module);
  module->name = call->name = "renamed";
  call->metadata->stack_frame_id = 1;
  cr_assert_str_eq(fingerprint(module), before);
  call->backend_config = field_from_bytes((Bytes){(const uint8_t *)"x", 1});
  cr_assert_str_neq(fingerprint(module), before);
}
