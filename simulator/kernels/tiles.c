// The arithmetic of tiles.
#include "simulator/kernels/tiles.h"

#include "base/arithmetic.h"
#include "driver/strided.h"
#include "simulator/kernels/elementwise/convert.h"

Tiling tiling_of(Shape shape, int64_t limit) {
  Tiling tiling = {.shape = shape, .count = 1, .capacity = 1, .cut = shape.rank - 1};
  if (shape.rank == 0) return tiling;
  while (tiling.cut > 0 && tiling.capacity * shape.dims[tiling.cut] <= limit) {
    tiling.capacity *= shape.dims[tiling.cut--];
  }
  int64_t size = shape.dims[tiling.cut];
  tiling.thickness = divide_up(size, divide_up(size, limit / tiling.capacity));
  tiling.capacity *= tiling.thickness;
  tiling.count = divide_up(size, tiling.thickness);
  for (int i = 0; i < tiling.cut; i++) {
    tiling.count *= shape.dims[i];
  }
  return tiling;
}

void tiling_find(const Tiling *tiling, int64_t index, Tile *tile) {
  tile->offset = 0;
  tile->elements = 1;
  int64_t stride = 1;
  for (int i = tiling->shape.rank - 1; i >= 0; i--) {
    int64_t size = tiling->shape.dims[i];
    tile->starts[i] = 0;
    tile->dims[i] = size;
    if (i <= tiling->cut) {
      int64_t thickness = i == tiling->cut ? tiling->thickness : 1;
      int64_t pieces = divide_up(size, thickness);
      tile->starts[i] = index % pieces * thickness;
      tile->dims[i] = min_i64(thickness, size - tile->starts[i]);
      index /= pieces;
    }
    tile->offset += tile->starts[i] * stride;
    tile->elements *= tile->dims[i];
    stride *= size;
  }
}

void lines_plan(Shape shape, int64_t dimension, int64_t limit, Lines *lines) {
  lines->length = shape.dims[dimension];
  lines->dims[0] = lines->dims[1] = 1;
  for (int i = 0; i < shape.rank; i++) {
    if (i != dimension) lines->dims[i > dimension] *= shape.dims[i];
  }
  lines->tiling = tiling_of((Shape){shape.type, 2, lines->dims}, limit);
}

void tile_load(ElementType type, void *dense, const Tensor *view, void *spare) {
  int64_t strides[SHAPE_MAX_RANK];
  shape_row_major_strides(view->shape, strides);
  if (type == view->shape.type) {
    tensor_copy(&(Tensor){view->shape, strides, dense}, view);
    return;
  }
  void *source = tensor_is_dense(view) ? view->data : spare;
  if (source == spare) tensor_copy(&(Tensor){view->shape, strides, spare}, view);
  convert_elements(type, dense, view->shape.type, source, shape_elements(view->shape));
}

void tile_store(const Tensor *view, ElementType type, void *dense, void *spare) {
  int64_t strides[SHAPE_MAX_RANK];
  shape_row_major_strides(view->shape, strides);
  if (type == view->shape.type) {
    tensor_copy(view, &(Tensor){view->shape, strides, dense});
    return;
  }
  void *target = tensor_is_dense(view) ? view->data : spare;
  convert_elements(view->shape.type, target, type, dense, shape_elements(view->shape));
  if (target == spare) tensor_copy(view, &(Tensor){view->shape, strides, spare});
}

// How many elements, `step` apart, lie in the first `distance` places.
static int64_t elements_within(int64_t distance, int64_t step) {
  if (distance <= 0) return 0;
  return step == 1 ? distance : divide_up(distance, step);
}

void tile_paste(const Tile *tile, void *dense, const Placement *placement, const void *filling) {
  const Tensor *block = &placement->block;
  int64_t dims[SHAPE_MAX_RANK];
  int64_t strides[SHAPE_MAX_RANK];
  int64_t source_offset = 0;
  int64_t target_offset = 0;
  int64_t inside = 1;
  for (int64_t i = block->shape.rank - 1, stride = 1; i >= 0; stride *= tile->dims[i--]) {
    int64_t step = placement->steps ? placement->steps[i] : 1;
    int64_t start = tile->starts[i] - placement->starts[i];
    int64_t first = elements_within(start, step);
    int64_t end = min_i64(elements_within(start + tile->dims[i], step), block->shape.dims[i]);
    inside *= dims[i] = max_i64(end - first, 0);
    if (inside == 0) break;
    strides[i] = step * stride;
    source_offset += first * block->strides[i];
    target_offset += (first * step - start) * stride;
  }
  int64_t width = type_bytes(block->shape.type);
  if (filling && inside < tile->elements) fill_elements(width, tile->elements, dense, filling);
  if (inside == 0) return;
  strided_copy(block->shape.rank, dims, width, width, (char *)dense + target_offset * width,
               strides, (const char *)block->data + source_offset * width, block->strides);
}
