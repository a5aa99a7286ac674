// Live buffers by address, in one flat array, so that a launch adds its outputs without allocating.
//
// One thread at a time may use a table. A pointer into it lasts until it next changes.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/attributes.h"
#include "driver/pjrt/abi/core.h"

typedef struct TappedBuffer {
  PJRT_Buffer *address;  // NULL in an empty place.
  struct TappedClient *client;
  int64_t handle;
  int64_t writer_id;  // Of the entry that gives the buffer its contents.
  bool aside;         // That entry is not on the client's main stream.
} TappedBuffer;

// A zeroed table is empty and ready. The fields are private.
typedef struct BufferTable {
  TappedBuffer *places;
  size_t capacity;  // 0 or a power of two.
  size_t count;
  TappedBuffer *by_handle;  // A sorted copy, made on demand.
  size_t sorted_count;      // 0 if the copy lacks a buffer.
} BufferTable;

void buffer_table_destroy(BufferTable *table);

// Adds or replaces a buffer. Returns false without memory.
MUST_USE bool buffer_table_put(BufferTable *table, TappedBuffer buffer);

// NULL if there is none, or if the second lacks memory.
TappedBuffer *buffer_table_find(const BufferTable *table, const PJRT_Buffer *address);
TappedBuffer *buffer_table_find_handle(BufferTable *table, int64_t handle);

void buffer_table_remove(BufferTable *table, TappedBuffer *buffer);
void buffer_table_remove_client(BufferTable *table, const struct TappedClient *client);
