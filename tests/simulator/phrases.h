// Short ways to write the ops that the tests of the planner and the kernels use most.
#pragma once

#include "tests/support/assertions.h"
#include "tests/support/builder.h"

static inline Value *binary(Region *region, OpCode code, Value *a, Value *b) {
  return build(region, code, a->shape, VALUES(a, b), NO_ATTRIBUTES);
}

static inline Value *less(Region *region, Value *a, Value *b) {
  return build(region, OP_COMPARE, (Shape){TYPE_PRED, a->shape.rank, a->shape.dims}, VALUES(a, b),
               (OpAttributes){.compare = {DIRECTION_LT}});
}

static inline Value *integer(Region *region, int32_t value) {
  return build_constant(region, SHAPE(TYPE_S32), &value);
}

static inline Value *along(Region *region, OpCode code, Shape shape, Value *x, Ints dimensions) {
  return build(region, code, shape, VALUES(x), (OpAttributes){.dimensions = dimensions});
}

static inline Value *splat(Region *region, Shape shape, int32_t value) {
  return along(region, OP_BROADCAST, shape, integer(region, value), INTS());
}

static inline Value *reduce(Region *region, Region *reducer, Shape shape, Value *x, Value *initial,
                            Ints dimensions) {
  Op *op =
      build_op(region, OP_REDUCE, VALUES(x, initial), (OpAttributes){.dimensions = dimensions});
  op_add_region(test_arena(), op, reducer);
  return build_result(region, op, shape);
}

// With a parameter for each of `values`. Without a `parent` it is a function.
static inline Region *region_like(const Region *parent, Value *const *values) {
  Region *region = region_new(test_arena(), parent);
  for (; *values; values++) {
    build_parameter(region, (*values)->shape);
  }
  return region;
}

// while (state[0] < limit) state = body(state)
static inline Op *count_to(Region *region, Value *const *state, int32_t limit, Region *body) {
  Region *condition = region_like(NULL, state);
  Value *go_on = less(condition, condition->parameters[0], integer(condition, limit));
  Op *op = build_op(region, OP_WHILE, state, NO_ATTRIBUTES);
  op_add_region(test_arena(), op, build_return(condition, VALUES(go_on)));
  op_add_region(test_arena(), op, body);
  for (; *state; state++) {
    build_result(region, op, (*state)->shape);
  }
  return op;
}

static inline Value *next_count(Region *body) {
  return binary(body, OP_ADD, body->parameters[0], integer(body, 1));
}
