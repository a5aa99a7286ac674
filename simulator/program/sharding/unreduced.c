// Arrays whose devices hold the terms of a sum.
//
// The program computes on the sum. The terms can be seen only in ports and in manual bodies, and
// cross those boundaries as a stack: end to end along dimension 0, which makes them ordinary
// shards. A stack that comes in is added up. One that goes out is the stack that came in, if the
// array has not changed since, or else the sum followed by zeros.
#include <string.h>

#include "simulator/program/emit.h"
#include "simulator/program/op_name.h"
#include "simulator/program/sharding/passes.h"
#include "simulator/program/sharding/tiling.h"

typedef struct Stack {
  Tiling axes;  // Along which its terms lie.
  int term_count;
  Shape shape;
  const Tiling *tiling;
  Value *value;
} Stack;

typedef struct Stacker {
  const Pass *pass;
  Emitter emitter;
  Map *stacks;  // By the value of their sum.
} Stacker;

// The unreduced digits of `tiling`, which may be NULL; only those `within` some axes, if given.
static Tiling unreduced_axes(const Tiling *tiling, const Tiling *within) {
  Tiling axes = {.order = tiling ? tiling->order : NULL};
  for (int i = 0; tiling && i < tiling->count; i++) {
    Cut cut = tiling->cuts[i];
    if (cut.dimension == CUT_UNREDUCED && (!within || tiling_overlaps(within, cut))) {
      axes.cuts[axes.count++] = cut;
    }
  }
  return axes;
}

// `shape`, or for a scalar one element. `dims` holds the dimensions.
static Shape term_shape(Shape shape, Dims *dims) {
  *dims = shape.rank ? dims_of(shape) : (Dims){{1}, 1};
  return dims_shape(shape.type, dims);
}

// Sets `*result` to a stack without a value yet, or to NULL if the array is not unreduced.
static Status *stack_new(Stacker *stacker, Shape shape, const Tiling *tiling, const Tiling *within,
                         Stack **result) {
  *result = NULL;
  Tiling axes = unreduced_axes(tiling, within);
  if (axes.count == 0) return NULL;
  Tiling stacked = {.open = tiling->open, .order = tiling->order};
  for (int i = 0; i < axes.count; i++) {
    stacked.cuts[stacked.count] = axes.cuts[i];
    stacked.cuts[stacked.count++].dimension = 0;
  }
  for (int i = 0; i < tiling->count; i++) {
    if (!tiling_overlaps(&axes, tiling->cuts[i])) stacked.cuts[stacked.count++] = tiling->cuts[i];
  }
  Dims dims;
  shape = term_shape(shape, &dims);
  REQUIRE(shape.type != TYPE_TOKEN && shape.rank < SHAPE_MAX_RANK &&
              dims.at[0] <= SHAPE_MAX_ELEMENTS / tiling_size(&axes),
          "%s cannot be unreduced", SHAPE_TEXT(shape));
  dims.at[0] *= tiling_size(&axes);
  shape.dims = emit_ints(&stacker->emitter, dims.at, dims.rank).at;
  *result = ARENA_NEW(stacker->pass->scratch, Stack);
  **result =
      (Stack){axes, tiling_size(&axes), shape, tiling_keep(stacker->emitter.arena, &stacked)};
  return shape_check(shape);
}

// The stack takes the place of the parameter or result `*place`, which becomes its sum.
static void receive_stack(Stacker *stacker, Stack *stack, Value **place) {
  const Emitter *emitter = &stacker->emitter;
  Value *sum = *place;
  stack->value = *place = arena_copy(emitter->arena, sum, 1, sizeof *sum);
  stack->value->shape = stack->shape;
  if (sum->op) stack->value->tiling = stack->tiling;
  Dims dims = {{stack->term_count}, 1};
  dims_append_others(&dims, sum->shape, 0);
  Value *terms = emit_reshape(emitter, stack->value, (Ints){dims.at, dims.rank});
  Value *total = emit_sum(emitter, terms, (Ints){(int64_t[]){0}, 1});
  Op *op = emit_op(emitter, OP_IDENTITY, &total, 1);
  ARENA_APPEND(emitter->arena, op->results, op->result_count, sum);
  sum->op = op;
  sum->index = emitter->region->value_count++;
  map_put_guarded(stacker->pass->scratch, stacker->stacks, &sum, sizeof sum, stack);
}

static bool has_same_terms(const Stacker *stacker, const Stack *a, const Stack *b) {
  bool same = a->axes.count == b->axes.count && shape_equal(a->shape, b->shape) &&
              tiling_same_order(&a->axes, &b->axes, stacker->pass->program->partition_count);
  for (int i = 0; same && i < a->axes.count; i++) {
    same = cut_same_digit(a->axes.cuts[i], b->axes.cuts[i]);
  }
  return same;
}

// The stack that `sum` came from through constraints that left it unreduced; or NULL.
static const Stack *find_origin(const Stacker *stacker, const Value *sum) {
  for (;; sum = sum->op->operands[0]) {
    const Stack *origin = map_get(stacker->stacks, &sum, sizeof sum);
    if (origin) return origin;
    if (unreduced_axes(sum->tiling, NULL).count == 0 || sum->op->code != OP_IDENTITY ||
        sum->op->operand_count != 1) {
      return NULL;
    }
  }
}

