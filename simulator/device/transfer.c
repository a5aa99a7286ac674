// Moves data only where it must: copies, and uploads of the same bytes, share storage.
#include "simulator/device/transfer.h"

#include <string.h>

#include "base/arithmetic.h"
#include "simulator/device/spread.h"
#include "simulator/kernels/kernel.h"

static Status *check_size(const Array *array, size_t size) {
  if (size == shape_bytes(array->shape)) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT, "wrong size: %zu bytes for a buffer of %zu bytes (%s)",
                    size, shape_bytes(array->shape),
                    array->typed ? SHAPE_TEXT(array->shape) : "untyped");
}

// The array's elements as a transfer has them, at `data`. `strides` is room for the result's.
static Tensor wire_tensor(const Array *array, const void *data, int64_t *strides) {
  shape_row_major_strides(array->shape, strides);
  return (Tensor){array->shape, array->wire_strides ? array->wire_strides : strides, (void *)data};
}

// A shard is aligned only for its own type, and an untyped array may be used as any.
static bool is_aligned(Loan contents, const Array *target) {
  size_t alignment =
      target->typed ? type_bytes(type_real_part(target->shape.type)) : sizeof(double);
  return alignment == 0 || (uintptr_t)contents.data % alignment == 0;
}

// A replicated array arrives as one upload for each core. The loan of the last upload, if it was
// to another core and still holds `data`.
static Loan find_twin(Memory *memory, const Array *array, Bytes data, Arena *arena) {
  Loan twin = {0};
  pthread_mutex_lock(&memory->mutex);
  const Array *last = memory->last_upload;
  if (last && last->storage && last->core != array->core && !last->strided && !last->donated &&
      shape_bytes(last->shape) == data.size) {
    twin = (Loan){last->storage, last->data};
    twin.storage->references++;
  }
  pthread_mutex_unlock(&memory->mutex);
  if (!twin.storage) return twin;
  arena_defer(arena, storage_release, twin.storage);
  return is_aligned(twin, array) && memcmp(twin.data, data.data, data.size) == 0 ? twin : (Loan){0};
}

Status *array_upload(Memory *memory, Array *array, Bytes data, size_t largest_kept, Arena *arena) {
  TRY(check_size(array, data.size));
  if (data.size > largest_kept) {
    array_forget(memory, array);
    return NULL;
  }
  Loan contents =
      array->wire_strides || data.size == 0 ? (Loan){0} : find_twin(memory, array, data, arena);
  if (!contents.storage) {
    contents = loan_new(arena, array->shape);
    int64_t row_major[SHAPE_MAX_RANK];
    Tensor wire = wire_tensor(array, data.data, row_major);
    tensor_copy(&(Tensor){array->shape, row_major, contents.data}, &wire);
  }
  Spread spread = spread_of(&array);
  spread_write(memory, &spread, contents);
  pthread_mutex_lock(&memory->mutex);
  memory->last_upload = array;
  pthread_mutex_unlock(&memory->mutex);
  return NULL;
}

// The array where it is, which spread_read() would not leave a strided shard.
static Tensor borrow(Memory *memory, Array *array, Arena *arena) {
  int64_t *strides = ARENA_ARRAY(arena, int64_t, array->shape.rank);
  Storage *storage = NULL;
  void *data = NULL;
  pthread_mutex_lock(&memory->mutex);
  if (array->strided) {
    storage = array->storage;
    storage->references++;
    data = array->data;
    memcpy(strides, array->strides, array->shape.rank * sizeof *strides);
  }
  pthread_mutex_unlock(&memory->mutex);
  if (storage) {
    arena_defer(arena, storage_release, storage);
    return (Tensor){array->shape, strides, data};
  }
  Spread spread = spread_of(&array);
  shape_row_major_strides(array->shape, strides);
  return (Tensor){array->shape, strides, spread_read(memory, &spread, arena).data};
}

// All ones are NaN in most floating-point types, so that nobody takes them for a result.
static Bytes placeholder(const Array *array, Arena *arena) {
  size_t size = shape_bytes(array->shape);
  int filler = type_is(array->shape.type, CLASS_INEXACT)
                   ? (1 << min_i64(type_table[array->shape.type].bits, 8)) - 1
                   : 0;
  return (Bytes){memset(loan_new(arena, array->shape).data, filler, size), size};
}

Bytes array_download(Memory *memory, Array *array, Arena *arena, bool *uncomputed) {
  *uncomputed = array_is_uncomputed(memory, array);
  if (*uncomputed) return placeholder(array, arena);
  Tensor contents = borrow(memory, array, arena);
  if (array->wire_strides || !tensor_is_dense(&contents)) {
    int64_t row_major[SHAPE_MAX_RANK];
    Tensor wire = wire_tensor(array, loan_new(arena, array->shape).data, row_major);
    tensor_copy(&wire, &contents);
    contents.data = wire.data;
  }
  return (Bytes){contents.data, shape_bytes(array->shape)};
}

Status *array_copy(Memory *memory, Array *source, Array *target, Arena *arena) {
  TRY(check_size(target, shape_bytes(source->shape)));
  if (array_is_uncomputed(memory, source)) {
    array_forget(memory, target);
    return NULL;
  }
  Spread from = spread_of(&source);
  Spread to = spread_of(&target);
  Loan contents = spread_read(memory, &from, arena);
  if (!is_aligned(contents, target)) {
    Loan shard = contents;
    contents = loan_new(arena, target->shape);
    memcpy(contents.data, shard.data, shape_bytes(target->shape));
  }
  spread_write(memory, &to, contents);
  return NULL;
}
