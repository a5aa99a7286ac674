// The ways in which a collective numbers its members when there are several partitions.
#include "simulator/program/check.h"
#include "simulator/program/sharding/sharding.h"

// Each device is a group of its own, or in a permute its own source.
static void isolate_devices(Arena *arena, OpCode code, int device_count, Collective *collective) {
  Ints *groups = ARENA_ARRAY(arena, Ints, device_count);
  for (int i = 0; i < device_count; i++) {
    int64_t *members = arena_copy(arena, (int64_t[]){i, i}, 2, sizeof *members);
    groups[i] = (Ints){members, code == OP_COLLECTIVE_PERMUTE ? 2 : 1};
  }
  collective->groups = groups;
  collective->group_count = device_count;
}

Status *collective_number_partitions(Arena *arena, OpCode code, bool has_channel,
                                     bool uses_global_ids, int partition_count,
                                     Collective *collective) {
  bool may_number_replicas =
      code == OP_ALL_GATHER || code == OP_ALL_REDUCE || code == OP_REDUCE_SCATTER;
  if (has_channel && (uses_global_ids || !may_number_replicas)) return NULL;
  for (int i = 0; i < collective->group_count; i++) {
    for (int j = 0; j < collective->groups[i].count; j++) {
      REQUIRE(collective->groups[i].at[j] == 0,
              "it names replica %" PRId64 ", but a sharded program has only replica 0",
              collective->groups[i].at[j]);
    }
  }
  if (has_channel) {
    collective->group_count = 0;
  } else if (collective->group_count > 0 || code != OP_COLLECTIVE_PERMUTE) {
    isolate_devices(arena, code, partition_count, collective);
  }
  return NULL;
}
