// Turns one op into nodes and steps, by the rule that rules.c has for it.
#include "simulator/plan/rules.h"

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

Status *lower_kernel(Planner *planner, const Op *op, Node *const *operands, Node **results) {
  Step *step = add_kernel_step(planner, op, op_rule(op->code).kernel, operands, results);
  const Op *next = planner->next;
  if (step->kernel->traits & KERNEL_ANY_ORDER && next && next->code == OP_TRANSPOSE &&
      next->operands[0] == op->results[0]) {
    permute_strides(planner, step->results, next);
    results[0]->view = step->results[0];
  }
  return NULL;
}

Status *lower_constant(Planner *planner, const Op *op, UNUSED Node *const *operands,
                       Node **result) {
  *result =
      node_new(planner, view_constant(planner, op->results[0]->shape, op->attributes.literal));
  return NULL;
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

Status *lower_view(Planner *planner, const Op *op, Node *const *operands, Node **result) {
  if (only_reshapes(op)) {
    *result = node_reshape(planner, *operands, op->results[0]->shape);
  } else {
    *result = node_new(planner, view_through(planner, op, node_view(planner, *operands)));
  }
  return NULL;
}

// What follows a barrier is never taken for what precedes it. Rematerialisation relies on that.
Status *lower_identity(Planner *planner, const Op *op, Node *const *operands, Node **results) {
  for (int i = 0; i < op->result_count; i++) {
    results[i] = operands[i];
    results[i]->number = ++planner->node_count;
  }
  return NULL;
}

// A map is a fusion as it stands.
Status *lower_map(Planner *planner, const Op *op, Node *const *operands, Node **results) {
  Op *fusion = arena_copy(planner->plan_arena, op, 1, sizeof *op);
  fusion->code = OP_FUSION;
  fusion->attributes.dimensions = (Ints){0};
  add_kernel_step(planner, op, &fusion_kernel, operands, results)->op = fusion;
  return NULL;
}

static bool gives_no_bytes(const Op *op) {
  for (int i = 0; i < op->result_count; i++) {
    if (shape_bytes(op->results[i]->shape) > 0) return false;
  }
  return true;
}

Status *lower_op(Planner *planner, const Op *op, Node *const *operands, Node **results) {
  for (int i = 0; i < op->result_count; i++) {
    TRY(numerics_check_type(planner->numerics, op->results[i]->shape.type));
  }
  OpRule rule = op_rule(op->code);
  if (rule.kernel == &unsupported_kernel) {
    return status_new(STATUS_UNIMPLEMENTED, "the simulator cannot run this op");
  }
  if (rule.kernel->traits & KERNEL_HAS_EFFECTS || !gives_no_bytes(op)) {
    return rule.lower(planner, op, operands, results);
  }
  for (int i = 0; i < op->result_count; i++) {
    results[i] = node_empty(planner, op->results[i]->shape);
  }
  return NULL;
}
