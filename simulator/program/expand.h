// Ops that a format has and the IR lacks, written out in ops that it has.
#pragma once

#include "simulator/program/ir.h"

// The attributes of such ops. A reader sets those that the op has.
typedef struct Expansion {
  double epsilon;     // Of batch_norm_*.
  int64_t dimension;  // The feature_index of batch_norm_*; the dimension of others.
  // Of scan:
  int64_t carry_count;
  bool reversed;
  // Of ragged-dot. The lists live as long as the program.
  Dot dot;
  Ints lhs_ragged;
  Ints rhs_group;
} Expansion;

// `op` is the last of `region`: an OP_UNKNOWN with all its operands and results, under its name in
// either format. If that name has an expansion, replaces the op with it; its results stay the same
// values. The op need not be valid. Runs below arena_guard(); the caller blames the op for an
// error.
MUST_USE Status *op_expand(Arena *arena, Region *region, Op *op, Expansion settings);
