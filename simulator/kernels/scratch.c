// Each piece is padded to the alignment of a pool's scratch.
#include "simulator/kernels/scratch.h"

#include "base/arithmetic.h"
#include "base/pool.h"

size_t scratch_reserve(size_t *size, size_t bytes) {
  size_t offset = *size;
  *size += align_up(bytes, POOL_SCRATCH_ALIGNMENT);
  return offset;
}

void *scratch_take(Scratch *scratch, int64_t count, size_t item_size) {
  size_t offset = scratch_reserve(&scratch->used, count * item_size);
  return scratch->base ? scratch->base + offset : NULL;
}

void **scratch_take_arrays(Scratch *scratch, const ElementType *types, int count, int64_t length) {
  void **arrays = scratch_take(scratch, count, sizeof *arrays);
  for (int i = 0; i < count; i++) {
    void *array = scratch_take(scratch, length, type_bytes(types[i]));
    if (arrays) arrays[i] = array;
  }
  return arrays;
}

void *scratch_take_formula(Scratch *scratch, const Formula *formula, int64_t longest) {
  void *piece = scratch_take(scratch, 1, formula_scratch_bytes(formula));
  if (piece) formula_begin(formula, piece, longest);
  return piece;
}
