// The fusions that have a reducer. A Reduction lives in the arena of its setup and never changes,
// so any thread may run it.
#pragma once

#include "simulator/kernels/kernel.h"

typedef struct Reduction Reduction;

// Whether the elements are visited in row-major order. Only then may the operands of the fusion
// differ in their dimensions.
bool reduction_keeps_order(Shape shape, Ints reduced);

// A band may cut the elements into any number of rows that divides this one. Each total then
// comes from one row, unless `*across` is set: then it comes from all.
int64_t reduction_rows(Shape shape, Ints reduced, bool *across);

// These two are the halves of a Kernel, with a Reduction in place of its state. `band_parts` is 0
// outside a band.
MUST_USE Status *reduction_prepare(KernelSetup *setup, int64_t band_parts,
                                   const Reduction **reduction);
MUST_USE Status *reduction_run(const Reduction *reduction, const KernelCall *call);

// Whole rows of a band, counted in elements. The spans of a part come in order, on one thread.
typedef struct ReductionSpan {
  int64_t start;
  int64_t end;
  int64_t part;
  bool opens_part;
} ReductionSpan;

// A band calls these instead of reduction_run(). A span needs scratch of reduction_part_bytes().
void reduction_begin(const Reduction *reduction, const KernelCall *call);
void reduction_run_span(const Reduction *reduction, const KernelCall *call, void *scratch,
                        ReductionSpan span);
void reduction_end(const Reduction *reduction, const KernelCall *call);
size_t reduction_part_bytes(const Reduction *reduction);
