// Lays out the temporaries in one block: a best-fit allocator, run over the plan ahead of time.
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "simulator/plan/planner.h"

// A temporary is allocated at its first write and freed after its last read.
typedef struct Event {
  int position;
  bool frees;
  int order;  // Of discovery, so that the layout is the same with any qsort.
  Buffer *buffer;
} Event;

typedef struct Gap {
  size_t offset;
  size_t size;
} Gap;

typedef struct Heap {
  Gap *gaps;  // In order of offset, and never touching.
  int gap_count;
  size_t size;
} Heap;

// No block is this large, and sums that stay below it cannot overflow.
#define TOO_LARGE (SIZE_MAX / 4)

static size_t padded_size(const Buffer *buffer) {
  return align_up(buffer->bytes, POOL_SCRATCH_ALIGNMENT);
}

static void remove_gap(Heap *heap, int index) {
  Gap *gap = &heap->gaps[index];
  memmove(gap, gap + 1, (--heap->gap_count - index) * sizeof *gap);
}

static size_t heap_take(Heap *heap, size_t size) {
  int best = -1;
  for (int i = 0; i < heap->gap_count; i++) {
    if (heap->gaps[i].size >= size && (best < 0 || heap->gaps[i].size < heap->gaps[best].size)) {
      best = i;
    }
  }
  if (best >= 0) {
    Gap *gap = &heap->gaps[best];
    size_t offset = gap->offset;
    *gap = (Gap){offset + size, gap->size - size};
    if (gap->size == 0) remove_gap(heap, best);
    return offset;
  }
  size_t offset = heap->size;
  int last = heap->gap_count - 1;
  if (last >= 0 && heap->gaps[last].offset + heap->gaps[last].size == heap->size) {
    offset = heap->gaps[--heap->gap_count].offset;
  }
  heap->size = offset + size;
  return offset;
}

static void heap_give_back(Heap *heap, Gap gap) {
  int index = heap->gap_count;
  while (index > 0 && heap->gaps[index - 1].offset > gap.offset) {
    index--;
  }
  if (index < heap->gap_count && gap.offset + gap.size == heap->gaps[index].offset) {
    gap.size += heap->gaps[index].size;
    remove_gap(heap, index);
  }
  Gap *place = &heap->gaps[index];
  if (index > 0 && place[-1].offset + place[-1].size == gap.offset) {
    place[-1].size += gap.size;
    return;
  }
  memmove(place + 1, place, (heap->gap_count++ - index) * sizeof gap);
  *place = gap;
}

static int compare_events(const void *left, const void *right) {
  const Event *a = left;
  const Event *b = right;
  if (a->position != b->position) return a->position - b->position;
  return a->frees != b->frees ? a->frees - b->frees : a->order - b->order;
}

size_t place_temporaries(Planner *planner, Steps steps) {
  Event *events = NULL;
  int count = 0;
  for (int i = 0; i < steps.count; i++) {
    for (int j = 0; j < steps.at[i]->result_count; j++) {
      Buffer *buffer = buffer_owner(steps.at[i]->results[j].buffer);
      if (buffer->home != HOME_TEMPORARY || buffer->bytes == 0 || !buffer->intervals) continue;
      const Interval *earliest = buffer->intervals;
      while (earliest->earlier) {
        earliest = earliest->earlier;
      }
      ARENA_APPEND(planner->arena, events, count,
                   ((Event){earliest->first / 2, false, count, buffer}));
      ARENA_APPEND(planner->arena, events, count,
                   ((Event){buffer->intervals->last / 2, true, count, buffer}));
      buffer->intervals = NULL;  // It has been seen.
    }
  }
  if (count > 0) qsort(events, count, sizeof *events, compare_events);
  Heap heap = {.gaps = ARENA_ARRAY(planner->arena, Gap, count / 2)};
  for (int i = 0; i < count && heap.size < TOO_LARGE; i++) {
    Buffer *buffer = events[i].buffer;
    if (events[i].frees) {
      heap_give_back(&heap, (Gap){buffer->offset, padded_size(buffer)});
    } else {
      buffer->offset = heap_take(&heap, padded_size(buffer));
    }
  }
  return heap.size;
}
