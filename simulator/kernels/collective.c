// Ops between replicas. Each runs once, with every replica's arrays in reach.
#include <inttypes.h>
#include <string.h>

#include "base/arithmetic.h"
#include "simulator/kernels/elementwise/formula.h"
#include "simulator/kernels/kernel.h"

typedef struct Team {
  const Ints *groups;
  int group_count;
  const Formula *combiner;  // Of a reduction.
} Team;

// The replicas of one group, and which of the op's arrays they are working on.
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

static Status *check_members(const Team *team, int replica_count, bool complete) {
  int member_count = 0;
  for (int i = 0; i < team->group_count; i++) {
    for (int j = 0; j < team->groups[i].count; j++, member_count++) {
      int64_t replica = team->groups[i].at[j];
      if (replica >= 0 && replica < replica_count) continue;
      return status_new(STATUS_INVALID_ARGUMENT,
                        "it names replica %" PRId64 ", but there are only %d", replica,
                        replica_count);
    }
  }
  if (!complete || member_count == replica_count) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT, "its groups hold %d replicas, but there are %d",
                    member_count, replica_count);
}

// A program's check cannot know how large the group of all replicas is.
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
                    "%s does not give %s in a group of %" PRId64 " replicas",
                    SHAPE_TEXT(setup->operands->shape), SHAPE_TEXT(setup->results->shape), size);
}

// The scratch holds this, and then a reduce_scatter's total.
static size_t combiner_scratch_bytes(const Team *team) {
  return align_up(formula_scratch_bytes(team->combiner), POOL_SCRATCH_ALIGNMENT);
}

static Status *prepare(KernelSetup *setup) {
  const Op *op = setup->op;
  Team *team = ARENA_NEW(setup->arena, Team);
  setup->state = team;
  team->groups = op->attributes.collective.groups;
  team->group_count = op->attributes.collective.group_count;
  if (team->group_count == 0 && op->code != OP_COLLECTIVE_PERMUTE) {
    int64_t *all = ARENA_ARRAY(setup->arena, int64_t, setup->replica_count);
    for (int i = 0; i < setup->replica_count; i++) {
      all[i] = i;
    }
    team->groups = arena_copy(setup->arena, &(Ints){all, setup->replica_count}, 1, sizeof(Ints));
    team->group_count = 1;
  }
  bool partial = op->code == OP_COLLECTIVE_PERMUTE || op->code == OP_COLLECTIVE_BROADCAST;
  TRY(check_members(team, setup->replica_count, !partial));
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
      if (round.members.count > 0) run(&round);
    }
  }
  return NULL;
}

// Combines the members' operands, in order, into the dense array `total`.
static void combine(const Round *round, void *total) {
  const Formula *combiner = ((const Team *)round->calls->state)->combiner;
  const Tensor *first = operand_of(round, 0);
  int64_t count = shape_elements(first->shape);
  if (count == 0) return;
  memcpy(total, first->data, shape_bytes(first->shape));
  formula_begin(combiner, round->calls->scratch, count);
  for (int i = 1; i < round->members.count; i++) {
    const void *inputs[] = {total, operand_of(round, i)->data};
    formula_run(combiner, round->calls->scratch, count, inputs, &total);
  }
}

static void all_reduce(const Round *round) {
  combine(round, result_of(round, 0)->data);
  for (int i = 1; i < round->members.count; i++) {
    tensor_copy(result_of(round, i), result_of(round, 0));
  }
}

static void reduce_scatter(const Round *round) {
  const Team *team = round->calls->state;
  Tensor total = *operand_of(round, 0);
  total.data = (char *)round->calls->scratch + combiner_scratch_bytes(team);
  combine(round, total.data);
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
  for (int to = 0; to < count; to++) {
    for (int from = 0; from < count; from++) {
      Tensor part =
          part_of(result_of(round, to), round->attributes->concat_dimension, from, count, dims);
      tensor_copy(&part, operand_of(round, from));
    }
  }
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

static Status *run_together(const KernelCall *calls, int replica_count) {
  switch (calls->op->code) {
    case OP_ALL_GATHER: return run_rounds(calls, all_gather);
    case OP_ALL_REDUCE: return run_rounds(calls, all_reduce);
    case OP_ALL_TO_ALL: return run_rounds(calls, all_to_all);
    case OP_REDUCE_SCATTER: return run_rounds(calls, reduce_scatter);
    default:
      // A replica that nothing is sent to gets zeros.
      for (int i = 0; i < replica_count; i++) {
        memset(calls[i].results->data, 0, shape_bytes(calls[i].results->shape));
      }
      return run_rounds(calls, send_from_first);
  }
}

const Kernel all_gather_kernel = {.prepare = prepare, .run_together = run_together};
const Kernel all_reduce_kernel = {.prepare = prepare, .run_together = run_together};
const Kernel all_to_all_kernel = {.prepare = prepare, .run_together = run_together};
const Kernel collective_broadcast_kernel = {.prepare = prepare, .run_together = run_together};
const Kernel collective_permute_kernel = {.prepare = prepare, .run_together = run_together};
const Kernel reduce_scatter_kernel = {.prepare = prepare, .run_together = run_together};
