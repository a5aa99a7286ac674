// The vectors of the instruction set that is being compiled for, and the few things that GNU C
// cannot say of them. The tests define VECTOR_BYTES, to run the widest vectors on any processor.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "simulator/kernels/specialised.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#if defined(VECTOR_BYTES)
#elif defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

// Floats, or pairs of bf16 numbers.
typedef uint32_t Words __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));
typedef float Floats __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));
typedef uint32_t Quad __attribute__((vector_size(16), aligned(4), may_alias));

enum { WORDS = VECTOR_BYTES / 4 };

// JOIN_QUADS makes a vector of quad(0), quad(1) and so on. IN_QUADS lists the indices of a shuffle
// that does the same in each quad; those of its second operand start at WORDS.
#define JOIN_TWO(a, b) __builtin_shufflevector(a, b, 0, 1, 2, 3, 4, 5, 6, 7)
#if VECTOR_BYTES == 64
#define JOIN_QUADS(quad)                                                                         \
  __builtin_shufflevector(JOIN_TWO(quad(0), quad(1)), JOIN_TWO(quad(2), quad(3)), 0, 1, 2, 3, 4, \
                          5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#define IN_QUADS(a, b, c, d)                                                                    \
  a, b, c, d, (a) + 4, (b) + 4, (c) + 4, (d) + 4, (a) + 8, (b) + 8, (c) + 8, (d) + 8, (a) + 12, \
      (b) + 12, (c) + 12, (d) + 12
#elif VECTOR_BYTES == 32
#define JOIN_QUADS(quad) JOIN_TWO(quad(0), quad(1))
#define IN_QUADS(a, b, c, d) a, b, c, d, (a) + 4, (b) + 4, (c) + 4, (d) + 4
#else
#define JOIN_QUADS(quad) quad(0)
#define IN_QUADS(a, b, c, d) a, b, c, d
#endif

// Transposes each square of four quads that lie at the same place in the four vectors.
SPECIALISED void transpose_quads(Words vectors[4]) {
  Words mixed[4];
  for (int i = 0; i < 4; i += 2) {
    Words a = vectors[i];
    Words b = vectors[i + 1];
    mixed[i] = __builtin_shufflevector(a, b, IN_QUADS(0, WORDS, 1, WORDS + 1));
    mixed[i + 1] = __builtin_shufflevector(a, b, IN_QUADS(2, WORDS + 2, 3, WORDS + 3));
  }
  for (int i = 0; i < 2; i++) {
    Words a = mixed[i];
    Words b = mixed[i + 2];
    vectors[2 * i] = __builtin_shufflevector(a, b, IN_QUADS(0, 1, WORDS, WORDS + 1));
    vectors[2 * i + 1] = __builtin_shufflevector(a, b, IN_QUADS(2, 3, WORDS + 2, WORDS + 3));
  }
}

SPECIALISED Quad quad_of_bf16(const uint16_t *numbers) {
  typedef uint16_t Halves __attribute__((vector_size(16)));
  typedef uint64_t Doubles __attribute__((vector_size(16)));
  uint64_t four;
  memcpy(&four, numbers, sizeof four);
  return (Quad)__builtin_shufflevector((Halves){0}, (Halves)(Doubles){four}, 0, 8, 1, 9, 2, 10, 3,
                                       11);
}

SPECIALISED Words words_of_bf16(const uint16_t *numbers) {
#if defined(__AVX512F__)
  return (Words)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)numbers)) << 16;
#elif defined(__AVX2__)
  return (Words)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)numbers)) << 16;
#else
#define QUAD(i) quad_of_bf16(numbers + 4 * (i))
  return JOIN_QUADS(QUAD);
#undef QUAD
#endif
}

// The first `count` words, and zeros. It touches no memory beyond them.
SPECIALISED Words load_some(const uint32_t *words, int64_t count) {
#if defined(__AVX512F__)
  return (Words)_mm512_maskz_loadu_epi32((1U << count) - 1, words);
#elif defined(__AVX2__)
  __m256i mask =
      _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  return (Words)_mm256_maskload_epi32((const int *)words, mask);
#else
  Words vector = {0};
  for (int i = 0; i < count; i++) {
    vector[i] = words[i];
  }
  return vector;
#endif
}

// Stores fewer than WORDS words. AVX2's masked store is slower than these branches.
SPECIALISED void store_some(uint32_t *words, Words vector, int64_t count) {
  const uint32_t *next = (const uint32_t *)&vector;
#pragma GCC unroll 4
  for (int piece = WORDS / 2; piece > 0; piece /= 2) {
    if (!(count & piece)) continue;
    memcpy(words, next, piece * sizeof *words);
    words += piece;
    next += piece;
  }
}

// To nearest even. A NaN stays as it is.
SPECIALISED Words round_to_bf16(Words bits) {
  Words rounded = (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000;
  Words is_nan = (Words)((Floats)bits != (Floats)bits);  // NOLINT(misc-redundant-expression): NaN.
#if defined(__AVX2__) && !defined(__AVX512F__)
  return (Words)_mm256_blendv_ps((__m256)rounded, (__m256)bits, (__m256)is_nan);
#else
  return (bits & is_nan) | (rounded & ~is_nan);
#endif
}

// Two floats that are bf16 numbers, in one word. A NaN's payload may have been in its lower half.
SPECIALISED Words make_pairs(Words low, Words high) {
  Words low_is_nan = (Words)((low << 16) != 0);
  Words high_is_nan = (Words)((high << 16) != 0);
  return low >> 16 | (low_is_nan & 0x40) | (high & 0xFFFF0000) | (high_is_nan & 0x400000);
}

// Adds the products of `factor` and each word: of floats, or of both halves of `pairs`.
SPECIALISED Floats multiply_add(bool pairs, Floats sums, uint32_t factor, Words words) {
  Words factors = factor + (Words){0};
  if (!pairs) return sums + (Floats)factors * (Floats)words;
#if defined(__AVX512BF16__)
  return _mm512_dpbf16_ps(sums, (__m512bh)factors, (__m512bh)words);
#else
  sums += (Floats)(factors & 0xFFFF0000) * (Floats)(words & 0xFFFF0000);
  return sums + (Floats)(factors << 16) * (Floats)(words << 16);
#endif
}

SPECIALISED float sum_of_lanes(Floats vector) {
  typedef float Four __attribute__((vector_size(16)));
  union {
    Floats whole;
    Four quads[WORDS / 4];
  } parts = {vector};
  Four sums = parts.quads[0];
  for (int i = 1; i < WORDS / 4; i++) {
    sums += parts.quads[i];
  }
  sums += __builtin_shufflevector(sums, sums, 2, 3, 2, 3);
  return sums[0] + sums[1];
}
