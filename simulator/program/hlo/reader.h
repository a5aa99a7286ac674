// Reads XLA's HLO protos.
#pragma once

#include "simulator/program/program.h"

// Fills in all of `program` but its arena, and needs no guard. Keeps no reference to `code`.
// `format` is HLO_PROTO or HLO_MODULE. The result is not checked yet.
MUST_USE Status *hlo_read(Program *program, ProgramFormat format, Bytes code);
