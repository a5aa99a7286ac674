// Runs the passes over a sharded program, and settles how its ports are sharded.
#include "simulator/program/sharding/sharding.h"

#include <string.h>

#include "base/arithmetic.h"
#include "proto/compile_options.pb-c.h"
#include "proto/message.h"
#include "simulator/program/sharding/graph.h"
#include "simulator/program/sharding/passes.h"
#include "simulator/program/size.h"

static Status *check_shard_count(const Pass *pass) {
  const Region *main = pass->program->main;
  int64_t count = (int64_t)main->parameter_count + main->result_count;
  for (int i = 0; i < pass->order->count; i++) {
    for (int j = 0; j < pass->order->at[i]->op_count; j++) {
      const Op *op = pass->order->at[i]->ops[j];
      if (op->code == OP_MANUAL) count += 1 + op->operand_count + op->result_count;
    }
  }
  return size_check_shards(count * pass->program->partition_count);
}

static Status *run_passes(void *argument) {
  const Pass *pass = argument;
  manual_find_calls(pass);
  TRY(check_shard_count(pass));
  TRY(unreduced_stack(pass));
  manual_complete(pass);
  return NULL;
}

// Either arena may run out, and neither may jump past the release of the scratch.
static Status *guard_passes(Arena *scratch, const RegionOrder *order, void *program) {
  return arena_guard(&((Program *)program)->arena, run_passes, &(Pass){program, scratch, order});
}

Status *sharding_prepare(Program *program) {
  return region_pass_run(program->main, guard_passes, program);
}

typedef struct Choice {
  Program *program;
  Bytes options;
  Arena scratch;
} Choice;

// The parameters or the results.
typedef struct Side {
  const char *noun;
  Port *ports;
  Value *const *values;
  int count;
  const protobuf_c_boolean *free;  // Whether we may choose: a flag for each port, or one for all.
  size_t free_count;
} Side;

static Slot **open_ports(Graph *graph, const Side *side) {
  Slot **slots = ARENA_ARRAY(graph->arena, Slot *, side->count);
  for (int i = 0; i < side->count; i++) {
    size_t flag = side->free_count == 1 ? 0 : i;
    slots[i] = slot_new(graph, side->values[i]->shape, side->ports[i].tiling);
    if (flag < side->free_count && side->free[flag]) continue;
    slots[i]->tiling.open = 0;
    slots[i]->takes_constraint = false;
  }
  return slots;
}

// How many of a dimension's cuts make whole axes, and equal shards. A client can name no others.
static int count_nameable(const Tiling *along, int64_t size) {
  int count = 0;
  for (int i = 0; i < along->count; i++) {
    Cut cut = along->cuts[i];
    bool follows = i == count ? cut.opens_axis : along->cuts[i - 1].stride == cut.stride * cut.size;
    if (!follows || size % cut.size != 0) break;
    size /= cut.size;
    if (cut.closes_axis) count = i + 1;
  }
  return count;
}

// What the program states, and as much of what propagation added as can be named.
static Tiling settle(const Slot *slot, const Tiling *stated) {
  Tiling settled = {.order = slot->tiling.order};
  for (int d = 0; d < slot->shape.rank; d++) {
    Tiling along = tiling_select(&slot->tiling, d);
    int64_t count = max_i64(count_nameable(&along, slot->shape.dims[d]),
                            stated ? tiling_select(stated, d).count : 0);
    memcpy(settled.cuts + settled.count, along.cuts, count * sizeof(Cut));
    settled.count += (int)count;
  }
  return settled;
}

static Status *close_ports(Program *program, const Side *side, Slot *const *slots) {
  for (int i = 0; i < side->count; i++) {
    Port *port = &side->ports[i];
    Shape shape = side->values[i]->shape;
    Tiling settled = settle(slots[i], port->tiling);
    port->sharding =
        tiling_to_sharding(&program->arena, &settled, shape.rank, program->partition_count);
    TRY(status_wrap(sharding_check(port->sharding, shape, program->partition_count), "%s %d",
                    side->noun, i));
  }
  return NULL;
}

