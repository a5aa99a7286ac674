// Recognises shards that are already one array, and assembles those that are not.
#include "simulator/device/spread.h"

#include <string.h>

#include "simulator/kernels/kernel.h"

// Where the shards of a spread lie in a dense whole.
typedef struct Layout {
  Shape shard;
  int64_t dims[SHAPE_MAX_RANK];
  int64_t strides[SHAPE_MAX_RANK];
  bool dense;  // Each shard is.
} Layout;

static void lay_out(const Spread *spread, Layout *layout) {
  layout->shard = sharding_shard_shape(spread->sharding, spread->whole, layout->dims);
  shape_row_major_strides(spread->whole, layout->strides);
  layout->dense = tensor_is_dense(&(Tensor){.shape = layout->shard, .strides = layout->strides});
}

static size_t shard_offset(const Spread *spread, const Layout *layout, int device) {
  return sharding_offset(spread->sharding, spread->whole, layout->strides, device) *
         type_bytes(spread->whole.type);
}

static Array *shard_at(const Spread *spread, int device) {
  return spread->shards[device * spread->step];
}

Loan loan_new(Arena *arena, Shape shape) {
  Storage *storage = storage_new(shape_bytes(shape));
  if (!storage) arena_escape(arena);
  arena_defer(arena, storage_release, storage);
  return (Loan){storage, storage->data, true};
}

// The rest of the static functions are called with the memory's lock held.

static bool lies_at(const Array *shard, const Layout *layout, const Storage *storage,
                    uintptr_t address) {
  if (shard->storage != storage || (uintptr_t)shard->data != address) return false;
  if (layout->dense) return !shard->strided;
  return shard->strided &&
         memcmp(shard->strides, layout->strides, layout->shard.rank * sizeof(int64_t)) == 0;
}

// A loan, without a reference yet, if the shards are all in their places in one storage.
static Loan find_whole(const Spread *spread, const Layout *layout) {
  const Array *first = shard_at(spread, 0);
  if (!first->storage) return (Loan){0};
  uintptr_t start = (uintptr_t)first->data - shard_offset(spread, layout, 0);
  bool donated = true;
  for (int i = 0; i < spread->count; i++) {
    const Array *shard = shard_at(spread, i);
    if (!lies_at(shard, layout, first->storage, start + shard_offset(spread, layout, i)))
      return (Loan){0};
    donated &= shard->donated;
  }
  void *data = (char *)first->data - shard_offset(spread, layout, 0);
  return (Loan){first->storage, data, donated && first->storage->references == spread->count};
}

// Returns the storage that the shard had, for the caller to release.
static Storage *point(Array *shard, const Layout *layout, Storage *storage, void *data) {
  shard->uncomputed = false;
  if (shard->is_view) {
    int64_t dense[SHAPE_MAX_RANK];
    shape_row_major_strides(layout->shard, dense);
    tensor_copy(&(Tensor){layout->shard, dense, shard->data},
                &(Tensor){layout->shard, layout->strides, data});
    return NULL;
  }
  Storage *previous = shard->storage;
  storage->references++;
  shard->storage = storage;
  shard->data = data;
  shard->strided = !layout->dense;
  if (shard->strided) memcpy(shard->strides, layout->strides, layout->shard.rank * sizeof(int64_t));
  return previous;
}

// `sources` has room for where each tile came from.
static void assemble(const Spread *spread, const Layout *layout, Loan whole,
                     const Array **sources) {
  int64_t dense_strides[SHAPE_MAX_RANK];
  shape_row_major_strides(layout->shard, dense_strides);
  for (int i = 0; i < spread->count; i++) {
    const Array *shard = shard_at(spread, i);
    const Array **source = &sources[sharding_tile(spread->sharding, i)];
    if (*source) continue;
    *source = shard;
    static const int64_t zeros[SHAPE_MAX_RANK];
    Tensor from = {layout->shard, zeros, (void *)zeros};
    if (shard->storage || shard->is_view)
      from = (Tensor){layout->shard, shard->strided ? shard->strides : dense_strides, shard->data};
    tensor_copy(&(Tensor){layout->shard, layout->strides,
                          (char *)whole.data + shard_offset(spread, layout, i)},
                &from);
  }
  // Backwards, so that a source is the last to move. A copy that may differ from it stays put.
  for (int i = spread->count - 1; i >= 0; i--) {
    Array *shard = shard_at(spread, i);
    const Array *source = sources[sharding_tile(spread->sharding, i)];
    bool same = shard->data == source->data && shard->strided == source->strided;
    if (!same || shard->is_view || !shape_equal(shard->shape, layout->shard)) continue;
    storage_release(
        point(shard, layout, whole.storage, (char *)whole.data + shard_offset(spread, layout, i)));
  }
}

Loan spread_read(Memory *memory, const Spread *spread, Arena *arena) {
  Layout layout;
  lay_out(spread, &layout);
  pthread_mutex_lock(&memory->mutex);
  Loan whole = find_whole(spread, &layout);
  if (whole.storage) whole.storage->references++;
  pthread_mutex_unlock(&memory->mutex);
  if (whole.storage) {
    arena_defer(arena, storage_release, whole.storage);
    return whole;
  }
  whole = loan_new(arena, spread->whole);
  const Array **sources = ARENA_ARRAY(arena, const Array *, spread->count);
  pthread_mutex_lock(&memory->mutex);
  assemble(spread, &layout, whole, sources);
  for (int i = 0; i < spread->count; i++) {
    whole.writable &= shard_at(spread, i)->donated;
  }
  pthread_mutex_unlock(&memory->mutex);
  return whole;
}

void spread_write(Memory *memory, const Spread *spread, Loan whole) {
  Layout layout;
  lay_out(spread, &layout);
  for (int i = 0; i < spread->count; i++) {
    void *data = (char *)whole.data + shard_offset(spread, &layout, i);
    pthread_mutex_lock(&memory->mutex);
    Storage *previous = point(shard_at(spread, i), &layout, whole.storage, data);
    pthread_mutex_unlock(&memory->mutex);
    storage_release(previous);
  }
}
