// The table of element types, and plain conversions for any row of it.
#include "driver/element_type.h"

#include <math.h>
#include <string.h>

const TypeInfo type_table[TYPE_COUNT] = {
    [TYPE_PRED] = {"pred", CLASS_PRED, 1, 1},
    [TYPE_S1] = {"s1", CLASS_SIGNED, 1, 1},
    [TYPE_S2] = {"s2", CLASS_SIGNED, 2, 1},
    [TYPE_S4] = {"s4", CLASS_SIGNED, 4, 1},
    [TYPE_S8] = {"s8", CLASS_SIGNED, 8, 1},
    [TYPE_S16] = {"s16", CLASS_SIGNED, 16, 2},
    [TYPE_S32] = {"s32", CLASS_SIGNED, 32, 4},
    [TYPE_S64] = {"s64", CLASS_SIGNED, 64, 8},
    [TYPE_U1] = {"u1", CLASS_UNSIGNED, 1, 1},
    [TYPE_U2] = {"u2", CLASS_UNSIGNED, 2, 1},
    [TYPE_U4] = {"u4", CLASS_UNSIGNED, 4, 1},
    [TYPE_U8] = {"u8", CLASS_UNSIGNED, 8, 1},
    [TYPE_U16] = {"u16", CLASS_UNSIGNED, 16, 2},
    [TYPE_U32] = {"u32", CLASS_UNSIGNED, 32, 4},
    [TYPE_U64] = {"u64", CLASS_UNSIGNED, 64, 8},
    [TYPE_F4E2M1FN] = {"f4e2m1fn", CLASS_FLOAT, 4, 1, 2, 1, 1, SPECIALS_NONE},
    [TYPE_F6E2M3FN] = {"f6e2m3fn", CLASS_FLOAT, 6, 1, 2, 3, 1, SPECIALS_NONE},
    [TYPE_F6E3M2FN] = {"f6e3m2fn", CLASS_FLOAT, 6, 1, 3, 2, 3, SPECIALS_NONE},
    [TYPE_F8E3M4] = {"f8e3m4", CLASS_FLOAT, 8, 1, 3, 4, 3, SPECIALS_IEEE},
    [TYPE_F8E4M3] = {"f8e4m3", CLASS_FLOAT, 8, 1, 4, 3, 7, SPECIALS_IEEE},
    [TYPE_F8E4M3FN] = {"f8e4m3fn", CLASS_FLOAT, 8, 1, 4, 3, 7, SPECIALS_NAN_ALL_ONES},
    [TYPE_F8E4M3FNUZ] = {"f8e4m3fnuz", CLASS_FLOAT, 8, 1, 4, 3, 8, SPECIALS_NAN_MINUS_ZERO},
    [TYPE_F8E4M3B11FNUZ] = {"f8e4m3b11fnuz", CLASS_FLOAT, 8, 1, 4, 3, 11, SPECIALS_NAN_MINUS_ZERO},
    [TYPE_F8E5M2] = {"f8e5m2", CLASS_FLOAT, 8, 1, 5, 2, 15, SPECIALS_IEEE},
    [TYPE_F8E5M2FNUZ] = {"f8e5m2fnuz", CLASS_FLOAT, 8, 1, 5, 2, 16, SPECIALS_NAN_MINUS_ZERO},
    [TYPE_F8E8M0FNU] = {"f8e8m0fnu", CLASS_FLOAT, 8, 1, 8, 0, 127, SPECIALS_EXPONENT_ONLY},
    [TYPE_BF16] = {"bf16", CLASS_FLOAT, 16, 2, 8, 7, 127, SPECIALS_IEEE},
    [TYPE_F16] = {"f16", CLASS_FLOAT, 16, 2, 5, 10, 15, SPECIALS_IEEE},
    [TYPE_F32] = {"f32", CLASS_FLOAT, 32, 4, 8, 23, 127, SPECIALS_IEEE},
    [TYPE_F64] = {"f64", CLASS_FLOAT, 64, 8, 11, 52, 1023, SPECIALS_IEEE},
    [TYPE_C64] = {"c64", CLASS_COMPLEX, 64, 8, 8, 23, 127, SPECIALS_IEEE},
    [TYPE_C128] = {"c128", CLASS_COMPLEX, 128, 16, 11, 52, 1023, SPECIALS_IEEE},
    [TYPE_TOKEN] = {"token", CLASS_TOKEN, 0, 0},
};

ElementType type_from_name(const char *name) {
  for (ElementType type = 0; type < TYPE_COUNT; type++) {
    if (type_table[type].name && strcmp(type_table[type].name, name) == 0) return type;
  }
  return TYPE_INVALID;
}

