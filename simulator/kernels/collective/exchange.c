// The collectives whose shapes are static: reductions, gathers, all-to-alls and permutes.
#include <inttypes.h>
#include <string.h>

#include "base/arithmetic.h"
#include "simulator/kernels/collective/team.h"

// How one op differs from the others.
typedef struct Exchange {
  void (*run)(const Round *round);
  bool splits;      // Each member gets a part of each operand, along `split_dimension`.
  bool joins;       // What a member gets lies side by side, along `concat_dimension`.
  bool is_partial;  // Some devices may be sent nothing, and then get zeros.
} Exchange;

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

// The scratch holds this, and then a reduce_scatter's total.
static size_t combiner_scratch_bytes(const Team *team) {
  return align_up(formula_scratch_bytes(team->combiner), POOL_SCRATCH_ALIGNMENT);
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
    tensor_copy(round_result(round, i), round_result(round, 0));
  }
}

// Gradients often arrive transposed. They are combined as they lie, and put in order only once.
static void all_reduce(const Round *round) {
  const Tensor *first = round_operand(round, 0);
  if (tensor_is_dense(first)) {
    combine(round, round_operand, round_result(round, 0)->data);
  } else if (round->members.count > 1 && is_transposed(first)) {
    Tensor total = {first->shape, first->strides, round_result(round, 1)->data};
    combine(round, round_operand, total.data);
    tensor_copy(round_result(round, 0), &total);
  } else {
    for (int i = 0; i < round->members.count; i++) {
      tensor_copy(round_result(round, i), round_operand(round, i));
    }
    combine(round, round_result, round_result(round, 0)->data);
  }
  copy_first_result(round);
}

static void reduce_scatter(const Round *round) {
  const Team *team = round->calls->state;
  Tensor total = *round_operand(round, 0);
  total.data = (char *)round->calls->scratch + combiner_scratch_bytes(team);
  combine(round, round_operand, total.data);
  int64_t dims[SHAPE_MAX_RANK];
  for (int i = 0; i < round->members.count; i++) {
    Tensor part =
        part_of(&total, round->attributes->split_dimension, i, round->members.count, dims);
    tensor_copy(round_result(round, i), &part);
  }
}

static void all_gather(const Round *round) {
  int count = round->members.count;
  int64_t dims[SHAPE_MAX_RANK];
  for (int from = 0; from < count; from++) {
    Tensor part =
        part_of(round_result(round, 0), round->attributes->concat_dimension, from, count, dims);
    tensor_copy(&part, round_operand(round, from));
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
                  round_operand(round, from));
      continue;
    }
    for (int to = 0; to < count; to++) {
      Tensor source =
          part_of(round_operand(round, from), attributes->split_dimension, to, count, dims[0]);
      Tensor target =
          part_of(round_result(round, to), attributes->concat_dimension, from, count, dims[1]);
      tensor_copy(&target, &source);
    }
  }
}

// The first member's operand goes to the others; in a broadcast, to itself too.
static void send_from_first(const Round *round) {
  bool permutes = round->calls->op->code == OP_COLLECTIVE_PERMUTE;
  for (int i = permutes; i < round->members.count; i++) {
    tensor_copy(round_result(round, i), round_operand(round, 0));
  }
}

static const Exchange exchanges[OP_COUNT] = {
    [OP_ALL_GATHER] = {all_gather, .joins = true},
    [OP_ALL_REDUCE] = {all_reduce},
    [OP_ALL_TO_ALL] = {all_to_all, .splits = true, .joins = true},
    [OP_COLLECTIVE_BROADCAST] = {send_from_first, .is_partial = true},
    [OP_COLLECTIVE_PERMUTE] = {send_from_first, .is_partial = true},
    [OP_REDUCE_SCATTER] = {reduce_scatter, .splits = true},
};

// A program's check cannot know how large the group of all devices is.
static Status *check_group_size(const KernelSetup *setup, int64_t size) {
  const Op *op = setup->op;
  const Exchange *exchange = &exchanges[op->code];
  const Collective *attributes = &op->attributes.collective;
  bool whole_arrays = op->code == OP_ALL_TO_ALL && attributes->split_dimension < 0;
  bool fits = !whole_arrays || op->operand_count == size;
  for (int i = 0; i < op->operand_count && !whole_arrays; i++) {
    const Shape *from = &setup->operands[i].shape;
    const Shape *to = &setup->results[i].shape;
    for (int d = 0; d < from->rank; d++) {
      bool splits = exchange->splits && d == attributes->split_dimension;
      bool joins = exchange->joins && d == attributes->concat_dimension;
      int64_t part = from->dims[d] / (splits ? size : 1);
      fits &= (!splits || from->dims[d] % size == 0) && to->dims[d] == part * (joins ? size : 1);
    }
  }
  if (fits) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT,
                    "%s does not give %s in a group of %" PRId64 " devices",
                    SHAPE_TEXT(setup->operands->shape), SHAPE_TEXT(setup->results->shape), size);
}

static Status *prepare(KernelSetup *setup) {
  const Op *op = setup->op;
  const Exchange *exchange = &exchanges[op->code];
  Team *team = NULL;
  TRY(team_form(setup, &op->attributes.collective, !exchange->is_partial, &team));
  for (int i = 0; i < team->group_count && (exchange->splits || exchange->joins); i++) {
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

static Status *run_together(const KernelCall *calls, int instance_count) {
  const Exchange *exchange = &exchanges[calls->op->code];
  for (int i = 0; exchange->is_partial && i < instance_count; i++) {
    memset(calls[i].results->data, 0, shape_bytes(calls[i].results->shape));
  }
  team_run(calls, exchange->run);
  return NULL;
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
