// Ops between devices. Each runs once, with every instance's arrays in reach.
#include <inttypes.h>
#include <string.h>

#include "base/arithmetic.h"
#include "simulator/kernels/elementwise/formula.h"
#include "simulator/kernels/planned.h"

typedef struct Team {
  Ints *groups;  // Of instances.
  int group_count;
  const Formula *combiner;  // Of a reduction.
} Team;

// The instances of one group, and which of the op's arrays they are working on.
typedef struct Round {
  const KernelCall *calls;
  Ints members;
  int array;
  const Collective *attributes;
} Round;

static const Tensor *operand_of(const Round *round, int member) {
  return &round->calls[round->members.at[member]].operands[round->array];
}

static const Tensor *result_of(const Round *round, int member) {
  return &round->calls[round->members.at[member]].results[round->array];
}

// Part `index` of `count` equal ones along `dimension`. `dims` holds its dimensions.
static Tensor part_of(const Tensor *whole, int64_t dimension, int index, int count, int64_t *dims) {
  memcpy(dims, whole->shape.dims, whole->shape.rank * sizeof *dims);
  dims[dimension] /= count;
  int64_t offset = index * dims[dimension] * whole->strides[dimension];
  return (Tensor){
      .shape = {whole->shape.type, whole->shape.rank, dims},
      .strides = whole->strides,
      .data = (char *)whole->data + offset * (int64_t)type_bytes(whole->shape.type),
  };
}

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

static Status *form_team(KernelSetup *setup, const Collective *collective, bool complete,
                         Team **formed) {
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

// A program's check cannot know how large the group of all devices is.
static Status *check_group_size(const KernelSetup *setup, int64_t size) {
  const Op *op = setup->op;
  const Collective *attributes = &op->attributes.collective;
  bool whole_arrays = op->code == OP_ALL_TO_ALL && attributes->split_dimension < 0;
  bool fits = !whole_arrays || op->operand_count == size;
  for (int i = 0; i < op->operand_count && !whole_arrays; i++) {
    const Shape *from = &setup->operands[i].shape;
    const Shape *to = &setup->results[i].shape;
    for (int d = 0; d < from->rank; d++) {
      bool splits = op->code != OP_ALL_GATHER && d == attributes->split_dimension;
      bool joins = op->code != OP_REDUCE_SCATTER && d == attributes->concat_dimension;
      int64_t part = from->dims[d] / (splits ? size : 1);
      fits &= (!splits || from->dims[d] % size == 0) && to->dims[d] == part * (joins ? size : 1);
    }
  }
  if (fits) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT,
                    "%s does not give %s in a group of %" PRId64 " devices",
                    SHAPE_TEXT(setup->operands->shape), SHAPE_TEXT(setup->results->shape), size);
}

// The scratch holds this, and then a reduce_scatter's total.
static size_t combiner_scratch_bytes(const Team *team) {
  return align_up(formula_scratch_bytes(team->combiner), POOL_SCRATCH_ALIGNMENT);
}

static Status *prepare(KernelSetup *setup) {
  const Op *op = setup->op;
  bool partial = op->code == OP_COLLECTIVE_PERMUTE || op->code == OP_COLLECTIVE_BROADCAST;
  Team *team = NULL;
  TRY(form_team(setup, &op->attributes.collective, !partial, &team));
  for (int i = 0; i < team->group_count && !partial && op->code != OP_ALL_REDUCE; i++) {
    TRY(check_group_size(setup, team->groups[i].count));
  }
  if (op->region_count == 0) return NULL;
  TRY(formula_compile(setup->arena, op->regions[0], &team->combiner));
  size_t largest = 0;
  for (int i = 0; op->code == OP_REDUCE_SCATTER && i < op->operand_count; i++) {
    largest = max_i64(largest, shape_bytes(setup->operands[i].shape));
  }
  setup->scratch_bytes = combiner_scratch_bytes(team) + largest;
  return NULL;
}

static Status *run_rounds(const KernelCall *calls, void (*run)(const Round *)) {
  const Team *team = calls->state;
  Round round = {.calls = calls, .attributes = &calls->op->attributes.collective};
  for (round.array = 0; round.array < calls->op->operand_count; round.array++) {
    for (int i = 0; i < team->group_count; i++) {
      round.members = team->groups[i];
      run(&round);
    }
  }
  return NULL;
}

