// The dot op against the sum that defines it, and its precisions against a model of the passes.
#include "simulator/kernels/matrix/dot.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "tests/simulator/kernels/matrix/arrays.h"
#include "tests/support/assertions.h"

static int compare_positions(const void *a, const void *b) {
  return (int)(*(const int64_t *)a - *(const int64_t *)b);
}

// An operand with its dimensions in a random order. `places` gets where each went: those of the
// batch, then the contracted ones, then the free ones.
static TestArray random_operand(Random *random, ElementType type, Ints batch, Ints depth, Ints free,
                                int64_t **places) {
  int paired = batch.count + depth.count;
  *places = random_permutation(random, paired + free.count);
  qsort(*places + paired, free.count, sizeof **places, compare_positions);
  int64_t dims[TEST_MAX_RANK];
  int count = 0;
  for (const Ints *list = (Ints[]){batch, depth, free}, *end = list + 3; list < end; list++) {
    for (int i = 0; i < list->count; i++) {
      dims[(*places)[count++]] = list->at[i];
    }
  }
  return random_array(random, shape_from(type, ints_from(dims, count)));
}

static void scatter_index(int64_t *index, const int64_t *places, const int64_t *values, int count) {
  for (int i = 0; i < count; i++) {
    index[places[i]] = values[i];
  }
}

static void check_dot(Random *random, const ElementType *types, Ints batch, Ints rows, Ints columns,
                      Ints depth) {
  int64_t *lhs_places, *rhs_places;
  TestArray lhs = random_operand(random, types[0], batch, depth, rows, &lhs_places);
  TestArray rhs = random_operand(random, types[1], batch, depth, columns, &rhs_places);
  Dot dot = {{lhs_places, batch.count},
             {rhs_places, batch.count},
             {lhs_places + batch.count, depth.count},
             {rhs_places + batch.count, depth.count},
             .precision = {random_between(random, 0, 1), random_between(random, 0, 2)}};
  int64_t dims[TEST_MAX_RANK];
  int rank = 0;
  for (const Ints *list = (Ints[]){batch, rows, columns}, *end = list + 3; list < end; list++) {
    for (int i = 0; i < list->count; i++) {
      dims[rank++] = list->at[i];
    }
  }
  Shape shape = shape_from(types[2], ints_from(dims, rank));
  bool is_c128 = types[2] == TYPE_C128;
  Numerics numerics = is_c128 || random_between(random, 0, 1) ? NUMERICS_EXACT : NUMERICS_TPU;
  void *result = run_on_arrays(OP_DOT, (OpAttributes){.dot = dot}, shape, numerics, &lhs, &rhs);

  int paired = batch.count + depth.count;
  int64_t count = shape_elements(shape);
  int64_t terms = shape_elements(shape_from(TYPE_F32, depth));
  for (int64_t i = 0; i < count; i = next_checked(random, i, count, terms)) {
    int64_t index[TEST_MAX_RANK], a[TEST_MAX_RANK], b[TEST_MAX_RANK], k[TEST_MAX_RANK] = {0};
    unravel(shape, i, index);
    scatter_index(a, lhs_places, index, batch.count);
    scatter_index(b, rhs_places, index, batch.count);
    scatter_index(a, lhs_places + paired, index + batch.count, rows.count);
    scatter_index(b, rhs_places + paired, index + batch.count + rows.count, columns.count);
    Sum sum = {0};
    for (bool more = terms > 0; more; more = next_index(depth.count, depth.at, k)) {
      scatter_index(a, dot.lhs_contracting.at, k, depth.count);
      scatter_index(b, dot.rhs_contracting.at, k, depth.count);
      add_product(&sum, &lhs, a, &rhs, b);
    }
    if (holds_sum(types[2], result, i, sum)) continue;
    cr_assert_fail("element %ld of %s . %s -> %s", i, SHAPE_TEXT(lhs.tensor.shape),
                   SHAPE_TEXT(rhs.tensor.shape), SHAPE_TEXT(shape));
  }
}

static Ints random_sizes(Random *random) {
  int64_t sizes[2];
  for (int i = 0; i < 2; i++) {
    sizes[i] = random_between(random, 0, 30) ? random_between(random, 1, i == 0 ? 19 : 4) : 0;
  }
  return ints_from(sizes, random_between(random, 0, 2));
}

Test(dot, matches_its_definition_for_any_dimensions_strides_and_types) {
  Random random = {1};
  for (int i = 0; i < 400; i++) {
    Ints sizes[4];
    for (int j = 0; j < 4; j++) {
      sizes[j] = random_sizes(&random);
    }
    check_dot(&random, random_types(&random), sizes[0], sizes[1], sizes[2], sizes[3]);
  }
}

