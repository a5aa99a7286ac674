// Takes an array into a nested shard_map, and out of it again.
#include "simulator/kernels/collective/team.h"
#include "simulator/kernels/planned.h"

// The part of `whole` that the device of `call` holds.
static Tensor shard_of(const KernelCall *call, const Tensor *whole, Shape shard) {
  Sharding sharding = *call->op->attributes.manual.operand_shardings;
  int64_t offset = sharding_offset(sharding, whole->shape, whole->strides, call->runtime->device);
  return (Tensor){shard, whole->strides,
                  (char *)whole->data + offset * (int64_t)type_bytes(shard.type)};
}

static Status *take_shard(const KernelCall *call) {
  Tensor shard = shard_of(call, call->operands, call->results->shape);
  tensor_copy(call->results, &shard);
  return NULL;
}

const Kernel take_shard_kernel = {.traits = KERNEL_STRIDED, .run = take_shard};

static Status *prepare_join(KernelSetup *setup) {
  return team_form(setup, &setup->op->attributes.manual.peers, true, &(Team *){NULL});
}

// Backwards, so that the first holder of a tile has the last word.
static void join_shards(const Round *round) {
  for (int to = 0; to < round->members.count; to++) {
    for (int from = round->members.count - 1; from >= 0; from--) {
      const KernelCall *sender = &round->calls[round->members.at[from]];
      Tensor place = shard_of(sender, round_result(round, to), sender->operands->shape);
      tensor_copy(&place, sender->operands);
    }
  }
}

static Status *run_join(const KernelCall *calls, UNUSED int instance_count) {
  team_run(calls, join_shards);
  return NULL;
}

const Kernel join_shards_kernel = {
    .traits = KERNEL_STRIDED, .prepare = prepare_join, .run_together = run_join};
