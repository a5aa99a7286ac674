// Visits the places of a sliding window, each for a whole tile of windows at once.
// Any thread may call these. A visitor borrows its tap until it returns.
#pragma once

#include "simulator/kernels/indexing/offsets.h"
#include "simulator/kernels/tiles.h"

// One place in the window, and the part of a tile whose windows have an element of the operand
// there, and not padding. That part is a strided view both of the tile and of the operand.
typedef struct Tap {
  int rank;
  int64_t elements;
  int64_t tile_offset;
  int64_t operand_offset;
  int64_t dims[SHAPE_MAX_RANK];
  int64_t tile_strides[SHAPE_MAX_RANK];
  int64_t operand_strides[SHAPE_MAX_RANK];
} Tap;

typedef void TapVisitor(void *context, const Tap *tap);

// In row-major order, leaving out taps with no elements. `operand` gives dimensions and strides.
void taps_visit(Window window, const Tensor *operand, const Tile *tile, TapVisitor *visit,
                void *context);

// The same for the one window at `index`, all of whose elements make a single tap. Its view of the
// tile means nothing.
void taps_visit_window(Window window, const Tensor *operand, const int64_t *index,
                       TapVisitor *visit, void *context);

// How many taps a window may have.
double taps_count(Window window, Shape operand);

// The offsets of the tap's elements in the operand.
void tap_walk(const Tap *tap, Walk *walk);

// The views borrow the tap. `tile` is a dense array of `type`.
Tensor tap_in_tile(const Tap *tap, ElementType type, void *tile);
Tensor tap_in_operand(const Tap *tap, const Tensor *operand);
