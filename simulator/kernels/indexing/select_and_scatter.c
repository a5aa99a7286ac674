// The select_and_scatter kernel. As in XLA, padding is never selected, and a window that holds
// nothing else scatters nothing.
#include <string.h>

#include "base/arithmetic.h"
#include "simulator/kernels/indexing/taps.h"
#include "simulator/kernels/indexing/updater.h"
#include "simulator/kernels/split.h"

enum { TILE_ELEMENTS = 2048 };

typedef struct SelectAndScatter {
  const Formula *select;
  Combiner scatter;
  ElementType operand_type;
  Tiling tiling;       // Of the source.
  int64_t group_size;  // In tiles. The windows of different groups do not overlap.
  Split split;         // Of the groups.
} SelectAndScatter;

typedef struct Workspace {
  const Formula *select;
  void *select_scratch;
  Updater updater;
  const Tensor *operand;
  int64_t count;  // Of windows.
  bool started;   // Whether `best` holds anything yet.
  Choices best;
  Choices candidates;
  int64_t *tap_offsets;
  uint8_t *keeps;  // Whether select prefers the best so far to the candidate.
} Workspace;

static Choices take_choices(ElementType type, int64_t count, Scratch *scratch) {
  void *values = scratch_take(scratch, count, type_bytes(type));
  return (Choices){values, scratch_take(scratch, count, sizeof(int64_t))};
}

static Workspace take_workspace(const SelectAndScatter *state, Scratch *scratch) {
  int64_t capacity = state->tiling.capacity;
  Workspace work = {.select = state->select};
  work.select_scratch = scratch_take_formula(scratch, state->select, capacity);
  work.updater = updater_take(&state->scatter, 1, capacity, scratch);
  work.best = take_choices(state->operand_type, capacity, scratch);
  work.candidates = take_choices(state->operand_type, capacity, scratch);
  work.tap_offsets = scratch_take(scratch, capacity, sizeof *work.tap_offsets);
  work.keeps = scratch_take(scratch, capacity, sizeof *work.keeps);
  return work;
}

static Status *prepare_select_and_scatter(KernelSetup *setup) {
  SelectAndScatter *state = ARENA_NEW(setup->arena, SelectAndScatter);
  setup->state = state;
  TRY(formula_compile(setup->arena, setup->op->regions[0], &state->select));
  TRY(combiner_prepare(setup->arena, setup->op->regions[1], &state->scatter));
  Shape source = setup->operands[1].shape;
  if (shape_elements(source) == 0) return NULL;
  state->operand_type = setup->operands[0].shape.type;
  Tiling *tiling = &state->tiling;
  *tiling = tiling_of(source, TILE_ELEMENTS);
  Window window = setup->op->attributes.window;
  int64_t group_count = 1;
  for (int i = 0; i <= tiling->cut; i++) {
    if ((window.at[i].size - 1) * window.at[i].window_dilation >= window.at[i].stride) break;
    group_count *= i == tiling->cut ? divide_up(source.dims[i], tiling->thickness) : source.dims[i];
  }
  state->group_size = tiling->count / group_count;
  Scratch scratch = {0};
  take_workspace(state, &scratch);
  double windows = (double)(state->group_size * tiling->capacity);
  double cost = windows * (taps_count(window, setup->operands[0].shape) + 2);
  state->split = split_plan(setup, group_count, cost, scratch.used);
  return NULL;
}

static void load_choices(const Workspace *work, const Tap *tap, Choices choices) {
  ElementType type = work->operand->shape.type;
  Walk walk;
  tap_walk(tap, &walk);
  if (tap->elements == work->count) {
    walk_list(&walk, 0, tap->elements, choices.offsets);
  } else {
    memset(choices.values, 0, work->count * type_bytes(type));
    memset(choices.offsets, -1, work->count * sizeof *choices.offsets);
    walk_list(&walk, 0, tap->elements, work->tap_offsets);
    Tensor offsets = tap_in_tile(tap, TYPE_S64, choices.offsets);
    tile_store(&offsets, TYPE_S64, work->tap_offsets, NULL);
  }
  Tensor target = tap_in_tile(tap, type, choices.values);
  Tensor source = tap_in_operand(tap, work->operand);
  tensor_copy(&target, &source);
}

static void select_tap(void *context, const Tap *tap) {
  Workspace *work = context;
  if (!work->started) {
    load_choices(work, tap, work->best);
    work->started = true;
    return;
  }
  load_choices(work, tap, work->candidates);
  formula_run(work->select, work->select_scratch, work->count,
              (const void *[]){work->best.values, work->candidates.values},
              (void *[]){work->keeps});
  indexing_loops()->take_winners(type_bytes(work->operand->shape.type), work->count, work->keeps,
                                 work->best, work->candidates);
}

static void scatter_tile(const KernelCall *call, const Workspace *work, const Tile *tile) {
  for (int64_t first = 0; first < work->count; first += OFFSET_BATCH) {
    int64_t targets[OFFSET_BATCH];
    int64_t sources[OFFSET_BATCH];
    int64_t count = 0;
    for (int64_t i = first; i < min_i64(first + OFFSET_BATCH, work->count); i++) {
      targets[count] = work->best.offsets[i];
      sources[count] = tile->offset + i;
      count += work->best.offsets[i] >= 0;
    }
    updater_apply(&work->updater, count, call->results, targets, &call->operands[1], sources);
  }
}

static void scatter_groups(const KernelCall *call, int64_t begin, int64_t end, void *scratch) {
  const SelectAndScatter *state = call->state;
  Workspace work = take_workspace(state, &(Scratch){scratch});
  work.operand = call->operands;
  for (int64_t index = begin * state->group_size; index < end * state->group_size; index++) {
    Tile tile;
    tiling_find(&state->tiling, index, &tile);
    work.count = tile.elements;
    work.started = false;
    taps_visit(call->op->attributes.window, work.operand, &tile, select_tap, &work);
    if (work.started) scatter_tile(call, &work, &tile);
  }
}

static Status *run_select_and_scatter(const KernelCall *call) {
  const SelectAndScatter *state = call->state;
  const Tensor *result = call->results;
  fill_elements(type_bytes(result->shape.type), shape_elements(result->shape), result->data,
                call->operands[2].data);
  return split_run(call, &state->split, scatter_groups);
}

const Kernel select_and_scatter_kernel = {
    .prepare = prepare_select_and_scatter,
    .run = run_select_and_scatter,
};
