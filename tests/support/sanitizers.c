// Makes Criterion and the sanitizers work together. Every test program links this file.
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

#ifdef __SANITIZE_THREAD__
// Criterion maps the memory that it shares with its workers at 2^45 + rand_r() * 2^24, where
// ThreadSanitizer allows next to nothing. These numbers lead to its range for programs.
EXPORTED int rand_r(unsigned *seed) {
  return 0x350000 + (int)(++*seed % 0x4000);
}

EXPORTED const char *__tsan_default_options(void);
const char *__tsan_default_options(void) {
  return "allocator_may_return_null=1 halt_on_error=1 abort_on_error=1";
}
#endif

#ifdef __SANITIZE_ADDRESS__
// Criterion takes little notice of a worker's exit status, but does of a signal.
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void) {
  return "allocator_may_return_null=1 abort_on_error=1";
}

EXPORTED const char *__ubsan_default_options(void);
const char *__ubsan_default_options(void) {
  return "halt_on_error=1 abort_on_error=1 print_stacktrace=1";
}
#endif
