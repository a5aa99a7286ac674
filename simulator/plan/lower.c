// Walks the program, inlining calls, and hands each op to whatever turns it into steps.
#include <assert.h>

#include "base/arithmetic.h"
#include "simulator/kernels/custom/check_subjects.h"
#include "simulator/kernels/custom/finite_check.h"
#include "simulator/kernels/indexing/padded_window.h"
#include "simulator/kernels/matrix/dot.h"
#include "simulator/kernels/planned.h"
#include "simulator/plan/planner.h"
#include "simulator/program/op_name.h"

static const Kernel *const kernels[OP_COUNT] = {
#define OP(code, stablehlo, hlo, attributes, operands, types, check, cost, kernel) \
  [OP_##code] = &kernel##_kernel,
#include "simulator/program/ops.def"
#undef OP
};

// The names in ops.def that stand for no kernel.
const Kernel elementwise_kernel = {0};
const Kernel planned_kernel = {0};
const Kernel unsupported_kernel = {0};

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

Status *numerics_check_type(Numerics numerics, ElementType type) {
  if (type != TYPE_C128 || numerics != NUMERICS_TPU) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT, "Element type C128 is not supported on TPU.");
}

// Lays out a new temporary so that `transposition` of it is dense.
static void permute_strides(Planner *planner, View *view, const Op *transposition) {
  int64_t dense[SHAPE_MAX_RANK];
  shape_row_major_strides(transposition->results[0]->shape, dense);
  int64_t *strides = ARENA_ARRAY(planner->plan_arena, int64_t, view->shape.rank);
  for (int i = 0; i < view->shape.rank; i++) {
    strides[transposition->attributes.dimensions.at[i]] = dense[i];
  }
  view->strides = strides;
}

static Step *add_kernel_step(Planner *planner, const Op *op, const Kernel *kernel,
                             Node *const *operands, Node **results) {
  Step *step = step_new(planner, STEP_KERNEL, op);
  step->kernel = kernel;
  for (int i = 0; i < op->operand_count; i++) {
    step_add_operand(planner, step, node_view(planner, operands[i]));
  }
  int updated = kernel->traits & KERNEL_UPDATES ? op->result_count : 0;
  for (int i = 0; i < op->operand_count; i++) {
    View *operand = &step->operands[i];
    if (i < updated) fuse_close_readers(planner, operand->buffer);
    if (i < updated || !(kernel->traits & KERNEL_STRIDED || view_is_dense(operand))) {
      *operand = emit_temporary_copy(planner, *operand);
    }
  }
  for (int i = 0; i < op->result_count; i++) {
    View result = i < updated ? step->operands[i] : view_temporary(planner, op->results[i]->shape);
    step_add_result(planner, step, result);
    results[i] = node_new(planner, result);
  }
  block_add(planner->block, step);
  return step;
}

// Whether a view leaves the elements in their order, as a reshape does.
static bool only_reshapes(const Op *op) {
  Shape from = op->operands[0]->shape;
  Shape to = op->results[0]->shape;
  if (op->code == OP_REVERSE || shape_elements(from) != shape_elements(to)) return false;
  if (op->code == OP_RESHAPE || op->code == OP_SLICE) return true;
  Ints dimensions = op->attributes.dimensions;
  int64_t last = -1;
  for (int i = 0; i < dimensions.count; i++) {
    if ((op->code == OP_TRANSPOSE ? to : from).dims[i] == 1) continue;
    if (dimensions.at[i] < last) return false;
    last = dimensions.at[i];
  }
  return true;
}

static Node *lower_view(Planner *planner, const Op *op, Node *operand) {
  if (only_reshapes(op)) return node_reshape(planner, operand, op->results[0]->shape);
  return node_new(planner, view_through(planner, op, node_view(planner, operand)));
}

// What follows a barrier is never taken for what precedes it. Rematerialisation relies on that.
static void lower_identity(Planner *planner, const Op *op, Node *const *operands, Node **results) {
  for (int i = 0; i < op->result_count; i++) {
    results[i] = operands[i];
    results[i]->number = ++planner->node_count;
  }
}

// A map is a fusion as it stands.
static void lower_map(Planner *planner, const Op *op, Node *const *operands, Node **results) {
  Op *fusion = arena_copy(planner->plan_arena, op, 1, sizeof *op);
  fusion->code = OP_FUSION;
  fusion->attributes.dimensions = (Ints){0};
  add_kernel_step(planner, op, &fusion_kernel, operands, results)->op = fusion;
}

