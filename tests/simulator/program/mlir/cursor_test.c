// Varints, against encodings worked out from MLIR's description of its format.
#include "simulator/program/mlir/cursor.h"

#include "tests/support/assertions.h"

Test(cursor, reads_varints_of_every_length) {
  static const struct {
    uint8_t bytes[9];
    size_t size;
    uint64_t value;
  } cases[] = {
      {{0x01}, 1, 0},
      {{0xFF}, 1, 127},
      {{0x02, 0x02}, 2, 128},
      {{0xFE, 0xFF}, 2, (1 << 14) - 1},
      {{0x04, 0x00, 0x02}, 3, 1 << 14},
      {{0x80, 1, 2, 3, 4, 5, 6, 7}, 8, 0x07060504030201},
      {{0x00, 1, 2, 3, 4, 5, 6, 7, 0xF8}, 9, 0xF807060504030201},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    Cursor cursor = {.rest = {cases[i].bytes, cases[i].size}};
    cr_assert_eq(cursor_varint(&cursor), cases[i].value, "case %zu", i);
    cr_assert_eq(cursor.rest.size, 0, "case %zu", i);
  }
}

Test(cursor, reads_signed_varints) {
  static const uint8_t bytes[] = {0x03, 0x05, 0x00, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF};
  Cursor cursor = {.rest = {bytes, sizeof bytes}};
  cr_assert_eq(cursor_signed(&cursor), -1);
  cr_assert_eq(cursor_signed(&cursor), 1);
  cr_assert_eq(cursor_signed(&cursor), INT64_MIN);
}
