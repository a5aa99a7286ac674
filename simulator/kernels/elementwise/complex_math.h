// The complex functions that libm lacks, or whose special values XLA defines otherwise.
#pragma once

#include <complex.h>
#include <math.h>

// Unlike `real + imaginary * I`, it keeps infinities and signed zeros.
static inline double complex complex_of(double real, double imaginary) {
  return __builtin_complex(real, imaginary);
}

double complex complex_atan2(double complex y, double complex x);
double complex complex_cbrt(double complex z);
double complex complex_expm1(double complex z);
double complex complex_log1p(double complex z);
double complex complex_power(double complex base, double complex exponent);
double complex complex_rsqrt(double complex z);
double complex complex_sign(double complex z);
