// Builds the arrays of arrays.h, and reads them back the slow way.
#include "tests/simulator/kernels/matrix/arrays.h"

#include <math.h>
#include <string.h>

#include "base/arithmetic.h"
#include "tests/support/assertions.h"

int64_t *random_permutation(Random *random, int count) {
  int64_t *order = ARENA_ARRAY(test_arena(), int64_t, count);
  for (int i = 0; i < count; i++) {
    int64_t other = random_between(random, 0, i);
    order[i] = order[other];
    order[other] = i;
  }
  return order;
}

const ElementType *random_types(Random *random) {
  static const ElementType triples[][3] = {
      {TYPE_F32, TYPE_F32, TYPE_F32},
      {TYPE_F64, TYPE_F64, TYPE_F64},
      {TYPE_BF16, TYPE_BF16, TYPE_BF16},
      {TYPE_BF16, TYPE_F32, TYPE_F32},
      {TYPE_F16, TYPE_F16, TYPE_F64},
      {TYPE_F32, TYPE_F32, TYPE_F16},
      {TYPE_F8E4M3FN, TYPE_F8E5M2, TYPE_F32},
      {TYPE_F4E2M1FN, TYPE_F4E2M1FN, TYPE_BF16},
      {TYPE_C64, TYPE_C64, TYPE_C64},
      {TYPE_C128, TYPE_C128, TYPE_C128},
      {TYPE_F32, TYPE_C64, TYPE_C64},
      {TYPE_S4, TYPE_S4, TYPE_F32},
      {TYPE_S8, TYPE_S8, TYPE_S8},
      {TYPE_S8, TYPE_U8, TYPE_S32},
      {TYPE_S4, TYPE_S4, TYPE_S4},
      {TYPE_U2, TYPE_S2, TYPE_S16},
      {TYPE_S32, TYPE_S32, TYPE_S32},
      {TYPE_U32, TYPE_S32, TYPE_S64},
      {TYPE_U64, TYPE_U64, TYPE_U64},
      {TYPE_PRED, TYPE_PRED, TYPE_PRED},
  };
  return triples[random_between(random, 0, 3) ? random_between(random, 0, COUNT_OF(triples) - 1)
                                              : 0];
}

bool next_index(int rank, const int64_t *dims, int64_t *index) {
  for (int i = rank - 1; i >= 0; i--) {
    if (++index[i] < dims[i]) return true;
    index[i] = 0;
  }
  return false;
}

double complex number_at(ElementType type, const void *elements, int64_t index) {
  if (type == TYPE_F32) return ((const float *)elements)[index];
  if (type == TYPE_C64) return ((const float complex *)elements)[index];
  if (type == TYPE_C128) return ((const double complex *)elements)[index];
  return element_as_double(type, elements, index);
}

void set_number(ElementType type, void *elements, int64_t index, double complex number) {
  if (type == TYPE_C64) {
    ((float complex *)elements)[index] = number;
  } else if (type == TYPE_C128) {
    ((double complex *)elements)[index] = number;
  } else if (type == TYPE_F64) {
    ((double *)elements)[index] = creal(number);
  } else {
    uint32_t code = float_encode(type, creal(number));
    memcpy((char *)elements + index * type_bytes(type), &code, type_bytes(type));
  }
}

static uint64_t low_bits(ElementType type, uint64_t bits) {
  return bits & UINT64_MAX >> (64 - type_table[type].bits);
}

static void *random_elements(Random *random, Shape shape) {
  char *elements = arena_alloc(test_arena(), shape_bytes(shape), 1);
  for (int64_t i = 0, count = shape_elements(shape); i < count; i++) {
    if (type_is(shape.type, CLASS_INEXACT)) {
      double real = random_between(random, -4, 4);
      set_number(shape.type, elements, i, real + I * random_between(random, -4, 4));
    } else {
      uint64_t bits = low_bits(shape.type, random_bits(random));
      memcpy(elements + i * type_bytes(shape.type), &bits, type_bytes(shape.type));
    }
  }
  return elements;
}

