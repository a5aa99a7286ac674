// Open addressing with linear probing. Removal closes the hole, so there are no tombstones.
#include "recorder/tap/buffer_table.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 256 };

void buffer_table_destroy(BufferTable *table) {
  free(table->places);
  free(table->by_handle);
  *table = (BufferTable){0};
}

// Fibonacci hashing, since addresses differ mostly in their middle bits.
static size_t home(const BufferTable *table, const PJRT_Buffer *address) {
  return (uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> 32 & (table->capacity - 1);
}

// The buffer's place, or the empty one where it would go.
static TappedBuffer *probe(const BufferTable *table, const PJRT_Buffer *address) {
  size_t i = home(table, address);
  while (table->places[i].address && table->places[i].address != address) {
    i = (i + 1) & (table->capacity - 1);
  }
  return &table->places[i];
}

static bool grow(BufferTable *table) {
  BufferTable grown = *table;
  grown.capacity = table->capacity ? 2 * table->capacity : FIRST_CAPACITY;
  grown.places = calloc(grown.capacity, sizeof *grown.places);
  if (!grown.places) return false;
  for (size_t i = 0; i < table->capacity; i++) {
    if (table->places[i].address) *probe(&grown, table->places[i].address) = table->places[i];
  }
  free(table->places);
  *table = grown;
  return true;
}

bool buffer_table_put(BufferTable *table, TappedBuffer buffer) {
  if (2 * table->count >= table->capacity && !grow(table)) return false;
  TappedBuffer *place = probe(table, buffer.address);
  table->count += !place->address;
  table->sorted_count = 0;
  *place = buffer;
  return true;
}

TappedBuffer *buffer_table_find(const BufferTable *table, const PJRT_Buffer *address) {
  TappedBuffer *place = table->capacity ? probe(table, address) : NULL;
  return place && place->address ? place : NULL;
}

static int compare_handles(const void *a, const void *b) {
  int64_t left = ((const TappedBuffer *)a)->handle;
  int64_t right = ((const TappedBuffer *)b)->handle;
  return (left > right) - (left < right);
}

static bool sort_by_handle(BufferTable *table) {
  free(table->by_handle);
  table->by_handle = malloc(table->count * sizeof *table->by_handle);
  if (!table->by_handle) return false;
  for (size_t i = 0; i < table->capacity; i++) {
    if (table->places[i].address) table->by_handle[table->sorted_count++] = table->places[i];
  }
  qsort(table->by_handle, table->sorted_count, sizeof *table->by_handle, compare_handles);
  return true;
}

TappedBuffer *buffer_table_find_handle(BufferTable *table, int64_t handle) {
  if (table->count == 0 || (table->sorted_count == 0 && !sort_by_handle(table))) return NULL;
  const TappedBuffer *copy = bsearch(&(TappedBuffer){.handle = handle}, table->by_handle,
                                     table->sorted_count, sizeof *copy, compare_handles);
  return copy ? buffer_table_find(table, copy->address) : NULL;
}

void buffer_table_remove(BufferTable *table, TappedBuffer *buffer) {
  size_t mask = table->capacity - 1;
  size_t hole = buffer - table->places;
  for (size_t i = (hole + 1) & mask; table->places[i].address; i = (i + 1) & mask) {
    bool passed_the_hole =
        ((i - home(table, table->places[i].address)) & mask) >= ((i - hole) & mask);
    if (!passed_the_hole) continue;
    table->places[hole] = table->places[i];
    hole = i;
  }
  table->places[hole].address = NULL;
  table->count--;
}

void buffer_table_remove_client(BufferTable *table, const struct TappedClient *client) {
  for (TappedBuffer *place = table->places; table->count && place < table->places + table->capacity;
       place++) {
    while (place->address && place->client == client) {
      buffer_table_remove(table, place);
    }
  }
}
