// Runs the body of a fusion over its operands, one tile at a time.
//
// The elements are numbered in some order of the dimensions, and a tile is a stretch of them. Each
// part of a loop has a sweep's scratch to itself, and may take tiles in any order. The Sweep
// itself lives in the arena of its setup, and never changes.
#pragma once

#include "simulator/kernels/elementwise/formula.h"
#include "simulator/kernels/kernel.h"

typedef struct Sweep Sweep;

// The most elements in a tile.
enum { SWEEP_TILE = 2048 };

typedef struct SweepOptions {
  // Of the dimensions, outermost first. If it is NULL the order is row-major, and the arrays need
  // only have as many elements as each other.
  const int *order;
  int64_t width;  // If not 0, tiles are cut short only at multiples of this, or of a divisor of it.
  // The body's first results are handed to the caller, in these types. The rest are stored.
  const ElementType *handed_types;
  int handed_count;
  bool in_sequence;  // Most tiles will begin where the last one ended.
  bool in_band;      // Nothing may be read but the elements that are asked for.
} SweepOptions;

// For a fusion whose arrays are not empty. Runs below arena_guard().
MUST_USE Status *sweep_prepare(const KernelSetup *setup, SweepOptions options, const Sweep **sweep);

// A multiple of 64, as the alignment of scratch must be.
size_t sweep_scratch_bytes(const Sweep *sweep);

// How many elements are worth a thread, if each costs `extra_cost` additions beside the body.
// It is all of them unless several threads pay.
int64_t sweep_part_length(const Sweep *sweep, int64_t extra_cost);

// The most elements that a tile may have if it begins at `start`.
int64_t sweep_reach(const Sweep *sweep, int64_t start);

void sweep_begin(const Sweep *sweep, void *scratch);

// Computes a tile. Returns a dense array for each handed result, good until the next tile.
const void *const *sweep_tile(const Sweep *sweep, const KernelCall *call, void *scratch,
                              int64_t start, int64_t count);

// Begins, and then computes all elements from `start` up to `end`.
void sweep_range(const Sweep *sweep, const KernelCall *call, void *scratch, int64_t start,
                 int64_t end);
