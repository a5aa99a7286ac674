// The loops of f32 or f64: a template, as loop_table.h describes.
//
// Its other parameters are `Bits`, the unsigned type of its width; `Vector`, a register of
// Elements; and SLEEF(stem), the name of a function on that.

#include "simulator/kernels/elementwise/fold_template.h"

static inline Bits NAME(bits)(Element value) {
  Bits bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline Element NAME(from_bits)(Bits bits) {
  Element value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline Element NAME(sum)(Element a, Element b) {
  return a + b;
}

// The two choices differ only for zeros of opposite sign, and for a NaN, which one of them is.
// Joining their bits with OR keeps the NaN, and prefers -0.
static inline Element NAME(smaller)(Element a, Element b) {
  return NAME(from_bits)(NAME(bits)(a < b ? a : b) | NAME(bits)(b < a ? b : a));
}

// The same, but with the sign bits joined by AND.
static inline Element NAME(larger)(Element a, Element b) {
  Bits one = NAME(bits)(a > b ? a : b);
  Bits other = NAME(bits)(b > a ? b : a);
  return NAME(from_bits)((one | other) ^ ((one ^ other) & NAME(bits)(-0.0F)));
}

// Adding a whole half would carry the number just below a half up to 1.
static inline Element NAME(rounded_away)(Element a) {
  Element almost_half = NAME(from_bits)(NAME(bits)(0.5F) - 1);
  return trunc(a + copysign(almost_half, a));
}

static inline Element NAME(signum)(Element a) {
  return isnan(a) ? a : copysign((Element)(a != 0), a);
}

LOOP(NAME(add), Element, Element, Element, a[i] + b[i])
LOOP(NAME(subtract), Element, Element, Element, a[i] - b[i])
LOOP(NAME(multiply), Element, Element, Element, a[i] * b[i])
LOOP(NAME(multiply_add), Element, Element, Element, a[i] * b[i] + c[i])
LOOP(NAME(divide), Element, Element, Element, a[i] / b[i])
LOOP(NAME(remainder), Element, Element, Element, fmod(a[i], b[i]))
LOOP(NAME(maximum), Element, Element, Element, NAME(larger)(a[i], b[i]))
LOOP(NAME(minimum), Element, Element, Element, NAME(smaller)(a[i], b[i]))
LOOP(NAME(abs), Element, Element, Element, fabs(a[i]))
LOOP(NAME(negate), Element, Element, Element, -a[i])
LOOP(NAME(sign), Element, Element, Element, NAME(signum)(a[i]))
LOOP(NAME(ceil), Element, Element, Element, ceil(a[i]))
LOOP(NAME(floor), Element, Element, Element, floor(a[i]))
LOOP(NAME(round_away), Element, Element, Element, NAME(rounded_away)(a[i]))
LOOP(NAME(round_even), Element, Element, Element, rint(a[i]))
LOOP(NAME(sqrt), Element, Element, Element, sqrt(a[i]))
LOOP(NAME(rsqrt), Element, Element, Element, 1 / sqrt(a[i]))
LOOP(NAME(is_finite), uint8_t, Element, Element, fabs(a[i]) < INFINITY)
LOOP(NAME(equal), uint8_t, Element, Element, a[i] == b[i])
LOOP(NAME(not_equal), uint8_t, Element, Element, a[i] != b[i])
LOOP(NAME(less), uint8_t, Element, Element, a[i] < b[i])
LOOP(NAME(less_equal), uint8_t, Element, Element, a[i] <= b[i])
FOLD(NAME(fold_add), NAME(sum))
FOLD(NAME(fold_maximum), NAME(larger))
FOLD(NAME(fold_minimum), NAME(smaller))

// `most` may round up to a power of two, which is then the first value out of range.
#define SATURATED(Integer, value, least, most) \
  (isnan(value)                 ? 0            \
   : (value) >= (Element)(most) ? (most)       \
                                : (Integer)((value) > (Element)(least) ? (value) : (least)))

LOOP(NAME(to_pred), uint8_t, Element, Element, a[i] != 0)
LOOP(NAME(to_s8), int8_t, Element, Element, SATURATED(int8_t, a[i], INT8_MIN, INT8_MAX))
LOOP(NAME(to_s16), int16_t, Element, Element, SATURATED(int16_t, a[i], INT16_MIN, INT16_MAX))
LOOP(NAME(to_s32), int32_t, Element, Element, SATURATED(int32_t, a[i], INT32_MIN, INT32_MAX))
LOOP(NAME(to_s64), int64_t, Element, Element, SATURATED(int64_t, a[i], INT64_MIN, INT64_MAX))
LOOP(NAME(to_u8), uint8_t, Element, Element, SATURATED(uint8_t, a[i], 0, UINT8_MAX))
LOOP(NAME(to_u16), uint16_t, Element, Element, SATURATED(uint16_t, a[i], 0, UINT16_MAX))
LOOP(NAME(to_u32), uint32_t, Element, Element, SATURATED(uint32_t, a[i], 0, UINT32_MAX))
LOOP(NAME(to_u64), uint64_t, Element, Element, SATURATED(uint64_t, a[i], 0, UINT64_MAX))
LOOP(NAME(to_f32), float, Element, Element, (float)a[i])
LOOP(NAME(to_f64), double, Element, Element, (double)a[i])

// Spare lanes repeat the first, so that they take no slower path than it does.
static inline Vector NAME(load_some)(const Element *elements, int64_t count) {
  Vector vector = elements[0] - (Vector){0};
  for (int64_t i = 1; i < count; i++) {
    vector[i] = elements[i];
  }
  return vector;
}

// Defines a Loop from an `expression` of the Vectors a and b. The last elements go through it too.
#define VECTOR_LOOP(name, operand_count, expression)                                       \
  static void name(int64_t count, void *out, const void *first, const void *second,        \
                   UNUSED const void *third, unsigned varying) {                           \
    enum { LANES = sizeof(Vector) / sizeof(Element) };                                     \
    for (int64_t start = 0; start < count; start += LANES) {                               \
      const Element *left = (const Element *)first + block_offset(varying, 0, start);      \
      const Element *right = (const Element *)second + block_offset(varying, 1, start);    \
      if ((operand_count) == 1) right = left;                                              \
      Vector a, b;                                                                         \
      if (count - start >= LANES) {                                                        \
        memcpy(&a, left, sizeof a);                                                        \
        memcpy(&b, right, sizeof b);                                                       \
        a = (expression);                                                                  \
        memcpy((Element *)out + start, &a, sizeof a);                                      \
        continue;                                                                          \
      }                                                                                    \
      a = NAME(load_some)(left, count - start), b = NAME(load_some)(right, count - start); \
      a = (expression);                                                                    \
      for (int64_t i = 0; i < count - start; i++) {                                        \
        ((Element *)out)[start + i] = a[i];                                                \
      }                                                                                    \
    }                                                                                      \
  }

VECTOR_LOOP(NAME(atan2), 2, SLEEF(atan2)(a, b))
VECTOR_LOOP(NAME(cbrt), 1, SLEEF(cbrt)(a))
VECTOR_LOOP(NAME(cosine), 1, SLEEF(cos)(a))
VECTOR_LOOP(NAME(erf), 1, SLEEF(erf)(a))
VECTOR_LOOP(NAME(exponential), 1, SLEEF(exp)(a))
VECTOR_LOOP(NAME(exponential_minus_one), 1, SLEEF(expm1)(a))
VECTOR_LOOP(NAME(log), 1, SLEEF(log)(a))
VECTOR_LOOP(NAME(log_plus_one), 1, SLEEF(log1p)(a))
VECTOR_LOOP(NAME(logistic), 1, 1 / (1 + SLEEF(exp)(-a)))
VECTOR_LOOP(NAME(power), 2, SLEEF(pow)(a, b))
VECTOR_LOOP(NAME(sine), 1, SLEEF(sin)(a))
VECTOR_LOOP(NAME(tan), 1, SLEEF(tan)(a))
VECTOR_LOOP(NAME(tanh), 1, SLEEF(tanh)(a))

static const TypeLoops NAME(loops) = {
    .loops[OP_ABS] = NAME(abs),
    .loops[OP_ADD] = NAME(add),
    .loops[OP_ATAN2] = NAME(atan2),
    .loops[OP_CBRT] = NAME(cbrt),
    .loops[OP_CEIL] = NAME(ceil),
    .loops[OP_COSINE] = NAME(cosine),
    .loops[OP_DIVIDE] = NAME(divide),
    .loops[OP_ERF] = NAME(erf),
    .loops[OP_EXPONENTIAL] = NAME(exponential),
    .loops[OP_EXPONENTIAL_MINUS_ONE] = NAME(exponential_minus_one),
    .loops[OP_FLOOR] = NAME(floor),
    .loops[OP_IS_FINITE] = NAME(is_finite),
    .loops[OP_LOG] = NAME(log),
    .loops[OP_LOG_PLUS_ONE] = NAME(log_plus_one),
    .loops[OP_LOGISTIC] = NAME(logistic),
    .loops[OP_MAXIMUM] = NAME(maximum),
    .loops[OP_MINIMUM] = NAME(minimum),
    .loops[OP_MULTIPLY] = NAME(multiply),
    .loops[OP_NEGATE] = NAME(negate),
    .loops[OP_POWER] = NAME(power),
    .loops[OP_REMAINDER] = NAME(remainder),
    .loops[OP_ROUND_NEAREST_AFZ] = NAME(round_away),
    .loops[OP_ROUND_NEAREST_EVEN] = NAME(round_even),
    .loops[OP_RSQRT] = NAME(rsqrt),
    .loops[OP_SIGN] = NAME(sign),
    .loops[OP_SINE] = NAME(sine),
    .loops[OP_SQRT] = NAME(sqrt),
    .loops[OP_SUBTRACT] = NAME(subtract),
    .loops[OP_TAN] = NAME(tan),
    .loops[OP_TANH] = NAME(tanh),
    .loops[LOOP_EQUAL] = NAME(equal),
    .loops[LOOP_NOT_EQUAL] = NAME(not_equal),
    .loops[LOOP_LESS] = NAME(less),
    .loops[LOOP_LESS_EQUAL] = NAME(less_equal),
    .loops[LOOP_MULTIPLY_ADD] = NAME(multiply_add),
    .loops[LOOP_TO + TYPE_PRED] = NAME(to_pred),
    .loops[LOOP_TO + TYPE_S8] = NAME(to_s8),
    .loops[LOOP_TO + TYPE_S16] = NAME(to_s16),
    .loops[LOOP_TO + TYPE_S32] = NAME(to_s32),
    .loops[LOOP_TO + TYPE_S64] = NAME(to_s64),
    .loops[LOOP_TO + TYPE_U8] = NAME(to_u8),
    .loops[LOOP_TO + TYPE_U16] = NAME(to_u16),
    .loops[LOOP_TO + TYPE_U32] = NAME(to_u32),
    .loops[LOOP_TO + TYPE_U64] = NAME(to_u64),
    .loops[LOOP_TO + TYPE_F32] = NAME(to_f32),
    .loops[LOOP_TO + TYPE_F64] = NAME(to_f64),
    .folds[OP_ADD] = NAME(fold_add),
    .folds[OP_MAXIMUM] = NAME(fold_maximum),
    .folds[OP_MINIMUM] = NAME(fold_minimum),
};

#undef SATURATED
#undef VECTOR_LOOP
#undef Element
#undef NAME
#undef Bits
#undef Vector
#undef SLEEF
