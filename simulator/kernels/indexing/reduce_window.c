// The reduce_window kernel. As on XLA:CPU, a window's total starts from the initial value and takes
// the elements in row-major order; padding takes no part.
#include <string.h>

#include "base/arithmetic.h"
#include "simulator/kernels/indexing/cumulative.h"
#include "simulator/kernels/indexing/taps.h"
#include "simulator/kernels/split.h"

enum {
  TILE_ELEMENTS = 4096,
  FEW_WINDOWS = 24,  // Too few to repay a call of the formula for each tap.
};

typedef struct ReduceWindow {
  Combiner combiner;
  const Cumulative *cumulative;  // If there is one, the rest is unused.
  bool one_by_one;               // A tile is a single window, which the combiner's loops reduce.
  Tiling tiling;                 // Of the result.
  Split split;                   // Of the tiles.
} ReduceWindow;

// Each list has an array for each operand, of the combiner's types.
typedef struct Workspace {
  const Combiner *combiner;
  const Tensor *operands;
  void **totals;  // Of the current tile.
  void **tap_totals;
  void **tap_values;
  void **left;  // These two only point into other arrays.
  void **right;
  void *spare;
  CombinerScratch scratch;
} Workspace;

static Workspace take_workspace(const ReduceWindow *reduce, Scratch *scratch) {
  const Combiner *combiner = &reduce->combiner;
  int64_t capacity = reduce->one_by_one ? OFFSET_BATCH : reduce->tiling.capacity;
  Workspace work = {.combiner = combiner};
  work.totals = scratch_take_arrays(scratch, combiner->types, combiner->count, capacity);
  work.tap_totals = scratch_take_arrays(scratch, combiner->types, combiner->count, capacity);
  work.tap_values = scratch_take_arrays(scratch, combiner->types, combiner->count, capacity);
  work.left = scratch_take(scratch, combiner->count, sizeof *work.left);
  work.right = scratch_take(scratch, combiner->count, sizeof *work.right);
  work.spare = scratch_take(scratch, capacity, type_bytes(reduce->tiling.shape.type));
  work.scratch = combiner_take_scratch(combiner, scratch, capacity);
  return work;
}

static Status *prepare_reduce_window(KernelSetup *setup) {
  ReduceWindow *reduce = ARENA_NEW(setup->arena, ReduceWindow);
  setup->state = reduce;
  TRY(combiner_prepare(setup->arena, setup->op->regions[0], &reduce->combiner));
  double taps = taps_count(setup->op->attributes.window, setup->operands->shape);
  // Without the TPU's arithmetic, a short window rounds after each step, just as on XLA:CPU.
  bool stepwise = setup->numerics == NUMERICS_EXACT && taps <= SHORT_WINDOW;
  if (!stepwise) TRY(combiner_widen(setup->arena, &reduce->combiner));
  reduce->cumulative = cumulative_prepare(setup, &reduce->combiner);
  if (reduce->cumulative) return NULL;
  Shape shape = setup->results->shape;
  reduce->one_by_one =
      reduce->combiner.loops && shape_elements(shape) <= FEW_WINDOWS && taps > SHORT_WINDOW;
  reduce->tiling = tiling_of(shape, reduce->one_by_one ? 1 : TILE_ELEMENTS);
  Scratch scratch = {0};
  take_workspace(reduce, &scratch);
  double cost = (taps + 1) * (double)reduce->tiling.capacity / 2;
  reduce->split = split_plan(setup, reduce->tiling.count, cost, scratch.used);
  return NULL;
}

// The elements of `view` as a dense array of `type`: where they are, or else copied to `buffer`.
static void *dense_elements(ElementType type, const Tensor *view, void *buffer, void *spare) {
  if (type == view->shape.type && tensor_is_dense(view)) return view->data;
  tile_load(type, buffer, view, spare);
  return buffer;
}

