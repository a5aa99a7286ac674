// Cuts a stretch of a strided array into boxes, and copies those.
#include "simulator/kernels/elementwise/sequence.h"

#include "base/arithmetic.h"
#include "driver/strided.h"

Sequence sequence_of(Arena *arena, const Tensor *tensor, const int *order) {
  int64_t *dims = ARENA_ARRAY(arena, int64_t, tensor->shape.rank + 1);
  int64_t *strides = ARENA_ARRAY(arena, int64_t, tensor->shape.rank + 1);
  dims[0] = strides[0] = 1;
  int last = 0;
  for (int i = 0; i < tensor->shape.rank; i++) {
    int64_t size = tensor->shape.dims[order ? order[i] : i];
    int64_t stride = tensor->strides[order ? order[i] : i];
    if (size == 1) continue;
    if (dims[last] > 1 && strides[last] != size * stride) dims[++last] = 1;
    dims[last] *= size;
    strides[last] = stride;
  }
  return (Sequence){type_table[tensor->shape.type].bytes, last + 1, dims, strides};
}

// Whole dimensions from the last up, under a part of one more.
typedef struct Box {
  int rank;
  int64_t count;
  const int64_t *dims;
  const int64_t *dense_strides;
  const int64_t *strides;
} Box;

// The largest box that begins at `start` and has at most `most` elements. It points into `storage`.
static Box box_at(const Sequence *sequence, int64_t start, int64_t most,
                  int64_t storage[2][SHAPE_MAX_RANK]) {
  int64_t count = 1;
  int axis = sequence->rank;
  bool whole = true;
  while (whole && axis > 0) {
    axis--;
    int64_t size = min_i64(sequence->dims[axis] - start % sequence->dims[axis], most / count);
    whole = size == sequence->dims[axis];
    start /= sequence->dims[axis];
    storage[0][axis] = size;
    storage[1][axis] = count;
    count *= size;
  }
  return (Box){sequence->rank - axis, count, storage[0] + axis, storage[1] + axis,
               sequence->strides + axis};
}

// Reads a box whose last stride is 0, from dimension `axis` on.
static void spread_box(const Box *box, int axis, int64_t bytes, char *buffer, const char *data) {
  if (axis >= box->rank - 2) {
    int64_t rows = box->rank > 1 ? box->dims[axis] : 1;
    repeat_rows(bytes, buffer, rows, box->dims[box->rank - 1], data, box->strides[axis]);
    return;
  }
  for (int64_t i = 0; i < box->dims[axis]; i++) {
    spread_box(box, axis + 1, bytes, buffer + i * box->dense_strides[axis] * bytes,
               data + i * box->strides[axis] * bytes);
  }
}

void sequence_read(const Sequence *sequence, const void *data, int64_t start, int64_t count,
                   void *buffer) {
  int64_t storage[2][SHAPE_MAX_RANK];
  for (int64_t done = 0; done < count;) {
    Box box = box_at(sequence, start + done, count - done, storage);
    char *to = (char *)buffer + done * sequence->bytes;
    const char *from = (const char *)data + sequence_offset(sequence, start + done);
    if (sequence_row_stride(sequence) == 0) {
      spread_box(&box, 0, sequence->bytes, to, from);
    } else {
      strided_copy(box.rank, box.dims, sequence->bytes, sequence->bytes, to, box.dense_strides,
                   from, box.strides);
    }
    done += box.count;
  }
}

void sequence_write(const Sequence *sequence, void *data, int64_t start, int64_t count,
                    const void *buffer) {
  int64_t storage[2][SHAPE_MAX_RANK];
  for (int64_t done = 0; done < count;) {
    Box box = box_at(sequence, start + done, count - done, storage);
    strided_copy(box.rank, box.dims, sequence->bytes, sequence->bytes,
                 (char *)data + sequence_offset(sequence, start + done), box.strides,
                 (const char *)buffer + done * sequence->bytes, box.dense_strides);
    done += box.count;
  }
}
