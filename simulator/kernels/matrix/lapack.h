// Runs a LAPACK routine on each matrix of a batch. Any thread may call these; runs take turns.
#pragma once

#include "simulator/kernels/kernel.h"

// One step of a batch. Its arrays are the op's, with matrices column-major, and with floats of
// fewer than 32 bits widened.
typedef struct Problem {
  const Op *op;
  ElementType type;  // f32, f64, c64 or c128.
  int rows;          // Of the first result.
  int columns;
  int tau_count;  // The length of the second operand, if that is a vector.
  // The first result starts out holding the operand that has its shape and that it is made from.
  void *results[3];
  const void *other_operand;  // If there are two.
  void *work;
} Problem;

typedef struct Routine {
  // The operand that the first result starts from. Any other result is a vector.
  int overwritten_operand;
  bool other_is_matrix;
  size_t (*work_bytes)(const Problem *problem);  // May be NULL. The arrays are not yet set.
  // Called with OpenBLAS to itself. Matrices may be empty if some other result is not.
  void (*solve)(const Problem *problem);
} Routine;

// The prepare() of a kernel. The plan borrows `routine`.
MUST_USE Status *lapack_prepare(KernelSetup *setup, const Routine *routine);

// The run() of a kernel, with dense operands, that lapack_prepare() prepared.
MUST_USE Status *lapack_run(const KernelCall *call);
