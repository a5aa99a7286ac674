// The f32 functions that neural networks spend their time in, without branches or calls.
//
// Inlined into a loop they are several times faster than SLEEF's. Each is within 2 units in the
// last place. The polynomials are minimax fits over the stated intervals, lowest power first.
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/attributes.h"

#define LN2_HIGH 0x1.62e4p-1F  // Short enough for its product with an exponent to be exact.
#define LN2_LOW 0x1.7f7d1cp-20F

static inline uint32_t float_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float float_from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// Both arms are computed first, so the compiler has no branch to move them into.
static inline float choose(bool condition, float if_true, float if_false) {
  uint32_t mask = -(uint32_t)condition;
  return float_from_bits((float_bits(if_true) & mask) | (float_bits(if_false) & ~mask));
}

static inline float multiply_add(float a, float b, float c) {
#if defined(__FMA__) || defined(__aarch64__)
  return fmaf(a, b, c);
#else
  return a * b + c;
#endif
}

static inline float polynomial(float x, const float *coefficients, int count) {
  float sum = coefficients[count - 1];
#pragma GCC unroll 16
  for (int i = count - 2; i >= 0; i--) {
    sum = multiply_add(sum, x, coefficients[i]);
  }
  return sum;
}

// Splits e^x into a result near 1, and a power of two whose exponent goes to `power`.
static inline float split_exp(float x, uint32_t *power) {
  // (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2.
  static const float terms[] = {0x1.fffffcp-2F, 0x1.555492p-3F, 0x1.5558bp-5F, 0x1.12398ap-7F,
                                0x1.6a4d6ep-10F};
  const float shifter = 0x1.8p23F;  // Adding it leaves the nearest integer in the last bits.
  float shifted = multiply_add(x, (float)M_LOG2E, shifter);
  float n = shifted - shifter;
  float r = multiply_add(n, -LN2_LOW, multiply_add(n, -LN2_HIGH, x));
  *power = float_bits(shifted) - float_bits(shifter);
  return 1 + multiply_add(r * r, polynomial(r, terms, COUNT_OF(terms)), r);
}

static inline float power_of_two(uint32_t exponent) {
  return float_from_bits((exponent + 127) << 23);
}

// For an `x` whose result is a normal number.
static inline float moderate_exp(float x) {
  uint32_t power;
  float near_one = split_exp(x, &power);
  return near_one * power_of_two(power);
}

static inline float activation_exp(float x) {
  uint32_t power;
  float near_one = split_exp(choose(fabsf(x) > 128, copysignf(128, x), x), &power);
  // Two factors reach both the subnormals and infinity.
  uint32_t half = (int32_t)power >> 1;
  return near_one * power_of_two(half) * power_of_two(power - half);
}

static inline float activation_log(float x) {
  // (log(1 + f) - f) / f^2 for 1 + f from sqrt(1/2) to sqrt(2).
  static const float terms[] = {-0x1.fffff8p-2F, 0x1.55554ep-2F,  -0x1.00040ep-2F,
                                0x1.99a67cp-3F,  -0x1.543028p-3F, 0x1.223926p-3F,
                                -0x1.0eab5cp-3F, 0x1.099d6ep-3F,  -0x1.3e597ap-4F};
  bool subnormal = x < 0x1p-126F;
  uint32_t bits = float_bits(x * choose(subnormal, 0x1p23F, 1));
  uint32_t exponent = (int32_t)(bits - float_bits((float)M_SQRT1_2)) >> 23;
  float f = float_from_bits(bits - (exponent << 23)) - 1;
  float n = (float)(int32_t)exponent - choose(subnormal, 23, 0);
  float small = multiply_add(f * f, polynomial(f, terms, COUNT_OF(terms)), n * LN2_LOW);
  float result = multiply_add(n, LN2_HIGH, f + small);
  return choose(x <= 0, choose(x == 0, -INFINITY, NAN), choose(x < INFINITY, result, x));
}

static inline float activation_tanh(float x) {
  // (tanh(x) / x - 1) / x^2 in x^2, for |x| <= 0.625.
  static const float terms[] = {-0x1.555534p-2F, 0x1.110762p-3F, -0x1.b8439ap-5F, 0x1.525328p-6F,
                                -0x1.769df8p-8F};
  float size = choose(fabsf(x) > 10, 10, fabsf(x));
  float square = size * size;
  float near = multiply_add(square * polynomial(square, terms, COUNT_OF(terms)), size, size);
  float far = 1 - 2 / (moderate_exp(2 * size) + 1);
  return copysignf(choose(size < 0.625F, near, far), x);
}

static inline float activation_erf(float x) {
  // erf(x) / x - 1 in x^2, for |x| <= 1.
  static const float near_terms[] = {0x1.06eba8p-3F, -0x1.81274p-2F, 0x1.ce2d5p-4F,
                                     -0x1.b7fe9p-6F, 0x1.542e1p-8F,  -0x1.a50b0ep-11F,
                                     0x1.4c344ep-14F};
  // log(erfc(1 + t)) for t from 0 to 3, beyond which erf rounds to 1.
  static const float far_terms[] = {-0x1.d97fcp+0F,  -0x1.51c98ap+1F, -0x1.afb3cep-1F,
                                    -0x1.5228f6p-5F, 0x1.36ca22p-7F,  -0x1.8ad3d4p-10F,
                                    0x1.96c072p-14F};
  float size = choose(fabsf(x) > 4, 4, fabsf(x));
  float excess = polynomial(size * size, near_terms, COUNT_OF(near_terms));
  // Scaling keeps an unfused product of the smallest numbers from being flushed.
  float near = multiply_add(excess, 16 * size, 16 * size) / 16;
  float far = 1 - moderate_exp(polynomial(size - 1, far_terms, COUNT_OF(far_terms)));
  return copysignf(choose(size < 1, near, far), x);
}