// Combines the elements at each address of the members' arrays, in order, into `total`. That may be
// the first member's array. A block of it stays in the cache while all members pass.
static void combine(const Round *round, const Tensor *(*array_of)(const Round *, int),
                    void *total) {
  enum { BLOCK_ELEMENTS = 4096 };
  const Formula *combiner = ((const Team *)round->calls->state)->combiner;
  const Tensor *first = array_of(round, 0);
  int64_t count = shape_elements(first->shape);
  if (count == 0) return;
  if (round->members.count == 1) memmove(total, first->data, shape_bytes(first->shape));
  formula_begin(combiner, round->calls->scratch, min_i64(count, BLOCK_ELEMENTS));
  for (int64_t done = 0; done < count; done += BLOCK_ELEMENTS) {
    size_t offset = done * type_bytes(first->shape.type);
    void *block = (char *)total + offset;
    for (int i = 1; i < round->members.count; i++) {
      const void *inputs[] = {i == 1 ? (char *)first->data + offset : block,
                              (char *)array_of(round, i)->data + offset};
      formula_run(combiner, round->calls->scratch, min_i64(count - done, BLOCK_ELEMENTS), inputs,
                  &block);
    }
  }
}

// Whether the tensor would be dense with its dimensions in some other order.
static bool is_transposed(const Tensor *tensor) {
  int64_t covered = 1;
  for (int64_t before = 0; covered > before;) {
    before = covered;
    for (int d = 0; d < tensor->shape.rank; d++) {
      if (tensor->strides[d] == covered) covered *= tensor->shape.dims[d];
    }
  }
  return covered == shape_elements(tensor->shape);
}

static void copy_first_result(const Round *round) {
  for (int i = 1; i < round->members.count; i++) {
    tensor_copy(result_of(round, i), result_of(round, 0));
  }
}

// Gradients often arrive transposed. They are combined as they lie, and put in order only once.
static void all_reduce(const Round *round) {
  const Tensor *first = operand_of(round, 0);
  if (tensor_is_dense(first)) {
    combine(round, operand_of, result_of(round, 0)->data);
  } else if (round->members.count > 1 && is_transposed(first)) {
    Tensor total = {first->shape, first->strides, result_of(round, 1)->data};
    combine(round, operand_of, total.data);
    tensor_copy(result_of(round, 0), &total);
  } else {
    for (int i = 0; i < round->members.count; i++) {
      tensor_copy(result_of(round, i), operand_of(round, i));
    }
    combine(round, result_of, result_of(round, 0)->data);
  }
  copy_first_result(round);
}

static void reduce_scatter(const Round *round) {
  const Team *team = round->calls->state;
  Tensor total = *operand_of(round, 0);
  total.data = (char *)round->calls->scratch + combiner_scratch_bytes(team);
  combine(round, operand_of, total.data);
  int64_t dims[SHAPE_MAX_RANK];
  for (int i = 0; i < round->members.count; i++) {
    Tensor part =
        part_of(&total, round->attributes->split_dimension, i, round->members.count, dims);
    tensor_copy(result_of(round, i), &part);
  }
}

static void all_gather(const Round *round) {
  int count = round->members.count;
  int64_t dims[SHAPE_MAX_RANK];
  for (int from = 0; from < count; from++) {
    Tensor part =
        part_of(result_of(round, 0), round->attributes->concat_dimension, from, count, dims);
    tensor_copy(&part, operand_of(round, from));
  }
  copy_first_result(round);
}

static void all_to_all(const Round *round) {
  int count = round->members.count;
  const Collective *attributes = round->attributes;
  int64_t dims[2][SHAPE_MAX_RANK];
  for (int from = 0; from < count; from++) {
    if (attributes->split_dimension < 0) {
      tensor_copy(&round->calls[round->members.at[round->array]].results[from],
                  operand_of(round, from));
      continue;
    }
    for (int to = 0; to < count; to++) {
      Tensor source =
          part_of(operand_of(round, from), attributes->split_dimension, to, count, dims[0]);
      Tensor target =
          part_of(result_of(round, to), attributes->concat_dimension, from, count, dims[1]);
      tensor_copy(&target, &source);
    }
  }
}

// The first member's operand goes to the others; in a broadcast, to itself too.
static void send_from_first(const Round *round) {
  bool permutes = round->calls->op->code == OP_COLLECTIVE_PERMUTE;
  for (int i = permutes; i < round->members.count; i++) {
    tensor_copy(result_of(round, i), operand_of(round, 0));
  }
}

static Status *run_together(const KernelCall *calls, int instance_count) {
  switch (calls->op->code) {
    case OP_ALL_GATHER: return run_rounds(calls, all_gather);
    case OP_ALL_REDUCE: return run_rounds(calls, all_reduce);
    case OP_ALL_TO_ALL: return run_rounds(calls, all_to_all);
    case OP_REDUCE_SCATTER: return run_rounds(calls, reduce_scatter);
    default:
      // A device that nothing is sent to gets zeros.
      for (int i = 0; i < instance_count; i++) {
        memset(calls[i].results->data, 0, shape_bytes(calls[i].results->shape));
      }
      return run_rounds(calls, send_from_first);
  }
}

const Kernel all_gather_kernel = {
    .traits = KERNEL_STRIDED, .prepare = prepare, .run_together = run_together};
