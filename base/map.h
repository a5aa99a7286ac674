// A hash table from bytes to pointers. It copies keys and does not own values. Not thread-safe.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"

// A zeroed Map is empty and ready.
typedef struct Map {
  struct MapItem *items;
} Map;

// The value, or NULL.
void *map_get(const Map *map, const void *key, size_t key_size);

// Adds or replaces a value, which is not NULL. Returns false without memory.
MUST_USE bool map_put(Map *map, const void *key, size_t key_size, void *value);

// Returns the value that was removed, or NULL.
void *map_remove(Map *map, const void *key, size_t key_size);

size_t map_count(const Map *map);

// The value that was added first, or NULL.
void *map_first(const Map *map);

// Visits the values in the order of insertion. `visit` must not change the map.
void map_each(const Map *map, void (*visit)(void *context, void *value), void *context);

// Empties the map, passing each value to `release` unless that is NULL.
void map_clear(Map *map, void (*release)(void *value));

// A map that dies with `arena`, and map_put() for it. Both run below arena_guard().
Map *map_in_arena(Arena *arena);
void map_put_guarded(Arena *arena, Map *map, const void *key, size_t key_size, void *value);

static inline void *map_get_id(const Map *map, int64_t id) {
  return map_get(map, &id, sizeof id);
}

MUST_USE static inline bool map_put_id(Map *map, int64_t id, void *value) {
  return map_put(map, &id, sizeof id, value);
}

static inline void *map_remove_id(Map *map, int64_t id) {
  return map_remove(map, &id, sizeof id);
}
