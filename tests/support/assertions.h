// Criterion assertions on a Status. Each consumes it.
#pragma once

#include <criterion/criterion.h>

#include "base/status.h"

// For the `.disabled` of a test that starts threads in the child of a fork, which that sanitizer
// cannot do.
#ifdef __SANITIZE_THREAD__
#define UNDER_THREAD_SANITIZER true
#else
#define UNDER_THREAD_SANITIZER false
#endif

#define ASSERT_OK(expression) assert_status(expression, STATUS_OK, "", __FILE__, __LINE__)

// `expression` fails with `code`, and its message contains `words`.
#define ASSERT_FAILS(expression, code, words) \
  assert_status(expression, code, words, __FILE__, __LINE__)

void assert_status(Status *status, StatusCode code, const char *words, const char *file, int line);