static Value *send_stack(Stacker *stacker, const Stack *stack, Value *sum) {
  const Emitter *emitter = &stacker->emitter;
  const Stack *origin = find_origin(stacker, sum);
  if (origin && has_same_terms(stacker, origin, stack)) return origin->value;
  Dims dims;
  int rank = term_shape(sum->shape, &dims).rank;
  Value *first = emit_reshape(emitter, sum, (Ints){dims.at, rank});
  int64_t *high = ARENA_ARRAY(emitter->arena, int64_t, rank);
  high[0] = stack->shape.dims[0] - dims.at[0];
  Ints none = {ARENA_ARRAY(emitter->arena, int64_t, rank), rank};
  Value *zero = emit_splat(emitter, scalar_shape(sum->shape.type), 0);
  return emit(emitter, OP_PAD, stack->shape, (Value *[]){first, zero, NULL},
              (OpAttributes){.pad = {none, {high, rank}, none}});
}

static bool gains_dimension(const Value *whole, const Value *shard) {
  return whole->shape.rank == 1 && shard->shape.rank == 0;
}

// A body that takes and gives the shards of stacked scalars, which have one dimension.
static Region *adapt_body(Arena *arena, const Op *op) {
  static const int64_t one = 1;
  Region *body = op->regions[0];
  Emitter emitter = {arena, region_new(arena, NULL), op->location};
  for (int i = 0; i < body->parameter_count; i++) {
    Shape shape = body->parameters[i]->shape;
    if (gains_dimension(op->operands[i], body->parameters[i])) shape = (Shape){shape.type, 1, &one};
    region_add_parameter(arena, emitter.region, shape);
  }
  Value **arguments = ARENA_ARRAY(arena, Value *, body->parameter_count);
  for (int i = 0; i < body->parameter_count; i++) {
    Shape shape = body->parameters[i]->shape;
    arguments[i] = emitter.region->parameters[i];
    if (arguments[i]->shape.rank != shape.rank) {
      arguments[i] = emit_reshape(&emitter, arguments[i], (Ints){0});
    }
  }
  Op *call = emit_op(&emitter, OP_CALL, arguments, body->parameter_count);
  op_add_region(arena, call, body);
  for (int i = 0; i < body->result_count; i++) {
    Value *result = emit_result(&emitter, call, body->results[i]->shape);
    if (gains_dimension(op->results[i], result)) {
      result = emit_reshape(&emitter, result, (Ints){&one, 1});
    }
    region_add_result(arena, emitter.region, result);
  }
  return emitter.region;
}

// Appends the op, between what stacks its operands and what adds up its results.
static Status *append_manual(Stacker *stacker, Op *op) {
  const Emitter *emitter = &stacker->emitter;
  const Tiling *axes = op->attributes.manual.axes;
  bool has_scalars = false;
  Stack *stack = NULL;
  for (int i = 0; i < op->operand_count; i++) {
    Value *sum = op->operands[i];
    TRY(stack_new(stacker, sum->shape, sum->tiling, axes, &stack));
    if (!stack) continue;
    has_scalars |= sum->shape.rank == 0;
    op->operands[i] = emit_unary(emitter, OP_IDENTITY, send_stack(stacker, stack, sum));
    op->operands[i]->tiling = stack->tiling;
  }
  ARENA_APPEND(emitter->arena, emitter->region->ops, emitter->region->op_count, op);
  for (int i = 0; i < op->result_count; i++) {
    TRY(stack_new(stacker, op->results[i]->shape, op->results[i]->tiling, axes, &stack));
    if (!stack) continue;
    has_scalars |= op->results[i]->shape.rank == 0;
    receive_stack(stacker, stack, &op->results[i]);
  }
  if (!has_scalars) return NULL;
  TRY(expect_count("region parameters", op->regions[0]->parameter_count, op->operand_count));
  TRY(expect_count("region results", op->regions[0]->result_count, op->result_count));
  op->regions[0] = adapt_body(emitter->arena, op);
  return NULL;
}

static Status *stack_port(Stacker *stacker, Port *port, Value **place, bool is_parameter) {
  Stack *stack = NULL;
  TRY(stack_new(stacker, (*place)->shape, port->tiling, NULL, &stack));
  if (!stack) return NULL;
  port->tiling = stack->tiling;
  port->term_count = stack->term_count;
  port->is_scalar_sum = (*place)->shape.rank == 0;
  if (is_parameter) {
    receive_stack(stacker, stack, place);
  } else {
    *place = send_stack(stacker, stack, *place);
  }
  return NULL;
}

static Status *stack_in_region(Stacker *stacker, Region *region) {
  Program *program = stacker->pass->program;
  Op **ops = region->ops;
  int count = region->op_count;
  region->ops = NULL;
  region->op_count = 0;
  stacker->emitter = (Emitter){&program->arena, region};
  for (int i = 0; region == program->main && i < region->parameter_count; i++) {
    TRY(stack_port(stacker, &program->parameters[i], &region->parameters[i], true));
  }
  for (int i = 0; i < count; i++) {
    stacker->emitter.location = ops[i]->location;
    if (ops[i]->code == OP_MANUAL) {
      TRY(op_blame(ops[i], append_manual(stacker, ops[i])));
    } else {
      ARENA_APPEND(&program->arena, region->ops, region->op_count, ops[i]);
    }
  }
  for (int i = 0; region == program->main && i < region->result_count; i++) {
    TRY(stack_port(stacker, &program->results[i], &region->results[i], false));
  }
  return NULL;
}

Status *unreduced_stack(const Pass *pass) {
  Stacker stacker = {.pass = pass, .stacks = map_in_arena(pass->scratch)};
  for (int i = 0; i < pass->order->count; i++) {
    TRY(stack_in_region(&stacker, pass->order->at[i]));
  }
  // A stack cannot take the memory of a plain array, nor the reverse.
  const Program *program = pass->program;
  for (Port *port = program->parameters;
       port < program->parameters + program->main->parameter_count; port++) {
    int alias = port->aliased_result;
    if (alias >= 0 && program->results[alias].term_count != port->term_count) {
      port->aliased_result = -1;
    }
  }
  return NULL;
}
