// Turns bytes into a checked program.
#include "simulator/program/program.h"

#include <stdlib.h>

#include "simulator/program/hlo/reader.h"
#include "simulator/program/mlir/reader.h"
#include "simulator/program/promote.h"

typedef struct Source {
  Program *program;
  ProgramFormat format;
  Bytes code;
} Source;

static Status *read_source(void *argument) {
  const Source *source = argument;
  switch (source->format) {
    case PROGRAM_FORMAT__HLO_PROTO:
    case PROGRAM_FORMAT__HLO_MODULE: return hlo_read(source->program, source->format, source->code);
    case PROGRAM_FORMAT__MLIR: return mlir_read(source->program, source->code);
    default:
      return status_new(STATUS_INVALID_ARGUMENT, "%d is not a program format", source->format);
  }
}

Status *program_read(ProgramFormat format, Bytes code, Program **program) {
  *program = NULL;
  Source source = {.program = calloc(1, sizeof(Program)), .format = format, .code = code};
  if (!source.program) return status_out_of_memory();
  Status *status = arena_guard(&source.program->arena, read_source, &source);
  if (!status) status = promote_to_reducers(source.program);
  if (!status) status = program_check(source.program);
  if (!status) {
    *program = source.program;
    return NULL;
  }
  if (source.program->name) status = status_wrap(status, "%s", source.program->name);
  program_free(source.program);
  return status;
}

void program_free(Program *program) {
  if (!program) return;
  arena_release(&program->arena);
  free(program);
}
