// Finds cheaper ways to compute element-wise ops and reductions. None of them changes a value,
// except that an op which goes can no longer flush a subnormal number.
#include <math.h>

#include "simulator/kernels/elementwise/formula.h"
#include "simulator/plan/rules.h"

// Below this many elements, a step of its own costs more than computing the same thing repeatedly.
enum { FEWEST_SHRUNK_ELEMENTS = 512 };

const void *node_constant(const Node *node) {
  const View *view = &node->view;
  if (!view->buffer || view->buffer->home != HOME_CONSTANT || !view_is_splat(view)) return NULL;
  return (const char *)view->buffer->constant + view->offset * type_bytes(view->shape.type);
}

typedef struct Folding {
  const Formula *formula;
  void *value;
} Folding;

static Status *evaluate_once(void *context, UNUSED int64_t index, void *scratch) {
  const Folding *folding = context;
  formula_begin(folding->formula, scratch, 1);
  formula_run(folding->formula, scratch, 1, NULL, &folding->value);
  return NULL;
}

// Computes an op on constant scalars now.
static Status *fold(Planner *planner, const Op *op, Shape shape, Node **operands, Node **result) {
  Arena *arena = planner->arena;
  Region *region = region_new(arena, NULL);
  Value *constants[ELEMENTWISE_MAX_OPERANDS];
  for (int i = 0; i < op->operand_count; i++) {
    constants[i] = outline_constant(arena, region, operands[i]);
  }
  Op *scalar_op = outline_op(arena, region, op, shape.type);
  for (int i = 0; i < op->operand_count; i++) {
    op_add_operand(arena, scalar_op, constants[i]);
  }
  region_add_result(arena, region, scalar_op->results[0]);
  const Formula *formula = NULL;
  TRY(formula_compile(arena, region, &formula));
  void *value = arena_alloc(planner->plan_arena, 1, type_bytes(shape.type));
  TRY(pool_for(NULL, 1, formula_scratch_bytes(formula), evaluate_once, &(Folding){formula, value}));
  *result = node_new(planner, view_constant(planner, shape, (Literal){value, .splat = true}));
  return NULL;
}

// Whether `node` is a constant that, as the second operand of `code`, leaves the first as it is.
static bool is_neutral(OpCode code, const Node *node) {
  ElementType type = node->view.shape.type;
  if (!node_constant(node) || !type_is(type, CLASS_INTEGER | CLASS_FLOAT)) return false;
  double value = element_as_double(type, node_constant(node), 0);
  switch (code) {
    case OP_ADD: return value == 0 && (type_is(type, CLASS_INTEGER) || signbit(value));
    case OP_DIVIDE:
    case OP_MULTIPLY:
    case OP_POWER: return value == 1;
    case OP_MAXIMUM: return value == -INFINITY;
    case OP_MINIMUM: return value == INFINITY;
    case OP_OR:
    case OP_XOR: return value == 0;
    default: return false;
  }
}

// The operand that the op gives back unchanged, or NULL.
static Node *find_unchanged(const Op *op, Shape shape, Node **operands) {
  OpCode code = op->code;
  if (code == OP_CONVERT) return operands[0]->view.shape.type == shape.type ? operands[0] : NULL;
  if (code == OP_SELECT) {
    const uint8_t *condition = node_constant(operands[0]);
    return condition ? operands[*condition ? 1 : 2] : NULL;
  }
  if (op->operand_count != 2) return NULL;
  if (is_neutral(code, operands[1])) return operands[0];
  return op_is_commutative(code) && is_neutral(code, operands[0]) ? operands[1] : NULL;
}

// The shape with a size of 1 for each dimension along which every operand repeats itself.
static Shape shrunk_shape(Planner *planner, Shape shape, Node **operands, int count) {
  for (int i = 0; i < count; i++) {
    if (!operands[i]->view.buffer) return shape;
  }
  int64_t *dims = ARENA_ARRAY(planner->plan_arena, int64_t, shape.rank);
  for (int axis = 0; axis < shape.rank; axis++) {
    dims[axis] = 1;
    for (int i = 0; i < count; i++) {
      if (operands[i]->view.strides[axis] != 0) dims[axis] = shape.dims[axis];
    }
  }
  return (Shape){shape.type, shape.rank, dims};
}

// An op on broadcasts is the broadcast of a smaller op.
static Node *fuse_before_broadcast(Planner *planner, const Op *op, Shape shape, Node **operands) {
  Shape shrunk = shrunk_shape(planner, shape, operands, op->operand_count);
  int64_t all = shape_elements(shape);
  int64_t distinct = shape_elements(shrunk);
  if (distinct == all || (distinct > 1 && all < FEWEST_SHRUNK_ELEMENTS)) {
    return fuse_elementwise(planner, op, shape, operands);
  }
  for (int i = 0; i < op->operand_count; i++) {
    operands[i] = node_new(planner, operands[i]->view);
    operands[i]->view.shape.dims = shrunk.dims;
  }
  View view = node_view(planner, fuse_elementwise(planner, op, shrunk, operands));
  return node_new(planner, view_stretch(planner, view, shape));
}

Status *simplify_elementwise(Planner *planner, const Op *op, Shape shape, Node *const *given,
                             Node **result) {
  Node *operands[ELEMENTWISE_MAX_OPERANDS] = {0};
  bool constant = true;
  for (int i = 0; i < op->operand_count; i++) {
    operands[i] = given[i];
    constant &= node_constant(given[i]) != NULL;
    if (given[i]->view.shape.rank == shape.rank) continue;
    // A scalar of a select or a clamp.
    Shape spread = {given[i]->view.shape.type, shape.rank, shape.dims};
    operands[i] = node_new(planner, view_splat(node_view(planner, given[i]), spread));
  }
  if (constant) return fold(planner, op, shape, operands, result);
  if (!planner->rewrites) {
    *result = fuse_elementwise(planner, op, shape, operands);
    return NULL;
  }
  *result = find_unchanged(op, shape, operands);
  if (*result) return NULL;
  const int64_t *ramp = ramp_of(planner, op, shape, operands);
  *result = ramp ? ramp_simplify(planner, op, shape, ramp) : NULL;
  if (!*result) *result = fuse_before_broadcast(planner, op, shape, operands);
  (*result)->ramp = ramp;
  return NULL;
}

Status *lower_elementwise(Planner *planner, const Op *op, Node *const *operands, Node **result) {
  return simplify_elementwise(planner, op, op->results[0]->shape, operands, result);
}

// The gradient of a broadcast often reduces dimensions of size 1, which is an element-wise op.
Status *lower_reduce(Planner *planner, const Op *op, Node *const *operands, Node **results) {
  Shape shape = op->results[0]->shape;
  OpCode combiner = region_combiner(op->regions[0]);
  if (!planner->rewrites || combiner == OP_UNKNOWN ||
      shape_elements(shape) != shape_elements(op->operands[0]->shape)) {
    fuse_reduce(planner, op, operands, results);
    return NULL;
  }
  Op *combine = ARENA_NEW(planner->plan_arena, Op);
  *combine = (Op){.code = combiner, .operand_count = 2, .location = op->location};
  Node *pair[] = {operands[1], node_reshape(planner, operands[0], shape)};
  return simplify_elementwise(planner, combine, shape, pair, results);
}
