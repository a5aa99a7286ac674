// Device memory: arrays, the storage behind them, and each core's HBM. Any thread may use it.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "driver/chip.h"
#include "simulator/device/hbm.h"

// Storage does not change while it is shared, so a copy between arrays is another reference, and a
// write replaces an array's storage whole.
typedef struct Storage {
  atomic_int references;
  void *data;
} Storage;

// Uninitialised, with one reference. NULL without memory.
MUST_USE Storage *storage_new(size_t bytes);

// Drops a reference. Accepts NULL. It takes a plain pointer to suit arena_defer().
void storage_release(void *storage);

// As XLA numbers them.
typedef enum MemorySpace { SPACE_HBM, SPACE_VMEM, SPACE_COUNT } MemorySpace;

typedef struct Core {
  Hbm hbm;
  void *temporary[SPACE_COUNT];  // What views show. Mapped when it is first viewed.
} Core;

typedef struct Memory {
  Generation generation;
  int core_count;
  int64_t space_bytes[SPACE_COUNT];  // Of each core.
  pthread_mutex_t mutex;             // Guards the rest.
  Core *cores;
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
  bool is_view;  // Of temporary memory. It has no storage, and its data is read and written in
                 // place.

  // Guarded by the memory's mutex:
  Allocation allocation;
  bool donated;
  bool uncomputed;   // Under compute=none. It then has no storage.
  Storage *storage;  // NULL until it is first used.
  void *data;        // Within the storage.
  bool strided;      // Otherwise it is dense and row-major, and `strides` is unused.
  int64_t *strides;
} Array;

MUST_USE Status *memory_init(Memory *memory, Generation generation, int core_count,
                             int64_t hbm_bytes);
void memory_deinit(Memory *memory);

// Each is its hbm_ namesake on one core.
MemoryStatsResponse memory_statistics(Memory *memory, int core);
void memory_compact(Memory *memory, int core);
MUST_USE Status *memory_check_temporaries(Memory *memory, int core, int64_t bytes);

// A launch's output. `memory_kind` may be NULL. Like the next, it fails if the core's HBM is full.
MUST_USE Status *array_new(Memory *memory, int core, const char *memory_kind, Shape shape,
                           Array **array);
MUST_USE Status *array_from_request(Memory *memory, const AllocateRequest *request, Array **array);
MUST_USE Status *array_from_view(Memory *memory, const ViewRequest *request, Array **array);
void array_free(Memory *memory, Array *array);

// Gives back the HBM of an array that a launch consumes, so that its results can have it.
void array_donate(Memory *memory, Array *array);

// Drops the array's contents, and marks it as uncomputed until it is next written.
void array_forget(Memory *memory, Array *array);
bool array_is_uncomputed(Memory *memory, const Array *array);
