// Element by element, with no regard for speed.
#include "tests/simulator/kernels/indexing/arrays.h"

#include <math.h>
#include <string.h>

Index index_of(Shape shape, int64_t place) {
  Index index = {0};
  for (int i = shape.rank - 1; i >= 0; i--) {
    index.at[i] = place % shape.dims[i];
    place /= shape.dims[i];
  }
  return index;
}

Shape shape_of(ElementType type, int rank, const int64_t *dims) {
  return shape_from(type, ints_from(dims, rank));
}

Shape with_type(Shape shape, ElementType type) {
  shape.type = type;
  return shape;
}

Shape random_shape(Random *random, ElementType type, int rank, int64_t least, int64_t most) {
  Index dims = {0};
  for (int i = 0; i < rank; i++) {
    dims.at[i] = random_between(random, least, most);
  }
  return shape_of(type, rank, dims.at);
}

ElementType random_type(Random *random) {
  return PICK(random, TYPE_PRED, TYPE_S4, TYPE_U8, TYPE_BF16, TYPE_F32, TYPE_S64, TYPE_C128);
}

Index random_permutation(Random *random, int count) {
  Index order = {0};
  for (int i = 0; i < count; i++) {
    int64_t other = random_between(random, 0, i);
    order.at[i] = order.at[other];
    order.at[other] = i;
  }
  return order;
}

Array array_of_zeros(Shape shape) {
  return (Array){shape, arena_alloc(test_arena(), shape_bytes(shape) + 1, 1)};
}

Array array_from(Shape shape, const void *data) {
  Array array = array_of_zeros(shape);
  memcpy(array.data, data, shape_bytes(shape));
  return array;
}

static uint8_t byte_mask(ElementType type) {
  return type_table[type].bits < 8 ? (1 << type_table[type].bits) - 1 : 0xFF;
}

Array array_of_bits(Random *random, Shape shape) {
  Array array = array_of_zeros(shape);
  for (size_t i = 0, size = shape_bytes(shape); i < size; i++) {
    array.data[i] = random_bits(random) & byte_mask(shape.type);
  }
  return array;
}

Array array_between(Random *random, Shape shape, int64_t least, int64_t most) {
  Array array = array_of_zeros(shape);
  FOR_INDEX(index, shape) {
    array_set(array, index, (double)random_between(random, least, most));
  }
  return array;
}

uint8_t *array_at(Array array, Index index) {
  int64_t place = 0;
  for (int i = 0; i < array.shape.rank; i++) {
    if (index.at[i] < 0 || index.at[i] >= array.shape.dims[i]) cr_assert_fail("out of bounds");
    place = place * array.shape.dims[i] + index.at[i];
  }
  return array.data + place * type_bytes(array.shape.type);
}

double array_get(Array array, Index index) {
  return element_as_double(array.shape.type, array_at(array, index), 0);
}

void array_set(Array array, Index index, double value) {
  ElementType type = array.shape.type;
  uint64_t code;
  if (type == TYPE_F64) {
    memcpy(&code, &value, sizeof code);
  } else {
    code = type_is(type, CLASS_FLOAT) ? float_encode(type, value) : (uint64_t)(int64_t)value;
  }
  uint8_t *element = array_at(array, index);
  memcpy(element, &code, type_bytes(type));
  *element &= byte_mask(type);
}

void array_assign(Array target, Index target_index, Array source, Index source_index) {
  memcpy(array_at(target, target_index), array_at(source, source_index),
         type_bytes(source.shape.type));
}

Region *rule_region(Rule rule, const ElementType *types, int count) {
  static const OpCode codes[] = {
      [RULE_ADD] = OP_ADD,
      [RULE_MULTIPLY] = OP_MULTIPLY,
      [RULE_MAXIMUM] = OP_MAXIMUM,
      [RULE_MINIMUM] = OP_MINIMUM,
      [RULE_SUBTRACT_FROM_SECOND] = OP_SUBTRACT,
  };
  Region *region = build_function();
  for (int i = 0; i < 2 * count; i++) {
    build_parameter(region, SHAPE(types[i % count]));
  }
  for (int i = 0; i < count; i++) {
    Value *result = region->parameters[count + i];
    if (rule != RULE_SECOND) {
      result = build(region, codes[rule], result->shape, VALUES(result, region->parameters[i]),
                     NO_ATTRIBUTES);
    }
    build_return(region, VALUES(result));
  }
  return region;
}

