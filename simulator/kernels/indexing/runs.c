// Turns dimension numbers into loops, and index vectors into offsets.
#include "simulator/kernels/indexing/runs.h"

#include <string.h>

#include "base/arithmetic.h"

// A dimension of the slices.
typedef struct SliceAxis {
  int64_t size;
  int64_t slice_stride;
  int64_t operand_stride;
  int64_t index_stride;
  bool window;    // It runs within a slice, and not from one index vector to the next.
  bool collides;  // Two places along it may be the same element of the operand.
} SliceAxis;

// Describes each dimension of the slices, and finds a slice's size in each of the operand's.
static void describe_axes(const Indexing *indexing, const Tensor *operand, const Tensor *indices,
                          const Tensor *slices, SliceAxis *axes, int64_t *slice_sizes) {
  for (int i = 0; i < operand->shape.rank; i++) {
    slice_sizes[i] = 1;
  }
  int operand_dim = 0;
  int index_dim = 0;
  for (int i = 0; i < slices->shape.rank; i++) {
    SliceAxis *axis = &axes[i];
    *axis = (SliceAxis){.size = slices->shape.dims[i], .slice_stride = slices->strides[i]};
    axis->window = ints_contain(indexing->window_dims, i);
    if (axis->window) {
      while (ints_contain(indexing->collapsed_dims, operand_dim) ||
             ints_contain(indexing->operand_batching_dims, operand_dim)) {
        operand_dim++;
      }
      axis->operand_stride = operand->strides[operand_dim];
      axis->collides = ints_contain(indexing->index_map, operand_dim);
      slice_sizes[operand_dim++] = axis->size;
      continue;
    }
    if (index_dim == indexing->index_vector_dim) index_dim++;
    axis->index_stride = indices->strides[index_dim];
    axis->collides = true;
    for (int k = 0; k < indexing->index_batching_dims.count; k++) {
      if (indexing->index_batching_dims.at[k] != index_dim) continue;
      axis->operand_stride = operand->strides[indexing->operand_batching_dims.at[k]];
      axis->collides = false;
    }
    index_dim++;
  }
}

// Moves the window axes along which slices may overlap behind all others, so that one slice is done
// with an element before the next reaches it.
static void postpone_overlapping_axes(SliceAxis *axes, int rank) {
  int end = rank;
  while (end > 0 && axes[end - 1].window) {
    end--;
  }
  for (int i = end - 1; i >= 0; i--) {
    SliceAxis axis = axes[i];
    if (!axis.window || !axis.collides) continue;
    memmove(&axes[i], &axes[i + 1], (--end - i) * sizeof axis);
    axes[end] = axis;
  }
}

// Returns how many axes remain once the last ones have become the run.
static int take_run(const SliceAxis *axes, int rank, int64_t *length) {
  for (*length = 1; rank > 0; rank--) {
    const SliceAxis *axis = &axes[rank - 1];
    bool contiguous = axis->operand_stride == *length && axis->slice_stride == *length;
    if (axis->size > 1 && !(axis->window && contiguous)) break;
    *length *= axis->size;
  }
  return rank;
}

