// Turns bytes into a checked program.
#include "simulator/program/program.h"

#include <inttypes.h>
#include <stdlib.h>

#include "proto/message.h"
#include "simulator/program/hlo/reader.h"
#include "simulator/program/mlir/reader.h"
#include "simulator/program/promote.h"
#include "simulator/program/sharding/sharding.h"
#include "simulator/program/sharding/tiling.h"

static Status *read_code(Program *program, ProgramFormat format, Bytes code) {
  switch (format) {
    case PROGRAM_FORMAT__HLO_PROTO:
    case PROGRAM_FORMAT__HLO_MODULE: return hlo_read(program, format, code);
    case PROGRAM_FORMAT__MLIR: return mlir_read(program, code);
    case PROGRAM_FORMAT__EXECUTABLE:
      return status_new(
          STATUS_UNIMPLEMENTED,
          "the program is precompiled and comes without its source; record again with the "
          "compilation cache off, or replay on the plugin that compiled it");
    default: return status_new(STATUS_INVALID_ARGUMENT, "%d is not a program format", format);
  }
}

static Status *fill_program(Program *program, const CompileRequest *request) {
  int64_t partitions = request->num_partitions ? request->num_partitions : 1;
  if (partitions < 1 || partitions > TILING_MAX_DEVICES) {
    return status_new(STATUS_INVALID_ARGUMENT, "a program cannot have %" PRId64 " partitions",
                      partitions);
  }
  program->partition_count = (int)partitions;
  if (request->format == PROGRAM_FORMAT__EXECUTABLE && request->has_source) {
    TRY(read_code(program, request->source_format, bytes_from_field(request->source)));
  } else {
    TRY(read_code(program, request->format, bytes_from_field(request->hlo_program)));
  }
  TRY(promote_to_reducers(program));
  if (program->partition_count == 1) return program_check(program);
  TRY(sharding_prepare(program));
  TRY(program_check(program));
  return sharding_choose(program, bytes_from_field(request->options));
}

Status *program_read_request(const CompileRequest *request, Program **program) {
  *program = calloc(1, sizeof(Program));
  if (!*program) return status_out_of_memory();
  Status *status = fill_program(*program, request);
  if (!status) return NULL;
  if ((*program)->name) status = status_wrap(status, "%s", (*program)->name);
  program_free(*program);
  *program = NULL;
  return status;
}

Status *program_read(ProgramFormat format, Bytes code, Program **program) {
  CompileRequest request = COMPILE_REQUEST__INIT;
  request.format = format;
  request.hlo_program = field_from_bytes(code);
  return program_read_request(&request, program);
}

void program_free(Program *program) {
  if (!program) return;
  arena_release(&program->arena);
  free(program);
}
