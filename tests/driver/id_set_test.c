// Sets of ids against a plain array of flags.
#include "driver/id_set.h"

#include "tests/support/assertions.h"
#include "tests/support/random.h"

Test(id_set, matches_flags_and_ends_as_one_span) {
  enum { IDS = 400 };
  bool flags[IDS] = {0};
  IdSet set = {0};
  Random random = {3};
  for (int missing = IDS; missing > 0;) {
    IdRange range = {random_between(&random, 0, IDS - 1), 1};
    if (range.first < IDS - 3) range.count = random_between(&random, 1, 4);
    bool overlaps = false;
    for (int64_t i = 0; i < range.count; i++) {
      overlaps |= flags[range.first + i];
    }
    if (id_set_overlaps(&set, range) != overlaps) cr_assert_fail("at %d", (int)range.first);
    if (overlaps) continue;
    cr_assert(id_set_reserve(&set, 1));
    id_set_add(&set, range);
    for (int64_t i = 0; i < range.count; i++, missing--) {
      flags[range.first + i] = true;
    }
  }
  cr_assert_eq(set.count, 1);
  id_set_clear(&set);
}
