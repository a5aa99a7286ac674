// A copy of a convolution's input that is padded, converted and rounded. Each element then gets
// that treatment once, and not once for each window that holds it.
#pragma once

#include "simulator/kernels/matrix/arithmetic.h"
#include "simulator/kernels/tiles.h"

// Never changes once it is planned, so any thread may use it.
typedef struct Staging {
  Tensor tensor;  // Of f32, without data.
  Window window;  // That gives the same result on the copy.
  // The rest is in the order in which the input's dimensions lie in memory, as do the copy's.
  Tensor input;
  const int64_t *origin;  // Where the input starts in the copy.
  Tiling tiling;
  Parts parts;
} Staging;

// NULL if a copy would not pay. Otherwise sets the kernel's scratch size, and takes from
// `arithmetic` what the copy does. Runs below arena_guard().
const Staging *staging_plan(KernelSetup *setup, Arithmetic *arithmetic);

// Makes the copy in the call's scratch.
MUST_USE Status *staging_run(const Staging *staging, const KernelCall *call);
