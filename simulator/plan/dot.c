// Hands to fusions what they do better than a dot: rounding operands, and products without sums.
#include "simulator/kernels/matrix/dot.h"

#include "simulator/plan/rules.h"

// A dot that sums nothing, such as the gradient for one example, is an element-wise op and can
// fuse.
static bool only_multiplies(const Op *op) {
  const Dot *dot = &op->attributes.dot;
  ElementType type = op->results[0]->shape.type;
  bool is_plain = dot->algorithm == DOT_UNSET && type_is(type, CLASS_FLOAT) &&
                  op->operands[0]->shape.type == type && op->operands[1]->shape.type == type;
  for (int i = 0; i < dot->lhs_contracting.count; i++) {
    is_plain &= op->operands[0]->shape.dims[dot->lhs_contracting.at[i]] == 1;
  }
  return is_plain;
}

// The result has the dimensions of the batch, and then those that each operand keeps.
static Status *lower_outer_product(Planner *planner, const Op *op, Node *const *operands,
                                   Node **result) {
  const Dot *dot = &op->attributes.dot;
  Shape shape = op->results[0]->shape;
  Node *factors[2];
  for (int side = 0, next = dot->lhs_batch.count; side < 2; side++) {
    Ints batch = side == 0 ? dot->lhs_batch : dot->rhs_batch;
    Ints contracting = side == 0 ? dot->lhs_contracting : dot->rhs_contracting;
    View view = node_view(planner, operands[side]);
    int64_t *strides = ARENA_ARRAY(planner->plan_arena, int64_t, shape.rank);
    for (int i = 0; i < batch.count; i++) {
      strides[i] = view.strides[batch.at[i]];
    }
    for (int i = 0; i < view.shape.rank; i++) {
      if (ints_contain(batch, i) || ints_contain(contracting, i)) continue;
      strides[next++] = view.strides[i];
    }
    view.shape = shape;
    view.strides = strides;
    factors[side] = node_new(planner, view);
  }
  Op *multiply = ARENA_NEW(planner->plan_arena, Op);
  *multiply = (Op){.code = OP_MULTIPLY, .operand_count = 2, .location = op->location};
  return simplify_elementwise(planner, multiply, shape, factors, result);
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

Status *lower_product(Planner *planner, const Op *op, Node *const *operands, Node **result) {
  if (!planner->rewrites) return lower_kernel(planner, op, operands, result);
  if (only_multiplies(op)) return lower_outer_product(planner, op, operands, result);
  Node *factors[2];
  for (int i = 0; i < 2; i++) {
    bool rounds = dot_rounds_operand(op, planner->numerics, i);
    factors[i] = rounds ? round_in_advance(planner, operands[i]) : operands[i];
  }
  return lower_kernel(planner, op, factors, result);
}
