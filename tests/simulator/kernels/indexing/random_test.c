// The generators against Random123's known answers, and rng against its distributions. The layout
// of bits in every shape is compared with XLA's in tests/jax/test_random.py.
#include <math.h>

#include "tests/simulator/kernels/indexing/arrays.h"

static void check_bits(RngAlgorithm algorithm, Ints state, Ints next, Array expected) {
  Shape shape = SHAPE(TYPE_U64, state.count);
  Case test = {OP_RNG_BIT_GENERATOR,
               {.rng_algorithm = algorithm},
               .operands = {array_from(shape, state.at)},
               .expected = {array_from(shape, next.at), expected}};
  case_check(&(Random){1}, &test, 0);
}

Test(rng_bit_generator, gives_the_known_answers) {
  check_bits(RNG_THREE_FRY, INTS(0x0370734413198A2E, 0x85A308D3243F6A88),
             INTS(0x0370734413198A2E, 0x85A308D3243F6A89),
             array_from(SHAPE(TYPE_U32, 2), (uint32_t[]){0xC4923A9C, 0x483DF7A0}));
  check_bits(
      RNG_PHILOX, INTS(0x299F31D0A4093822, 0x85A308D3243F6A88, 0x0370734413198A2E),
      INTS(0x299F31D0A4093822, 0x85A308D3243F6A89, 0x0370734413198A2E),
      array_from(SHAPE(TYPE_U32, 4), (uint32_t[]){0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1}));
}

Test(rng_bit_generator, carries_into_the_high_word) {
  check_bits(RNG_DEFAULT, INTS(-1, -1, -1), INTS(-1, 0, 0),
             array_from(SHAPE(TYPE_U16, 3), (uint16_t[]){0x276D, 0x3B0E, 0xC7C6}));
}

enum { DRAWS = 20000 };

static Array draw(Distribution distribution, ElementType type, double a, double b) {
  Case test = {
      OP_RNG, {.distribution = distribution}, .expected = {array_of_zeros(SHAPE(type, DRAWS))}};
  for (int i = 0; i < 2; i++) {
    test.operands[i] = array_of_zeros(SHAPE(type));
    array_set(test.operands[i], (Index){0}, i == 0 ? a : b);
  }
  Array result;
  ASSERT_OK(case_run(&(Random){1}, &test, &result));
  return result;
}

static void assert_moments(Array samples, double mean, double deviation) {
  double sum = 0;
  double squares = 0;
  FOR_INDEX(index, samples.shape) {
    double score = (array_get(samples, index) - mean) / deviation;
    sum += score;
    squares += score * score;
  }
  cr_assert_lt(fabs(sum / DRAWS), 0.04);
  cr_assert_lt(fabs(squares / DRAWS - 1), 0.05);
}

Test(rng, uniform_excludes_its_upper_bound) {
  static const ElementType types[] = {TYPE_S4, TYPE_S32, TYPE_S64, TYPE_BF16, TYPE_F32, TYPE_F64};
  for (size_t i = 0; i < COUNT_OF(types); i++) {
    Array samples = draw(DISTRIBUTION_UNIFORM, types[i], -3, 7);
    int outside = 0;
    FOR_INDEX(index, samples.shape) {
      outside += !(array_get(samples, index) >= -3 && array_get(samples, index) < 7);
    }
    cr_assert_eq(outside, 0);
    bool whole = type_is(types[i], CLASS_INTEGER);
    assert_moments(samples, whole ? 1.5 : 2, sqrt((whole ? 99.0 : 100.0) / 12));
  }
}

Test(rng, normal_has_its_mean_and_deviation) {
  assert_moments(draw(DISTRIBUTION_NORMAL, TYPE_F32, 5, 2), 5, 2);
}

Test(rng, draws_differ) {
  Region *main = build_function();
  Value *low = build_constant(main, SHAPE(TYPE_F64), &(double){0});
  Value *high = build_constant(main, SHAPE(TYPE_F64), &(double){1});
  for (int i = 0; i < 2; i++) {
    OpAttributes attributes = {.distribution = DISTRIBUTION_UNIFORM};
    build_return(main, VALUES(build(main, OP_RNG, SHAPE(TYPE_F64), VALUES(low, high), attributes)));
  }
  double first = 0;
  double second = 0;
  ASSERT_OK(run_function(main, NUMERICS_EXACT, NULL, (void *[]){&first, &second}));
  cr_assert_neq(first, second);
}
