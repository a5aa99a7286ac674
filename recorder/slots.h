// Maps from ids to values that they own, and that start as zeros.
#pragma once

#include <stdlib.h>

#include "base/map.h"

// The value of `id`, added as `size` zeroed bytes if it is missing. NULL without memory. The map's
// owner passes the values to free().
static inline void *map_slot(Map *map, int64_t id, size_t size) {
  void *value = map_get_id(map, id);
  if (value) return value;
  value = calloc(1, size);
  if (value && map_put_id(map, id, value)) return value;
  free(value);
  return NULL;
}
