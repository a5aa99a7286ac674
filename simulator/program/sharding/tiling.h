// Shardings in the form in which they propagate, which is the same for Shardy and GSPMD.
//
// A mesh axis is a digit of the device's number: the coordinate is `number / stride % size`. Axes
// are split into digits of prime size, so that a sub-axis, or an axis of another mesh over the same
// devices, is simply a run of the same digits.
#pragma once

#include "simulator/program/attributes.h"
#include "simulator/program/check.h"

enum { TILING_MAX_CUTS = 16, TILING_MAX_DEVICES = 1 << TILING_MAX_CUTS };

// What a digit does if it cuts no dimension.
enum {
  CUT_REPLICATED = -1,  // Nothing, and propagation may not use it.
  CUT_MANUAL = -2,      // It is manual here.
  CUT_UNREDUCED = -3,   // The devices along it hold the terms of a sum.
};

typedef struct Cut {
  int stride;
  int size;
  int8_t dimension;
  bool opens_axis;  // It is the most significant digit of a named axis.
  bool closes_axis;
} Cut;

// A zeroed Tiling is replicated, and stays so.
struct Tiling {
  Cut cuts[TILING_MAX_CUTS];  // No two overlap. Those of a dimension go from major to minor.
  int count;
  DimensionSet open;     // Propagation may cut these further.
  const int64_t *order;  // The device that each number stands for; NULL for itself.
  int device;            // Of an array that is on one device alone.
  bool grouped;          // The arrays of a group are to be sharded alike.
  int64_t group;
};

#define ALL_DIMENSIONS UINT64_MAX

static inline bool cut_same_digit(Cut a, Cut b) {
  return a.stride == b.stride && a.size == b.size;
}

// Whether `cut` depends on any digit of the tiling.
bool tiling_overlaps(const Tiling *tiling, Cut cut);

// Appends the digits of `axis`, of any size, whose stride times size divides the number of devices.
// Returns false, having appended only some, if it overlaps the tiling.
MUST_USE bool tiling_add_axis(Tiling *tiling, Cut axis);

// Only the cuts that have `dimension`, which may be one of the CUT_ values.
Tiling tiling_select(const Tiling *tiling, int dimension);

// The digits that `tiling` does not use, as manual ones.
Tiling tiling_complement(const Tiling *tiling, int device_count);

// The product of the sizes of all cuts, and of those that cut a dimension.
int tiling_size(const Tiling *tiling);
int tiling_tile_count(const Tiling *tiling);

bool tiling_same_order(const Tiling *a, const Tiling *b, int device_count);

// The rest run below arena_guard().

const Tiling *tiling_keep(Arena *arena, const Tiling *tiling);

// Refuses `devices` unless it lists each once. Sets `order` to a copy, or to NULL if they ascend.
MUST_USE Status *tiling_read_order(Arena *arena, const int64_t *devices, int device_count,
                                   const int64_t **order);

// Only the cuts of dimensions count.
Sharding tiling_to_sharding(Arena *arena, const Tiling *tiling, int rank, int device_count);

// Groups of the devices that differ only in the digits of `axes`.
Collective tiling_to_groups(Arena *arena, const Tiling *axes, int device_count);
