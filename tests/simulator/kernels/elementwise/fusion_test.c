// The fusion kernel on random shapes and strides, against loops over every index.
#include <stdlib.h>
#include <string.h>

#include "tests/simulator/kernels/elementwise/apply.h"
#include "tests/simulator/phrases.h"

enum { MAX_RANK = 4 };

static Tensor dense_tensor(Shape shape) {
  int64_t *strides = ARENA_ARRAY(test_arena(), int64_t, shape.rank + 1);
  shape_row_major_strides(shape, strides);
  return (Tensor){shape, strides, test_buffer(shape_bytes(shape))};
}

// Random elements, laid out densely or with any mix of broadcast, reversal, gaps and transposition.
static Tensor random_tensor(Random *random, Shape shape) {
  int64_t *strides = ARENA_ARRAY(test_arena(), int64_t, shape.rank + 1);
  bool dense = random_between(random, 0, 2) == 0;
  int rotation = dense || random_between(random, 0, 2) ? 0 : (int)random_between(random, 0, 3);
  int64_t span = 1;
  int64_t origin = 0;
  for (int k = shape.rank - 1; k >= 0; k--) {
    int i = (k + rotation) % shape.rank;
    static const int steps[] = {1, 1, 1, 1, 0, 0, 0, -1, 2};
    int step = dense ? 1 : steps[random_between(random, 0, COUNT_OF(steps) - 1)];
    strides[i] = step * span;
    if (step < 0) origin += (shape.dims[i] - 1) * span;
    if (step != 0) span *= shape.dims[i] * abs(step);
  }
  char *elements = random_elements(random, shape.type, span);
  return (Tensor){shape, strides, elements + origin * type_bytes(shape.type)};
}

static Shape random_shape(Random *random, ElementType type, int64_t most) {
  static const int64_t sizes[] = {1, 2, 3, 5, 8, 17, 32, 100, 513, 1024, 2500, 70001};
  int64_t dims[MAX_RANK];
  int rank = (int)random_between(random, 0, MAX_RANK);
  int first = (int)random_between(random, 0, MAX_RANK);
  for (int k = 0; k < rank; k++) {
    int64_t *size = &dims[(first + k) % rank];
    do {
      *size = sizes[random_between(random, 0, COUNT_OF(sizes) - 1)];
    } while (*size > most);
    most /= *size;
  }
  return shape_from(type, ints_from(dims, rank));
}

static uint64_t element_of(const Tensor *tensor, int64_t index) {
  int64_t offset = 0;
  for (int i = tensor->shape.rank - 1; i >= 0; index /= tensor->shape.dims[i--]) {
    offset += index % tensor->shape.dims[i] * tensor->strides[i];
  }
  const char *element = (char *)tensor->data + offset * (int64_t)type_bytes(tensor->shape.type);
  return code_at(tensor->shape.type, element, 0);
}

static Region *build_identity(ElementType type) {
  Region *body = build_function();
  return build_return(body, VALUES(build_parameter(body, SHAPE(type))));
}

static uint64_t wrapped(ElementType type, uint64_t value) {
  return code_at(type, &value, 0);
}

static const ElementType widths[] = {TYPE_U8, TYPE_U16, TYPE_U32, TYPE_U64};

Test(fusion, maps_any_strides_even_in_place) {
  Random random = {11};
  Pool *pool = NULL;
  ASSERT_OK(pool_create(3, &pool));
  for (int round = 0; round < 300; round++) {
    ElementType type = widths[round % COUNT_OF(widths)];
    Shape shape = random_shape(&random, type, round % 23 ? 12000 : 300000);
    Region *body = build_function();
    Value *a = build_parameter(body, SHAPE(type));
    Value *b = build_parameter(body, SHAPE(type));
    Value *c = build_parameter(body, SHAPE(type));
    build_return(body, VALUES(binary(body, OP_SUBTRACT, binary(body, OP_MULTIPLY, b, c), a), a));
    Tensor operands[3];
    for (int i = 0; i < 3; i++) {
      operands[i] = random_tensor(&random, shape);
    }
    Tensor original = dense_tensor(shape);
    tensor_copy(&original, &operands[0]);
    Tensor results[] = {tensor_is_dense(operands) ? operands[0] : dense_tensor(shape),
                        dense_tensor(shape)};
    run_fusion(build_fusion(body, NULL, INTS()), operands, results, pool);
    for (int64_t i = 0, count = shape_elements(shape); i < count; i++) {
      uint64_t first = code_at(type, original.data, i);
      uint64_t want = element_of(&operands[1], i) * element_of(&operands[2], i) - first;
      CHECK(code_at(type, results[0].data, i) == wrapped(type, want) &&
                code_at(type, results[1].data, i) == first,
            "round %d, %s at %ld", round, SHAPE_TEXT(shape), i);
    }
  }
  pool_destroy(pool);
}