ElementType type_real_part(ElementType type) {
  if (type == TYPE_C64) return TYPE_F32;
  return type == TYPE_C128 ? TYPE_F64 : type;
}

static uint64_t low_bits(int count) {
  return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

// The code, without its sign, of the largest finite number.
static uint64_t largest_magnitude(const TypeInfo *info) {
  uint64_t all_ones = low_bits(info->exponent_bits + info->mantissa_bits);
  switch (info->specials) {
    case SPECIALS_IEEE: return all_ones - low_bits(info->mantissa_bits) - 1;
    case SPECIALS_NAN_ALL_ONES:
    case SPECIALS_EXPONENT_ONLY: return all_ones - 1;
    default: return all_ones;
  }
}

double float_decode(ElementType type, uint64_t code) {
  const TypeInfo *info = &type_table[type];
  int magnitude_bits = info->exponent_bits + info->mantissa_bits;
  uint64_t magnitude = code & low_bits(magnitude_bits);
  double sign = magnitude_bits < info->bits && (code >> magnitude_bits & 1) ? -1 : 1;
  uint64_t largest = largest_magnitude(info);
  if (magnitude > largest) {
    bool infinite = info->specials == SPECIALS_IEEE && magnitude == largest + 1;
    return copysign(infinite ? INFINITY : NAN, sign);
  }
  if (info->specials == SPECIALS_NAN_MINUS_ZERO && magnitude == 0 && sign < 0) return -NAN;
  int exponent = (int)(magnitude >> info->mantissa_bits);
  uint64_t significand = magnitude & low_bits(info->mantissa_bits);
  if (exponent > 0 || info->specials == SPECIALS_EXPONENT_ONLY) {
    significand |= UINT64_C(1) << info->mantissa_bits;
  } else {
    exponent = 1;
  }
  return sign * ldexp((double)significand, exponent - info->bias - info->mantissa_bits);
}

// The code of a finite, positive `value` if the exponent had no upper limit.
static uint64_t round_magnitude(const TypeInfo *info, double value) {
  int lowest_exponent = info->specials == SPECIALS_EXPONENT_ONLY ? 0 : 1;
  int exponent = ilogb(value) + info->bias;
  if (exponent < lowest_exponent) exponent = lowest_exponent;
  int64_t significand = llrint(ldexp(value, info->mantissa_bits + info->bias - exponent));
  // The significand's leading bit, or its carry, adds itself to the exponent.
  int64_t code = (exponent - 1) * (INT64_C(1) << info->mantissa_bits) + significand;
  return code < 0 ? 0 : code;
}

uint32_t float_encode(ElementType type, double value) {
  const TypeInfo *info = &type_table[type];
  uint32_t sign_bit = UINT32_C(1) << (info->bits - 1);
  uint32_t sign = signbit(value) ? sign_bit : 0;
  uint64_t largest = largest_magnitude(info);
  uint64_t magnitude = largest + 1;
  if (isfinite(value)) magnitude = value == 0 ? 0 : round_magnitude(info, fabs(value));
  bool in_range = magnitude <= largest;
  switch (info->specials) {
    case SPECIALS_IEEE:
      if (isnan(value)) return sign | (largest + 1) | UINT32_C(1) << (info->mantissa_bits - 1);
      return sign | (in_range ? magnitude : largest + 1);
    case SPECIALS_NAN_ALL_ONES: return sign | (in_range ? magnitude : largest + 1);
    case SPECIALS_NAN_MINUS_ZERO:
      if (!in_range) return sign_bit;
      return magnitude ? sign | magnitude : 0;
    case SPECIALS_NONE:
      if (isnan(value)) return sign ^ sign_bit;  // A zero, as XLA and ml_dtypes give.
      return sign | (in_range ? magnitude : largest);
    default: return in_range && value > 0 ? magnitude : largest + 1;
  }
}

static uint64_t element_code(ElementType type, const void *elements, int64_t index) {
  uint64_t code = 0;
  memcpy(&code, (const char *)elements + index * type_bytes(type), type_bytes(type));
  return code;
}

int64_t element_as_integer(ElementType type, const void *elements, int64_t index) {
  uint64_t code = element_code(type, elements, index);
  if (type == TYPE_PRED) return code != 0;
  int spare = 64 - type_table[type].bits;
  code <<= spare;
  return type_is(type, CLASS_SIGNED) ? (int64_t)code >> spare : (int64_t)(code >> spare);
}

double element_as_double(ElementType type, const void *elements, int64_t index) {
  if (type_is(type, CLASS_FLOAT)) return float_decode(type, element_code(type, elements, index));
  int64_t value = element_as_integer(type, elements, index);
  return type == TYPE_U64 ? (double)(uint64_t)value : (double)value;
}
