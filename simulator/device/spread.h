// An array that the cores of a run hold in shards. Any thread may use it.
//
// The simulator computes whole arrays. A result's shards are views of one storage, so passing them
// back in, or holding a replicated array on many cores, copies nothing.
#pragma once

#include "driver/sharding.h"
#include "simulator/device/memory.h"

// The shard of device i is shards[i * step], and has the size that the sharding gives it.
typedef struct Spread {
  Shape whole;
  Sharding sharding;
  Array *const *shards;
  int step;
  int count;
} Spread;

// A whole, dense array within some storage.
typedef struct Loan {
  Storage *storage;
  void *data;
  bool writable;  // Every array that shares the storage has been donated.
} Loan;

// New, uninitialised storage. Like the next, it lasts until `arena`, which is guarded, is released.
Loan loan_new(Arena *arena, Shape shape);

// Puts the shards together if they are not, and leaves them so. Where several devices hold a tile,
// the first one's counts.
Loan spread_read(Memory *memory, const Spread *spread, Arena *arena);

// Makes each shard a view of `whole`.
void spread_write(Memory *memory, const Spread *spread, Loan whole);

// One array on its own.
static inline Spread spread_of(Array *const *array) {
  return (Spread){.whole = (*array)->shape, .shards = array, .count = 1};
}
