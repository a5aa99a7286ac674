// One core's HBM: an address space with the arrays in it, and no data. Not thread-safe.
#pragma once

#include "base/heap.h"
#include "driver/driver.h"
#include "driver/shape.h"

// An array's place. Its owner sets the first two fields, and keeps it alive while it is taken.
typedef struct Allocation {
  const Shape *shape;
  int64_t size;  // Padded.
  bool taken;
  size_t offset;
  struct Allocation *prev;
  struct Allocation *next;
} Allocation;

// With only `core` and `capacity` set, it is empty and ready.
typedef struct Hbm {
  int core;
  int64_t capacity;
  int64_t in_use;
  int64_t peak;
  int64_t largest;
  int64_t total_count;
  size_t live_count;
  Allocation *live;
  Heap heap;
} Hbm;

// A PJRT runtime compacts before it gives up. The legacy driver does not, and words its error in
// another way. Either error lists the largest arrays.
MUST_USE Status *hbm_take(Hbm *hbm, Allocation *allocation, bool defragment);

// Does nothing unless the allocation is taken.
void hbm_give_back(Hbm *hbm, Allocation *allocation);

// Moves the arrays together, leaving one free block.
void hbm_compact(Hbm *hbm);

// Fails, as a TPU's compiler would, unless a program's temporaries fit beside the arrays.
MUST_USE Status *hbm_check_temporaries(const Hbm *hbm, int64_t bytes);

MemoryStatsResponse hbm_statistics(const Hbm *hbm);

void hbm_destroy(Hbm *hbm);
