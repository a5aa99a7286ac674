// The f32 functions that neural networks spend their time in, without branches or calls.
//
// They are several times faster than SLEEF's. tanh is within 3 units in the last place, and the
// others within 2. The polynomials are minimax fits over the stated intervals, and are listed with
// the lowest power first.
#pragma once

#include <math.h>

#include "base/attributes.h"
#include "simulator/kernels/elementwise/lanes.h"

#define LN2_HIGH 0x1.62e4p-1F  // Short enough for its product with an exponent to be exact.
#define LN2_LOW 0x1.7f7d1cp-20F

enum { MANTISSA_BITS = 23, EXPONENT_BIAS = 127 };

LANEWISE Floats polynomial(Floats x, const float *coefficients, int count) {
  Floats sum = all(coefficients[count - 1]);
#pragma GCC unroll 16
  for (int i = count - 2; i >= 0; i--) {
    sum = multiply_add(sum, x, all(coefficients[i]));
  }
  return sum;
}

// Splits e^x into 1 plus the result, times a power of two. Its exponent plus `bias` goes to
// `power`, in the place where an f32 has its own.
LANEWISE Floats split_exp(Floats x, int bias, Words *power) {
  // (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2.
  static const float terms[] = {0x1.fffffcp-2F, 0x1.555492p-3F, 0x1.5558bp-5F, 0x1.12398ap-7F,
                                0x1.6a4d6ep-10F};
  // Adding it leaves the nearest integer in the last bits.
  const Floats shifter = all(0x1.8p23F + (float)bias);
  Floats shifted = multiply_add(x, all((float)M_LOG2E), shifter);
  Floats n = shifted - shifter;
  Floats r = multiply_add(n, all(-LN2_LOW), multiply_add(n, all(-LN2_HIGH), x));
  *power = (Words)shifted << MANTISSA_BITS;
  return multiply_add(r * r, polynomial(r, terms, COUNT_OF(terms)), r);
}

// For an `x` whose result is a normal number.
LANEWISE Floats moderate_exp(Floats x) {
  Words power;
  Floats excess = split_exp(x, EXPONENT_BIAS, &power);
  return multiply_add(excess, (Floats)power, (Floats)power);
}

LANEWISE Floats activation_exp(Floats x) {
  Words power;
  Floats excess = split_exp(at_least(at_most(x, all(128)), all(-128)), 2 * EXPONENT_BIAS, &power);
  // Two factors reach both the subnormals and infinity.
  Words half = power >> 1 & (Words)all(INFINITY);
  return multiply_add(excess, (Floats)half, (Floats)half) * (Floats)(power - half);
}

// log(x / 2^scale) + tiny, for a normal, positive x.
LANEWISE Floats moderate_log(Floats x, Floats scale, Floats tiny) {
  // (log(1 + f) - f) / f^2 for 1 + f from sqrt(1/2) to sqrt(2).
  static const float terms[] = {-0x1.fffff8p-2F, 0x1.55554ep-2F,  -0x1.00040ep-2F,
                                0x1.99a67cp-3F,  -0x1.543028p-3F, 0x1.223926p-3F,
                                -0x1.0eab5cp-3F, 0x1.099d6ep-3F,  -0x1.3e597ap-4F};
  Integers exponent = (Integers)((Words)x - (Words)all((float)M_SQRT1_2)) >> MANTISSA_BITS;
  Floats f = (Floats)((Words)x - ((Words)exponent << MANTISSA_BITS)) - 1;
  Floats n = __builtin_convertvector(exponent, Floats) - scale;
  Floats small = multiply_add(f * f, polynomial(f, terms, COUNT_OF(terms)),
                              multiply_add(n, all(LN2_LOW), tiny));
  return multiply_add(n, all(LN2_HIGH), f + small);
}

// Replaces the logarithm of whatever is not a positive number.
LANEWISE Floats with_special_logs(Floats x, Floats log) {
  return choose(x <= 0, choose(x == 0, all(-INFINITY), all(NAN)), choose(x < INFINITY, log, x));
}

LANEWISE Floats activation_log(Floats x) {
  Integers subnormal = x < 0x1p-126F;
  Floats normal = choose(subnormal, x * 0x1p23F, x);
  return with_special_logs(x,
                           moderate_log(normal, (Floats)(subnormal & (Integers)all(23)), all(0)));
}

LANEWISE Floats activation_log1p(Floats x) {
  Floats sum = 1 + x;
  // What the sum has lost counts at the slope of the logarithm there.
  Floats log = moderate_log(sum, all(0), (x - (sum - 1)) / sum);
  return choose(sum == 1, x, with_special_logs(sum, log));
}

LANEWISE Floats activation_tanh(Floats x) {
  Words power;
  Floats size = at_most(magnitude(x), all(10));
  Floats excess = split_exp(size + size, EXPONENT_BIAS, &power);
  Floats expm1 = multiply_add(excess, (Floats)power, (Floats)power - 1);
  return with_sign_of(expm1 / (expm1 + 2), x);
}

LANEWISE Floats activation_erf(Floats x) {
  // erf(x) / x - 1 in x^2, for |x| <= 1.
  static const float near_terms[] = {0x1.06eba8p-3F, -0x1.81274p-2F, 0x1.ce2d5p-4F,
                                     -0x1.b7fe9p-6F, 0x1.542e1p-8F,  -0x1.a50b0ep-11F,
                                     0x1.4c344ep-14F};
  // log(erfc(1 + t)) for t from 0 to 3, beyond which erf rounds to 1.
  static const float far_terms[] = {-0x1.d97fcp+0F,  -0x1.51c98ap+1F, -0x1.afb3cep-1F,
                                    -0x1.5228f6p-5F, 0x1.36ca22p-7F,  -0x1.8ad3d4p-10F,
                                    0x1.96c072p-14F};
  Floats size = at_most(magnitude(x), all(4));
  Floats excess = polynomial(size * size, near_terms, COUNT_OF(near_terms));
  // Scaling keeps an unfused product of the smallest numbers from being flushed.
  Floats near = multiply_add(excess, 16 * size, 16 * size) / 16;
  Floats far = 1 - moderate_exp(polynomial(size - 1, far_terms, COUNT_OF(far_terms)));
  return with_sign_of(choose(size < 1, near, far), x);
}
