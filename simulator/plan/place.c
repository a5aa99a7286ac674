// Lays out the temporaries in one block: a best-fit allocator, run over the plan ahead of time.
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/heap.h"
#include "simulator/plan/planner.h"

// A temporary is allocated at its first write and freed after its last read.
typedef struct Event {
  int position;
  bool frees;
  int order;  // Of discovery, so that the layout is the same with any qsort.
  Buffer *buffer;
} Event;

// No block is this large, and sums that stay below it cannot overflow.
#define TOO_LARGE (SIZE_MAX / 4)

static size_t padded_size(const Buffer *buffer) {
  return align_up(buffer->bytes, POOL_SCRATCH_ALIGNMENT);
}

static int compare_events(const void *left, const void *right) {
  const Event *a = left;
  const Event *b = right;
  if (a->position != b->position) return a->position - b->position;
  return a->frees != b->frees ? a->frees - b->frees : a->order - b->order;
}

static Event *list_events(Planner *planner, Steps steps, int *listed) {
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
  *listed = count;
  return events;
}

void place_temporaries(Planner *planner, Steps steps, PlanSummary *summary) {
  int count = 0;
  const Event *events = list_events(planner, steps, &count);
  Heap heap = {0};
  if (!heap_reserve(&heap, count / 2)) arena_escape(planner->arena);
  size_t on_a_device = 0;
  for (int i = 0; i < count; i++) {
    Buffer *buffer = events[i].buffer;
    size_t shard_bytes = buffer->bytes / max_i64(buffer->shard_count, 1);
    if (events[i].frees) {
      heap_give_back(&heap, buffer->offset, padded_size(buffer));
      on_a_device -= shard_bytes;
    } else if (heap_take(&heap, padded_size(buffer), TOO_LARGE, &buffer->offset)) {
      on_a_device += shard_bytes;
    } else {
      summary->temporary_bytes = summary->device_temporary_bytes = TOO_LARGE;
      break;
    }
    summary->temporary_bytes = max_i64(summary->temporary_bytes, heap.top);
    summary->device_temporary_bytes = max_i64(summary->device_temporary_bytes, on_a_device);
  }
  heap_destroy(&heap);
}
