// The TPU's tiled layouts, as public logs and JAX's own estimates show them.
#include "simulator/device/padding.h"

#include "base/arithmetic.h"

enum { LANES = 128, SUBLANES = 8, WORD_BITS = 32, LONG_VECTOR_TILE = 1024 };

static double round_up(int64_t size, int64_t tile) {
  return (double)divide_up(size, tile) * (double)tile;
}

// A pred takes a byte, and other odd widths the next power of two.
static int stored_bits(ElementType type) {
  int bits = type == TYPE_PRED ? 8 : type_table[type].bits;
  return bits > 4 && bits < 8 ? 8 : bits;
}

// The fewest rows that a tile has: those that share a word, and twice that before v4.
static int64_t fewest_rows(Generation generation, int bits) {
  return max_i64(WORD_BITS / bits, 1) * (generation < TPU_V4 ? 2 : 1);
}

static int64_t tile_rows(Generation generation, int bits, int64_t size) {
  int64_t most = generation >= TPU_V7X && bits == 16 ? 2 * SUBLANES : SUBLANES;
  int64_t rows = fewest_rows(generation, bits);
  while (rows < min_i64(size, most)) {
    rows *= 2;
  }
  return rows;
}

// The elements of `shape` with the given dimensions most minor. `tile` may be NULL.
static double padded_elements(Generation generation, Shape shape, int bits, int64_t minor,
                              int64_t second, const Xla__TileProto *tile) {
  int64_t columns = shape.dims[minor];
  int64_t rows = shape.dims[second];
  int64_t planes = shape_elements(shape) / columns / rows;
  return (double)planes * round_up(columns, tile ? tile->dimensions[1] : LANES) *
         round_up(rows, tile ? tile->dimensions[0] : tile_rows(generation, bits, rows));
}

static const Xla__TileProto *given_tile(const Xla__LayoutProto *layout, size_t rank) {
  const Xla__TileProto *tile = layout && layout->n_tiles ? layout->tiles[0] : NULL;
  bool usable = tile && tile->n_dimensions == rank && tile->dimensions[0] > 0 &&
                tile->dimensions[rank - 1] > 0;
  return usable ? tile : NULL;
}

static double matrix_elements(Generation generation, Shape shape, int bits,
                              const Xla__LayoutProto *layout) {
  if (layout && layout->n_minor_to_major) {
    const int64_t *order = layout->minor_to_major;
    return padded_elements(generation, shape, bits, order[0], order[1], given_tile(layout, 2));
  }
  double least = padded_elements(generation, shape, bits, 1, 0, NULL);
  for (int minor = 0; minor < shape.rank; minor++) {
    for (int second = 0; second < shape.rank; second++) {
      if (second == minor) continue;
      double elements = padded_elements(generation, shape, bits, minor, second, NULL);
      if (elements < least) least = elements;
    }
  }
  return least;
}

static double vector_elements(Generation generation, int64_t length, int bits,
                              const Xla__LayoutProto *layout) {
  const Xla__TileProto *tile = given_tile(layout, 1);
  if (tile) return round_up(length, tile->dimensions[0]);
  int64_t shortest = LANES * fewest_rows(generation, bits);
  return round_up(length,
                  length > LONG_VECTOR_TILE ? max_i64(shortest, LONG_VECTOR_TILE) : shortest);
}

int64_t padded_bytes(Generation generation, Shape shape, const Xla__LayoutProto *layout) {
  if (shape_bytes(shape) == 0) return 0;
  int bits = stored_bits(shape.type);
  if (layout && layout->element_size_in_bits > bits && layout->element_size_in_bits <= WORD_BITS) {
    bits = (int)layout->element_size_in_bits;
  }
  double elements = shape.rank < 2
                        ? vector_elements(generation, shape_elements(shape), bits, layout)
                        : matrix_elements(generation, shape, bits, layout);
  double bytes = elements * bits / 8;
  return bytes < 0x1p63 ? max_i64((int64_t)bytes, 1) : INT64_MAX;
}