const Kernel all_reduce_kernel = {
    .traits = KERNEL_STRIDED, .prepare = prepare, .run_together = run_together};
const Kernel all_to_all_kernel = {
    .traits = KERNEL_STRIDED, .prepare = prepare, .run_together = run_together};
const Kernel collective_broadcast_kernel = {
    .traits = KERNEL_STRIDED, .prepare = prepare, .run_together = run_together};
const Kernel collective_permute_kernel = {
    .traits = KERNEL_STRIDED, .prepare = prepare, .run_together = run_together};
const Kernel reduce_scatter_kernel = {.prepare = prepare, .run_together = run_together};

// The operands of a ragged all-to-all.
enum { INPUT, OUTPUT, INPUT_OFFSETS, SEND_SIZES, OUTPUT_OFFSETS, RECEIVE_SIZES };

static Status *prepare_ragged(KernelSetup *setup) {
  Team *team = NULL;
  TRY(form_team(setup, &setup->op->attributes.collective, true, &team));
  int64_t slices = setup->operands[SEND_SIZES].shape.dims[0];
  for (int i = 0; i < team->group_count; i++) {
    if (slices % team->groups[i].count == 0) continue;
    return status_new(STATUS_INVALID_ARGUMENT,
                      "%" PRId64 " slices cannot be shared equally among %d devices", slices,
                      team->groups[i].count);
  }
  return NULL;
}

static int64_t listed(const KernelCall *call, int list, int64_t index) {
  return element_as_integer(call->operands[list].shape.type, call->operands[list].data, index);
}

static bool has_rows(const Tensor *array, int64_t first, int64_t count) {
  return first >= 0 && first <= array->shape.dims[0] - count;
}

// The sender's slice `sent` is the receiver's slice `received`.
static Status *send_slice(const KernelCall *from, int64_t sent, const KernelCall *to,
                          int64_t received) {
  int64_t count = listed(from, SEND_SIZES, sent);
  int64_t source = listed(from, INPUT_OFFSETS, sent);
  int64_t target = listed(from, OUTPUT_OFFSETS, sent);
  const Tensor *input = &from->operands[INPUT];
  if (count != listed(to, RECEIVE_SIZES, received)) {
    return status_new(STATUS_INVALID_ARGUMENT,
                      "device %d sends %" PRId64 " rows to device %d, which expects %" PRId64,
                      from->runtime->device, count, to->runtime->device,
                      listed(to, RECEIVE_SIZES, received));
  }
  if (count == 0) return NULL;
  if (count < 0 || !has_rows(input, source, count) || !has_rows(to->results, target, count)) {
    return status_new(STATUS_OUT_OF_RANGE,
                      "device %d sends %" PRId64 " rows from row %" PRId64 " of %s to row %" PRId64
                      " of %s on device %d",
                      from->runtime->device, count, source, SHAPE_TEXT(input->shape), target,
                      SHAPE_TEXT(to->results->shape), to->runtime->device);
  }
  size_t row = shape_bytes(input->shape) / input->shape.dims[0];
  memcpy((char *)to->results->data + target * row, (const char *)input->data + source * row,
         count * row);
  return NULL;
}

static Status *run_ragged(const KernelCall *calls, int instance_count) {
  const Team *team = calls->state;
  for (int i = 0; i < instance_count; i++) {
    tensor_copy(calls[i].results, &calls[i].operands[OUTPUT]);
  }
  int64_t slices = calls->operands[SEND_SIZES].shape.dims[0];
  for (const Ints *group = team->groups; group < team->groups + team->group_count; group++) {
    int64_t each = slices / group->count;
    for (int from = 0; from < group->count; from++) {
      for (int64_t i = 0; i < slices; i++) {
        TRY(send_slice(&calls[group->at[from]], i, &calls[group->at[i / each]],
                       from * each + i % each));
      }
    }
  }
  return NULL;
}

const Kernel ragged_all_to_all_kernel = {.prepare = prepare_ragged, .run_together = run_ragged};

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
  return form_team(setup, &setup->op->attributes.manual.peers, true, &(Team *){NULL});
}

// Backwards, so that the first holder of a tile has the last word.
static void join_shards(const Round *round) {
  for (int to = 0; to < round->members.count; to++) {
    for (int from = round->members.count - 1; from >= 0; from--) {
      const KernelCall *sender = &round->calls[round->members.at[from]];
      Tensor place = shard_of(sender, result_of(round, to), sender->operands->shape);
      tensor_copy(&place, sender->operands);
    }
  }
}

static Status *run_join(const KernelCall *calls, UNUSED int instance_count) {
  return run_rounds(calls, join_shards);
}

const Kernel join_shards_kernel = {
    .traits = KERNEL_STRIDED, .prepare = prepare_join, .run_together = run_join};
