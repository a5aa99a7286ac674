// Arrays are compared by their element type and in their own layouts.
#include "replay/tolerance.h"

#include <math.h>

#include "tests/support/assertions.h"
#include "tests/support/builder.h"

static Status *differ(Shape shape, const void *recorded, const void *replayed) {
  Tolerances tolerances = tolerances_default();
  const Xla__ShapeProto *proto = shape_to_proto(test_arena(), shape);
  Status *difference = NULL;
  ASSERT_OK(array_compare((ArrayView){proto, {recorded, shape_bytes(shape)}},
                          (ArrayView){proto, {replayed, shape_bytes(shape)}}, &tolerances,
                          &difference));
  return difference;
}

#define SCALARS(type, Element, a, b) differ(SHAPE(type), &(Element){a}, &(Element){b})
#define ASSERT_DIFFER(difference, words) ASSERT_FAILS(difference, STATUS_FAILED_PRECONDITION, words)

Test(tolerance, floats_have_the_documented_tolerances) {
  ASSERT_OK(SCALARS(TYPE_F32, float, 1000, 1000.9F));
  ASSERT_DIFFER(SCALARS(TYPE_F32, float, 1000, 1001.5F), "off by 1.5 where 1 is allowed");
  ASSERT_OK(SCALARS(TYPE_F32, float, 0, -9e-5F));
  ASSERT_DIFFER(SCALARS(TYPE_F32, float, 0, 2e-4F), "f32[]");
  ASSERT_OK(SCALARS(TYPE_F64, double, 1, 1 + 5e-10));
  ASSERT_DIFFER(SCALARS(TYPE_F64, double, 1, 1 + 2e-9), "f64[]");
  ASSERT_OK(SCALARS(TYPE_BF16, uint16_t, 0x3F80, 0x3F82));
  ASSERT_DIFFER(SCALARS(TYPE_BF16, uint16_t, 0x3F80, 0x3F83), "was 1 and is now 1.0234375");
  ASSERT_OK(SCALARS(TYPE_F8E4M3FN, uint8_t, 0x38, 0x39));
  ASSERT_DIFFER(SCALARS(TYPE_F8E4M3FN, uint8_t, 0x38, 0x3A), "is now 1.25");
}

Test(tolerance, special_values_equal_only_themselves) {
  ASSERT_OK(SCALARS(TYPE_F32, float, NAN, -NAN));
  ASSERT_OK(SCALARS(TYPE_F32, float, 0.0F, -0.0F));
  ASSERT_OK(differ(SHAPE(TYPE_F32, 2), (float[]){INFINITY, 1}, (float[]){INFINITY, 1.0001F}));
  ASSERT_DIFFER(SCALARS(TYPE_F32, float, 1, NAN), "is now nan");
  ASSERT_DIFFER(SCALARS(TYPE_F32, float, NAN, 1), "was nan");
  ASSERT_DIFFER(SCALARS(TYPE_F32, float, INFINITY, 3e38F), "was inf");
  ASSERT_DIFFER(SCALARS(TYPE_F32, float, INFINITY, -INFINITY), "is now -inf");
}

Test(tolerance, integers_are_exact) {
  ASSERT_DIFFER(SCALARS(TYPE_S64, int64_t, INT64_MAX, INT64_MAX - 1), "off by 1 where 0");
  ASSERT_DIFFER(SCALARS(TYPE_U64, uint64_t, 1, UINT64_MAX), "is now 18446744073709551615");
  ASSERT_DIFFER(SCALARS(TYPE_S8, int8_t, -3, 4), "was -3 and is now 4: off by 7");
  ASSERT_DIFFER(SCALARS(TYPE_PRED, uint8_t, 0, 1), "pred[]");
}

Test(tolerance, complex_numbers_go_by_their_modulus) {
  ASSERT_OK(differ(SHAPE(TYPE_C64), (float[]){1000, 0}, (float[]){1000, 0.5F}));
  ASSERT_DIFFER(differ(SHAPE(TYPE_C64), (float[]){3, 4}, (float[]){3, -4}),
                "was 3+4i and is now 3-4i");
}

Test(tolerance, names_the_worst_element) {
  ASSERT_DIFFER(differ(SHAPE(TYPE_F32, 2, 2), (float[]){1, 2, 3, 4}, (float[]){1, 2.5F, 5, 4}),
                "f32[2,2] differs in 2 of 4 elements; the worst, at [1,0], was 3 and is now 5");
}

Test(tolerance, layouts_shapes_and_unknown_types) {
  Tolerances tolerances = tolerances_default();
  Xla__ShapeProto *by_columns = shape_to_proto(test_arena(), SHAPE(TYPE_S8, 2, 3));
  by_columns->layout->minor_to_major = (int64_t[]){0, 1};
  ArrayView rows = {shape_to_proto(test_arena(), SHAPE(TYPE_S8, 2, 3)), {(uint8_t *)"abcdef", 6}};
  ArrayView columns = {by_columns, {(uint8_t *)"adbecf", 6}};
  Status *difference = NULL;
  ASSERT_OK(array_compare(rows, columns, &tolerances, &difference));
  ASSERT_OK(difference);
  ASSERT_OK(array_compare(columns, (ArrayView){by_columns, rows.data}, &tolerances, &difference));
  ASSERT_DIFFER(difference, "4 of 6");
  ArrayView flat = {shape_to_proto(test_arena(), SHAPE(TYPE_S8, 6)), rows.data};
  ASSERT_OK(array_compare(rows, flat, &tolerances, &difference));
  ASSERT_DIFFER(difference, "was s8[2,3] and is now s8[6]");
  ASSERT_OK(array_compare(rows, (ArrayView){.data = columns.data}, &tolerances, &difference));
  ASSERT_DIFFER(difference, "type is unknown");
  flat.data.size--;
  ASSERT_OK(array_compare(rows, flat, &tolerances, &difference));
  ASSERT_DIFFER(difference, "had 6 bytes and now has 5");
}

Test(tolerance, settings) {
  Tolerances tolerances = tolerances_default();
  ASSERT_OK(tolerances_set(&tolerances, "bf16=0.5,2"));
  ASSERT_OK(tolerances_set(&tolerances, "f32=0"));
  cr_assert(tolerances.of[TYPE_BF16].relative == 0.5 && tolerances.of[TYPE_BF16].absolute == 2);
  cr_assert(tolerances.of[TYPE_F32].relative == 0 && tolerances.of[TYPE_F32].absolute == 1e-4);
  static const char *const bad[] = {"",        "f32",    "f32=",   "f32=-1",
                                    "f32=nan", "f32=1,", "f32=1x", "s32=1"};
  for (size_t i = 0; i < COUNT_OF(bad); i++) {
    ASSERT_FAILS(tolerances_set(&tolerances, bad[i]), STATUS_INVALID_ARGUMENT, bad[i]);
  }
}