TestArray random_array(Random *random, Shape shape) {
  int rank = shape.rank;
  bool is_plain = random_between(random, 0, 2) == 0;
  int64_t *order = random_permutation(random, rank);  // The dimension at each place in memory.
  int64_t stored_dims[TEST_MAX_RANK];
  for (int i = 0; i < rank; i++) {
    if (is_plain) order[i] = i;
    stored_dims[i] = is_plain || random_between(random, 0, 9) ? shape.dims[order[i]] : 1;
  }
  Shape stored = shape_from(shape.type, ints_from(stored_dims, rank));
  TestArray array = {
      .argument = random_elements(random, stored), .stored = stored, .order = {order, rank}};
  int64_t stored_strides[TEST_MAX_RANK];
  shape_row_major_strides(stored, stored_strides);
  int64_t *strides = ARENA_ARRAY(test_arena(), int64_t, rank);
  for (int i = 0; i < rank; i++) {
    strides[order[i]] = stored_dims[i] == 1 ? 0 : stored_strides[i];
  }
  array.tensor = (Tensor){shape, strides, array.argument};
  if (rank > 0 && shape_elements(shape) > 0 && random_between(random, 0, 5) == 0) {
    int64_t reversed = order[random_between(random, 0, rank - 1)];
    array.reversed = INTS(reversed);
    array.tensor.data = (char *)array.argument +
                        (shape.dims[reversed] - 1) * strides[reversed] * type_bytes(shape.type);
    strides[reversed] *= -1;
  }
  return array;
}

static Sum element_at(const Tensor *tensor, const int64_t *index) {
  int64_t offset = 0;
  for (int i = 0; i < tensor->shape.rank; i++) {
    offset += index[i] * tensor->strides[i];
  }
  ElementType type = tensor->shape.type;
  const char *element = (char *)tensor->data + offset * (int64_t)type_bytes(type);
  if (type_is(type, CLASS_INEXACT)) return (Sum){.number = number_at(type, element, 0)};
  int64_t integer = element_as_integer(type, element, 0);
  return (Sum){integer, (double)integer};
}

void add_product(Sum *sum, const TestArray *lhs, const int64_t *lhs_index, const TestArray *rhs,
                 const int64_t *rhs_index) {
  Sum a = element_at(&lhs->tensor, lhs_index);
  Sum b = element_at(&rhs->tensor, rhs_index);
  sum->integer += a.integer * b.integer;
  sum->number += a.number * b.number;
}

bool holds_sum(ElementType type, const void *elements, int64_t index, Sum sum) {
  if (type_is(type, CLASS_INEXACT)) {
    double complex rounded;
    set_number(type, &rounded, 0, sum.number);
    return number_at(type, elements, index) == number_at(type, &rounded, 0);
  }
  uint64_t bits = type == TYPE_PRED ? sum.integer != 0 : low_bits(type, sum.integer);
  return memcmp((const char *)elements + index * type_bytes(type), &bits, type_bytes(type)) == 0;
}

static Value *build_view(Region *function, Value *parameter, const TestArray *array) {
  Shape shape = array->tensor.shape;
  Value *view = build(function, OP_BROADCAST, shape, VALUES(parameter),
                      (OpAttributes){.dimensions = array->order});
  return build(function, OP_REVERSE, shape, VALUES(view),
               (OpAttributes){.dimensions = array->reversed});
}

void *run_on_arrays(OpCode code, OpAttributes attributes, Shape shape, Numerics numerics,
                    const TestArray *lhs, const TestArray *rhs) {
  Region *function = build_function();
  Value *a = build_parameter(function, lhs->stored);
  Value *b = build_parameter(function, rhs->stored);
  a = build_view(function, a, lhs);
  b = build_view(function, b, rhs);
  build_return(function, VALUES(build(function, code, shape, VALUES(a, b), attributes)));
  void *elements = arena_alloc(test_arena(), shape_bytes(shape), 1);
  memset(elements, 0x55, shape_bytes(shape));
  ASSERT_OK(
      run_function(function, numerics, (const void *[]){lhs->argument, rhs->argument}, &elements));
  return elements;
}

int64_t next_checked(Random *random, int64_t index, int64_t count, int64_t terms) {
  enum { AFFORDABLE_TERMS = 40000 };
  if (index == count - 1) return count;
  int64_t gap = random_between(random, 1, 1 + 2 * count * terms / AFFORDABLE_TERMS);
  return min_i64(index + gap, count - 1);
}

void unravel(Shape shape, int64_t flat, int64_t *index) {
  for (int i = shape.rank - 1; i >= 0; i--) {
    index[i] = flat % shape.dims[i];
    flat /= shape.dims[i];
  }
}