static bool is_pointless(const Op *op) {
  const Kernel *kernel = kernels[op->code];
  if (kernel == &unsupported_kernel || kernel->traits & KERNEL_HAS_EFFECTS) return false;
  for (int i = 0; i < op->result_count; i++) {
    if (shape_bytes(op->results[i]->shape) > 0) return false;
  }
  return true;
}

// Converts an operand of a dot to the bf16 that the dot would round it to, where that is nearly
// free: in the fusion that computes it, or once before a loop. Returns what the dot should read.
static Node *round_in_advance(Planner *planner, Node *operand) {
  static const Op convert = {.code = OP_CONVERT, .operand_count = 1};
  if (operand->rounded && block_reaches(planner, operand->rounded)) return operand->rounded;
  Block *block = planner->block;
  Shape shape = {TYPE_BF16, operand->view.shape.rank, operand->view.shape.dims};
  Node *rounded = fuse_beside(planner, &convert, shape, operand);
  if (!rounded && block->is_loop && operand->block->depth < block->depth) {
    View view = node_view(planner, operand);
    planner->block = block->outer;
    if (view_is_dense(&view)) rounded = fuse_elementwise(planner, &convert, shape, &operand);
    planner->block = block;
  }
  operand->rounded = rounded;
  return rounded ? rounded : operand;
}

static void lower_kernel(Planner *planner, const Op *op, const Op *next, Node **operands,
                         Node **results) {
  for (int i = 0; op->code == OP_DOT && planner->rewrites && i < op->operand_count; i++) {
    if (!dot_rounds_operand(op, planner->numerics, i)) continue;
    operands[i] = round_in_advance(planner, operands[i]);
  }
  Step *step = add_kernel_step(planner, op, kernels[op->code], operands, results);
  if (!(step->kernel->traits & KERNEL_ANY_ORDER) || !next) return;
  if (next->code != OP_TRANSPOSE || next->operands[0] != op->results[0]) return;
  permute_strides(planner, step->results, next);
  results[0]->view = step->results[0];
}

// Any op but those of control flow. `next` follows it in its region, and may be NULL.
static Status *lower_plain_op(Planner *planner, const Op *op, const Op *next, Node **operands,
                              Node **results) {
  for (int i = 0; i < op->result_count; i++) {
    TRY(numerics_check_type(planner->numerics, op->results[i]->shape.type));
  }
  if (is_pointless(op)) {
    for (int i = 0; i < op->result_count; i++) {
      results[i] = node_empty(planner, op->results[i]->shape);
    }
    return NULL;
  }
  const Kernel *kernel = kernels[op->code];
  if (kernel == &unsupported_kernel) {
    return status_new(STATUS_UNIMPLEMENTED, "the simulator cannot run this op");
  }
  if (kernel == &elementwise_kernel) return lower_elementwise(planner, op, operands, results);
  if (op->code == OP_DOT && planner->rewrites && dot_only_multiplies(op)) {
    return lower_outer_product(planner, op, operands, results);
  }
  switch (op->code) {
    case OP_CONSTANT:
      *results =
          node_new(planner, view_constant(planner, op->results[0]->shape, op->attributes.literal));
      break;
    case OP_IOTA: *results = lower_iota(planner, op); break;
    case OP_BROADCAST:
    case OP_RESHAPE:
    case OP_REVERSE:
    case OP_SLICE:
    case OP_TRANSPOSE: *results = lower_view(planner, op, *operands); break;
    case OP_IDENTITY: lower_identity(planner, op, operands, results); break;
    case OP_MAP: lower_map(planner, op, operands, results); break;
    case OP_REDUCE: return lower_reduce(planner, op, operands, results);
    default: lower_kernel(planner, op, next, operands, results); break;
  }
  return NULL;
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

static Status *lower_once(Planner *planner, const Op *op, const Op *next, Node **operands,
                          Node **results) {
  Signature signature;
  Node *known = reuse_find(planner, op, operands, &signature);
  if (known) {
    *results = known;
    return NULL;
  }
  Block *block = planner->block;
  planner->block = reuse_choose_block(planner, op, operands);
  TRY(lower_plain_op(planner, op, next, operands, results));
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

static Status *lower_op(Planner *planner, const Scope *scope, const Op *op, const Op *next) {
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
    TRY(op_blame(op, lower_once(planner, op, next, operands, results)));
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
    const Op *next = i + 1 < region->op_count ? region->ops[i + 1] : NULL;
    TRY(lower_op(planner, &scope, skip_pad(planner, &scope, region->ops[i]), next));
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

Status *lower_entry_point(Planner *planner, const Region *main, const Port *parameters) {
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
