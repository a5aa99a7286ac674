// Answers a compile with its recorded description, adapted to the program in hand.
#include <stdlib.h>

#include "replay/answers/miss.h"
#include "replay/answers/state.h"
#include "simulator/program/program.h"

static void free_program(void *program) {
  program_free(program);
}

static char **list_memory_kinds(Arena *arena, const Port *ports, int count) {
  char **kinds = ARENA_ARRAY(arena, char *, count);
  for (int i = 0; i < count; i++) {
    kinds[i] = ports[i].memory_kind ? (char *)ports[i].memory_kind : "";
  }
  return kinds;
}

static void list_parameters(Arena *arena, const Program *program, Xla__ProgramShapeProto *shape) {
  for (int i = 0; i < program->main->parameter_count; i++) {
    int64_t dims[SHAPE_MAX_RANK];
    Shape shard =
        port_shard_shape(&program->parameters[i], program->main->parameters[i]->shape, dims);
    ARENA_APPEND(arena, shape->parameters, shape->n_parameters, shape_to_proto(arena, shard));
  }
}

// Takes from the program itself what may differ between variants, and what the tap could not learn
// from a plugin that gives no HLO back.
static Status *adapt(Task *task, const Recipe *recipe, CompileResponse *response) {
  Arena *arena = &task->arena;
  Program *program = NULL;
  TRY(program_read_request(task->entry->compile, &program));
  arena_defer(arena, free_program, program);
  const Region *main = program->main;
  Xla__ProgramShapeProto *shape = response->metadata->program_shape;
  if (shape->n_parameters == 0) {
    shape->parameters = NULL;
    list_parameters(arena, program, shape);
  }
  ExecutableInfo *info = response->executable;
  info->name = (char *)recipe->name;
  info->has_has_host_transfers = true;
  info->has_host_transfers = recipe->calls_host;
  info->parameter_memory_kind =
      list_memory_kinds(arena, program->parameters, main->parameter_count);
  info->n_parameter_memory_kind = main->parameter_count;
  info->output_memory_kind = list_memory_kinds(arena, program->results, main->result_count);
  info->n_output_memory_kind = main->result_count;
  info->donated_parameter = NULL;
  info->n_donated_parameter = 0;
  for (int i = 0; i < main->parameter_count; i++) {
    if (!program->parameters[i].donated) continue;
    ARENA_APPEND(arena, info->donated_parameter, info->n_donated_parameter, i);
  }
  return NULL;
}

// `mode` lists dimensions from minor to major, as in "{0,1}" or "{0,1:T(8,128)}". Entries carry no
// tiles. An order that is no permutation is refused when the shape is used.
static void apply_layout(const char *mode, Xla__ShapeProto *shape) {
  Xla__LayoutProto *layout = shape->layout;
  for (size_t i = 0; mode && *mode && layout && i < layout->n_minor_to_major; i++) {
    layout->minor_to_major[i] = strtoll(mode + 1, (char **)&mode, 10);
  }
}

// A client checks that it gets the layouts that it asked for, which the tap does not keep.
static void show_layouts(const Recipe *recipe, const Xla__ProgramShapeProto *shape) {
  for (int i = 0; i < recipe->parameter_layouts.count && (size_t)i < shape->n_parameters; i++) {
    apply_layout(recipe->parameter_layouts.at[i], shape->parameters[i]);
  }
  Xla__ShapeProto *result = shape->result;
  for (int i = 0; result && i < recipe->result_layouts.count; i++) {
    const char *layout = recipe->result_layouts.at[i];
    if (result->element_type != TYPE_TUPLE) apply_layout(layout, result);
    if ((size_t)i < result->n_tuple_shapes) apply_layout(layout, result->tuple_shapes[i]);
  }
}

// Leaves `*response` NULL if the trace lacks the program.
static Status *find_recorded(Answers *answers, Task *task, const Recipe *recipe,
                             CompileResponse **response) {
  Fact fact;
  TRY(index_ask(answers->index, recipe->variant, &fact, NULL));
  bool is_same_variant = fact.kind != FACT_NONE;
  if (!is_same_variant) TRY(index_find(answers->index, recipe->identity, &fact));
  if (fact.kind == FACT_NONE) return NULL;
  if (fact.kind == FACT_FAILURE) return fact_read_failure(answers->trace, fact);
  ResponseEntry *recorded = NULL;
  TRY(fact_read_response(answers->trace, fact, &task->arena, &recorded));
  *response = recorded->compile;
  const ExecutableInfo *info = recorded->compile->executable;
  if (info && recipe->name && !(is_same_variant && info->has_has_host_transfers)) {
    TRY(adapt(task, recipe, *response));
  }
  if (answers->hides_layouts) show_layouts(recipe, (*response)->metadata->program_shape);
  return NULL;
}

static Status *copy_message(Arena *scratch, const void *message, Arena *arena, void *copy) {
  Bytes wire;
  TRY(message_pack(scratch, message, &wire));
  return message_unpack(arena, ((const ProtobufCMessage *)message)->descriptor, wire, copy);
}

static Status *add_program(Answers *answers, Task *task, const Recipe *recipe,
                           CompileResponse **response, ServedProgram **result) {
  Arena *arena = &answers->arena;
  const CompileRequest *request = task->entry->compile;
  ServedProgram *program = *result = arena_try_alloc(arena, 1, sizeof *program);
  if (!program) return status_out_of_memory();
  if (!*response) {
    Status *failure =
        fallback_compile(answers->fallback, request, NULL, arena, &program->simulated);
    if (failure) return miss_beside(miss_program(answers, task, recipe), failure);
    *response = program->response = program->simulated.response;
    if (answers->hides_layouts) show_layouts(recipe, (*response)->metadata->program_shape);
  } else if (answers->fallback) {
    TRY(copy_message(&task->arena, request, arena, &program->request));
    TRY(copy_message(&task->arena, *response, arena, &program->response));
  }
  TRY(compiled_describe(&answers->glossary, arena, recipe, *response, &program->compiled));
  return map_put_id(&answers->programs, (intptr_t)recipe, program) ? NULL : status_out_of_memory();
}

Status *answer_compile(Answers *answers, Task *task) {
  const Recipe *recipe = NULL;
  CompileResponse *response = NULL;
  TRY(glossary_recipe(&answers->glossary, task->entry->compile, NULL, NO_BYTES, &recipe));
  TRY(find_recorded(answers, task, recipe, &response));
  if (!response && !answers->fallback)
    return miss_beside(miss_program(answers, task, recipe), NULL);
  ServedProgram *program = map_get_id(&answers->programs, (intptr_t)recipe);
  if (!program) TRY(add_program(answers, task, recipe, &response, &program));
  task->creates.at[0]->value = program;
  task->response.response_case = STREAM_RESPONSE__ENTRY__RESPONSE_COMPILE;
  task->response.compile = response ? response : program->response;
  return NULL;
}
