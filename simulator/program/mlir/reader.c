// Checks the version of a file, then parses and lowers it.
#include "simulator/program/mlir/reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "simulator/program/mlir/lower.h"

const int64_t stablehlo_oldest_version[STABLEHLO_VERSION_PARTS] = {0, 9, 0};
const int64_t stablehlo_newest_version[STABLEHLO_VERSION_PARTS] = {1, 20, 0};

// Patch releases do not change the format.
static bool is_newer(const int64_t *a, const int64_t *b) {
  return a[0] != b[0] ? a[0] > b[0] : a[1] > b[1];
}

static bool parse_version(const char *producer, int64_t version[STABLEHLO_VERSION_PARTS]) {
  static const char prefix[] = "StableHLO_v";
  if (strncmp(producer, prefix, sizeof prefix - 1) != 0) return false;
  const char *at = producer + sizeof prefix - 1;
  for (int i = 0; i < STABLEHLO_VERSION_PARTS; i++) {
    char *end = NULL;
    version[i] = strtoll(at, &end, 10);
    if (end == at || *end != (i + 1 < STABLEHLO_VERSION_PARTS ? '.' : '\0')) return false;
    at = end + 1;
  }
  return true;
}

static Status *check_producer(const char *producer) {
  int64_t version[STABLEHLO_VERSION_PARTS];
  if (!parse_version(producer, version)) {
    return status_new(STATUS_INVALID_ARGUMENT,
                      "MLIR bytecode from \"%.40s\" is not a StableHLO portable artifact; write it "
                      "with stablehlo's serialize_portable_artifact",
                      producer);
  }
  const int64_t *oldest = stablehlo_oldest_version;
  const int64_t *newest = stablehlo_newest_version;
  if (!is_newer(version, newest) && !is_newer(oldest, version)) return NULL;
  return status_new(STATUS_UNIMPLEMENTED,
                    "%.40s is %s than this tpurr reads; serialize the program for a version from "
                    "%" PRId64 ".%" PRId64 ".0 to %" PRId64 ".%" PRId64 ".0",
                    producer, is_newer(version, newest) ? "newer" : "older", oldest[0], oldest[1],
                    newest[0], newest[1]);
}

static Status *read_file(void *argument) {
  Lowering *lowering = argument;
  MlirFile *file = lowering->file;
  Cursor sections = container_read_header(file);
  TRY(check_producer(file->producer));
  container_read_sections(file, sections);
  lower_module(lowering, operation_read_module(file));
  return NULL;
}

Status *mlir_read(Program *program, Bytes code) {
  MlirFile file = {.code = code, .lasting = &program->arena};
  Lowering lowering = {
      .file = &file,
      .program = program,
      .arena = &program->arena,
      .allowance = allowance_for(code.size),
  };
  Status *status = arena_guard_both(&program->arena, &file.scratch.arena, read_file, &lowering);
  if (file.scratch.refusal) {
    status_free(status);
    status = lower_blame(&lowering, file.scratch.refusal);
  }
  arena_release(&file.scratch.arena);
  return status;
}