void runs_plan(KernelSetup *setup, const Tensor *operand, const Tensor *indices,
               const Tensor *slices, int64_t shortest, Runs *runs) {
  *runs = (Runs){0};
  if (shape_elements(operand->shape) == 0 || shape_elements(slices->shape) == 0) return;
  const Indexing *indexing = &setup->op->attributes.indexing;
  SliceAxis axes[SHAPE_MAX_RANK] = {0};
  int64_t slice_sizes[SHAPE_MAX_RANK];
  describe_axes(indexing, operand, indices, slices, axes, slice_sizes);
  if (setup->op->code == OP_SCATTER) postpone_overlapping_axes(axes, slices->shape.rank);
  int rank = take_run(axes, slices->shape.rank, &runs->length);
  if (runs->length < shortest) {
    rank = slices->shape.rank;
    runs->length = 1;
  }
  runs->count = runs->group_count = 1;
  bool separate = true;
  for (const SliceAxis *axis = axes; axis < axes + rank; axis++) {
    walk_add(&runs->in_slices, axis->size, axis->slice_stride);
    walk_add(&runs->in_operand, axis->size, axis->operand_stride);
    walk_add(&runs->in_indices, axis->size, axis->index_stride);
    runs->count *= axis->size;
    separate = separate && (axis->size == 1 || !axis->collides);
    if (separate) runs->group_count = runs->count;
  }
  runs->index_type = indices->shape.type;
  runs->component_count = indexing->index_map.count;
  runs->components = ARENA_ARRAY(setup->arena, IndexComponent, runs->component_count);
  for (int i = 0; i < runs->component_count; i++) {
    int64_t dim = indexing->index_map.at[i];
    runs->components[i] = (IndexComponent){
        .position = i == 0 ? 0 : i * indices->strides[indexing->index_vector_dim],
        .limit = operand->shape.dims[dim] - slice_sizes[dim],
        .stride = operand->strides[dim],
    };
  }
}

// How far into the operand `start` moves run `i`.
static inline int64_t clamped_offset(IndexComponent component, int64_t start, bool *clamped,
                                     int64_t i) {
  if (__builtin_expect((uint64_t)start > (uint64_t)component.limit, 0)) {
    start = start < 0 ? 0 : component.limit;
    clamped[i] = true;
  }
  return start * component.stride;
}

static void locate_by_lists(const Runs *runs, const void *indices, int64_t first, int64_t count,
                            int64_t *offsets, bool *clamped) {
  int64_t vectors[OFFSET_BATCH];
  walk_list(&runs->in_indices, first, count, vectors);
  walk_list(&runs->in_operand, first, count, offsets);
  ElementType type = runs->index_type;
  for (int k = 0; k < runs->component_count; k++) {
    IndexComponent component = runs->components[k];
    for (int64_t i = 0; i < count; i++) {
      int64_t start = index_at(type, indices, vectors[i] + component.position);
      offsets[i] += clamped_offset(component, start, clamped, i);
    }
  }
}

// Needs no lists, and returns how many runs it located: up to the end of an innermost loop.
static int64_t locate_stretch(const Runs *runs, const int32_t *indices, int64_t first,
                              int64_t count, int64_t *offsets, bool *clamped) {
  Stretch vectors = walk_stretch(&runs->in_indices, first);
  Stretch places = walk_stretch(&runs->in_operand, first);
  count = min_i64(count, min_i64(vectors.count, places.count));
  indices += vectors.offset;
  IndexComponent component = runs->components[0];
  for (int64_t i = 0; i < count; i++) {
    offsets[i] = places.offset + i * places.stride +
                 clamped_offset(component, indices[i * vectors.stride], clamped, i);
  }
  for (int k = 1; k < runs->component_count; k++) {
    component = runs->components[k];
    for (int64_t i = 0; i < count; i++) {
      int64_t start = indices[i * vectors.stride + component.position];
      offsets[i] += clamped_offset(component, start, clamped, i);
    }
  }
  return count;
}

static bool has_long_stretches(const Walk *walk) {
  enum { LONG_STRETCH = 32 };
  return walk->rank > 0 && walk->sizes[walk->rank - 1] >= LONG_STRETCH;
}

void runs_locate(const Runs *runs, const void *indices, int64_t first, int64_t count,
                 int64_t *offsets, bool *clamped) {
  memset(clamped, false, count);
  if (runs->index_type != TYPE_S32 || runs->component_count == 0 ||
      !has_long_stretches(&runs->in_indices) || !has_long_stretches(&runs->in_operand)) {
    locate_by_lists(runs, indices, first, count, offsets, clamped);
    return;
  }
  for (int64_t done = 0; done < count;) {
    done +=
        locate_stretch(runs, indices, first + done, count - done, offsets + done, clamped + done);
  }
}