// A value of a function with several callers counts as it is cut the most.
static void count_shards(const Graph *graph) {
  for (int i = 0; i < graph->binding_count; i++) {
    Binding binding = graph->bindings[i];
    binding.value->shard_count =
        (int)max_i64(binding.value->shard_count, tiling_tile_count(&binding.slot->tiling));
  }
}

// Results whose shards have one size, and that no parameter is paired with yet.
typedef struct Vacancy {
  int result;
  struct Vacancy *next;
} Vacancy;

static Vacancy *vacancies_like(Arena *scratch, Map *lists, const Port *port, Shape shape) {
  size_t bytes = shape_bytes(shape) / sharding_tile_count(port->sharding, shape.rank);
  const char *key =
      arena_printf(scratch, "%zu %s", bytes, port->memory_kind ? port->memory_kind : "device");
  Vacancy *head = map_get(lists, key, strlen(key));
  if (!head) map_put_guarded(scratch, lists, key, strlen(key), head = ARENA_NEW(scratch, Vacancy));
  return head;
}

// A client cannot pair a donated parameter with a result whose sharding is ours to choose. As in
// XLA, one that no result has a use for stays the client's.
static void pair_donors(Program *program, Arena *scratch) {
  const Region *main = program->main;
  bool *taken = ARENA_ARRAY(scratch, bool, main->result_count);
  for (int i = 0; i < main->parameter_count; i++) {
    int alias = program->parameters[i].aliased_result;
    if (alias >= 0) taken[alias] = true;
  }
  Map *lists = map_in_arena(scratch);
  for (int i = main->result_count - 1; i >= 0; i--) {
    if (taken[i]) continue;
    Vacancy *head = vacancies_like(scratch, lists, &program->results[i], main->results[i]->shape);
    head->next = arena_copy(scratch, &(Vacancy){i, head->next}, 1, sizeof(Vacancy));
  }
  for (int i = 0; i < main->parameter_count; i++) {
    Port *port = &program->parameters[i];
    if (!port->donated || port->aliased_result >= 0) continue;
    Vacancy *head = vacancies_like(scratch, lists, port, main->parameters[i]->shape);
    port->donated = head->next != NULL;
    if (!port->donated) continue;
    int result = head->next->result;
    head->next = head->next->next;
    if (shape_bytes(main->results[result]->shape) == shape_bytes(main->parameters[i]->shape)) {
      port->aliased_result = result;
    }
  }
}

static Status *choose(void *argument) {
  Choice *choice = argument;
  Program *program = choice->program;
  const Region *main = program->main;
  Xla__CompileOptionsProto *options = NULL;
  TRY(status_wrap(message_unpack(&choice->scratch, &xla__compile_options_proto__descriptor,
                                 choice->options, &options),
                  "compile options"));
  static const Xla__ExecutableBuildOptionsProto defaults =
      XLA__EXECUTABLE_BUILD_OPTIONS_PROTO__INIT;
  const Xla__ExecutableBuildOptionsProto *build =
      options->executable_build_options ? options->executable_build_options : &defaults;
  Side parameters = {"parameter",
                     program->parameters,
                     main->parameters,
                     main->parameter_count,
                     build->allow_spmd_sharding_propagation_to_parameters,
                     build->n_allow_spmd_sharding_propagation_to_parameters};
  Side results = {"result",
                  program->results,
                  main->results,
                  main->result_count,
                  build->allow_spmd_sharding_propagation_to_output,
                  build->n_allow_spmd_sharding_propagation_to_output};
  Graph graph = {&choice->scratch, program->partition_count};
  graph.parameters = open_ports(&graph, &parameters);
  graph.results = open_ports(&graph, &results);
  TRY(graph_build(&graph, main));
  graph_propagate(&graph);
  count_shards(&graph);
  TRY(close_ports(program, &parameters, graph.parameters));
  TRY(close_ports(program, &results, graph.results));
  pair_donors(program, &choice->scratch);
  return NULL;
}

Status *sharding_choose(Program *program, Bytes options) {
  Choice choice = {program, options};
  Status *status = arena_guard_both(&program->arena, &choice.scratch, choose, &choice);
  arena_release(&choice.scratch);
  return status;
}
