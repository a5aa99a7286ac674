// A list of the gaps below the top, in order of offset. Gaps never touch each other or the top.
#include "base/heap.h"

#include <stdlib.h>
#include <string.h>

typedef struct Gap {
  size_t offset;
  size_t size;
} Gap;

bool heap_reserve(Heap *heap, size_t count) {
  if (count <= heap->capacity) return true;
  Gap *gaps = reallocarray(heap->gaps, 2 * count, sizeof *gaps);
  if (!gaps) return false;
  heap->gaps = gaps;
  heap->capacity = 2 * count;
  return true;
}

static void remove_gap(Heap *heap, size_t index) {
  Gap *gap = &heap->gaps[index];
  memmove(gap, gap + 1, (--heap->gap_count - index) * sizeof *gap);
}

bool heap_take(Heap *heap, size_t size, size_t limit, size_t *offset) {
  Gap *best = NULL;
  for (size_t i = 0; i < heap->gap_count && !(best && best->size == size); i++) {
    Gap *gap = &heap->gaps[i];
    if (gap->size >= size && (!best || gap->size < best->size)) best = gap;
  }
  if (!best) {
    if (size > limit - heap->top) return false;
    *offset = heap->top;
    heap->top += size;
    return true;
  }
  *offset = best->offset;
  *best = (Gap){best->offset + size, best->size - size};
  if (best->size == 0) remove_gap(heap, best - heap->gaps);
  return true;
}

void heap_give_back(Heap *heap, size_t offset, size_t size) {
  size_t index = heap->gap_count;
  while (index > 0 && heap->gaps[index - 1].offset > offset) {
    index--;
  }
  if (index < heap->gap_count && offset + size == heap->gaps[index].offset) {
    size += heap->gaps[index].size;
    remove_gap(heap, index);
  }
  if (index > 0 && heap->gaps[index - 1].offset + heap->gaps[index - 1].size == offset) {
    offset = heap->gaps[--index].offset;
    size += heap->gaps[index].size;
    remove_gap(heap, index);
  }
  if (offset + size == heap->top) {
    heap->top = offset;
    return;
  }
  Gap *place = &heap->gaps[index];
  memmove(place + 1, place, (heap->gap_count++ - index) * sizeof *place);
  *place = (Gap){offset, size};
}

size_t heap_largest_gap(const Heap *heap, size_t limit) {
  size_t largest = limit - heap->top;
  for (size_t i = 0; i < heap->gap_count; i++) {
    if (heap->gaps[i].size > largest) largest = heap->gaps[i].size;
  }
  return largest;
}

void heap_empty(Heap *heap) {
  heap->top = heap->gap_count = 0;
}

void heap_destroy(Heap *heap) {
  free(heap->gaps);
  *heap = (Heap){0};
}
