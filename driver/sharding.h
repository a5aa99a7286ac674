// How an array is cut into equal tiles, and which one each device of a program holds.
//
// Devices are numbered by their place in the program's device assignment.
#pragma once

#include "driver/shape.h"

// A zeroed Sharding gives every device the whole array. Both lists are borrowed.
typedef struct Sharding {
  const int64_t *counts;   // Of tiles along each dimension.
  const int64_t *tile_of;  // For each device, the row-major number of its tile.
} Sharding;

// Refuses counts that do not divide `whole`, and tiles that do not exist or that no device holds.
// The functions below take only shardings that pass.
MUST_USE Status *sharding_check(Sharding sharding, Shape whole, int device_count);

int64_t sharding_tile_count(Sharding sharding, int rank);

static inline int64_t sharding_tile(Sharding sharding, int device) {
  return sharding.counts ? sharding.tile_of[device] : 0;
}

// The shape of a tile, which borrows `dims`.
Shape sharding_shard_shape(Sharding sharding, Shape whole, int64_t *dims);

// Where the device's tile starts in an array that has `strides`, in their unit.
int64_t sharding_offset(Sharding sharding, Shape whole, const int64_t *strides, int device);

// The devices of a tiled `proto` in the order of its tiles, or NULL if there are not `device_count`
// of them. The numbers are not checked. Runs below arena_guard(), and may borrow from `proto`.
const int64_t *sharding_list_devices(Arena *arena, const Xla__OpSharding *proto, int device_count);

// Both run below arena_guard(). Reading refuses tuples and manual or unreduced shardings, and its
// result still needs sharding_check().
MUST_USE Status *sharding_from_proto(Arena *arena, const Xla__OpSharding *proto, int rank,
                                     int device_count, Sharding *sharding);
Xla__OpSharding *sharding_to_proto(Arena *arena, Sharding sharding, int rank, int device_count);
