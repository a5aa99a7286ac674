// Turns groups of devices into groups of instances.
#include "simulator/kernels/collective/team.h"

#include <inttypes.h>

// Groups whose devices share instances are one group: the one that starts with a first device.
static Status *add_group(Arena *arena, const Lineup *lineup, Ints devices, Team *team) {
  for (int i = 0; i < devices.count; i++) {
    if (devices.at[i] < lineup->device_count) continue;
    return status_new(STATUS_INVALID_ARGUMENT, "it names device %" PRId64 ", but there are only %d",
                      devices.at[i], lineup->device_count);
  }
  if (lineup->device_of[lineup->instance_of[devices.at[0]]] != devices.at[0]) return NULL;
  int64_t *members = ARENA_ARRAY(arena, int64_t, devices.count);
  for (int i = 0; i < devices.count; i++) {
    members[i] = lineup->instance_of[devices.at[i]];
    if (lineup->device_of[members[i]] == devices.at[i]) continue;
    return status_new(STATUS_INVALID_ARGUMENT,
                      "it joins devices %" PRId64 " and %" PRId64
                      " along an axis that no shard_map has made manual",
                      devices.at[0], devices.at[i]);
  }
  ARENA_APPEND(arena, team->groups, team->group_count, ((Ints){members, devices.count}));
  return NULL;
}

Status *team_form(KernelSetup *setup, const Collective *collective, bool complete, Team **formed) {
  const Lineup *lineup = setup->lineup;
  Team *team = *formed = ARENA_NEW(setup->arena, Team);
  setup->state = team;
  for (int i = 0; i < collective->group_count; i++) {
    TRY(add_group(setup->arena, lineup, collective->groups[i], team));
  }
  if (collective->group_count == 0 && setup->op->code != OP_COLLECTIVE_PERMUTE) {
    int64_t *all = ARENA_ARRAY(setup->arena, int64_t, lineup->device_count);
    for (int i = 0; i < lineup->device_count; i++) {
      all[i] = i;
    }
    TRY(add_group(setup->arena, lineup, (Ints){all, lineup->device_count}, team));
  }
  int members = 0;
  for (int i = 0; i < team->group_count; i++) {
    members += team->groups[i].count;
  }
  if (!complete || members == lineup->instance_count) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT, "its groups hold %d of the %d devices that run it",
                    members, lineup->instance_count);
}

void team_run(const KernelCall *calls, void (*run)(const Round *)) {
  const Team *team = calls->state;
  Round round = {.calls = calls, .attributes = &calls->op->attributes.collective};
  for (round.array = 0; round.array < calls->op->operand_count; round.array++) {
    for (int i = 0; i < team->group_count; i++) {
      round.members = team->groups[i];
      run(&round);
    }
  }
}
