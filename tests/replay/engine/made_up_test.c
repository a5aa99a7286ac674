// Made-up contents, for every element type.
#include "replay/engine/made_up.h"

#include <string.h>

#include "recorder/chunk.h"
#include "tests/support/assertions.h"

enum { SIZE = 4096 };

Test(made_up, every_type_gets_valid_and_modest_values) {
  for (ElementType type = 0; type < TYPE_COUNT; type++) {
    if (!type_is_valid(type) || type == TYPE_TOKEN) continue;
    uint8_t data[SIZE];
    made_up_fill(type, 1, data, SIZE);
    ElementType part = type_real_part(type);
    bool varies = false;
    for (size_t i = 0; i < SIZE / type_bytes(part); i++) {
      double value = element_as_double(part, data, (int64_t)i);
      bool modest = type_is(part, CLASS_FLOAT) ? value > 0 && value <= 1 : value >= 0 && value <= 7;
      cr_assert(modest, "%s has %g", type_name(type), value);
      if (type_table[type].bits < 8) cr_assert_eq(data[i] >> type_table[type].bits, 0);
      if (type == TYPE_PRED) cr_assert_leq(data[i], 1);
      varies |= value != element_as_double(part, data, 0);
    }
    cr_assert(varies || type == TYPE_S1, "%s is constant", type_name(type));
  }
}

Test(made_up, an_unknown_type_gets_zeros) {
  uint8_t data[] = {1, 2, 3};
  made_up_fill(TYPE_INVALID, 1, data, sizeof data);
  cr_assert_arr_eq(data, (uint8_t[3]){0}, sizeof data);
}

static bool same_data(Bytes digest, int64_t id, Bytes other_digest, int64_t other_id) {
  uint8_t data[2][SIZE];
  made_up_fill(TYPE_F32, made_up_seed(digest, id), data[0], SIZE);
  made_up_fill(TYPE_F32, made_up_seed(other_digest, other_id), data[1], SIZE);
  return memcmp(data[0], data[1], SIZE) == 0;
}

Test(made_up, the_same_hash_gives_the_same_data) {
  const uint8_t first[DIGEST_HEADER_SIZE + HASH_SIZE] = {[1] = SIZE >> 8, [9] = 1};
  const uint8_t second[sizeof first] = {[1] = SIZE >> 8, [9] = 2};
  Bytes hashed = {first, sizeof first};
  Bytes size_alone = {first, DIGEST_HEADER_SIZE};
  cr_assert(same_data(hashed, 1, hashed, 2));
  cr_assert_not(same_data(hashed, 1, (Bytes){second, sizeof second}, 1));
  cr_assert(same_data(size_alone, 1, size_alone, 1));
  cr_assert_not(same_data(size_alone, 1, size_alone, 2));
}
