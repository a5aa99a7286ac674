// Cuts arrays into pieces that stay in cache, and moves the pieces to and from dense scratch.
// Any thread may call these.
#pragma once

#include "simulator/kernels/kernel.h"

// A tile is whole in the last dimensions and one element thick in the first, so it is contiguous in
// a dense array.
typedef struct Tiling {
  Shape shape;
  int64_t count;
  int64_t capacity;   // The elements of the largest tile.
  int cut;            // The dimension between those two kinds.
  int64_t thickness;  // Along `cut`.
} Tiling;

typedef struct Tile {
  int64_t offset;  // In a dense array.
  int64_t elements;
  int64_t starts[SHAPE_MAX_RANK];
  int64_t dims[SHAPE_MAX_RANK];
} Tile;

// Tiles of at most `limit` elements, which is positive. Borrows `shape`, which is not empty.
Tiling tiling_of(Shape shape, int64_t limit);

// Tiles are numbered in the order of their offsets.
void tiling_find(const Tiling *tiling, int64_t index, Tile *tile);

// A dense array seen as [outer, length, inner], and so as outer * inner lines along one dimension.
typedef struct Lines {
  int64_t length;
  int64_t dims[2];  // Outer and inner.
  Tiling tiling;    // Of `dims`, which it borrows.
} Lines;

// Groups at most `limit` lines in each tile. The dimensions other than `dimension` are not 0.
void lines_plan(Shape shape, int64_t dimension, int64_t limit, Lines *lines);

// Copy between `view` and a dense array of `type`. If the types differ they convert, by way of
// `spare`, which then has room for the view's elements.
void tile_load(ElementType type, void *dense, const Tensor *view, void *spare);
void tile_store(const Tensor *view, ElementType type, void *dense, void *spare);

// A block in a larger array: its element i lies at starts + i * steps.
typedef struct Placement {
  Tensor block;
  const int64_t *starts;
  const int64_t *steps;  // Positive. NULL if they are all 1.
} Placement;

// Copies the part of a block that lies in a tile to `dense`, which holds that tile. If there is a
// `filling`, the tile's other elements become that.
void tile_paste(const Tile *tile, void *dense, const Placement *placement, const void *filling);
