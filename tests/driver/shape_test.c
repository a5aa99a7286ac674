// The limits of shapes, and their layouts.
#include "driver/shape.h"

#include <string.h>

#include "proto/message.h"
#include "tests/support/assertions.h"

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
