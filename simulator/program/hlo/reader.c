// Reads a module: its computations in order, and what it says of its parameters and results.
#include "simulator/program/hlo/reader.h"

#include <string.h>

#include "base/map.h"
#include "proto/message.h"
#include "simulator/program/check.h"
#include "simulator/program/hlo/step.h"
#include "simulator/program/op_name.h"

// A computation that has been read.
typedef struct Function {
  const Hlo__Computation *proto;
  Region *region;
  Bundle **parameters;
  int parameter_count;
  const Bundle *root;
} Function;

typedef struct Reader {
  Program *program;
  ProgramFormat format;
  Bytes code;
  Arena scratch;
  Hlo__Module *module;
  Map *functions;  // By computation id.
  Map *bundles;    // Of the computation being read, by instruction id.
  Map *files;      // The program's copy of each file name.
  Allowance allowance;
} Reader;

static const char *keep_file_name(Reader *reader, const char *name) {
  size_t size = strlen(name) + 1;
  char *kept = map_get(reader->files, name, size);
  if (kept) return kept;
  kept = arena_copy(&reader->program->arena, name, size, 1);
  map_put_guarded(&reader->scratch, reader->files, name, size, kept);
  return kept;
}

static bool is_id(int32_t id, size_t count) {
  return id > 0 && (size_t)id <= count;
}

// A location that leads nowhere is as good as none.
static Location read_location(Reader *reader, const Hlo__Metadata *metadata) {
  if (!metadata) return (Location){0};
  if (metadata->source_file[0]) {
    return (Location){keep_file_name(reader, metadata->source_file), metadata->source_line};
  }
  const Hlo__StackFrameIndex *index = reader->module->stack_frame_index;
  if (!index || !is_id(metadata->stack_frame_id, index->n_stack_frames)) return (Location){0};
  int32_t id = index->stack_frames[metadata->stack_frame_id - 1]->file_location_id;
  if (!is_id(id, index->n_file_locations)) return (Location){0};
  const Hlo__StackFrameIndex__FileLocation *place = index->file_locations[id - 1];
  if (!is_id(place->file_name_id, index->n_file_names)) return (Location){0};
  return (Location){keep_file_name(reader, index->file_names[place->file_name_id - 1]),
                    place->line};
}

static bool is_parameter(const Hlo__Instruction *proto) {
  return strcmp(proto->opcode, "parameter") == 0;
}

static Status *declare_parameter(Reader *reader, Function *function,
                                 const Hlo__Instruction *proto) {
  int64_t number = proto->parameter_number;
  REQUIRE(number >= 0 && number < function->parameter_count && !function->parameters[number],
          "the number %" PRId64 " is out of range or taken", number);
  function->parameters[number] = ARENA_NEW(&reader->scratch, Bundle);
  return bundle_from_shape(&reader->scratch, proto->shape, function->parameters[number]);
}

// Parameters may be anywhere in a computation, and in any order.
static Status *read_parameters(Reader *reader, const Hlo__Computation *proto, Function *function) {
  for (size_t i = 0; i < proto->n_instructions; i++) {
    function->parameter_count += is_parameter(proto->instructions[i]);
  }
  function->parameters = ARENA_ARRAY(&reader->scratch, Bundle *, function->parameter_count);
  for (size_t i = 0; i < proto->n_instructions; i++) {
    const Hlo__Instruction *instruction = proto->instructions[i];
    if (!is_parameter(instruction)) continue;
    TRY(status_wrap(declare_parameter(reader, function, instruction), "parameter"));
  }
  Arena *arena = &reader->program->arena;
  for (int i = 0; i < function->parameter_count; i++) {
    const Bundle *bundle = function->parameters[i];
    for (int j = 0; j < bundle->nest.leaf_count; j++) {
      Shape shape = bundle->shapes[j];
      shape.dims = arena_copy(arena, shape.dims, shape.rank, sizeof *shape.dims);
      bundle->values[j] = region_add_parameter(arena, function->region, shape);
    }
  }
  return NULL;
}

