// A sorted array of spans that never touch.
#include "driver/id_set.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

typedef struct IdSpan {
  int64_t first;
  int64_t last;
} IdSpan;

// The position of the first span that ends at or after `id`.
static size_t position_of(const IdSet *set, int64_t id) {
  size_t low = 0;
  size_t high = set->count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (set->spans[middle].last < id) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

bool id_set_overlaps(const IdSet *set, IdRange range) {
  size_t position = position_of(set, range.first);
  return position < set->count && set->spans[position].first <= range.first + (range.count - 1);
}

bool id_set_reserve(IdSet *set, size_t additions) {
  size_t needed = set->count + additions;
  if (needed <= set->capacity) return true;
  IdSpan *spans = reallocarray(set->spans, 2 * needed, sizeof *spans);
  if (!spans) return false;
  set->spans = spans;
  set->capacity = 2 * needed;
  return true;
}

void id_set_add(IdSet *set, IdRange range) {
  assert(set->count < set->capacity && !id_set_overlaps(set, range));
  IdSpan span = {range.first, range.first + (range.count - 1)};
  size_t begin = position_of(set, span.first);
  size_t end = begin;
  if (begin > 0 && set->spans[begin - 1].last + 1 == span.first) {
    span.first = set->spans[--begin].first;
  }
  if (end < set->count && set->spans[end].first - 1 == span.last) {
    span.last = set->spans[end++].last;
  }
  memmove(&set->spans[begin + 1], &set->spans[end], (set->count - end) * sizeof span);
  set->spans[begin] = span;
  set->count += begin + 1 - end;
}

Status *id_set_include(IdSet *set, IdRange range) {
  if (range.count == 0 || id_set_overlaps(set, range)) return NULL;
  if (!id_set_reserve(set, 1)) return status_out_of_memory();
  id_set_add(set, range);
  return NULL;
}

void id_set_clear(IdSet *set) {
  free(set->spans);
  *set = (IdSet){0};
}
