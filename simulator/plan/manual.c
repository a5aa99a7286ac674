// The kernel of shard_map and pmap, whose bodies alone in a sharded program run on each device.
//
// An outermost body gets a plan of its own. Its instances are the devices that differ along some
// manual axis, its own or those of bodies nested in it; devices that differ only along other axes
// would compute the same, and share an instance.
#include "base/map.h"
#include "simulator/kernels/scratch.h"
#include "simulator/plan/code.h"

// How one instance's shard of an operand or result is kept dense.
typedef struct Shard {
  int64_t offset;  // Of its tile in the whole array, in bytes.
  bool direct;     // The tile is dense, and is used where it is.
  bool copied;     // Otherwise it is staged in scratch. Only a tile's first instance copies it.
  size_t staging;
} Shard;

typedef struct ManualState {
  Plan *plan;
  Shard *operands;  // All of instance 0's, then all of instance 1's.
  Shard *results;
} ManualState;

typedef struct Refinement {
  Arena *arena;
  Map *visited;  // Regions.
  int device_count;
  int *instance_of;
  int instance_count;
} Refinement;

// Splits the instances so that the members of a group are all in different ones.
static void refine(Refinement *refinement, const Collective *peers) {
  int *position = ARENA_ARRAY(refinement->arena, int, refinement->device_count);
  for (int i = 0; i < peers->group_count; i++) {
    for (int j = 0; j < peers->groups[i].count; j++) {
      position[peers->groups[i].at[j]] = j;
    }
  }
  int size = peers->groups[0].count;
  size_t pairs = (size_t)refinement->instance_count * size;
  int *renumbered = ARENA_ARRAY(refinement->arena, int, pairs);
  refinement->instance_count = 0;
  for (int device = 0; device < refinement->device_count; device++) {
    int *number = &renumbered[(size_t)refinement->instance_of[device] * size + position[device]];
    if (!*number) *number = ++refinement->instance_count;
    refinement->instance_of[device] = *number - 1;
  }
}

static void refine_by_op(Refinement *refinement, const Op *op) {
  if (op->code == OP_MANUAL) refine(refinement, &op->attributes.manual.peers);
  for (int i = 0; i < op->region_count; i++) {
    Region *region = op->regions[i];
    if (map_get(refinement->visited, &region, sizeof region)) continue;
    map_put_guarded(refinement->arena, refinement->visited, &region, sizeof region, region);
    for (int j = 0; j < region->op_count; j++) {
      refine_by_op(refinement, region->ops[j]);
    }
  }
}

static Lineup find_lineup(Arena *arena, const Op *op) {
  int device_count = op->attributes.manual.device_count;
  Refinement refinement = {arena, map_in_arena(arena), device_count,
                           ARENA_ARRAY(arena, int, device_count), 1};
  refine_by_op(&refinement, op);
  int *device_of = ARENA_ARRAY(arena, int, refinement.instance_count);
  for (int device = device_count - 1; device >= 0; device--) {
    device_of[refinement.instance_of[device]] = device;
  }
  return (Lineup){LINEUP_MANUAL, device_count, refinement.instance_count, refinement.instance_of,
                  device_of};
}

static Tensor tile_of(const Tensor *whole, Shape shard, int64_t offset) {
  return (Tensor){shard, whole->strides, (char *)whole->data + offset};
}

// Fills in every `step`th of `shards`. Instances with the same tile of an operand share it; of a
// result, all but the first write to scratch that is then ignored.
static void place_shards(KernelSetup *setup, const Lineup *lineup, const Tensor *whole,
                         Sharding sharding, Shape shape, bool is_result, Shard *shards, int step) {
  const Shard **first =
      ARENA_ARRAY(setup->arena, const Shard *, sharding_tile_count(sharding, shape.rank));
  bool dense = tensor_is_dense(&(Tensor){.shape = shape, .strides = whole->strides});
  for (int i = 0; i < lineup->instance_count; i++) {
    Shard *shard = &shards[i * step];
    const Shard **earlier = &first[sharding_tile(sharding, lineup->device_of[i])];
    if (*earlier && !is_result) {
      *shard = **earlier;
      shard->copied = false;
      continue;
    }
    int64_t offset = sharding_offset(sharding, whole->shape, whole->strides, lineup->device_of[i]);
    *shard = (Shard){
        .offset = offset * (int64_t)type_bytes(shape.type),
        .direct = dense && !*earlier,
        .copied = !dense && !*earlier,
    };
    if (!shard->direct) shard->staging = scratch_reserve(&setup->scratch_bytes, shape_bytes(shape));
    if (!*earlier) *earlier = shard;
  }
}

