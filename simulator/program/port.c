// A parameter or result as the devices see it.
#include <string.h>

#include "simulator/program/program.h"

Shape port_shard_shape(const Port *port, Shape whole, int64_t *dims) {
  Shape shard = sharding_shard_shape(port->sharding, whole, dims);
  if (port->is_scalar_sum) shard.rank = 0;
  return shard;
}

// XLA counts the terms of a sum in a dimension that follows the array's own.
Xla__OpSharding *port_sharding_to_proto(Arena *arena, const Port *port, Shape whole,
                                        int device_count) {
  int terms = port->term_count;
  if (terms <= 1) return sharding_to_proto(arena, port->sharding, whole.rank, device_count);
  int rank = whole.rank - port->is_scalar_sum;
  int64_t counts[SHAPE_MAX_RANK + 1];
  memcpy(counts, port->sharding.counts, whole.rank * sizeof *counts);
  counts[0] /= terms;
  counts[rank] = terms;
  int64_t tiles = sharding_tile_count(port->sharding, whole.rank) / terms;
  int64_t *tile_of = ARENA_ARRAY(arena, int64_t, device_count);
  for (int i = 0; i < device_count; i++) {
    tile_of[i] = port->sharding.tile_of[i] % tiles * terms + port->sharding.tile_of[i] / tiles;
  }
  Xla__OpSharding *proto =
      sharding_to_proto(arena, (Sharding){counts, tile_of}, rank + 1, device_count);
  static const Xla__OpSharding__Type types[] = {XLA__OP_SHARDING__TYPE__UNREDUCED,
                                                XLA__OP_SHARDING__TYPE__REPLICATED};
  proto->n_last_tile_dims = proto->replicate_on_last_tile_dim ? 2 : 1;
  proto->last_tile_dims = arena_copy(arena, types, proto->n_last_tile_dims, sizeof *types);
  proto->replicate_on_last_tile_dim = false;
  return proto;
}
