// Complex functions from real ones, without cancellation near zero.
#include "simulator/kernels/elementwise/complex_math.h"

static double complex times_i(double complex z) {
  return complex_of(-cimag(z), creal(z));
}

double complex complex_atan2(double complex y, double complex x) {
  return -times_i(clog((x + times_i(y)) / csqrt(x * x + y * y)));
}

double complex complex_cbrt(double complex z) {
  double radius = cbrt(cabs(z));
  double angle = carg(z) / 3;
  return complex_of(radius * cos(angle), angle == 0 ? angle : radius * sin(angle));
}

double complex complex_expm1(double complex z) {
  double x = creal(z);
  double y = cimag(z);
  if (y == 0) return complex_of(expm1(x), y);
  if (!(fabs(x) < 1)) return cexp(z) - 1;
  double half_sine = sin(y / 2);
  return complex_of(expm1(x) * cos(y) - 2 * half_sine * half_sine, exp(x) * sin(y));
}

double complex complex_log1p(double complex z) {
  double x = creal(z);
  double y = cimag(z);
  if (!(fabs(x) < 0.5 && fabs(y) < 1)) return clog(complex_of(1 + x, y));
  // |1 + z|^2 - 1, whose terms cancel near the circle around -1.
  double y_squared = y * y;
  double excess = fma(x, x, 2 * x + y_squared) + fma(y, y, -y_squared);
  return complex_of(log1p(excess) / 2, atan2(y, 1 + x));
}

double complex complex_power(double complex base, double complex exponent) {
  if (exponent == 0 || base == 1) return 1;
  if (cimag(base) == 0 && cimag(exponent) == 0 && creal(base) >= 0) {
    return pow(fabs(creal(base)), creal(exponent));
  }
  return cpow(base, exponent);
}

double complex complex_rsqrt(double complex z) {
  return 1 / csqrt(z);
}

double complex complex_sign(double complex z) {
  if (z == 0) return z;
  // Halving keeps the modulus of the largest numbers finite.
  if (isinf(cabs(z))) z = complex_of(creal(z) / 2, cimag(z) / 2);
  double modulus = cabs(z);
  return complex_of(creal(z) / modulus, cimag(z) / modulus);
}
