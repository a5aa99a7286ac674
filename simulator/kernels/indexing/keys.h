// Sort keys: found in a comparator, and encoded so that plain unsigned comparison orders them.
// Keys live in the arena that they were found with, and any thread may encode by them.
#pragma once

#include "simulator/kernels/kernel.h"

typedef struct Key {
  ElementType type;  // Not complex.
  bool descending;
  bool total_order;  // Otherwise the zeros of a float are equal, and NaNs go to the ends.
} Key;

// The most significant key comes first.
typedef struct Keys {
  Key *at;
  int count;
  // Takes an element of each operand, and gives each key. NULL if the only key is the first
  // operand.
  const Region *region;
} Keys;

// Whether `comparator` computes the same keys from both of its sides, and then does nothing but
// compare them in lexicographic order. Runs below arena_guard().
bool keys_find(Arena *arena, const Region *comparator, Keys *keys);

// How many 32-bit words a key takes.
static inline int key_words(Key key) {
  return type_bytes(key.type) == 8 ? 2 : 1;
}

// Encodes `count` dense elements into `words`. A second, less significant word goes `stride` after
// its first.
void key_encode(Key key, Numerics numerics, const void *elements, int64_t count, uint32_t *words,
                int64_t stride);
