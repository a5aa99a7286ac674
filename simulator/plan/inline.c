// Walks the program, inlining calls, and hands each op to whatever turns it into steps.
#include <assert.h>

#include "base/arithmetic.h"
#include "simulator/kernels/check_subjects.h"
#include "simulator/kernels/finite_check.h"
#include "simulator/kernels/indexing/padded_window.h"
#include "simulator/plan/planner.h"
#include "simulator/program/op_name.h"

static Node *look_up(const Scope *scope, const Value *value) {
  while (scope->region != value->region) {
    scope = scope->outer;
    assert(scope && "program_check() makes sure that values are visible");
  }
  return scope->nodes[value->index];
}

// A buffer is cut into the shards of the first value that it holds.
static void define(const Scope *scope, const Value *value, Node *node) {
  View *view = &node->view;
  view->shard_count = (int)max_i64(view->shard_count, value->shard_count);
  if (view->buffer && !view->buffer->shard_count) view->buffer->shard_count = value->shard_count;
  scope->nodes[value->index] = node;
}

// Needing the op's operands and results in memory keeps it unfused.
static void add_finite_check(Planner *planner, const Scope *scope, const Op *op) {
  const Kernel *kernel = finite_check_for(op, planner->options.stop);
  if (!kernel) return;
  Step *step = step_new(planner, STEP_KERNEL, op);
  step->kernel = kernel;
  for (int i = 0; i < op->operand_count + op->result_count; i++) {
    Value *value = i < op->operand_count ? op->operands[i] : op->results[i - op->operand_count];
    step_add_operand(planner, step, node_view(planner, look_up(scope, value)));
  }
  block_add(planner->block, step);
}

static Status *lower_once(Planner *planner, const Op *op, Node **operands, Node **results) {
  Signature signature;
  Node *known = reuse_find(planner, op, operands, &signature);
  if (known) {
    *results = known;
    return NULL;
  }
  Block *block = planner->block;
  planner->block = reuse_choose_block(planner, op, operands);
  TRY(lower_op(planner, op, operands, results));
  planner->block = block;
  reuse_remember(planner, &signature, results);
  return NULL;
}

// A pad that only feeds reduce_windows is then dropped, as a dead step.
static const Op *skip_pad(Planner *planner, const Scope *scope, const Op *op) {
  const Op *pad = op->code == OP_REDUCE_WINDOW ? op->operands[0]->op : NULL;
  if (!planner->rewrites || !pad || pad->code != OP_PAD) return op;
  const Op *absorbed = window_absorb_pad(planner->plan_arena, op, pad,
                                         node_constant(look_up(scope, pad->operands[1])),
                                         node_constant(look_up(scope, op->operands[1])));
  return absorbed ? absorbed : op;
}

static Status *inline_op(Planner *planner, const Scope *scope, const Op *op) {
  Node **operands = ARENA_ARRAY(planner->arena, Node *, op->operand_count + op->result_count);
  Node **results = operands + op->operand_count;
  for (int i = 0; i < op->operand_count; i++) {
    operands[i] = look_up(scope, op->operands[i]);
  }
  if (op->code == OP_CALL) {
    TRY(inline_region(planner, scope, op->regions[0], operands, results));
  } else if (op->code == OP_WHILE) {
    TRY(lower_while(planner, scope, op, operands, results));
  } else if (op->code == OP_CASE) {
    TRY(lower_case(planner, scope, op, operands, results));
  } else if (op->code == OP_MANUAL && planner->lineup->kind == LINEUP_MANUAL) {
    TRY(lower_nested_manual(planner, scope, op, operands, results));
  } else {
    TRY(op_blame(op, lower_once(planner, op, operands, results)));
  }
  for (int i = 0; i < op->result_count; i++) {
    define(scope, op->results[i], results[i]);
  }
  return NULL;
}

Status *inline_region(Planner *planner, const Scope *outer, const Region *region,
                      Node *const *arguments, Node **results) {
  Scope scope = {region, ARENA_ARRAY(planner->arena, Node *, region->value_count), outer};
  for (int i = 0; i < region->parameter_count; i++) {
    define(&scope, region->parameters[i], arguments[i]);
  }
  Location caller = planner->caller;
  const Op *const *subjects =
      planner->options.stop ? check_subjects(planner->plan_arena, region, caller) : NULL;
  for (int i = 0; i < region->op_count; i++) {
    planner->caller = region->ops[i]->location.file ? region->ops[i]->location : caller;
    planner->next = i + 1 < region->op_count ? region->ops[i + 1] : NULL;
    TRY(inline_op(planner, &scope, skip_pad(planner, &scope, region->ops[i])));
    if (subjects && subjects[i]) add_finite_check(planner, &scope, subjects[i]);
  }
  planner->caller = caller;
  for (int i = 0; i < region->result_count; i++) {
    results[i] = look_up(&scope, region->results[i]);
  }
  return NULL;
}

static View port_view(Planner *planner, Home home, int port, Shape shape) {
  View view = view_whole(planner, shape, buffer_new(planner, home, shape));
  view.buffer->port = port;
  return view;
}

Status *inline_entry_point(Planner *planner, const Region *main, const Port *parameters) {
  // The last step leads nowhere, and only keeps the results alive.
  Step *end = step_new(planner, STEP_LABEL, NULL);
  for (int i = 0; i < main->result_count; i++) {
    step_add_operand(planner, end, port_view(planner, HOME_RESULT, i, main->results[i]->shape));
  }
  Node **arguments = ARENA_ARRAY(planner->arena, Node *, main->parameter_count);
  for (int i = 0; i < main->parameter_count; i++) {
    Shape shape = main->parameters[i]->shape;
    TRY(numerics_check_type(planner->numerics, shape.type));
    View view = port_view(planner, HOME_ARGUMENT, i, shape);
    int alias = parameters ? parameters[i].aliased_result : -1;
    if (alias >= 0) view.buffer = end->operands[alias].buffer;
    arguments[i] = node_new(planner, view);
  }
  Node **results = ARENA_ARRAY(planner->arena, Node *, main->result_count);
  TRY(inline_region(planner, NULL, main, arguments, results));
  emit_moves(planner, end->operands, results, main->result_count);
  block_add(planner->block, end);
  return NULL;
}
