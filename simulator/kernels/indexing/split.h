// How a kernel divides its work among threads, and lays out the scratch of each.
#pragma once

#include "simulator/kernels/elementwise/formula.h"
#include "simulator/kernels/kernel.h"

// Does items `begin` up to `end`, on any thread. `scratch` is uninitialised and this call's alone.
typedef void SplitPart(const KernelCall *call, int64_t begin, int64_t end, void *scratch);

typedef struct Split {
  int64_t count;
  int64_t grain;  // Items in a part.
  size_t scratch_bytes;
} Split;

// Divides `count` independent items that each take about `cost` nanoseconds. Sets the kernel's
// scratch size.
Split split_plan(KernelSetup *setup, int64_t count, double cost, size_t scratch_bytes);

MUST_USE Status *split_run(const KernelCall *call, const Split *split, SplitPart *part);

// As tensor_copy(), but cheaper for a few bytes, and on several threads for many.
MUST_USE Status *split_copy(const KernelCall *call, const Tensor *target, const Tensor *source);

// Hands out aligned pieces of `base`. Without a base it only measures, and every piece is NULL, so
// that one function can both size a kernel's scratch and lay it out.
typedef struct Scratch {
  char *base;
  size_t used;
} Scratch;

void *scratch_take(Scratch *scratch, int64_t count, size_t item_size);

// An array of `length` elements for each of `count` types.
void **scratch_take_arrays(Scratch *scratch, const ElementType *types, int count, int64_t length);

// Scratch for `formula`, ready for runs of up to `longest` elements.
void *scratch_take_formula(Scratch *scratch, const Formula *formula, int64_t longest);
