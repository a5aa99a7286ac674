// SPECIALISED marks a function whose constant arguments choose a loop's shape.
#pragma once

// With a sanitizer's checks in each of them, the copies would take minutes to compile.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define SPECIALISED __attribute__((always_inline)) static inline
#elif __has_attribute(noclone)
#define SPECIALISED __attribute__((noinline, noclone, unused)) static
#else
#define SPECIALISED __attribute__((noinline, unused)) static
#endif