// A random reduction of two arrays.
typedef struct Case {
  Shape shape;
  Ints dimensions;
  Tensor operands[4];  // The arrays, then two initial values.
  Shape kept;
} Case;

static Case random_case(Random *random, ElementType type, int64_t most) {
  Case made = {.shape = random_shape(random, type, most)};
  int64_t reduced[MAX_RANK], kept[MAX_RANK];
  int reduced_count = 0, kept_count = 0;
  for (int i = 0; i < made.shape.rank; i++) {
    if (random_between(random, 0, 1)) {
      reduced[reduced_count++] = i;
    } else {
      kept[kept_count++] = made.shape.dims[i];
    }
  }
  made.dimensions = ints_from(reduced, reduced_count);
  made.kept = shape_from(type, ints_from(kept, kept_count));
  for (int i = 0; i < 4; i++) {
    made.operands[i] = random_tensor(random, i < 2 ? made.shape : SHAPE(type));
  }
  return made;
}

// The result that element `index` goes into.
static int64_t total_of(const Case *test, int64_t index) {
  int64_t total = 0;
  int64_t stride = 1;
  for (int i = test->shape.rank - 1; i >= 0; index /= test->shape.dims[i--]) {
    if (ints_contain(test->dimensions, i)) continue;
    total += index % test->shape.dims[i] * stride;
    stride *= test->shape.dims[i];
  }
  return total;
}

static uint64_t *repeated_initial(const Case *test, int value) {
  uint64_t *totals = ARENA_ARRAY(test_arena(), uint64_t, shape_elements(test->kept));
  for (int64_t i = 0; i < shape_elements(test->kept); i++) {
    totals[i] = element_of(&test->operands[2 + value], 0);
  }
  return totals;
}

static void check_totals(const Tensor *result, const uint64_t *totals, int round) {
  ElementType type = result->shape.type;
  for (int64_t i = 0, count = shape_elements(result->shape); i < count; i++) {
    CHECK(code_at(type, result->data, i) == wrapped(type, totals[i]), "round %d at %ld", round, i);
  }
}

Test(fusion, reduces_any_dimensions_and_stores_other_results) {
  Random random = {12};
  Pool *pool = NULL;
  ASSERT_OK(pool_create(3, &pool));
  for (int round = 0; round < 400; round++) {
    ElementType type = widths[round % COUNT_OF(widths)];
    OpCode code = round % 3 ? OP_ADD : OP_XOR;
    bool stores = round % 5 < 2;
    Case test = random_case(&random, type, round % 17 ? 12000 : 400000);
    Region *body = build_function();
    Value *a = build_parameter(body, SHAPE(type));
    Value *difference = binary(body, OP_SUBTRACT, a, build_parameter(body, SHAPE(type)));
    build_return(body, VALUES(a, stores ? difference : NULL));
    Tensor results[] = {dense_tensor(test.kept), dense_tensor(test.shape)};
    run_fusion(build_fusion(body, build_combiner(code, type), test.dimensions), test.operands,
               results, pool);
    uint64_t *totals = repeated_initial(&test, 0);
    for (int64_t i = 0, count = shape_elements(test.shape); i < count; i++) {
      uint64_t x = element_of(&test.operands[0], i);
      uint64_t *total = &totals[total_of(&test, i)];
      *total = code == OP_ADD ? *total + x : *total ^ x;
      CHECK(!stores || code_at(type, results[1].data, i) ==
                           wrapped(type, x - element_of(&test.operands[1], i)),
            "round %d stores element %ld wrongly", round, i);
    }
    check_totals(&results[0], totals, round);
  }
  pool_destroy(pool);
}

