// Ops on real floats, against libm in long double.
#include <float.h>
#include <math.h>

#include "base/float_mode.h"
#include "simulator/program/op_name.h"
#include "tests/simulator/kernels/elementwise/apply.h"

typedef long double Real;

static Real add(Real a, Real b) {
  return a + b;
}

static Real subtract(Real a, Real b) {
  return a - b;
}

static Real multiply(Real a, Real b) {
  return a * b;
}

static Real divide(Real a, Real b) {
  return a / b;
}

static Real maximum(Real a, Real b) {
  if (isnan(a) || isnan(b)) return NAN;
  return a > b || (a == b && signbit(b)) ? a : b;
}

static Real minimum(Real a, Real b) {
  return -maximum(-a, -b);
}

static Real negate(Real a) {
  return -a;
}

static Real sign(Real a) {
  return a == 0 || isnan(a) ? a : copysignl(1, a);
}

static Real rsqrt(Real a) {
  return 1 / sqrtl(a);
}

static Real logistic(Real a) {
  return 1 / (1 + expl(-a));
}

typedef struct Function {
  OpCode code;
  double ulps;  // The largest error allowed.
  Real (*unary)(Real);
  Real (*binary)(Real, Real);
} Function;

// Rounding to long double first may move a tie.
#define ROUNDED 0.501

static const Function functions[] = {
    {OP_ABS, 0, fabsl},
    {OP_ADD, ROUNDED, .binary = add},
    {OP_ATAN2, 1.5, .binary = atan2l},
    {OP_CBRT, 1, cbrtl},
    {OP_CEIL, 0, ceill},
    {OP_COSINE, 1, cosl},
    {OP_DIVIDE, ROUNDED, .binary = divide},
    {OP_ERF, 2, erfl},
    {OP_EXPONENTIAL, 1.5, expl},
    {OP_EXPONENTIAL_MINUS_ONE, 1, expm1l},
    {OP_FLOOR, 0, floorl},
    {OP_LOG, 1.5, logl},
    {OP_LOG_PLUS_ONE, 1.5, log1pl},
    {OP_LOGISTIC, 3, logistic},
    {OP_MAXIMUM, 0, .binary = maximum},
    {OP_MINIMUM, 0, .binary = minimum},
    {OP_MULTIPLY, ROUNDED, .binary = multiply},
    {OP_NEGATE, 0, negate},
    {OP_POWER, 1.5, .binary = powl},
    {OP_REMAINDER, 0, .binary = fmodl},
    {OP_ROUND_NEAREST_AFZ, 0, roundl},
    {OP_ROUND_NEAREST_EVEN, 0, rintl},
    {OP_RSQRT, 1.5, rsqrt},
    {OP_SIGN, 0, sign},
    {OP_SINE, 1, sinl},
    {OP_SQRT, ROUNDED, sqrtl},
    {OP_SUBTRACT, ROUNDED, .binary = subtract},
    {OP_TAN, 1, tanl},
    {OP_TANH, 3, tanhl},
};

static Real evaluate(const Function *function, Real a, Real b) {
  return function->unary ? function->unary(a) : function->binary(a, b);
}

static void store(ElementType type, void *elements, int64_t index, double value) {
  if (type == TYPE_F64) {
    ((double *)elements)[index] = value;
  } else {
    set_code(type, elements, index, float_encode(type, value));
  }
}

static double smallest_normal(ElementType type) {
  return ldexp(1, 1 - type_table[type].bias);
}

enum { COUNT = 6007 };

// Pairs of special values; then numbers of any size, of modest size, and near the ends of the
// range.
static void *make_arguments(ElementType type, int operand, bool flush) {
  double largest = type == TYPE_F64 ? DBL_MAX : FLT_MAX;
  double least = smallest_normal(type);
  const double specials[] = {
      0,         0.5,     0x1.fffffep-2,       1,        1.5, 2, 2.5, 3, 0x1.000002p23, least,
      least / 4, largest, log(largest) - 1e-3, INFINITY, NAN};
  enum { SIDE = 2 * COUNT_OF(specials) };
  Random random = {operand};
  void *elements = random_elements(&random, type, COUNT);
  for (int i = 0; i < COUNT; i++) {
    int special = (operand ? i / SIDE : i) % SIDE;
    double value = element_as_double(type, elements, i);
    if (i % 2) value = ldexp(random_real(&random), (int)random_between(&random, -2, 7));
    if (i % 8 == 2) {
      value = ldexp(random_real(&random), (int)random_between(&random, 0, 30)) * least;
    }
    if (i % 16 == 4) value = random_real(&random) * largest;
    if (i < SIDE * SIDE) value = specials[special / 2] * (special % 2 ? -1 : 1);
    store(type, elements, i, flush && fabs(value) < least ? copysign(0, value) : value);
  }
  return elements;
}