void rule_apply(Rule rule, Array target, Index index, double value) {
  double old = array_get(target, index);
  switch (rule) {
    case RULE_ADD: value += old; break;
    case RULE_MULTIPLY: value *= old; break;
    case RULE_MAXIMUM: value = fmax(old, value); break;
    case RULE_MINIMUM: value = fmin(old, value); break;
    case RULE_SECOND: break;
    case RULE_SUBTRACT_FROM_SECOND: value -= old; break;
  }
  array_set(target, index, value);
}

// Adds a parameter that holds `array` in a random layout, and returns the view that undoes it.
static Value *build_view(Random *random, Region *main, Array array, Value *parameter, Index order,
                         const void **argument) {
  Shape shape = array.shape;
  int64_t flipped = random_between(random, -shape.rank - 1, shape.rank - 1);
  Array stored = array_of_zeros(parameter->shape);
  FOR_INDEX(index, shape) {
    Index place = {0};
    for (int i = 0; i < shape.rank; i++) {
      place.at[order.at[i]] = i == flipped ? shape.dims[i] - 1 - index.at[i] : index.at[i];
    }
    array_assign(stored, place, array, index);
  }
  *argument = stored.data;
  Value *view = build(main, OP_TRANSPOSE, shape, VALUES(parameter),
                      (OpAttributes){.dimensions = ints_from(order.at, shape.rank)});
  if (flipped < 0) return view;
  return build(main, OP_REVERSE, shape, VALUES(view), (OpAttributes){.dimensions = INTS(flipped)});
}

Status *case_run(Random *random, const Case *test, Array *results) {
  Region *main = build_function();
  Index orders[MAX_ARRAYS];
  for (int i = 0; test->operands[i].data; i++) {
    Shape shape = test->operands[i].shape;
    orders[i] = (Index){{0, 1, 2, 3, 4, 5, 6, 7}};
    if (PICK(random, false, true)) orders[i] = random_permutation(random, shape.rank);
    Index dims = {0};
    for (int k = 0; k < shape.rank; k++) {
      dims.at[orders[i].at[k]] = shape.dims[k];
    }
    build_parameter(main, shape_of(shape.type, shape.rank, dims.at));
  }
  const void *arguments[MAX_ARRAYS];
  Value *operands[MAX_ARRAYS] = {0};
  for (int i = 0; test->operands[i].data; i++) {
    operands[i] =
        build_view(random, main, test->operands[i], main->parameters[i], orders[i], &arguments[i]);
  }
  Op *op = build_op(main, test->code, operands, test->attributes);
  for (int i = 0; i < 2 && test->regions[i]; i++) {
    op_add_region(test_arena(), op, test->regions[i]);
  }
  void *outputs[MAX_ARRAYS];
  for (int i = 0; test->expected[i].data; i++) {
    build_return(main, VALUES(build_result(main, op, test->expected[i].shape)));
    results[i] = array_of_bits(random, test->expected[i].shape);
    outputs[i] = results[i].data;
  }
  return run_function(main, NUMERICS_EXACT, arguments, outputs);
}

void case_check(Random *random, const Case *test, int seed) {
  Array results[MAX_ARRAYS];
  ASSERT_OK(status_wrap(case_run(random, test, results), "seed %d", seed));
  for (int i = 0; test->expected[i].data; i++) {
    Shape shape = test->expected[i].shape;
    cr_assert(memcmp(results[i].data, test->expected[i].data, shape_bytes(shape)) == 0,
              "seed %d: result %d, %s, is wrong", seed, i, SHAPE_TEXT(shape));
  }
}