Test(dot, joins_tiles_along_every_role) {
  static const int64_t sizes[][4] = {
      {1, 530, 70, 90}, {1, 40, 1100, 33}, {1, 9, 20, 9001}, {1, 1, 1, 200003}, {1, 1, 700, 301},
      {1, 603, 1, 290}, {3, 130, 70, 600}, {2001, 3, 2, 3},  {150, 1, 1, 3000}, {300, 9, 7, 8},
      {1, 900, 3, 700}, {1, 3, 2100, 500}, {5, 4, 64, 600},  {1, 64, 64, 2000},
  };
  Random random = {2};
  for (size_t i = 0; i < 4 * COUNT_OF(sizes); i++) {
    const int64_t *size = sizes[i % COUNT_OF(sizes)];
    check_dot(&random, random_types(&random), INTS(size[0]), INTS(size[1]), INTS(size[2]),
              INTS(size[3]));
  }
}

Test(dot, sums_bytes_exactly_beyond_what_f32_holds) {
  enum { DEPTH = 2001 };
  static uint8_t bytes[2 * DEPTH];
  memset(bytes, 255, sizeof bytes);
  Region *function = build_function();
  Value *matrix = build_parameter(function, SHAPE(TYPE_U8, 2, DEPTH));
  Dot dot = {.lhs_contracting = INTS(1), .rhs_contracting = INTS(1)};
  Value *product = build(function, OP_DOT, SHAPE(TYPE_U32, 2, 2), VALUES(matrix, matrix),
                         (OpAttributes){.dot = dot});
  uint32_t sums[4];
  ASSERT_OK(run_function(build_return(function, VALUES(product)), NUMERICS_TPU,
                         (const void *[]){bytes}, (void *[]){sums}));
  for (size_t i = 0; i < COUNT_OF(sums); i++) {
    cr_assert_eq(sums[i], 255 * 255 * DEPTH);
  }
}

static Status *multiply(Dot dot, Numerics numerics, int rows, int columns, int depth,
                        const float *lhs, const float *rhs, float *result) {
  Region *function = build_function();
  Value *a = build_parameter(function, SHAPE(TYPE_F32, rows, depth));
  Value *b = build_parameter(function, SHAPE(TYPE_F32, depth, columns));
  dot.lhs_contracting = INTS(1);
  dot.rhs_contracting = INTS(0);
  Value *product = build(function, OP_DOT, SHAPE(TYPE_F32, rows, columns), VALUES(a, b),
                         (OpAttributes){.dot = dot});
  return run_function(build_return(function, VALUES(product)), numerics, (const void *[]){lhs, rhs},
                      (void *[]){result});
}

// a * b, as the only term of one element of a product of matrices.
static float one_product(Dot dot, Numerics numerics, float a, float b) {
  float result[4];
  ASSERT_OK(multiply(dot, numerics, 2, 2, 2, (float[4]){a}, (float[4]){b}, result));
  return result[0];
}

static double round_to_bits(double value, int bits) {
  int exponent;
  double fraction = frexp(value, &exponent);
  return ldexp(nearbyint(ldexp(fraction, bits)), exponent - bits);
}

static double sum_of_passes(double a, double b, int parts, int bits) {
  double sum = 0;
  for (int i = 0; i < parts; i++) {
    double a_part = round_to_bits(a, bits);
    a -= a_part;
    double rest = b;
    for (int j = 0; i + j < parts; j++) {
      sum += a_part * round_to_bits(rest, bits);
      rest -= round_to_bits(rest, bits);
    }
  }
  return sum;
}

