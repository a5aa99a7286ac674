// Device memory: arrays, the storage behind them, and each core's HBM. Any thread may use it.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "driver/driver.h"
#include "driver/shape.h"

// Storage does not change while it is shared, so a copy between arrays is
// another reference, and a write replaces an array's storage whole.
typedef struct Storage {
  atomic_int references;
  void *data;
} Storage;

// Uninitialised, with one reference. NULL without memory.
MUST_USE Storage *storage_new(size_t bytes);

// Drops a reference. Accepts NULL. It takes a plain pointer to suit arena_defer().
void storage_release(void *storage);

typedef struct Memory {
  pthread_mutex_t mutex;
  int64_t hbm_bytes;                // Of each core.
  MemoryStatsResponse *usage;       // For each core.
  const struct Array *last_upload;  // NULL once that is freed.
} Memory;

// The first is HBM, and the default.
enum { MEMORY_KIND_COUNT = 3 };
extern const char *const memory_kinds[MEMORY_KIND_COUNT];

// What a buffer's handle names.
typedef struct Array {
  Shape shape;  // u8[n] if it was allocated by size.
  bool typed;
  const int64_t *wire_strides;  // Of its bytes in a transfer, if they are not row-major.
  int core;

  // Guarded by the memory's mutex:
  bool in_hbm;
  bool donated;
  Storage *storage;  // NULL until it is first used.
  void *data;        // Within the storage.
  bool strided;      // Otherwise it is dense and row-major, and `strides` is unused.
  int64_t *strides;
} Array;

MUST_USE Status *memory_init(Memory *memory, int core_count, int64_t hbm_bytes);
void memory_deinit(Memory *memory);
MemoryStatsResponse memory_usage(Memory *memory, int core);

// A typed, row-major array. `memory_kind` may be NULL. Fails if the core's HBM is full.
MUST_USE Status *array_new(Memory *memory, int core, const char *memory_kind, Shape shape,
                           Array **array);
MUST_USE Status *array_from_request(Memory *memory, const AllocateRequest *request, Array **array);
void array_free(Memory *memory, Array *array);

// Gives back the HBM of an array that a launch consumes, so that its results can have it.
void array_donate(Memory *memory, Array *array);