// Looks up what the instruction refers to. XLA lists each thing before its uses, so there can be
// no cycle.
static Status *link_step(Reader *reader, Step *step) {
  const Hlo__Instruction *proto = step->proto;
  step->inputs = ARENA_ARRAY(step->scratch, const Bundle *, proto->n_operand_ids);
  for (size_t i = 0; i < proto->n_operand_ids; i++) {
    step->inputs[i] = map_get_id(reader->bundles, proto->operand_ids[i]);
    REQUIRE(step->inputs[i], "no earlier instruction has the id %" PRId64, proto->operand_ids[i]);
  }
  step->callees = ARENA_ARRAY(step->scratch, Region *, proto->n_called_computation_ids);
  for (size_t i = 0; i < proto->n_called_computation_ids; i++) {
    int64_t id = proto->called_computation_ids[i];
    const Function *callee = map_get_id(reader->functions, id);
    REQUIRE(callee, "no earlier computation has the id %" PRId64, id);
    step->callees[i] = callee->region;
  }
  return NULL;
}

static Status *read_step(Reader *reader, const Function *function, Step *step) {
  const Hlo__Instruction *proto = step->proto;
  REQUIRE(!map_get_id(reader->bundles, proto->id), "the id %" PRId64 " is taken", proto->id);
  if (is_parameter(proto)) {
    step->output = function->parameters[proto->parameter_number];
  } else {
    step->output = ARENA_NEW(step->scratch, Bundle);
    TRY(bundle_from_shape(step->scratch, proto->shape, step->output));
    TRY(link_step(reader, step));
    int first = function->region->op_count;
    TRY(hlo_read_instruction(step));
    uint64_t leeway = 0;
    TRY(hlo_read_leeway(step, &leeway));
    region_grant_leeway(function->region, first, leeway);
  }
  map_put_guarded(step->scratch, reader->bundles, &proto->id, sizeof proto->id, step->output);
  return NULL;
}

static Status *read_computation(Reader *reader, const Hlo__Computation *proto) {
  REQUIRE(!map_get_id(reader->functions, proto->id), "the id %" PRId64 " is taken", proto->id);
  Arena *arena = &reader->program->arena;
  Function *function = ARENA_NEW(&reader->scratch, Function);
  function->proto = proto;
  function->region = region_new(arena, NULL);
  TRY(read_parameters(reader, proto, function));
  map_clear(reader->bundles, NULL);
  for (size_t i = 0; i < proto->n_instructions; i++) {
    const Hlo__Instruction *instruction = proto->instructions[i];
    Step step = {
        .emitter = {arena, function->region, read_location(reader, instruction->metadata)},
        .scratch = &reader->scratch,
        .module = reader->module,
        .proto = instruction,
        .partition_count = reader->program->partition_count,
        .allowance = &reader->allowance,
    };
    Op named = {.code = OP_UNKNOWN, .location = step.emitter.location};
    named.attributes.opaque.name = instruction->opcode;
    TRY(op_blame(&named, read_step(reader, function, &step)));
  }
  function->root = map_get_id(reader->bundles, proto->root_id);
  REQUIRE(function->root, "no instruction has the root's id, %" PRId64, proto->root_id);
  for (int i = 0; i < function->root->nest.leaf_count; i++) {
    region_add_result(arena, function->region, function->root->values[i]);
  }
  map_put_guarded(&reader->scratch, reader->functions, &proto->id, sizeof proto->id, function);
  return NULL;
}

// Marks as donated the arrays at `path` in a parameter, which are aliased to `result` if it is
// given.
static Status *donate(Program *program, const Function *entry, int64_t number, Ints path,
                      const Nest *result) {
  REQUIRE(number >= 0 && number < entry->parameter_count, "there is no parameter %" PRId64, number);
  const Bundle *parameter = entry->parameters[number];
  const Nest *nest = NULL;
  TRY(nest_find(&parameter->nest, path.at, path.count, &nest));
  // A tuple's own memory is only a table of its elements, which we do not keep.
  if (nest->child_count >= 0) return NULL;
  REQUIRE(!result || result->child_count < 0, "an array is aliased to a tuple");
  Port *port = &program->parameters[parameter->values[nest->first_leaf]->index];
  port->donated = true;
  if (result) port->aliased_result = result->first_leaf;
  return NULL;
}

