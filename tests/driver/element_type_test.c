// Encodings of small floats and integers.
#include "driver/element_type.h"

#include <math.h>

#include "tests/support/assertions.h"
#include "tests/support/random.h"

// From the formats' specifications, as ml_dtypes.finfo reports them.
static const struct {
  ElementType type;
  double largest;
  double smallest;
} float_ranges[] = {
    {TYPE_F4E2M1FN, 6, 0.5},
    {TYPE_F6E2M3FN, 7.5, 0.125},
    {TYPE_F6E3M2FN, 28, 0.0625},
    {TYPE_F8E3M4, 15.5, 0x1p-6},
    {TYPE_F8E4M3, 240, 0x1p-9},
    {TYPE_F8E4M3FN, 448, 0x1p-9},
    {TYPE_F8E4M3FNUZ, 240, 0x1p-10},
    {TYPE_F8E4M3B11FNUZ, 30, 0x1p-13},
    {TYPE_F8E5M2, 57344, 0x1p-16},
    {TYPE_F8E5M2FNUZ, 57344, 0x1p-17},
    {TYPE_F8E8M0FNU, 0x1p127, 0x1p-127},
    {TYPE_BF16, 0x1.fep127, 0x1p-133},
    {TYPE_F16, 65504, 0x1p-24},
};

Test(element_type, every_code_of_a_small_float_survives_a_round_trip) {
  for (size_t i = 0; i < COUNT_OF(float_ranges); i++) {
    ElementType type = float_ranges[i].type;
    double largest = 0;
    double smallest = INFINITY;
    for (uint32_t code = 0; code < 1U << type_table[type].bits; code++) {
      double value = float_decode(type, code);
      uint32_t again = float_encode(type, value);
      if (isnan(value) ? !isnan(float_decode(type, again)) : again != code) {
        cr_assert_fail("%s code %#x came back as %#x", type_name(type), code, again);
      }
      if (isfinite(value) && value > 0) largest = fmax(largest, value);
      if (value > 0) smallest = fmin(smallest, value);
    }
    cr_assert_eq(largest, float_ranges[i].largest, "%s", type_name(type));
    cr_assert_eq(smallest, float_ranges[i].smallest, "%s", type_name(type));
  }
}

Test(element_type, rounding_agrees_with_the_processor) {
  Random random = {1};
  for (int i = 0; i < 20000; i++) {
    // With 25 bits, many of the values are ties.
    double value = ldexp((double)random_between(&random, -(1 << 25), 1 << 25),
                         (int)random_between(&random, -180, 110));
    float expected = (float)value;
    uint32_t code = float_encode(TYPE_F32, value);
    if (element_as_double(TYPE_F32, &code, 0) != expected) cr_assert_fail("%a", value);
  }
}

Test(element_type, overflow_follows_the_format) {
  cr_assert_eq(float_decode(TYPE_F8E5M2, float_encode(TYPE_F8E5M2, -1e9)), -INFINITY);
  cr_assert(isnan(float_decode(TYPE_F8E4M3FN, float_encode(TYPE_F8E4M3FN, 465))));
  cr_assert_eq(float_decode(TYPE_F8E4M3FN, float_encode(TYPE_F8E4M3FN, 464)), 448);
  cr_assert_eq(float_decode(TYPE_F4E2M1FN, float_encode(TYPE_F4E2M1FN, INFINITY)), 6);
  cr_assert_eq(float_encode(TYPE_F8E4M3FNUZ, -1e-9), 0);
}

Test(element_type, integers_are_extended_from_their_own_width) {
  const uint8_t bytes[] = {0x0F, 0x07, 0xFE, 0xFF};
  cr_assert_eq(element_as_integer(TYPE_S4, bytes, 0), -1);
  cr_assert_eq(element_as_integer(TYPE_S4, bytes, 1), 7);
  cr_assert_eq(element_as_integer(TYPE_U2, bytes, 2), 2);
  cr_assert_eq(element_as_integer(TYPE_S16, bytes, 1), -2);
  cr_assert_eq(element_as_double(TYPE_U64, &(uint64_t){UINT64_MAX}, 0), 0x1p64);
}
