// Lays out a kernel's scratch in aligned pieces. Nothing here owns memory.
#pragma once

#include "simulator/kernels/elementwise/formula.h"

// Sets aside `bytes` at the end of a scratch area of `*size` bytes. Returns their offset.
size_t scratch_reserve(size_t *size, size_t bytes);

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
