// Builds JSON whose failure shows once: a value is NULL if any part of it found no memory.
#pragma once

#include <jansson.h>
#include <math.h>

// Null for NaN and the infinities, which JSON lacks.
static inline json_t *json_finite(double value) {
  return isfinite(value) ? json_real(value) : json_null();
}

// Each takes `value`. On failure it frees the container and leaves NULL in its place.
static inline void json_add(json_t **array, json_t *value) {
  if (json_array_append_new(*array, value) == 0) return;
  json_decref(*array);
  *array = NULL;
}

static inline void json_put(json_t **object, const char *key, json_t *value) {
  if (json_object_set_new(*object, key, value) == 0) return;
  json_decref(*object);
  *object = NULL;
}