static bool is_close(const Function *function, ElementType type, bool flush, double got,
                     Real want) {
  if (isnan(want) || isnan(got)) return isnan(want) && isnan(got);
  double rounded = type == TYPE_F64 ? (double)want : (float)want;
  if (isinf(rounded) || want == 0) return got == rounded && !signbit(got) == !signbit(rounded);
  // The exponential in a logistic overflows where the result would be subnormal.
  bool may_vanish = flush || function->code == OP_LOGISTIC;
  if (may_vanish && got == 0 && fabsl(want) < smallest_normal(type)) return true;
  int exponent = ilogbl(fmaxl(fabsl(want), smallest_normal(type)));
  return fabsl(got - want) <= ldexpl(function->ulps, exponent - type_table[type].mantissa_bits);
}

static void check_accuracy(ElementType type, bool flush) {
  const void *a = make_arguments(type, 0, flush);
  const void *b = make_arguments(type, 1, flush);
  for (const Function *function = functions; function < functions + COUNT_OF(functions);
       function++) {
    float_mode_set(float_mode_standard(flush));
    const void *got =
        apply((Operation){function->code, type}, COUNT, a, function->unary ? NULL : b);
    float_mode_set(float_mode_standard(false));
    for (int i = 0; i < COUNT; i++) {
      double x = element_as_double(type, a, i);
      double y = element_as_double(type, b, i);
      double result = element_as_double(type, got, i);
      if (is_close(function, type, flush, result, evaluate(function, x, y))) continue;
      cr_expect_fail("%s of %a and %a in %s is %a, not %a", op_name(&(Op){.code = function->code}),
                     x, y, type_name(type), result, (double)evaluate(function, x, y));
      break;
    }
  }
}

Test(floats, f32_is_accurate) {
  check_accuracy(TYPE_F32, false);
}

Test(floats, f64_is_accurate) {
  check_accuracy(TYPE_F64, false);
}

Test(floats, f32_is_accurate_while_flushing) {
  check_accuracy(TYPE_F32, true);
}

Test(floats, f64_is_accurate_while_flushing) {
  check_accuracy(TYPE_F64, true);
}

