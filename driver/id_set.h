// A set of entry ids, kept as ranges: ids are mostly consecutive, so it stays small for ever.
#pragma once

#include "driver/entry.h"

// A zeroed IdSet is empty and ready. Not thread-safe.
typedef struct IdSet {
  struct IdSpan *spans;
  size_t count;
  size_t capacity;
} IdSet;

// Whether any id of `range`, which is not empty, is in the set.
bool id_set_overlaps(const IdSet *set, IdRange range);

static inline bool id_set_contains(const IdSet *set, int64_t id) {
  return id_set_overlaps(set, (IdRange){id, 1});
}

// Makes sure that the next `additions` calls of id_set_add() have memory.
MUST_USE bool id_set_reserve(IdSet *set, size_t additions);

// Adds a range that is not empty, does not overlap the set, and has had room reserved.
void id_set_add(IdSet *set, IdRange range);

// Both at once. Does nothing if `range` is empty or overlaps the set.
MUST_USE Status *id_set_include(IdSet *set, IdRange range);

void id_set_clear(IdSet *set);
