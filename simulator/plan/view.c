// Ops that only rearrange an array, as changes to its strides.
#include "simulator/plan/planner.h"

static int64_t *new_strides(Planner *planner, Shape shape) {
  return ARENA_ARRAY(planner->plan_arena, int64_t, shape.rank);
}

View view_whole(Planner *planner, Shape shape, Buffer *buffer) {
  int64_t *strides = new_strides(planner, shape);
  shape_row_major_strides(shape, strides);
  return (View){.shape = shape, .strides = strides, .buffer = buffer};
}

View view_temporary(Planner *planner, Shape shape) {
  return view_whole(planner, shape, buffer_new(planner, HOME_TEMPORARY, shape));
}

View view_temporary_like(Planner *planner, View model) {
  View view = view_temporary(planner, model.shape);
  view.buffer->shard_count = view.shard_count = model.shard_count;
  return view;
}

View view_constant(Planner *planner, Shape shape, Literal literal) {
  Shape stored = literal.splat ? (Shape){.type = shape.type} : shape;
  View view = view_whole(planner, stored, buffer_new(planner, HOME_CONSTANT, stored));
  view.buffer->constant = literal.data;
  planner->constant_bytes += view.buffer->bytes;
  return literal.splat ? view_splat(view, shape) : view;
}

bool view_is_dense(const View *view) {
  return tensor_is_dense(&(Tensor){.shape = view->shape, .strides = view->strides});
}

bool view_is_whole(const View *view) {
  return shape_bytes(view->shape) == view->buffer->bytes && view_is_dense(view);
}

bool view_is_splat(const View *view) {
  for (int i = 0; i < view->shape.rank; i++) {
    if (view->shape.dims[i] != 1 && view->strides[i] != 0) return false;
  }
  return shape_elements(view->shape) > 0;
}

View view_splat(View source, Shape shape) {
  static const int64_t zeros[SHAPE_MAX_RANK];
  return (View){shape, zeros, source.offset, source.buffer};
}

View view_broadcast(Planner *planner, View source, Shape shape, Ints dimensions) {
  int64_t *strides = new_strides(planner, shape);
  for (int i = 0; i < dimensions.count; i++) {
    if (source.shape.dims[i] != 1) strides[dimensions.at[i]] = source.strides[i];
  }
  return (View){shape, strides, source.offset, source.buffer};
}

View view_stretch(Planner *planner, View source, Shape shape) {
  int64_t *strides = new_strides(planner, shape);
  for (int i = 0; i < shape.rank; i++) {
    if (source.shape.dims[i] != 1) strides[i] = source.strides[i];
  }
  return (View){shape, strides, source.offset, source.buffer};
}

// Strides exist if each new dimension lies within a run of old ones that has no gaps.
static bool find_reshaped_strides(const View *source, Shape shape, int64_t *strides) {
  int old = source->shape.rank;
  int64_t stride = 1;
  int64_t left = 1;  // Of the current run's elements, in steps of `stride`.
  for (int i = shape.rank - 1; i >= 0; i--) {
    while (left % shape.dims[i] != 0) {
      old--;
      if (source->shape.dims[old] == 1) continue;
      if (left == 1) stride = source->strides[old];
      if (source->strides[old] != stride * left) return false;
      left *= source->shape.dims[old];
    }
    strides[i] = stride;
    stride *= shape.dims[i];
    left /= shape.dims[i];
  }
  return true;
}

View view_reshape(Planner *planner, View source, Shape shape) {
  int64_t *strides = new_strides(planner, shape);
  if (find_reshaped_strides(&source, shape, strides)) {
    return (View){shape, strides, source.offset, source.buffer};
  }
  return view_whole(planner, shape, emit_temporary_copy(planner, source).buffer);
}

View view_through(Planner *planner, const Op *op, View source) {
  Shape shape = op->results[0]->shape;
  const OpAttributes *attributes = &op->attributes;
  if (op->code == OP_BROADCAST) {
    return view_broadcast(planner, source, shape, attributes->dimensions);
  }
  int64_t *strides = new_strides(planner, shape);
  View view = {shape, strides, source.offset, source.buffer};
  for (int i = 0; i < shape.rank; i++) {
    strides[i] = source.strides[op->code == OP_TRANSPOSE ? attributes->dimensions.at[i] : i];
    if (op->code == OP_SLICE) {
      view.offset += attributes->slice.starts.at[i] * strides[i];
      if (shape.dims[i] > 1) strides[i] *= attributes->slice.strides.at[i];
    } else if (op->code == OP_REVERSE && ints_contain(attributes->dimensions, i)) {
      view.offset += (shape.dims[i] - 1) * strides[i];
      strides[i] = -strides[i];
    }
  }
  return view;
}
