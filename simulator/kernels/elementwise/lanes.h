// A register of 32-bit lanes in the instruction set that is being built, and what C's vector
// extensions cannot say about one.
#pragma once

#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define INTRINSIC(stem) _mm512_##stem##_ps
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define INTRINSIC(stem) _mm256_##stem##_ps
#elif defined(__x86_64__)
#define VECTOR_BYTES 16
#define INTRINSIC(stem) _mm_##stem##_ps
#else
#define VECTOR_BYTES 16
#define INTRINSIC(stem) v##stem##q_f32
#endif

#if defined(__x86_64__)
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif

// For functions on registers, whose values must stay there.
#define LANEWISE __attribute__((always_inline)) static inline

// As the intrinsics and SLEEF declare them.
#if defined(__x86_64__)
typedef float Floats __attribute__((vector_size(VECTOR_BYTES)));
typedef double Doubles __attribute__((vector_size(VECTOR_BYTES)));
#else
typedef float32x4_t Floats;
typedef float64x2_t Doubles;
#endif

typedef int32_t Integers __attribute__((vector_size(VECTOR_BYTES)));  // Also what comparing gives.
typedef uint32_t Words __attribute__((vector_size(VECTOR_BYTES)));

enum { LANES = VECTOR_BYTES / sizeof(float) };

#define SIGN_BIT 0x80000000U

LANEWISE Floats all(float value) {
  return value - (Floats){0};
}

LANEWISE Floats load_lanes(const void *elements) {
  Floats vector;
  memcpy(&vector, elements, sizeof vector);
  return vector;
}

// Each lane of `condition` is all ones or all zeros.
LANEWISE Floats choose(Integers condition, Floats if_true, Floats if_false) {
#if VECTOR_BYTES == 32
  return _mm256_blendv_ps(if_false, if_true, (Floats)condition);
#else
  return (Floats)(((Integers)if_true & condition) | ((Integers)if_false & ~condition));
#endif
}

// Rounds once where the processor can, and otherwise twice.
LANEWISE Floats multiply_add(Floats a, Floats b, Floats c) {
#if defined(__FMA__)
  return INTRINSIC(fmadd)(a, b, c);
#elif defined(__aarch64__)
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

// The instruction itself. For its intrinsic GCC 15 may compare and blend, which is slower and lets
// a subnormal number through that the instruction flushes.
#if defined(__AVX2__)
#define EXTREME(stem, result, a, b) \
  __asm__("v" #stem "ps %2, %1, %0" : "=v"(result) : "v"(a), "v"(b))
#elif defined(__x86_64__)
#define EXTREME(stem, result, a, b) __asm__(#stem "ps %2, %0" : "=x"(result) : "0"(a), "x"(b))
#else
#define EXTREME(stem, result, a, b) ((result) = INTRINSIC(stem)(a, b))
#endif

// These two keep a NaN in `x`. One in `limit` may be lost.

LANEWISE Floats at_most(Floats x, Floats limit) {
  EXTREME(min, x, limit, x);
  return x;
}

LANEWISE Floats at_least(Floats x, Floats limit) {
  EXTREME(max, x, limit, x);
  return x;
}

// These two keep any NaN, and take -0 for less than +0. float_template.h says how.

LANEWISE Floats least_of(Floats a, Floats b) {
  return (Floats)((Words)at_most(a, b) | (Words)at_most(b, a));
}

LANEWISE Floats greatest_of(Floats a, Floats b) {
  Words one = (Words)at_least(a, b);
  Words other = (Words)at_least(b, a);
  return (Floats)((one | other) ^ ((one ^ other) & SIGN_BIT));
}

LANEWISE Floats square_root(Floats x) {
  return INTRINSIC(sqrt)(x);
}

LANEWISE Floats magnitude(Floats x) {
  return (Floats)((Words)x & ~SIGN_BIT);
}

// `size` has no sign of its own.
LANEWISE Floats with_sign_of(Floats size, Floats x) {
  return (Floats)((Words)size | ((Words)x & SIGN_BIT));
}

// To the left, by more than 0 and less than 32.
LANEWISE Words rotated(Words x, uint32_t amount) {
#if VECTOR_BYTES == 32
  // Some of these processors have only one unit that shifts.
  return (Words)_mm256_mullo_epi32((__m256i)x, _mm256_set1_epi32((int)(1U << amount))) |
         x >> (32 - amount);
#else
  return x << amount | x >> (32 - amount);
#endif
}

// Zero-extends as many elements of 1 or 2 `bytes` as there are lanes.
LANEWISE Words load_narrow(const void *elements, int bytes) {
#if VECTOR_BYTES == 32
  return (Words)(bytes == 1 ? _mm256_cvtepu8_epi32(_mm_loadl_epi64(elements))
                            : _mm256_cvtepu16_epi32(_mm_loadu_si128(elements)));
#else
  uint8_t ones __attribute__((vector_size(LANES)));
  uint16_t twos __attribute__((vector_size(2 * LANES)));
  memcpy(bytes == 1 ? (void *)&ones : (void *)&twos, elements, (size_t)bytes * LANES);
  return bytes == 1 ? __builtin_convertvector(ones, Words) : __builtin_convertvector(twos, Words);
#endif
}

// The reverse, for two registers whose lanes fit.
LANEWISE void store_narrow(void *elements, int bytes, Words first, Words second) {
#if VECTOR_BYTES == 32
  __m256i twos = _mm256_packus_epi32((__m256i)first, (__m256i)second);
  twos = _mm256_permute4x64_epi64(twos, _MM_SHUFFLE(3, 1, 2, 0));
  __m128i ones = _mm_packus_epi16(_mm256_castsi256_si128(twos), _mm256_extracti128_si256(twos, 1));
#else
  typedef uint8_t Ones __attribute__((vector_size(LANES)));
  typedef uint16_t Twos __attribute__((vector_size(2 * LANES)));
  Ones ones[] = {__builtin_convertvector(first, Ones), __builtin_convertvector(second, Ones)};
  Twos twos[] = {__builtin_convertvector(first, Twos), __builtin_convertvector(second, Twos)};
#endif
  memcpy(elements, bytes == 1 ? (void *)&ones : (void *)&twos, (size_t)bytes * 2 * LANES);
}