static bool same_value(double a, double b) {
  return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

Test(floats, values_do_not_depend_on_position) {
  enum { LENGTH = 64, FIRST = 1000 };
  for (ElementType type = TYPE_F32; type <= TYPE_F64; type++) {
    size_t bytes = type_bytes(type);
    const char *a = (char *)make_arguments(type, 0, false) + FIRST * bytes;
    const char *b = (char *)make_arguments(type, 1, false) + FIRST * bytes;
    for (size_t k = 0; k < COUNT_OF(functions); k++) {
      Operation operation = {functions[k].code, type};
      const void *together = apply(operation, LENGTH, a, functions[k].unary ? NULL : b);
      for (int i = 0; i < LENGTH; i++) {
        const void *alone =
            apply(operation, 1, a + i * bytes, functions[k].unary ? NULL : b + i * bytes);
        CHECK(same_value(element_as_double(type, alone, 0), element_as_double(type, together, i)),
              "function %zu of %s at %d", k, type_name(type), i);
      }
    }
  }
}

static bool is_narrow(ElementType type) {
  return type_is(type, CLASS_FLOAT) && type_table[type].bits < 32;
}

Test(floats, narrow_types_round_each_exact_op_once) {
  enum { PAIRS = 1000 };
  Random random = {1};
  for (ElementType type = 0; type < TYPE_COUNT; type++) {
    if (!is_narrow(type)) continue;
    const void *a = random_elements(&random, type, PAIRS);
    const void *b = random_elements(&random, type, PAIRS);
    for (const Function *function = functions; function < functions + COUNT_OF(functions);
         function++) {
      if (function->ulps > ROUNDED) continue;
      const void *got =
          apply((Operation){function->code, type}, PAIRS, a, function->unary ? NULL : b);
      for (int i = 0; i < PAIRS; i++) {
        double x = element_as_double(type, a, i);
        double y = element_as_double(type, b, i);
        float exact = (float)evaluate(function, x, y);
        double want = float_decode(type, float_encode(type, exact));
        double result = element_as_double(type, got, i);
        // A type without NaN has a zero for it, of either sign.
        CHECK(isnan(exact) && want == 0 ? result == 0 : same_value(result, want),
              "op %d of %a and %a in %s is %a", function->code, x, y, type_name(type), result);
      }
    }
  }
}

Test(floats, sign_changes_keep_payloads_and_subnormals) {
  static const ElementType types[] = {TYPE_F8E5M2, TYPE_BF16, TYPE_F16, TYPE_F32, TYPE_F64};
  float_mode_set(float_mode_standard(true));
  for (size_t k = 0; k < COUNT_OF(types); k++) {
    ElementType type = types[k];
    uint64_t sign_bit = UINT64_C(1) << (type_table[type].bits - 1);
    uint64_t signalling_nan = sign_bit - (UINT64_C(1) << type_table[type].mantissa_bits) + 1;
    const uint64_t codes[] = {1, sign_bit | 1, signalling_nan, sign_bit | signalling_nan};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
      const void *negated = apply((Operation){OP_NEGATE, type}, 1, &codes[i], NULL);
      const void *size = apply((Operation){OP_ABS, type}, 1, &codes[i], NULL);
      cr_assert_eq(code_at(type, negated, 0), codes[i] ^ sign_bit);
      cr_assert_eq(code_at(type, size, 0), codes[i] & ~sign_bit);
    }
  }
}

Test(floats, the_total_order_ranks_zeros_and_nans) {
  static const double ladder[] = {-NAN, -INFINITY, -2, -1, -0.0, 0, 1, 2, INFINITY, NAN};
  enum { SIDE = COUNT_OF(ladder), PAIRS = SIDE * SIDE };
  for (ElementType type = 0; type < TYPE_COUNT; type++) {
    if (!type_is(type, CLASS_FLOAT) || type_table[type].specials != SPECIALS_IEEE) continue;
    void *a = test_buffer(PAIRS * type_bytes(type));
    void *b = test_buffer(PAIRS * type_bytes(type));
    for (int i = 0; i < PAIRS; i++) {
      store(type, a, i, ladder[i / SIDE]);
      store(type, b, i, ladder[i % SIDE]);
    }
    Operation compare = {OP_COMPARE, type, TYPE_PRED, {.compare = {DIRECTION_GE, true}}};
    const uint8_t *total = apply(compare, PAIRS, a, b);
    compare.attributes.compare.total_order = false;
    const uint8_t *partial = apply(compare, PAIRS, a, b);
    for (int i = 0; i < PAIRS; i++) {
      CHECK(total[i] == (i / SIDE >= i % SIDE), "%s at %d", type_name(type), i);
      CHECK(partial[i] == (ladder[i / SIDE] >= ladder[i % SIDE]), "%s at %d", type_name(type), i);
    }
  }
}

Test(floats, reducing_precision_is_a_round_trip_without_subnormals) {
  static const ElementType targets[] = {TYPE_F16, TYPE_F8E5M2, TYPE_F8E4M3, TYPE_F8E3M4};
  for (ElementType type = TYPE_F32; type <= TYPE_F64; type++) {
    const void *a = make_arguments(type, 0, false);
    for (size_t k = 0; k < COUNT_OF(targets); k++) {
      const TypeInfo *target = &type_table[targets[k]];
      ReducePrecision to = {target->exponent_bits, target->mantissa_bits};
      Operation operation = {OP_REDUCE_PRECISION, type, .attributes.reduce_precision = to};
      const void *got = apply(operation, COUNT, a, NULL);
      for (int i = 0; i < COUNT; i++) {
        double x = element_as_double(type, a, i);
        double want = float_decode(targets[k], float_encode(targets[k], x));
        double least = smallest_normal(targets[k]);
        if (fabs(x) < least - ldexp(least, -target->mantissa_bits - 2)) want = copysign(0, x);
        CHECK(same_value(element_as_double(type, got, i), want), "%a to %s", x, target->name);
      }
    }
  }
}
