// uthash behind functions, so that its macros expand in one place.
#include "base/map.h"

#include <xxhash.h>

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)XXH3_64bits(key, size))
#include <uthash.h>

typedef struct MapItem {
  UT_hash_handle hh;
  void *value;
  char key[];
} MapItem;

static MapItem *find(const Map *map, const void *key, size_t key_size) {
  MapItem *item = NULL;
  HASH_FIND(hh, map->items, key, key_size, item);
  return item;
}

void *map_get(const Map *map, const void *key, size_t key_size) {
  MapItem *item = find(map, key, key_size);
  return item ? item->value : NULL;
}

bool map_put(Map *map, const void *key, size_t key_size, void *value) {
  MapItem *item = find(map, key, key_size);
  if (!item) {
    item = malloc(sizeof *item + key_size);
    if (!item) return false;
    memcpy(item->key, key, key_size);
    HASH_ADD(hh, map->items, key, key_size, item);
    if (!item->hh.tbl) {
      free(item);
      return false;
    }
  }
  item->value = value;
  return true;
}

void *map_remove(Map *map, const void *key, size_t key_size) {
  MapItem *item = find(map, key, key_size);
  if (!item) return NULL;
  void *value = item->value;
  HASH_DELETE(hh, map->items, item);
  free(item);
  return value;
}

size_t map_count(const Map *map) {
  return HASH_COUNT(map->items);
}

void *map_first(const Map *map) {
  return map->items ? map->items->value : NULL;
}

void map_each(const Map *map, void (*visit)(void *context, void *value), void *context) {
  for (MapItem *item = map->items; item; item = item->hh.next) {
    visit(context, item->value);
  }
}

void map_clear(Map *map, void (*release)(void *value)) {
  MapItem *item = map->items;
  HASH_CLEAR(hh, map->items);
  while (item) {
    MapItem *next = item->hh.next;
    if (release) release(item->value);
    free(item);
    item = next;
  }
}

static void clear_with_arena(void *map) {
  map_clear(map, NULL);
}

Map *map_in_arena(Arena *arena) {
  Map *map = ARENA_NEW(arena, Map);
  arena_defer(arena, clear_with_arena, map);
  return map;
}

void map_put_guarded(Arena *arena, Map *map, const void *key, size_t key_size, void *value) {
  if (!map_put(map, key, key_size, value)) arena_escape(arena);
}
