// Criterion assertions on a Status. Each consumes it.
#pragma once

#include <criterion/criterion.h>

#include "base/status.h"

#define ASSERT_OK(expression) assert_status(expression, STATUS_OK, "", __FILE__, __LINE__)

// `expression` fails with `code`, and its message contains `words`.
#define ASSERT_FAILS(expression, code, words) \
  assert_status(expression, code, words, __FILE__, __LINE__)

void assert_status(Status *status, StatusCode code, const char *words, const char *file, int line);
