// Makes implicit conversions explicit, so that kernels see matching types.
#pragma once

#include "simulator/program/emit.h"
#include "simulator/program/program.h"

// Converts the operands of each op whose reducer works in a wider type. The program need not be
// valid.
MUST_USE Status *promote_to_reducers(Program *program);

// HLO lets some ops mix floats of several widths. Converts those of `operands`, which are about to
// be given to an op of `code`, to the widest.
void promote_mixed_floats(const Emitter *emitter, OpCode code, Value **operands, int count);
