// Iotas, and the integers that are computed from them.
//
// A ramp is an array whose elements are a weighted sum of their indices. Random number generators
// build their counters that way, in 64 bits, only to arrive at each element's position. A fusion
// can count positions without reading any memory.
#include "simulator/kernels/planned.h"
#include "simulator/plan/rules.h"

// Shorter lines are cheaper to read than to count.
enum { FEWEST_COUNTED_ELEMENTS = 1024 };

// No weight or element of a ramp is larger, so nothing here overflows.
#define RAMP_LIMIT INT32_MAX

static bool may_be_ramp(Shape shape) {
  return type_is(shape.type, CLASS_INTEGER) && type_bytes(shape.type) >= sizeof(int32_t) &&
         shape_elements(shape) <= RAMP_LIMIT;
}

static int64_t largest_element(Shape shape, const int64_t *ramp) {
  int64_t largest = 0;
  for (int i = 0; i < shape.rank; i++) {
    largest += (shape.dims[i] - 1) * ramp[i];
  }
  return largest;
}

static bool counts_positions(Shape shape, const int64_t *ramp) {
  int64_t elements = shape_elements(shape);
  return elements >= FEWEST_COUNTED_ELEMENTS && elements <= RAMP_LIMIT &&
         tensor_is_dense(&(Tensor){.shape = shape, .strides = ramp});
}

static Node *fuse_positions(Planner *planner, const Op *source, Shape shape) {
  Op *op = ARENA_NEW(planner->plan_arena, Op);
  *op = (Op){.code = OP_IOTA, .location = source->location};
  return fuse_elementwise(planner, op, shape, NULL);
}

// Only one line of it is computed.
static Node *broadcast_line(Planner *planner, const Op *op) {
  Shape shape = op->results[0]->shape;
  const int64_t *dimension = &op->attributes.dimension;
  View line = view_temporary(planner, (Shape){shape.type, 1, &shape.dims[*dimension]});
  Step *step = step_new(planner, STEP_KERNEL, op);
  step->kernel = &iota_kernel;
  step_add_result(planner, step, line);
  block_add(planner->block, step);
  return node_new(planner, view_broadcast(planner, line, shape, (Ints){dimension, 1}));
}

Status *lower_iota(Planner *planner, const Op *op, UNUSED Node *const *operands, Node **result) {
  Shape shape = op->results[0]->shape;
  int64_t *ramp = ARENA_ARRAY(planner->arena, int64_t, shape.rank);
  ramp[op->attributes.dimension] = 1;
  *result = counts_positions(shape, ramp) ? fuse_positions(planner, op, shape)
                                          : broadcast_line(planner, op);
  if (may_be_ramp(shape)) (*result)->ramp = ramp;
  return NULL;
}

// -1 unless `node` is a constant from 0 to RAMP_LIMIT.
static int64_t modest_constant(const Node *node) {
  if (!node_constant(node)) return -1;
  int64_t value = element_as_integer(node->view.shape.type, node_constant(node), 0);
  return value >= 0 && value <= RAMP_LIMIT ? value : -1;
}

// `first` times `factor`, plus `second` unless that is NULL. NULL if the result is no ramp.
static const int64_t *combine(Planner *planner, Shape shape, const int64_t *first, int64_t factor,
                              const int64_t *second) {
  if (!first || factor < 0) return NULL;
  int64_t *ramp = ARENA_ARRAY(planner->arena, int64_t, shape.rank);
  for (int i = 0; i < shape.rank; i++) {
    ramp[i] = first[i] * factor + (second ? second[i] : 0);
    if (ramp[i] > RAMP_LIMIT) return NULL;
  }
  return largest_element(shape, ramp) <= RAMP_LIMIT ? ramp : NULL;
}

const int64_t *ramp_of(Planner *planner, const Op *op, Shape shape, Node *const *operands) {
  const Node *a = operands[0];
  const Node *b = operands[op->operand_count > 1];
  if ((!a->ramp && !b->ramp) || !may_be_ramp(shape)) return NULL;
  switch (op->code) {
    case OP_ADD: return b->ramp ? combine(planner, shape, a->ramp, 1, b->ramp) : NULL;
    case OP_CONVERT: return a->ramp;
    case OP_MULTIPLY:
      return combine(planner, shape, a->ramp ? a->ramp : b->ramp, modest_constant(a->ramp ? b : a),
                     NULL);
    case OP_SHIFT_RIGHT_LOGICAL:
      return modest_constant(b) >= 31 ? combine(planner, shape, a->ramp, 0, NULL) : NULL;
    default: return NULL;
  }
}

Node *ramp_simplify(Planner *planner, const Op *op, Shape shape, const int64_t *ramp) {
  static const uint64_t zero;
  if (counts_positions(shape, ramp)) return fuse_positions(planner, op, shape);
  if (largest_element(shape, ramp) > 0) return NULL;
  return node_new(planner, view_constant(planner, shape, (Literal){&zero, .splat = true}));
}
