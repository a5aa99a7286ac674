// Strided copies, against plain loops.
#include "driver/strided.h"

#include <string.h>

#include "driver/shape.h"
#include "tests/support/assertions.h"
#include "tests/support/random.h"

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
