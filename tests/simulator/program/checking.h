// One-line cases for program_check(). Signatures are in the notation of notation.h.
#pragma once

#include "tests/simulator/program/notation.h"
#include "tests/support/assertions.h"

#define VALID(...) ASSERT_OK(program_check(build_program(FUNCTION(__VA_ARGS__))))
#define INVALID(words, ...) \
  ASSERT_FAILS(program_check(build_program(FUNCTION(__VA_ARGS__))), STATUS_INVALID_ARGUMENT, words)

#define REDUCER " {f32[] f32[] -> f32[]}"
#define COMPARATOR " {f32[] f32[] -> pred[]}"
