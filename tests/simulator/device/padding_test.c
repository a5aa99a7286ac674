// Padded sizes, against those in public out-of-memory reports of real TPUs.
#include "simulator/device/padding.h"

#include "proto/message.h"
#include "tests/support/assertions.h"
#include "tests/support/builder.h"

#define K INT64_C(1024)
#define M (K * K)
#define G (K * M)

static Xla__LayoutProto *layout(Ints order, Ints tile) {
  Xla__LayoutProto *proto = message_new(test_arena(), &xla__layout_proto__descriptor);
  proto->n_minor_to_major = order.count;
  proto->minor_to_major = (int64_t *)order.at;
  if (tile.count == 0) return proto;
  ARENA_APPEND(test_arena(), proto->tiles, proto->n_tiles,
               message_new(test_arena(), &xla__tile_proto__descriptor));
  proto->tiles[0]->n_dimensions = tile.count;
  proto->tiles[0]->dimensions = (int64_t *)tile.at;
  return proto;
}

Test(padding, reported_sizes_are_reproduced_with_and_without_their_tiles) {
  const struct {
    Generation generation;
    Shape shape;
    Ints order;
    Ints tile;
    int64_t bytes;
  } reports[] = {
      {TPU_V3, SHAPE(TYPE_S32, 8388608, 8, 4), INTS(2, 1, 0), INTS(8, 128), 32 * G},
      {TPU_V3, SHAPE(TYPE_BF16, 2048, 1, 2048, 128), INTS(0, 1, 3, 2), INTS(4, 128), 4 * G},
      {TPU_V3, SHAPE(TYPE_F32, 29184, 1, 2560), INTS(2, 1, 0), INTS(2, 128), 570 * M},
      {TPU_V3, SHAPE(TYPE_F32, 256, 512, 128, 2), INTS(3, 2, 1, 0), INTS(), 8 * G},
      {TPU_V4, SHAPE(TYPE_F32, 128, 3), INTS(1, 0), INTS(), 64 * K},
      {TPU_V3, SHAPE(TYPE_F32, 128, 176, 16, 48), INTS(0, 1, 3, 2), INTS(8, 128), 66 * M},
      {TPU_V7X, SHAPE(TYPE_BF16, 8, 2048, 128), INTS(2, 1, 0), INTS(16, 128), 4 * M},
      {TPU_V3, SHAPE(TYPE_F32, 56), INTS(0), INTS(256), 1 * K},
      {TPU_V5E, SHAPE(TYPE_BF16, 4096), INTS(0), INTS(1024), 8 * K},
  };
  for (size_t i = 0; i < COUNT_OF(reports); i++) {
    const Ints tiles[] = {reports[i].tile, INTS()};
    for (size_t j = 0; j < COUNT_OF(tiles); j++) {
      cr_assert_eq(
          padded_bytes(reports[i].generation, reports[i].shape, layout(reports[i].order, tiles[j])),
          reports[i].bytes, "%s", SHAPE_TEXT(reports[i].shape));
    }
  }
  Xla__LayoutProto *wide = layout(INTS(2, 1, 0), INTS(8, 128));
  cr_assert_eq(padded_bytes(TPU_V3, SHAPE(TYPE_PRED, 64, 512, 2048), wide), 64 * M);
  wide->element_size_in_bits = 32;
  cr_assert_eq(padded_bytes(TPU_V3, SHAPE(TYPE_PRED, 64, 512, 2048), wide), 256 * M);
}

Test(padding, without_a_layout_the_order_pads_least) {
  cr_assert_eq(padded_bytes(TPU_V5E, SHAPE(TYPE_S32, 8388608, 8, 4), NULL), 1 * G);
  cr_assert_eq(padded_bytes(TPU_V5E, SHAPE(TYPE_F32, 128, 3), NULL), 4 * 128 * 4);
  cr_assert_eq(padded_bytes(TPU_V5E, SHAPE(TYPE_S4, 128, 128), NULL), 8 * K);
  cr_assert_eq(padded_bytes(TPU_V5E, SHAPE(TYPE_F32), NULL), 512);
  cr_assert_eq(padded_bytes(TPU_V5E, SHAPE(TYPE_F32, 0, 3), NULL), 0);
}
