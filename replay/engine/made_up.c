// Picks each element at random from a palette of its type.
#include "replay/engine/made_up.h"

#include <string.h>
#include <xxhash.h>

#include "recorder/chunk.h"

enum { PALETTE_SIZE = 256, INTEGER_BITS = 3 };

uint64_t made_up_seed(Bytes digest, int64_t id) {
  return XXH3_64bits_withSeed(digest.data, digest.size, digest_has_hashes(digest) ? 0 : id);
}

static uint64_t palette_code(ElementType type, unsigned index) {
  const TypeInfo *info = &type_table[type];
  if (!type_is(type, CLASS_FLOAT)) {
    int bits = info->bits - type_is(type, CLASS_SIGNED);
    return index % (1U << (bits < INTEGER_BITS ? bits : INTEGER_BITS));
  }
  double fraction = (index + 1.0) / PALETTE_SIZE;
  if (info->bits <= 8) return float_encode(type, (1 + fraction) / 2);
  if (type != TYPE_F64) return float_encode(type, fraction / 8);
  uint64_t code = 0;
  memcpy(&code, &(double){fraction / 8}, sizeof code);
  return code;
}

// Inlined for each width, so that its copies are single moves.
static inline void fill(const uint64_t *palette, size_t width, uint64_t seed, uint8_t *data,
                        size_t count) {
  uint64_t picks = 0;
  for (size_t i = 0; i < count; i++, picks /= PALETTE_SIZE) {
    if (i % sizeof picks == 0) picks = XXH3_64bits_withSeed(&i, sizeof i, seed);
    memcpy(data + i * width, &palette[picks % PALETTE_SIZE], width);
  }
}

void made_up_fill(ElementType type, uint64_t seed, uint8_t *data, size_t size) {
  type = type_real_part(type);
  size_t width = type_bytes(type);
  if (width == 0 || size % width != 0) {
    memset(data, 0, size);
    return;
  }
  uint64_t palette[PALETTE_SIZE];
  for (unsigned i = 0; i < PALETTE_SIZE; i++) {
    palette[i] = palette_code(type, i);
  }
  switch (width) {
    case 1: fill(palette, 1, seed, data, size); break;
    case 2: fill(palette, 2, seed, data, size / 2); break;
    case 4: fill(palette, 4, seed, data, size / 4); break;
    default: fill(palette, 8, seed, data, size / 8); break;
  }
}
