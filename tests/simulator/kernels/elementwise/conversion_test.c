// Conversions between every two types, against plain rounding from long double.
#include <math.h>
#include <string.h>

#include "base/float_mode.h"
#include "simulator/kernels/elementwise/convert.h"
#include "tests/simulator/kernels/elementwise/apply.h"

typedef long double Real;

static Real value_at(ElementType type, const void *elements, int64_t index) {
  if (type_is(type, CLASS_COMPLEX)) return value_at(type_real_part(type), elements, 2 * index);
  if (type_is(type, CLASS_FLOAT)) return element_as_double(type, elements, index);
  if (type == TYPE_U64) return code_at(type, elements, index);
  return element_as_integer(type, elements, index);
}

// The neighbouring doubles of a long double both round as it does, unless one of them is a tie.
static double nearest_float(ElementType type, Real value) {
  if (type == TYPE_F64) return (double)value;
  if (type == TYPE_F32) return (float)value;
  double near = (double)value;
  if (isfinite(near) && near != value && (code_at(TYPE_F64, &near, 0) & 1) == 0) {
    near = nextafter(near, value > near ? INFINITY : -INFINITY);
  }
  return float_decode(type, float_encode(type, near));
}

static Real nearest_integer(ElementType type, ElementType source, Real value) {
  Real range = ldexpl(1, type_table[type].bits);
  Real least = type_is(type, CLASS_SIGNED) ? -range / 2 : 0;
  if (isnan(value)) return 0;
  if (type_is(source, CLASS_INEXACT)) return fminl(fmaxl(truncl(value), least), least + range - 1);
  value = fmodl(value, range);
  if (value < least) return value + range;
  return value >= least + range ? value - range : value;
}

static void check_conversion(ElementType target, ElementType source, const void *from,
                             int64_t count) {
  void *got = test_buffer(count * type_bytes(target));
  convert_elements(target, got, source, from, count);
  const void *fused = apply((Operation){OP_CONVERT, source, target}, count, from, NULL);
  for (int64_t i = 0; i < count; i++) {
    Real value = value_at(source, from, i);
    Real want = value != 0;
    if (type_is(target, CLASS_INTEGER)) want = nearest_integer(target, source, value);
    if (type_is(target, CLASS_INEXACT)) want = nearest_float(type_real_part(target), value);
    Real result = value_at(target, got, i);
    bool signs_count = type_is(target, CLASS_INEXACT) && !isnan(value);
    CHECK(isnan(want) ? isnan(result)
                      : result == want && (!signs_count || !signbit(result) == !signbit(want)),
          "%s %La to %s is %La, not %La", type_name(source), value, type_name(target), result,
          want);
    CHECK(type_table[target].bits >= 8 || code_at(target, got, i) >> type_table[target].bits == 0,
          "%s has spare bits set", type_name(target));
  }
  CHECK(memcmp(got, fused, count * type_bytes(target)) == 0,
        "a formula converts %s to %s otherwise", type_name(source), type_name(target));
}

static bool has_values(ElementType type) {
  return type_is_valid(type) && type != TYPE_TOKEN;
}

// Codes with few bits set and their neighbours, which are ties and near misses in narrower types.
static void *make_edges(Random *random, ElementType type, int64_t count) {
  const TypeInfo *info = &type_table[type];
  void *elements = test_buffer(count * info->bytes);
  for (int64_t i = 0; i < count; i++) {
    uint64_t top = random_bits(random) >> random_between(random, 51, 63);
    uint64_t code = top << random_between(random, 0, info->bits - 1);
    if (info->class == CLASS_FLOAT && i % 8) {
      double value = ldexp((double)top, (int)random_between(random, i % 4 ? -30 : -150, 60));
      code = type == TYPE_F64 ? code_at(type, &value, 0) : float_encode(type, value);
    }
    code += random_between(random, -1, 1);
    if (i % 2) code = info->class == CLASS_FLOAT ? code ^ UINT64_C(1) << (info->bits - 1) : -code;
    set_code(type, elements, i, info->bits > 8 ? code : (uint64_t)i);
  }
  return elements;
}

Test(conversion, every_pair_of_types_rounds_once) {
  Random random = {7};
  for (ElementType source = 0; source < TYPE_COUNT; source++) {
    if (!has_values(source)) continue;
    int64_t count = type_bytes(source) == 1 ? 261 : 2085;
    int parts = type_is(source, CLASS_COMPLEX) ? 2 : 1;
    const void *from = make_edges(&random, type_real_part(source), parts * count);
    for (ElementType target = 0; target < TYPE_COUNT; target++) {
      if (has_values(target)) check_conversion(target, source, from, count);
    }
  }
}

Test(conversion, every_half_precision_number_and_every_midpoint) {
  enum { CODES = 1 << 16 };
  static const ElementType types[] = {TYPE_BF16, TYPE_F16};
  uint16_t *codes = test_buffer(CODES * sizeof *codes);
  float *midpoints = test_buffer(CODES * sizeof *midpoints);
  for (size_t k = 0; k < COUNT_OF(types); k++) {
    for (int i = 0; i < CODES; i++) {
      codes[i] = i;
      midpoints[i] = (float)(float_decode(types[k], i) / 2 + float_decode(types[k], i + 1) / 2);
    }
    check_conversion(TYPE_F32, types[k], codes, CODES);
    check_conversion(types[k], TYPE_F32, midpoints, CODES);
  }
}

Test(conversion, imaginary_parts_are_kept_or_zero) {
  const float narrow[] = {1, -2};
  double wide[2];
  convert_elements(TYPE_C128, wide, TYPE_C64, narrow, 1);
  cr_assert(wide[0] == 1 && wide[1] == -2);
  convert_elements(TYPE_C128, wide, TYPE_S8, &(int8_t){-3}, 1);
  cr_assert(wide[0] == -3 && wide[1] == 0);
}

Test(conversion, flushing_reaches_bf16_but_not_f16) {
  const float values[] = {-0x1p-130F, 0x1p-24F};
  uint16_t codes[2];
  float_mode_set(float_mode_standard(true));
  convert_elements(TYPE_BF16, codes, TYPE_F32, values, 2);
  cr_assert(codes[0] == 0x8000 && codes[1] == 0x3380);
  convert_elements(TYPE_F16, codes, TYPE_F32, values, 2);
  cr_assert(codes[0] == 0x8000 && codes[1] == 1);
  float back[2];
  convert_elements(TYPE_F32, back, TYPE_F16, codes, 2);
  cr_assert(back[1] == 0x1p-24F);
}
