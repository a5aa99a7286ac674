// A strided array seen as one sequence of elements, any stretch of which can be made dense.
// A Sequence never changes, so any thread may use it.
#pragma once

#include "base/arena.h"
#include "simulator/kernels/elementwise/repeat.h"
#include "simulator/kernels/kernel.h"

typedef struct Sequence {
  int64_t bytes;  // Of an element.
  int rank;       // At least 1. Neighbouring dimensions are merged wherever the strides allow.
  const int64_t *dims;
  const int64_t *strides;  // In elements.
} Sequence;

// The elements of a tensor that is not empty, with its dimensions taken in the given `order`, or in
// their own if that is NULL. Runs below arena_guard().
Sequence sequence_of(Arena *arena, const Tensor *tensor, const int *order);

static inline int64_t sequence_row_length(const Sequence *sequence) {
  return sequence->dims[sequence->rank - 1];
}

static inline int64_t sequence_row_stride(const Sequence *sequence) {
  return sequence->strides[sequence->rank - 1];
}

// The distance in bytes from the first element to element `index`.
static inline int64_t sequence_offset(const Sequence *sequence, int64_t index) {
  int64_t offset = 0;
  for (int i = sequence->rank - 1; i > 0; i--) {
    offset += index % sequence->dims[i] * sequence->strides[i];
    index /= sequence->dims[i];
  }
  return (offset + index * sequence->strides[0]) * sequence->bytes;
}

// Whether `count` elements from `start` on are adjacent in memory.
static inline bool sequence_is_dense_at(const Sequence *sequence, int64_t start, int64_t count) {
  if (sequence_row_stride(sequence) != 1) return false;
  return sequence->rank == 1 ||
         start % sequence_row_length(sequence) + count <= sequence_row_length(sequence);
}

// How many bytes beyond its elements sequence_read() may overwrite.
enum { SEQUENCE_SLACK = REPEAT_SLACK };

// Copy `count` elements from `start` on between the array at `data` and a dense buffer.
void sequence_read(const Sequence *sequence, const void *data, int64_t start, int64_t count,
                   void *buffer);
void sequence_write(const Sequence *sequence, void *data, int64_t start, int64_t count,
                    const void *buffer);
