// Seeded random numbers for property tests: SplitMix64.
#pragma once

#include <stdint.h>

typedef struct Random {
  uint64_t state;
} Random;

static inline uint64_t random_bits(Random *random) {
  uint64_t bits = random->state += 0x9E3779B97F4A7C15U;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
  return bits ^ bits >> 31;
}

// From `least` to `most`, both included.
static inline int64_t random_between(Random *random, int64_t least, int64_t most) {
  return least + (int64_t)(random_bits(random) % (uint64_t)(most - least + 1));
}

// From -1 up to 1.
static inline double random_real(Random *random) {
  return (double)(random_bits(random) >> 11) * 0x1p-52 - 1;
}
