// Encodes keys of every type as unsigned integers.
#include "simulator/kernels/indexing/keys.h"

// How the codes of a type become ranks. All but `zero_below` are masks, or 0 where they do nothing.
typedef struct Encoding {
  uint64_t sign;        // Of a sign-and-magnitude format.
  uint64_t zero_below;  // Smaller magnitudes count as +0.
  uint64_t flip;        // Applied last.
} Encoding;

static Encoding encoding_of(Key key, Numerics numerics) {
  const TypeInfo *info = &type_table[key.type];
  uint64_t top = UINT64_C(1) << (info->bits - 1);
  Encoding encoding = {.flip = key.descending ? top | (top - 1) : 0};
  if (info->class == CLASS_SIGNED) encoding.flip ^= top;
  if (info->class != CLASS_FLOAT || info->specials == SPECIALS_EXPONENT_ONLY) return encoding;
  encoding.sign = top;
  if (!key.total_order) {
    // Formats with a narrower exponent than f32's are compared as f32, where they are normal.
    bool flushed = numerics == NUMERICS_TPU && info->exponent_bits >= 8;
    encoding.zero_below = UINT64_C(1) << (flushed ? info->mantissa_bits : 0);
  }
  return encoding;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define DEFINE_ENCODER(name, Code, Rank)                                                          \
  static void name(Encoding encoding, const Code *codes, int64_t count, uint32_t *restrict words, \
                   int64_t stride) {                                                              \
    Rank sign = encoding.sign;                                                                    \
    for (int64_t i = 0; i < count; i++) {                                                         \
      Rank code = (Rank)(codes[i] & ~sign) < (Rank)encoding.zero_below ? 0 : codes[i];            \
      Rank rank = code ^ (code & sign ? sign | (sign - 1) : sign) ^ (Rank)encoding.flip;          \
      words[i] = rank >> (8 * sizeof rank - 32);                                                  \
      if (sizeof rank > sizeof *words) words[stride + i] = rank;                                  \
    }                                                                                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_ENCODER(encode_8, uint8_t, uint32_t)
DEFINE_ENCODER(encode_16, uint16_t, uint32_t)
DEFINE_ENCODER(encode_32, uint32_t, uint32_t)
DEFINE_ENCODER(encode_64, uint64_t, uint64_t)

// In a format whose NaN takes the place of -0, that NaN is below every number.
static void move_nans_first(Encoding encoding, const uint8_t *codes, int64_t count,
                            uint32_t *words) {
  for (int64_t i = 0; i < count; i++) {
    // Negative numbers move up by one, into the rank that -0 would have.
    uint32_t rank = (words[i] ^ encoding.flip) + (codes[i] > encoding.sign);
    words[i] = (codes[i] == encoding.sign ? 0 : rank) ^ encoding.flip;
  }
}

void key_encode(Key key, Numerics numerics, const void *elements, int64_t count, uint32_t *words,
                int64_t stride) {
  Encoding encoding = encoding_of(key, numerics);
  switch (type_bytes(key.type)) {
    case 1: encode_8(encoding, elements, count, words, stride); break;
    case 2: encode_16(encoding, elements, count, words, stride); break;
    case 4: encode_32(encoding, elements, count, words, stride); break;
    default: encode_64(encoding, elements, count, words, stride); break;
  }
  if (type_table[key.type].specials == SPECIALS_NAN_MINUS_ZERO) {
    move_nans_first(encoding, elements, count, words);
  }
}
