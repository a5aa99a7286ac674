// Element types, shapes and strided copies.
#include "driver/shape.h"

#include <math.h>
#include <string.h>

#include "driver/strided.h"
#include "proto/message.h"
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

Test(shape, limits_are_enforced_even_on_empty_arrays) {
  const int64_t huge[] = {0, INT64_C(1) << 40, INT64_C(1) << 40};
  ASSERT_FAILS(shape_check((Shape){TYPE_F32, 3, huge}), STATUS_INVALID_ARGUMENT, "limit");
  ASSERT_FAILS(shape_check((Shape){TYPE_F32, 1, &(int64_t){-1}}), STATUS_INVALID_ARGUMENT,
               "f32[-1]");
  ASSERT_FAILS(shape_check((Shape){TYPE_TUPLE}), STATUS_INVALID_ARGUMENT, "element type");
  ASSERT_OK(shape_check((Shape){TYPE_F32, 2, huge}));
}

Test(shape, a_layout_gives_strides) {
  Xla__LayoutProto layout = XLA__LAYOUT_PROTO__INIT;
  layout.n_minor_to_major = 3;
  layout.minor_to_major = (int64_t[]){0, 2, 1};
  Xla__ShapeProto proto = XLA__SHAPE_PROTO__INIT;
  proto.layout = &layout;
  Shape shape = {TYPE_BF16, 3, (int64_t[]){2, 3, 5}};
  int64_t strides[3];
  ASSERT_OK(shape_strides_from_proto(&proto, shape, strides));
  cr_assert_arr_eq(strides, ((int64_t[]){1, 10, 2}), sizeof strides);
  layout.minor_to_major[1] = 0;
  ASSERT_FAILS(shape_strides_from_proto(&proto, shape, strides), STATUS_INVALID_ARGUMENT,
               "bf16[2,3,5]");
}

Test(shape, endless_nesting_is_refused) {
  // Written backwards: each level is the tag of tuple_shapes and a length of three bytes.
  enum { LEVELS = 100000, HEADER = 4 };
  static uint8_t wire[LEVELS * HEADER];
  for (uint32_t inner = 0; inner < sizeof wire; inner += HEADER) {
    uint8_t header[HEADER] = {4 << 3 | 2, inner | 0x80, inner >> 7 | 0x80, inner >> 14};
    memcpy(wire + sizeof wire - inner - HEADER, header, HEADER);
  }
  Arena arena = {0};
  Xla__ShapeProto *shape = NULL;
  const size_t shallow = (size_t)20 * HEADER;
  ASSERT_OK(message_unpack(&arena, &xla__shape_proto__descriptor,
                           (Bytes){wire + sizeof wire - shallow, shallow}, &shape));
  ASSERT_FAILS(
      message_unpack(&arena, &xla__shape_proto__descriptor, (Bytes){wire, sizeof wire}, &shape),
      STATUS_INVALID_ARGUMENT, "nested too deeply");
  arena_release(&arena);
}

enum { MOST_RANK = 4, ROOM = 1 << 17 };

// Strides of an array with its dimensions rotated, padded and reversed. Returns its offset.
static int64_t random_strides(Random *random, int rank, const int64_t *dims, int64_t *strides) {
  int64_t stride = 1;
  int64_t offset = 0;
  int64_t rotation = random_between(random, 0, 1) ? 0 : random_between(random, 0, MOST_RANK);
  for (int n = rank - 1; n >= 0; n--) {
    int i = (int)((n + rotation) % rank);
    bool reversed = random_between(random, 0, 4) == 0;
    strides[i] = reversed ? -stride : stride;
    if (reversed && dims[i] > 0) offset += (dims[i] - 1) * stride;
    stride *= dims[i] + (random_between(random, 0, 3) == 0);
  }
  return offset;
}

Test(strided, copies_match_an_element_by_element_walk) {
  static uint8_t source[ROOM], target[ROOM], expected[ROOM];
  Random random = {2};
  for (size_t i = 0; i < ROOM; i++) {
    source[i] = random_bits(&random);
  }
  for (int trial = 0; trial < 300; trial++) {
    int rank = (int)random_between(&random, 0, MOST_RANK);
    int64_t width = random_between(&random, 1, 16);
    int64_t dims[MOST_RANK] = {0}, from[MOST_RANK] = {0}, to[MOST_RANK] = {0};
    for (int i = 0; i < rank; i++) {
      dims[i] = random_between(&random, trial % 10 != 0, rank == 2 ? 70 : 5);
    }
    const uint8_t *first = source + random_strides(&random, rank, dims, from) * width;
    int64_t offset = random_strides(&random, rank, dims, to);
    if (rank > 0 && trial % 3 == 0) from[trial % rank] = 0;
    for (int64_t n = 0; n < shape_elements((Shape){TYPE_U8, rank, dims}); n++) {
      int64_t read = 0;
      int64_t written = offset;
      for (int64_t i = 0, rest = n; i < rank; rest /= dims[i++]) {
        read += rest % dims[i] * from[i];
        written += rest % dims[i] * to[i];
      }
      memcpy(expected + written * width, first + read * width, width);
    }
    strided_copy(rank, dims, width, width, target + offset * width, to, first, from);
    cr_assert(memcmp(target, expected, ROOM) == 0, "trial %d", trial);
  }
}

Test(strided, long_runs_of_one_value_are_filled_at_any_width) {
  static uint8_t value[5000], target[70 * sizeof value];
  for (size_t i = 0; i < sizeof value; i++) {
    value[i] = i % 251;
  }
  const size_t widths[] = {1, 3, 8, 200, sizeof value};
  for (size_t i = 0; i < COUNT_OF(widths); i++) {
    int64_t count = sizeof target / widths[i];
    strided_copy(1, &count, widths[i], widths[i], target, &(int64_t){1}, value, &(int64_t){0});
    for (int64_t n = 0; n < count; n++) {
      if (memcmp(target + n * widths[i], value, widths[i]) != 0)
        cr_assert_fail("width %zu", widths[i]);
    }
  }
}
