// How a kernel divides its work among threads. A Split never changes, so any thread may run it.
#pragma once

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