Test(dot, sums_the_partial_products_of_each_precision_and_algorithm) {
  static const struct {
    Dot dot;
    Numerics numerics;
    int parts, bits;
  } cases[] = {
      {{}, NUMERICS_EXACT, 1, 24},
      {{}, NUMERICS_TPU, 1, 8},
      {{.precision = {PRECISION_HIGH, PRECISION_DEFAULT}}, NUMERICS_TPU, 2, 8},
      {{.precision = {PRECISION_HIGH, PRECISION_HIGHEST}}, NUMERICS_TPU, 3, 8},
      {{.algorithm = DOT_F32_F32_F32}, NUMERICS_TPU, 1, 24},
      {{.algorithm = DOT_F64_F64_F64}, NUMERICS_TPU, 1, 24},
      {{.algorithm = DOT_BF16_BF16_F32_X9}, NUMERICS_TPU, 1, 24},
      {{.algorithm = DOT_F16_F16_F32}, NUMERICS_EXACT, 1, 11},
      {{.algorithm = DOT_BF16_BF16_F32}, NUMERICS_EXACT, 1, 8},
      {{.algorithm = DOT_BF16_BF16_F32_X3}, NUMERICS_EXACT, 2, 8},
      {{.algorithm = DOT_TF32_TF32_F32}, NUMERICS_EXACT, 1, 11},
      {{.algorithm = DOT_TF32_TF32_F32_X3}, NUMERICS_EXACT, 2, 11},
  };
  Random random = {3};
  for (size_t i = 0; i < 30 * COUNT_OF(cases); i++) {
    const __typeof__(*cases) *test = &cases[i % COUNT_OF(cases)];
    float a = (float)(100 * random_real(&random));
    float b = (float)(2 + random_real(&random));
    double expected = sum_of_passes(a, b, test->parts, test->bits);
    double error = fabs(one_product(test->dot, test->numerics, a, b) - expected);
    cr_assert(error <= fabs(expected) * FLT_EPSILON, "case %zu: %a * %a", i % COUNT_OF(cases), a,
              b);
  }
}

Test(dot, splits_infinities_and_the_largest_numbers_without_making_nans) {
  for (Precision precision = PRECISION_DEFAULT; precision <= PRECISION_HIGHEST; precision++) {
    Dot dot = {.precision = {precision, precision}};
    // The low part of 0.999 is negative, and that of 1 is zero.
    cr_assert_eq(one_product(dot, NUMERICS_TPU, INFINITY, 0.999F), INFINITY);
    cr_assert_eq(one_product(dot, NUMERICS_TPU, 0.999F, -INFINITY), -INFINITY);
    cr_assert_eq(one_product(dot, NUMERICS_TPU, 1, INFINITY), INFINITY);
    cr_assert(isnan(one_product(dot, NUMERICS_TPU, 0, INFINITY)));
    cr_assert(isnan(one_product(dot, NUMERICS_TPU, __builtin_nansf("1"), 1)));
    cr_assert(isnan(one_product(dot, NUMERICS_TPU, 1, __builtin_nanf("0x3FFFFF"))));
    float largest = one_product(dot, NUMERICS_TPU, 0.5F, FLT_MAX);
    cr_assert(precision == PRECISION_DEFAULT ? isinf(largest)
                                             : fabs(largest / (0.5 * FLT_MAX) - 1) < 1e-4);
  }
}

Test(dot, keeps_full_precision_for_vectors_and_outer_products) {
  static const int sizes[][3] = {{1, 2, 2}, {2, 1, 2}, {2, 2, 1}};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    float result[4];
    ASSERT_OK(multiply((Dot){}, NUMERICS_TPU, sizes[i][0], sizes[i][1], sizes[i][2],
                       (float[4]){1.001F}, (float[4]){3.001F}, result));
    cr_assert_eq(result[0], 1.001F * 3.001F);
  }
}

Test(dot, refuses_an_8_bit_algorithm_on_wider_operands) {
  float zeros[4] = {0};
  float result[4];
  ASSERT_FAILS(
      multiply((Dot){.algorithm = DOT_F8_F8_F32}, NUMERICS_EXACT, 2, 2, 2, zeros, zeros, result),
      STATUS_UNIMPLEMENTED, "takes 8-bit floats");
}

Test(dot, says_which_operands_it_rounds_to_bf16) {
  Region *function = build_function();
  Value *matrix = build_parameter(function, SHAPE(TYPE_F32, 4, 4));
  Value *vector = build_parameter(function, SHAPE(TYPE_F32, 4));
  Dot dot = {.lhs_contracting = INTS(1), .rhs_contracting = INTS(0)};
  Op *square = build_op(function, OP_DOT, VALUES(matrix, matrix), (OpAttributes){.dot = dot});
  Op *thin = build_op(function, OP_DOT, VALUES(matrix, vector), (OpAttributes){.dot = dot});
  build_result(function, square, matrix->shape);
  build_result(function, thin, vector->shape);
  cr_assert(dot_rounds_operand(square, NUMERICS_TPU, 1));
  cr_assert_not(dot_rounds_operand(square, NUMERICS_EXACT, 1));
  cr_assert_not(dot_rounds_operand(thin, NUMERICS_TPU, 0));
  square->attributes.dot.precision[0] = PRECISION_HIGH;
  cr_assert_not(dot_rounds_operand(square, NUMERICS_TPU, 1));
}