static void release_plan(void *plan) {
  plan_free(plan);
}

static Status *prepare(KernelSetup *setup) {
  const Op *op = setup->op;
  const Manual *manual = &op->attributes.manual;
  const Region *body = op->regions[0];
  Lineup lineup = find_lineup(setup->arena, op);
  ManualState *state = ARENA_NEW(setup->arena, ManualState);
  setup->state = state;
  TRY(plan_region(body, NULL, setup->numerics, setup->options, &lineup, &state->plan));
  arena_defer(setup->arena, release_plan, state->plan);
  // The scratch starts with the lists of arguments and results.
  size_t count = (size_t)lineup.instance_count * (op->operand_count + op->result_count);
  scratch_reserve(&setup->scratch_bytes, count * sizeof(void *));
  state->operands = ARENA_ARRAY(setup->arena, Shard, count);
  state->results = state->operands + lineup.instance_count * op->operand_count;
  for (int i = 0; i < op->operand_count; i++) {
    place_shards(setup, &lineup, &setup->operands[i], manual->operand_shardings[i],
                 body->parameters[i]->shape, false, state->operands + i, op->operand_count);
  }
  for (int i = 0; i < op->result_count; i++) {
    place_shards(setup, &lineup, &setup->results[i], manual->result_shardings[i],
                 body->results[i]->shape, true, state->results + i, op->result_count);
  }
  return NULL;
}

static void *dense_address(const KernelCall *call, const Tensor *whole, const Shard *shard) {
  return shard->direct ? (char *)whole->data + shard->offset
                       : (char *)call->scratch + shard->staging;
}

static void copy_shard(const KernelCall *call, const Tensor *whole, const Shard *shard, Shape shape,
                       bool outwards) {
  if (!shard->copied) return;
  int64_t strides[SHAPE_MAX_RANK];
  shape_row_major_strides(shape, strides);
  Tensor staged = {shape, strides, dense_address(call, whole, shard)};
  Tensor tile = tile_of(whole, shape, shard->offset);
  tensor_copy(outwards ? &tile : &staged, outwards ? &staged : &tile);
}

static Status *run(const KernelCall *call) {
  const ManualState *state = call->state;
  const Region *body = call->op->regions[0];
  int instances = state->plan->lineup.instance_count;
  void **arguments = call->scratch;
  void **results = arguments + instances * body->parameter_count;
  for (int i = 0; i < instances * body->parameter_count; i++) {
    int index = i % body->parameter_count;
    const Tensor *whole = &call->operands[index];
    arguments[i] = dense_address(call, whole, &state->operands[i]);
    copy_shard(call, whole, &state->operands[i], body->parameters[index]->shape, false);
  }
  for (int i = 0; i < instances * body->result_count; i++) {
    results[i] = dense_address(call, &call->results[i % body->result_count], &state->results[i]);
  }
  Runtime *runtime = call->runtime;
  TRY(plan_run(state->plan, &(PlanRun){
                                .arguments = (const void *const *)arguments,
                                .results = results,
                                .pool = runtime->pool,
                                .seed = runtime->seed + (++runtime->draws << 32),
                                .host = runtime->host,
                                .cancelled = runtime->cancelled,
                            }));
  for (int i = 0; i < instances * body->result_count; i++) {
    int index = i % body->result_count;
    copy_shard(call, &call->results[index], &state->results[i], body->results[index]->shape, true);
  }
  return NULL;
}

const Kernel manual_kernel = {
    .traits = KERNEL_STRIDED | KERNEL_HAS_EFFECTS, .prepare = prepare, .run = run};

const Plan *manual_plan(const void *state) {
  return ((const ManualState *)state)->plan;
}
