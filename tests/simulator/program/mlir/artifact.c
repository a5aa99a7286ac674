// Loads the programs from the source tree.
#include "tests/simulator/program/mlir/artifact.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/assertions.h"
#include "tests/support/builder.h"

enum { ARTIFACT_MAX_SIZE = 16 << 10 };

uint8_t *artifact_load(const char *name, size_t *size) {
  const char *root = getenv("TPURR_SOURCE");
  cr_assert(root, "TPURR_SOURCE is not set; run this through meson test");
  const char *path =
      arena_printf(test_arena(), "%s/tests/simulator/program/mlir/programs/%s.mlirbc", root, name);
  FILE *file = fopen(path, "rb");
  cr_assert(file, "cannot open %s", path);
  uint8_t *code = arena_alloc(test_arena(), ARTIFACT_MAX_SIZE, 1);
  *size = fread(code, 1, ARTIFACT_MAX_SIZE, file);
  cr_assert(feof(file), "%s is too large", path);
  fclose(file);
  return code;
}

Status *artifact_read(const uint8_t *code, size_t size, Program **program) {
  uint8_t *copy = size ? malloc(size) : NULL;
  if (size && !copy) return status_out_of_memory();
  if (size) memcpy(copy, code, size);
  Status *status = program_read(PROGRAM_FORMAT__MLIR, (Bytes){copy, size}, program);
  free(copy);
  return status;
}

static void release(void *program) {
  program_free(program);
}

const Program *artifact_program(const char *name) {
  size_t size = 0;
  const uint8_t *code = artifact_load(name, &size);
  Program *program = NULL;
  ASSERT_OK(artifact_read(code, size, &program));
  arena_defer(test_arena(), release, program);
  return program;
}
