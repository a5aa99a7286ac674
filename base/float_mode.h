// The calling thread's floating-point control register.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint64_t FloatMode;

#if defined(__x86_64__)

static inline FloatMode float_mode_get(void) {
  return __builtin_ia32_stmxcsr();
}

static inline void float_mode_set(FloatMode mode) {
  __builtin_ia32_ldmxcsr((unsigned)mode);
}

// Rounds to nearest and traps nothing. `flush` treats subnormal inputs and results as zero.
static inline FloatMode float_mode_standard(bool flush) {
  enum { MASK_EXCEPTIONS = 0x1F80, FLUSH_RESULTS = 0x8000, FLUSH_INPUTS = 0x40 };
  return MASK_EXCEPTIONS | (flush ? FLUSH_RESULTS | FLUSH_INPUTS : 0);
}

#elif defined(__aarch64__)

static inline FloatMode float_mode_get(void) {
  FloatMode mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

static inline void float_mode_set(FloatMode mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

static inline FloatMode float_mode_standard(bool flush) {
  enum { FLUSH_TO_ZERO = 1 << 24 };
  return flush ? FLUSH_TO_ZERO : 0;
}

#else
#error "tpurr supports x86-64 and AArch64"
#endif
