// XLA's HloSharding, as text or as an OpSharding. All of this runs below the guards of both arenas.
#pragma once

#include "simulator/program/sharding/tiling.h"

typedef struct GspmdReader {
  Arena *arena;  // The program's.
  Arena *scratch;
  int device_count;
} GspmdReader;

// Parses the attribute mhlo.sharding, which is text or a serialised message, into the scratch.
// If it names a shard group, sets that in `group`.
MUST_USE Status *gspmd_parse(const GspmdReader *reader, Bytes attribute, Xla__OpSharding **proto,
                             Tiling *group);

// What `proto` says of array `index` of a tuple, which has `rank`. Keeps the group of `tiling`.
MUST_USE Status *gspmd_read(const GspmdReader *reader, const Xla__OpSharding *proto, int index,
                            int rank, Tiling *tiling);

// The dimensions that the backend_config of a sharding's custom call leaves open.
DimensionSet gspmd_open_dimensions(const GspmdReader *reader, Bytes config);
