// Interprets the ops that differential_test.c writes.
#include "tests/simulator/plan/evaluate.h"

#include <assert.h>
#include <string.h>

#include "base/arithmetic.h"

enum { MAX_RANK = 4 };

typedef struct Frame {
  const Region *region;
  const int32_t **values;
  const struct Frame *outer;
} Frame;

static void run(const Frame *outer, const Region *region, const int32_t *const *arguments,
                const int32_t **results);

static const int32_t *look_up(const Frame *frame, const Value *value) {
  assert(frame);
  return frame->region == value->region ? frame->values[value->index]
                                        : look_up(frame->outer, value);
}

static void advance(Shape shape, int64_t *index) {
  for (int i = shape.rank - 1; i >= 0 && ++index[i] == shape.dims[i]; i--) {
    index[i] = 0;
  }
}

static int64_t offset_of(Shape shape, const int64_t *index) {
  int64_t offset = 0;
  for (int i = 0; i < shape.rank; i++) {
    offset = offset * shape.dims[i] + index[i];
  }
  return offset;
}

static int32_t combine(OpCode code, int32_t a, int32_t b) {
  switch (code) {
    case OP_ADD: return (int32_t)((uint32_t)a + (uint32_t)b);
    case OP_SUBTRACT: return (int32_t)((uint32_t)a - (uint32_t)b);
    case OP_MULTIPLY: return (int32_t)((uint32_t)a * (uint32_t)b);
    case OP_MAXIMUM: return a > b ? a : b;
    case OP_DIVIDE: return b == 0 ? -1 : (int32_t)((int64_t)a / b);
    case OP_REMAINDER: return b == 0 ? a : (int32_t)((int64_t)a % b);
    case OP_SHIFT_RIGHT_LOGICAL: return (uint32_t)b < 32 ? (int32_t)((uint32_t)a >> b) : 0;
    case OP_COMPARE: return a < b;
    default: return a ^ b;
  }
}

static int32_t updated_element(const Op *op, const int32_t *const *in, const int64_t *index,
                               int64_t position) {
  Shape block = op->operands[1]->shape;
  int64_t within[MAX_RANK];
  for (int i = 0; i < block.rank; i++) {
    within[i] = index[i] - clamp_i64(*in[2 + i], 0, op->results[0]->shape.dims[i] - block.dims[i]);
    if (within[i] < 0 || within[i] >= block.dims[i]) return in[0][position];
  }
  return in[1][offset_of(block, within)];
}

// Of an op that only moves the elements of its operands.
static int32_t moved_element(const Op *op, const int32_t *const *in, const int64_t *index) {
  const OpAttributes *attributes = &op->attributes;
  Shape from = op->operands[0]->shape;
  int64_t source[MAX_RANK];
  memcpy(source, index, sizeof source);
  for (int i = 0; i < from.rank; i++) {
    if (op->code == OP_TRANSPOSE) source[attributes->dimensions.at[i]] = index[i];
    if (op->code == OP_SLICE) source[i] += attributes->slice.starts.at[i];
    if (op->code == OP_BROADCAST) source[i] = index[attributes->dimensions.at[i]] % from.dims[i];
    if (op->code == OP_DYNAMIC_SLICE) {
      source[i] += clamp_i64(*in[1 + i], 0, from.dims[i] - op->results[0]->shape.dims[i]);
    }
  }
  if (op->code != OP_CONCATENATE) return in[0][offset_of(from, source)];
  int64_t operand = source[attributes->dimension] / from.dims[attributes->dimension];
  source[attributes->dimension] %= from.dims[attributes->dimension];
  return in[operand][offset_of(from, source)];
}

static int32_t element(const Op *op, const int32_t *const *in, const int64_t *index,
                       int64_t position) {
  switch (op->code) {
    case OP_CONSTANT: return *(const int32_t *)op->attributes.literal.data;
    case OP_IOTA: return (int32_t)index[op->attributes.dimension];
    case OP_IDENTITY:
    case OP_RESHAPE: return in[0][position];
    case OP_REDUCE: return *in[1];
    case OP_SELECT: return in[in[0][position] ? 1 : 2][position];
    case OP_DYNAMIC_UPDATE_SLICE: return updated_element(op, in, index, position);
    case OP_BROADCAST:
    case OP_CONCATENATE:
    case OP_DYNAMIC_SLICE:
    case OP_SLICE:
    case OP_TRANSPOSE: return moved_element(op, in, index);
    default: return combine(op->code, in[0][position], in[1][position]);
  }
}

static void add_to_totals(const Op *op, const int32_t *elements, int32_t *totals) {
  Shape shape = op->operands[0]->shape;
  int64_t index[MAX_RANK] = {0};
  for (int64_t i = 0, count = shape_elements(shape); i < count; i++, advance(shape, index)) {
    int64_t total = 0;
    for (int axis = 0; axis < shape.rank; axis++) {
      if (ints_contain(op->attributes.dimensions, axis)) continue;
      total = total * shape.dims[axis] + index[axis];
    }
    totals[total] = combine(op->regions[0]->ops[0]->code, totals[total], elements[i]);
  }
}

static const int32_t *compute(const Op *op, const int32_t *const *in) {
  Shape shape = op->results[0]->shape;
  int32_t *out = ARENA_ARRAY(test_arena(), int32_t, shape_elements(shape));
  int64_t index[MAX_RANK] = {0};
  for (int64_t i = 0, count = shape_elements(shape); i < count; i++, advance(shape, index)) {
    out[i] = element(op, in, index, i);
  }
  if (op->code == OP_REDUCE) add_to_totals(op, in[0], out);
  return out;
}

static void run_op(const Frame *frame, const Op *op, const int32_t **out) {
  const int32_t **in = ARENA_ARRAY(test_arena(), const int32_t *, op->operand_count);
  for (int i = 0; i < op->operand_count; i++) {
    in[i] = look_up(frame, op->operands[i]);
  }
  if (op->code == OP_WHILE) {
    memcpy(out, in, op->result_count * sizeof *out);
    for (run(frame, op->regions[0], out, in); **in; run(frame, op->regions[0], out, in)) {
      run(frame, op->regions[1], out, out);
    }
  } else if (op->code == OP_CASE) {
    bool is_pred = op->operands[0]->shape.type == TYPE_PRED;
    run(frame, op->regions[is_pred ? !*in[0] : *in[0] != 0], in, out);
  } else {
    *out = compute(op, in);
  }
}

static void run(const Frame *outer, const Region *region, const int32_t *const *arguments,
                const int32_t **results) {
  Frame frame = {region, ARENA_ARRAY(test_arena(), const int32_t *, region->value_count), outer};
  memcpy(frame.values, arguments, region->parameter_count * sizeof *arguments);
  for (int i = 0; i < region->op_count; i++) {
    run_op(&frame, region->ops[i], &frame.values[region->ops[i]->results[0]->index]);
  }
  for (int i = 0; i < region->result_count; i++) {
    results[i] = look_up(&frame, region->results[i]);
  }
}

void evaluate(const Region *function, const int32_t *const *arguments, const int32_t **results) {
  run(NULL, function, arguments, results);
}