static Status *read_donations(const Reader *reader, const Function *entry) {
  const Hlo__Aliases *aliases = reader->module->input_output_alias;
  for (size_t i = 0; aliases && i < aliases->n_entries; i++) {
    const Hlo__Aliases__Entry *alias = aliases->entries[i];
    const Nest *result = NULL;
    TRY(nest_find(&entry->root->nest, alias->output_shape_index, alias->n_output_shape_index,
                  &result));
    Ints path = {alias->parameter_shape_index, (int)alias->n_parameter_shape_index};
    TRY(donate(reader->program, entry, alias->parameter_number, path, result));
  }
  const Hlo__Donors *donors = reader->module->buffer_donor;
  for (size_t i = 0; donors && i < donors->n_entries; i++) {
    const Hlo__Donors__Entry *donor = donors->entries[i];
    Ints path = {donor->parameter_shape_index, (int)donor->n_parameter_shape_index};
    TRY(donate(reader->program, entry, donor->parameter_number, path, NULL));
  }
  return NULL;
}

static Status *read_port_shardings(Reader *reader, const Function *entry) {
  Program *program = reader->program;
  Step step = {.emitter.arena = &program->arena,
               .scratch = &reader->scratch,
               .partition_count = program->partition_count};
  for (size_t i = 0; i < entry->proto->n_instructions; i++) {
    step.proto = entry->proto->instructions[i];
    if (step.proto->id == entry->proto->root_id) {
      step.output = (Bundle *)entry->root;
      TRY(status_wrap(hlo_read_port_shardings(&step, program->results), "result"));
    }
    if (!is_parameter(step.proto)) continue;
    step.output = entry->parameters[step.proto->parameter_number];
    if (step.output->nest.leaf_count == 0) continue;
    Port *first = &program->parameters[step.output->values[0]->index];
    TRY(status_wrap(hlo_read_port_shardings(&step, first), "parameter %" PRId64,
                    step.proto->parameter_number));
  }
  return NULL;
}

static Status *read_entry(Reader *reader) {
  int64_t id = reader->module->entry_computation_id;
  const Function *entry = map_get_id(reader->functions, id);
  REQUIRE(entry, "no computation has the entry's id, %" PRId64, id);
  Program *program = reader->program;
  program->main = entry->region;
  program->result_nesting = nest_describe(&program->arena, &entry->root->nest);
  program->results = ARENA_ARRAY(&program->arena, Port, program->main->result_count);
  program->parameters = ARENA_ARRAY(&program->arena, Port, program->main->parameter_count);
  for (int i = 0; i < program->main->parameter_count; i++) {
    program->parameters[i].aliased_result = -1;
  }
  if (program->partition_count > 1) TRY(read_port_shardings(reader, entry));
  return status_wrap(read_donations(reader, entry), "donation");
}

static Status *unpack_module(Reader *reader) {
  REQUIRE(reader->code.size <= INT32_MAX, "an HLO module cannot have %zu bytes", reader->code.size);
  if (reader->format == PROGRAM_FORMAT__HLO_MODULE) {
    return message_unpack(&reader->scratch, &hlo__module__descriptor, reader->code,
                          &reader->module);
  }
  Hlo__Program *wrapper = NULL;
  TRY(message_unpack(&reader->scratch, &hlo__program__descriptor, reader->code, &wrapper));
  reader->module = wrapper->hlo_module;
  REQUIRE(reader->module, "the HloProto holds no module");
  return NULL;
}

static Status *read_module(void *argument) {
  Reader *reader = argument;
  TRY(unpack_module(reader));
  const Hlo__Module *module = reader->module;
  reader->program->name =
      arena_printf(&reader->program->arena, "%s", module->name[0] ? module->name : "unnamed");
  reader->functions = map_in_arena(&reader->scratch);
  reader->bundles = map_in_arena(&reader->scratch);
  reader->files = map_in_arena(&reader->scratch);
  for (size_t i = 0; i < module->n_computations; i++) {
    const Hlo__Computation *computation = module->computations[i];
    TRY(status_wrap(read_computation(reader, computation), "computation %s", computation->name));
  }
  return read_entry(reader);
}

Status *hlo_read(Program *program, ProgramFormat format, Bytes code) {
  Reader reader = {
      .program = program,
      .format = format,
      .code = code,
      .allowance = allowance_for(code.size),
  };
  Status *status = arena_guard_both(&program->arena, &reader.scratch, read_module, &reader);
  arena_release(&reader.scratch);
  return status;
}
