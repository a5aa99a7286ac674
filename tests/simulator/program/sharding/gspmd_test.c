// XLA's notation for shardings, against tiles that were worked out from its definition.
#include <string.h>

#include "tests/simulator/program/sharding/spelling.h"
#include "tests/support/assertions.h"
#include "tests/support/builder.h"

static const struct {
  const char *text;
  const char *tiles;
  int device_count;
  bool has_axes;  // It needs no table of devices, so it propagates along with the others.
} matrices[] = {
    {"{replicated}", "replicated", 8, true},
    {"{maximal device=3}", "replicated", 8, true},
    {"{devices=[2,4]<=[8]}", "2x4:0,1,2,3,4,5,6,7", 8, true},
    {"{devices=[4,2]<=[2,4]T(1,0)}", "4x2:0,2,4,6,1,3,5,7", 8, true},
    {"{devices=[8,1]<=[2,4]T(1,0)}", "8x1:0,2,4,6,1,3,5,7", 8, true},
    {"{devices=[4,2]0,4,1,5,2,6,3,7}", "4x2:0,2,4,6,1,3,5,7", 8, true},
    {"{devices=[1,4,2]<=[2,4]T(1,0) last_tile_dim_replicate}", "1x4:0,1,2,3,0,1,2,3", 8, true},
    {"{devices=[2,1,2,2]<=[8] last_tile_dims={manual, replicated}}", "2x1:0,0,0,0,1,1,1,1", 8,
     true},
    {"{{devices=[2,1]<=[2]}, {replicated}}", "2x1:0,1", 2, true},
    {"{devices=[2,3]<=[3,2]T(1,0)}", "2x3:0,3,1,4,2,5", 6, true},
    {"{devices=[2,3]<=[2,3]T(1,0)}", "2x3:0,2,4,1,3,5", 6, false},
    {"{devices=[2,4]0,1,2,3,7,6,5,4}", "2x4:0,1,2,3,7,6,5,4", 8, false},
    {"{devices=[2,1,2]3,0,1,2 last_tile_dim_replicate}", "2x1:0,1,1,0", 4, false},
};

Test(gspmd, gives_each_device_its_tile) {
  for (size_t i = 0; i < COUNT_OF(matrices); i++) {
    int count = matrices[i].device_count;
    Tiling tiling;
    ASSERT_OK(spelling_read(matrices[i].text, 2, count, &tiling));
    const char *tiles = spelling_of(tiling_to_sharding(test_arena(), &tiling, 2, count), 2, count);
    cr_assert_str_eq(tiles, matrices[i].tiles, "%s gives %s", matrices[i].text, tiles);
    cr_assert_eq(!tiling.order, matrices[i].has_axes, "%s", matrices[i].text);
  }
}

Test(gspmd, groups_devices_along_manual_axes) {
  Tiling axes = tiling_select(
      spelled("{devices=[1,4,2]<=[2,4]T(1,0) last_tile_dims={replicated, manual}}", 1), CUT_MANUAL);
  Collective peers = tiling_to_groups(test_arena(), &axes, 8);
  cr_assert_eq(peers.group_count, 4);
  for (int i = 0; i < 4; i++) {
    cr_assert(peers.groups[i].count == 2 && peers.groups[i].at[0] == i &&
              peers.groups[i].at[1] == i + 4);
  }
}

Test(gspmd, says_what_is_wrong) {
  static const char *const cases[][2] = {
      {"{devices=[2,2]<=[4]}", "8 devices"},
      {"{devices=[8]<=[8]}", "rank 2"},
      {"{devices=[0,8]<=[8]}", "does not fit"},
      {"{devices=[2,4]0,1,2,3,4,5,6,6}", "device 6 twice"},
      {"{devices=[2,4]0,1,2,3,4,5,6,8}", "device 8 of 8"},
      {"{devices=[2,4]<=[2,4]T(1,1)}", "names device"},
      {"{maximal device=8}", "device 8 of 8"},
      {"{sideways}", "cannot be read from \"sideways}\""},
  };
  Tiling tiling;
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    ASSERT_FAILS(spelling_read(cases[i][0], 2, 8, &tiling), STATUS_INVALID_ARGUMENT, cases[i][1]);
  }
  ASSERT_FAILS(spelling_read("{unreduced}", 2, 8, &tiling), STATUS_UNIMPLEMENTED, "use Shardy");
}

Test(gspmd, refuses_damaged_text_or_gives_even_tiles) {
  for (size_t i = 0; i < COUNT_OF(matrices); i++) {
    int count = matrices[i].device_count;
    for (size_t at = 0; matrices[i].text[at]; at++) {
      static const char replacements[] = "012489,]}";
      for (size_t j = 0; j < sizeof replacements; j++) {
        char *text = arena_printf(test_arena(), "%s", matrices[i].text);
        text[at] = replacements[j];
        Tiling tiling;
        Status *status = spelling_read(text, 2, count, &tiling);
        if (!status) {
          ASSERT_OK(sharding_check(tiling_to_sharding(test_arena(), &tiling, 2, count),
                                   SHAPE(TYPE_F32, 24, 24), count));
        }
        status_free(status);
      }
    }
  }
}
