// A piece of a stack of matrices, in a form that a multiplier can take.
#pragma once

#include "driver/element_type.h"

typedef enum Side { SIDE_BATCH, SIDE_ROW, SIDE_COLUMN, SIDE_COUNT } Side;

// One side has a stride of 1. Unless that is the batch, the stride of the other side of each matrix
// is at least as long as this one, as BLAS asks.
typedef struct Block {
  ElementType type;
  Side inner;  // The side of stride 1.
  char *data;  // Borrowed.
  int64_t sizes[SIDE_COUNT];
  int64_t strides[SIDE_COUNT];  // In elements.
} Block;

// The sides of a dense block, from the outermost to `inner`.
static inline const Side *side_order(Side inner) {
  static const Side orders[SIDE_COUNT][SIDE_COUNT] = {
      [SIDE_BATCH] = {SIDE_ROW, SIDE_COLUMN, SIDE_BATCH},
      [SIDE_ROW] = {SIDE_BATCH, SIDE_COLUMN, SIDE_ROW},
      [SIDE_COLUMN] = {SIDE_BATCH, SIDE_ROW, SIDE_COLUMN},
  };
  return orders[inner];
}

static inline int64_t block_leading_stride(const Block *block) {
  return block->strides[side_order(block->inner)[1]];
}

// Where a run along the inner side starts, given its place on the other two in side_order().
static inline char *block_line(const Block *block, int64_t outer, int64_t middle) {
  int64_t offset =
      outer * block->strides[side_order(block->inner)[0]] + middle * block_leading_stride(block);
  return block->data + offset * (int64_t)type_bytes(block->type);
}

static inline int64_t block_elements(const Block *block) {
  return block->sizes[SIDE_BATCH] * block->sizes[SIDE_ROW] * block->sizes[SIDE_COLUMN];
}

static inline Block block_dense(ElementType type, Side inner, void *data,
                                const int64_t sizes[SIDE_COUNT]) {
  Block block = {.type = type, .inner = inner, .data = data};
  int64_t stride = 1;
  for (int i = SIDE_COUNT - 1; i >= 0; i--) {
    Side side = side_order(inner)[i];
    block.sizes[side] = sizes[side];
    block.strides[side] = stride;
    stride *= sizes[side];
  }
  return block;
}
