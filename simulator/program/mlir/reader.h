// Reads StableHLO portable artifacts: MLIR bytecode in the dialects vhlo, builtin and sdy.
#pragma once

#include "simulator/program/program.h"

// The StableHLO versions that mlir_read() takes, as major, minor and patch.
enum { STABLEHLO_VERSION_PARTS = 3 };
extern const int64_t stablehlo_oldest_version[STABLEHLO_VERSION_PARTS];
extern const int64_t stablehlo_newest_version[STABLEHLO_VERSION_PARTS];

// Fills in all of `program` but its arena, and needs no guard. Keeps no reference to `code`.
// The result is not checked yet.
MUST_USE Status *mlir_read(Program *program, Bytes code);