// Combines a tap where it lies, if it has runs that are dense in both arrays and fill a vector.
static bool combine_runs(const Workspace *work, const Tap *tap) {
  enum { SHORTEST_RUN = 8 };
  const Combiner *combiner = work->combiner;
  if (!combiner->loops || combiner->types[0] != work->operands->shape.type) return false;
  int64_t length = 1;
  int rank = tap->rank;
  for (; rank > 0; length *= tap->dims[--rank]) {
    bool dense = tap->tile_strides[rank - 1] == length && tap->operand_strides[rank - 1] == length;
    if (!dense && tap->dims[rank - 1] > 1) break;
  }
  if (length < SHORTEST_RUN) return false;
  Walk walks[2];
  walk_start(&walks[0], tap->tile_offset);
  walk_start(&walks[1], tap->operand_offset);
  for (int i = 0; i < rank; i++) {
    walk_add(&walks[0], tap->dims[i], tap->tile_strides[i]);
    walk_add(&walks[1], tap->dims[i], tap->operand_strides[i]);
  }
  int64_t offsets[2][TILE_ELEMENTS / SHORTEST_RUN];
  int64_t count = tap->elements / length;
  walk_list(&walks[0], 0, count, offsets[0]);
  walk_list(&walks[1], 0, count, offsets[1]);
  combiner->loops->update(length, count, work->totals[0], offsets[0], work->operands->data,
                          offsets[1]);
  return true;
}

static void combine_tap(void *context, const Tap *tap) {
  const Workspace *work = context;
  const Combiner *combiner = work->combiner;
  if (combine_runs(work, tap)) return;
  for (int i = 0; i < combiner->count; i++) {
    Tensor totals = tap_in_tile(tap, combiner->types[i], work->totals[i]);
    Tensor values = tap_in_operand(tap, &work->operands[i]);
    work->left[i] = dense_elements(combiner->types[i], &totals, work->tap_totals[i], NULL);
    work->right[i] = dense_elements(combiner->types[i], &values, work->tap_values[i], work->spare);
  }
  combiner_run(combiner, work->scratch, tap->elements, work->left, work->right, work->left);
  for (int i = 0; i < combiner->count && work->left[i] == work->tap_totals[i]; i++) {
    Tensor totals = tap_in_tile(tap, combiner->types[i], work->totals[i]);
    tile_store(&totals, combiner->types[i], work->tap_totals[i], NULL);
  }
}

static void combine_window(void *context, const Tap *tap) {
  const Workspace *work = context;
  const Combiner *combiner = work->combiner;
  ElementType type = combiner->types[0];
  ElementType stored = work->operands->shape.type;
  Walk walk;
  tap_walk(tap, &walk);
  for (int64_t first = 0; first < tap->elements; first += OFFSET_BATCH) {
    int64_t count = min_i64(OFFSET_BATCH, tap->elements - first);
    int64_t offsets[OFFSET_BATCH];
    walk_list(&walk, first, count, offsets);
    copy_runs(type_bytes(stored), 1, count, work->spare, NULL, work->operands->data, offsets);
    Tensor batch = {{stored, 1, &count}, &(int64_t){1}, work->spare};
    void *values = dense_elements(type, &batch, work->tap_values[0], NULL);
    combiner->loops->scan(count, 1, 1, values, values, work->totals[0]);
    memcpy(work->totals[0], element_at(type, values, count - 1), type_bytes(type));
  }
}

static void reduce_tiles(const KernelCall *call, int64_t begin, int64_t end, void *scratch) {
  const ReduceWindow *reduce = call->state;
  const Combiner *combiner = &reduce->combiner;
  Workspace work = take_workspace(reduce, &(Scratch){scratch});
  work.operands = call->operands;
  for (int64_t index = begin; index < end; index++) {
    Tile tile;
    tiling_find(&reduce->tiling, index, &tile);
    for (int i = 0; i < combiner->count; i++) {
      const void *initial = dense_elements(combiner->types[i], &call->operands[combiner->count + i],
                                           work.tap_values[i], work.spare);
      fill_elements(type_bytes(combiner->types[i]), tile.elements, work.totals[i], initial);
    }
    Window window = call->op->attributes.window;
    if (reduce->one_by_one) {
      taps_visit_window(window, call->operands, tile.starts, combine_window, &work);
    } else {
      taps_visit(window, call->operands, &tile, combine_tap, &work);
    }
    for (int i = 0; i < combiner->count; i++) {
      Tensor part = call->results[i];
      part.shape.dims = tile.dims;
      part.data = element_at(part.shape.type, part.data, tile.offset);
      tile_store(&part, combiner->types[i], work.totals[i], work.spare);
    }
  }
}

static Status *run_reduce_window(const KernelCall *call) {
  const ReduceWindow *reduce = call->state;
  if (reduce->cumulative) return cumulative_run(reduce->cumulative, call);
  return split_run(call, &reduce->split, reduce_tiles);
}

const Kernel reduce_window_kernel = {.prepare = prepare_reduce_window, .run = run_reduce_window};
