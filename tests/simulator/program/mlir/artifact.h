// The programs that generate.py writes.
#pragma once

#include "simulator/program/program.h"

// A copy of programs/NAME.mlirbc that may be changed. It lives in test_arena().
uint8_t *artifact_load(const char *name, size_t *size);

// Reads and checks it. The program lives to the end of the test.
const Program *artifact_program(const char *name);

// Reads `size` bytes from a block of just that size, which is freed at once, so that
// AddressSanitizer sees any read past its end or after the call.
MUST_USE Status *artifact_read(const uint8_t *code, size_t size, Program **program);