// Composes maps of the form x * scale + shift, which is associative but not commutative.
static Region *build_composition(ElementType type) {
  Region *region = build_function();
  Value *p[4];
  for (int i = 0; i < 4; i++) {
    p[i] = build_parameter(region, SHAPE(type));
  }
  Value *scale = binary(region, OP_MULTIPLY, p[0], p[2]);
  Value *shift = binary(region, OP_ADD, binary(region, OP_MULTIPLY, p[1], p[2]), p[3]);
  return build_return(region, VALUES(scale, shift));
}

Test(fusion, a_general_reducer_sees_its_operands_in_order) {
  Random random = {13};
  Pool *pool = NULL;
  ASSERT_OK(pool_create(3, &pool));
  for (int round = 0; round < 300; round++) {
    ElementType type = widths[round % COUNT_OF(widths)];
    Case test = random_case(&random, type, round % 13 ? 12000 : 300000);
    Region *body = build_function();
    Value *scale = build_parameter(body, SHAPE(type));
    Value *shift = build_parameter(body, SHAPE(type));
    // An odd scale never wipes out what came before it.
    Value *odd = binary(body, OP_OR, scale, build_constant(body, SHAPE(type), &(uint64_t){1}));
    build_return(body, VALUES(odd, shift));
    Tensor results[] = {dense_tensor(test.kept), dense_tensor(test.kept)};
    run_fusion(build_fusion(body, build_composition(type), test.dimensions), test.operands, results,
               pool);
    uint64_t *scales = repeated_initial(&test, 0);
    uint64_t *shifts = repeated_initial(&test, 1);
    for (int64_t i = 0, count = shape_elements(test.shape); i < count; i++) {
      int64_t total = total_of(&test, i);
      uint64_t factor = element_of(&test.operands[0], i) | 1;
      scales[total] *= factor;
      shifts[total] = shifts[total] * factor + element_of(&test.operands[1], i);
    }
    check_totals(&results[0], scales, round);
    check_totals(&results[1], shifts, round);
  }
  pool_destroy(pool);
}

// Sums an array whose elements are all `value`, starting from that too.
static Tensor sum_of_equals(Shape shape, Ints dimensions, Shape kept, double value, Pool *pool) {
  uint64_t code = float_encode(shape.type, value);
  Tensor operands[] = {{shape, (int64_t[MAX_RANK]){0}, &code}, {SHAPE(shape.type), NULL, &code}};
  Tensor result = dense_tensor(kept);
  Region *add = build_combiner(OP_ADD, shape.type);
  run_fusion(build_fusion(build_identity(shape.type), add, dimensions), operands, &result, pool);
  return result;
}

Test(fusion, long_sums_are_accurate_and_the_same_on_any_threads) {
  enum { LENGTH = 3000000 };
  Pool *pool = NULL;
  ASSERT_OK(pool_create(3, &pool));
  for (int axis = 0; axis < 2; axis++) {
    Shape shape = axis ? SHAPE(TYPE_F32, 2, LENGTH) : SHAPE(TYPE_F32, LENGTH, 2);
    const float *alone = sum_of_equals(shape, INTS(axis), SHAPE(TYPE_F32, 2), 0.1, NULL).data;
    const float *shared = sum_of_equals(shape, INTS(axis), SHAPE(TYPE_F32, 2), 0.1, pool).data;
    cr_assert_float_eq(alone[1] / (0.1F * (LENGTH + 1.0)), 1, 1e-6);
    cr_assert_arr_eq(alone, shared, 2 * sizeof *alone);
  }
  pool_destroy(pool);
}

Test(fusion, narrow_floats_accumulate_in_f32) {
  // In bf16, 256 + 1 is 256.
  Tensor sum = sum_of_equals(SHAPE(TYPE_BF16, 257, 4096), INTS(0), SHAPE(TYPE_BF16, 4096), 1, NULL);
  cr_assert_eq(element_as_double(TYPE_BF16, sum.data, 4095), 258);
}

Test(fusion, an_empty_reduction_gives_the_initial_value) {
  Tensor sum =
      sum_of_equals(SHAPE(TYPE_F16, 50, 0, 99), INTS(1), SHAPE(TYPE_F16, 50, 99), -3, NULL);
  for (int i = 0; i < 50 * 99; i++) {
    CHECK(element_as_double(TYPE_F16, sum.data, i) == -3, "at %d", i);
  }
}
