// Reads StableHLO bytecode.
#pragma once

#include "simulator/program/program.h"

// Fills in all of `program` but its arena, below whose guard it runs. Keeps no reference to `code`.
// The result is not checked yet.
MUST_USE Status *mlir_read(Program *program, Bytes code);
