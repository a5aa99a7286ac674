// A best-fit allocator of ranges in an address space that holds no data. Not thread-safe.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/attributes.h"

// A zeroed Heap is empty and ready.
typedef struct Heap {
  size_t top;  // All from here on is free.
  // The rest is private.
  struct Gap *gaps;
  size_t gap_count;
  size_t capacity;
} Heap;

// Makes sure that the heap has memory to keep `count` ranges at once.
MUST_USE bool heap_reserve(Heap *heap, size_t count);

// Finds room for `size` bytes, at least 1, that end at or below `limit`. Returns false without any.
MUST_USE bool heap_take(Heap *heap, size_t size, size_t limit, size_t *offset);

void heap_give_back(Heap *heap, size_t offset, size_t size);

// The most that heap_take() could find.
size_t heap_largest_gap(const Heap *heap, size_t limit);

// Frees every range, but keeps what was reserved.
void heap_empty(Heap *heap);

void heap_destroy(Heap *heap);
