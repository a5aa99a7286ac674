// The counter-based generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
//
// They are inline and unrolled so that a loop over counters keeps its key schedule in registers.
#pragma once

#include <stdint.h>

typedef struct ThreefryBlock {
  uint32_t words[2];
} ThreefryBlock;

typedef struct PhiloxBlock {
  uint32_t words[4];
} PhiloxBlock;

// Threefry-2x32 with 20 rounds. Keys and counters are split with the low word first.
__attribute__((always_inline)) static inline ThreefryBlock threefry(uint64_t key,
                                                                    uint64_t counter) {
  static const int rotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};
  uint32_t schedule[3] = {key, key >> 32, key ^ key >> 32 ^ 0x1BD11BDA};
  uint32_t a = (uint32_t)counter + schedule[0];
  uint32_t b = (uint32_t)(counter >> 32) + schedule[1];
#pragma GCC unroll 20
  for (int round = 0; round < 20; round++) {
    int rotation = rotations[round % 8];
    a += b;
    b = (b << rotation | b >> (32 - rotation)) ^ a;
    if (round % 4 < 3) continue;
    int injection = round / 4 + 1;
    a += schedule[injection % 3];
    b += schedule[(injection + 1) % 3] + injection;
  }
  return (ThreefryBlock){{a, b}};
}

// Philox-4x32 with 10 rounds, of the counter whose halves are `low` and `high`.
__attribute__((always_inline)) static inline PhiloxBlock philox(uint64_t key, uint64_t low,
                                                                uint64_t high) {
  uint32_t a = low;
  uint32_t b = low >> 32;
  uint32_t c = high;
  uint32_t d = high >> 32;
#pragma GCC unroll 10
  for (uint32_t round = 0; round < 10; round++) {
    uint64_t first = a * UINT64_C(0xD2511F53);
    uint64_t second = c * UINT64_C(0xCD9E8D57);
    a = (uint32_t)(second >> 32) ^ b ^ ((uint32_t)key + round * 0x9E3779B9U);
    b = second;
    c = (uint32_t)(first >> 32) ^ d ^ ((uint32_t)(key >> 32) + round * 0xBB67AE85U);
    d = first;
  }
  return (PhiloxBlock){{a, b, c, d}};
}
