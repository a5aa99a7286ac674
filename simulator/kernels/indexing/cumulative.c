// Running totals: in one pass if the combiner has loops, and else by a tree of formula calls.
#include "simulator/kernels/indexing/cumulative.h"

#include "base/arithmetic.h"
#include "simulator/kernels/indexing/offsets.h"
#include "simulator/kernels/split.h"
#include "simulator/kernels/tiles.h"

enum {
  TILE_ELEMENTS = 16384,
  CHUNK_ELEMENTS = 2048,  // For one call of the formula.
  LEAST_LANES = 16,       // Of a strided line's neighbours, to use whole cache lines.
};

struct Cumulative {
  const Combiner *combiner;
  Lines lines;  // Of the result.
  int64_t operand_length;
  bool reversed;  // Totals run from the last element to the first.
  int64_t empty;  // How many windows come before the first that holds an element.
  bool in_scratch;
  Split split;  // Of the tiles.
};

typedef struct Workspace {
  const Cumulative *cumulative;
  int64_t lanes;  // The lines of the current tile.
  void **rows;    // [length, lanes] for each operand.
  void **earlier;
  void **later;
  void **initial;
  void *spare;
  CombinerScratch scratch;
} Workspace;

static Workspace take_workspace(const Cumulative *cumulative, Scratch *scratch) {
  const Combiner *combiner = cumulative->combiner;
  const Lines *lines = &cumulative->lines;
  int64_t held = cumulative->in_scratch ? lines->length * lines->tiling.capacity : 0;
  int64_t chunk = combiner->loops ? 0 : min_i64(held, CHUNK_ELEMENTS);
  Workspace work = {.cumulative = cumulative};
  work.rows = scratch_take_arrays(scratch, combiner->types, combiner->count, held);
  work.earlier = scratch_take_arrays(scratch, combiner->types, combiner->count, chunk);
  work.later = scratch_take_arrays(scratch, combiner->types, combiner->count, chunk);
  work.initial = scratch_take_arrays(scratch, combiner->types, combiner->count, 1);
  ElementType stored = lines->tiling.shape.type;
  work.spare = scratch_take(scratch, stored == combiner->types[0] ? 0 : held, type_bytes(stored));
  if (chunk > 0) work.scratch = combiner_take_scratch(combiner, scratch, chunk);
  return work;
}

// The one dimension along which the window slides, by single steps, or -1.
static int sliding_dimension(Window window) {
  int found = -1;
  for (int i = 0; i < window.count; i++) {
    const WindowDimension *at = &window.at[i];
    if (at->stride != 1 || at->window_dilation != 1 || at->base_dilation != 1) return -1;
    if (at->size == 1 && at->padding_low == 0 && at->padding_high == 0) continue;
    if (found >= 0) return -1;
    found = i;
  }
  return found;
}

const Cumulative *cumulative_prepare(KernelSetup *setup, const Combiner *combiner) {
  int dimension = sliding_dimension(setup->op->attributes.window);
  if (dimension < 0) return NULL;
  WindowDimension window = setup->op->attributes.window.at[dimension];
  Shape shape = setup->results->shape;
  int64_t length = shape.dims[dimension];
  int64_t operand_length = setup->operands->shape.dims[dimension];
  int64_t padding = max_i64(window.padding_low, window.padding_high);
  int64_t empty = padding - (window.size - 1);
  bool from_one_end = padding >= length - 1 && empty >= 0 && empty < length;
  if (!from_one_end || length - empty > operand_length) return NULL;
  if (!combiner->loops && length <= SHORT_WINDOW) return NULL;

  Cumulative *cumulative = ARENA_NEW(setup->arena, Cumulative);
  *cumulative = (Cumulative){
      .combiner = combiner,
      .operand_length = operand_length,
      .reversed = padding != window.padding_low,
      .empty = empty,
      .in_scratch = !combiner->loops || combiner->types[0] != shape.type,
  };
  int64_t inner = setup->results->strides[dimension];
  int64_t lanes = max_i64(TILE_ELEMENTS / length, cumulative->in_scratch ? LEAST_LANES : inner);
  if (inner == 1) lanes = divide_up(TILE_ELEMENTS, length);
  lines_plan(shape, dimension, min_i64(lanes, SCAN_MAX_LANES), &cumulative->lines);
  Scratch scratch = {0};
  take_workspace(cumulative, &scratch);
  const Tiling *tiling = &cumulative->lines.tiling;
  double cost = (double)(tiling->capacity * length) * (combiner->loops ? 1 : 10);
  cumulative->split = split_plan(setup, tiling->count, cost, scratch.used);
  return cumulative;
}

// Combines `count` rows, from `first` on and `step` apart, each with the row `distance` before it.
static void combine_rows(const Workspace *work, int64_t first, int64_t step, int64_t count,
                         int64_t distance) {
  const Combiner *combiner = work->cumulative->combiner;
  int64_t strides[] = {step * work->lanes, 1};
  for (int64_t done = 0, rows; done < count; done += rows) {
    rows = min_i64(count - done, CHUNK_ELEMENTS / work->lanes);
    int64_t offset = (first + done * step) * work->lanes;
    int64_t dims[] = {rows, work->lanes};
    for (int i = 0; i < combiner->count; i++) {
      ElementType type = combiner->types[i];
      Tensor view = {{type, 2, dims}, strides, element_at(type, work->rows[i], offset)};
      tile_load(type, work->later[i], &view, NULL);
      view.data = element_at(type, view.data, -distance * work->lanes);
      tile_load(type, work->earlier[i], &view, NULL);
    }
    // The left operand is the one with the lower index in the array.
    bool reversed = work->cumulative->reversed;
    combiner_run(combiner, work->scratch, rows * work->lanes,
                 reversed ? work->later : work->earlier, reversed ? work->earlier : work->later,
                 work->later);
    for (int i = 0; i < combiner->count; i++) {
      ElementType type = combiner->types[i];
      Tensor view = {{type, 2, dims}, strides, element_at(type, work->rows[i], offset)};
      tile_store(&view, type, work->later[i], NULL);
    }
  }
}

// Brent and Kung's scan: twice the work of a plain one, but in a few long steps.
static void scan_by_tree(const Workspace *work, int64_t length) {
  const Combiner *combiner = work->cumulative->combiner;
  for (int i = 0; i < combiner->count; i++) {
    fill_elements(type_bytes(combiner->types[i]), work->lanes, work->earlier[i], work->initial[i]);
  }
  combiner_run(combiner, work->scratch, work->lanes, work->earlier, work->rows, work->rows);
  int64_t span = 1;
  for (; 2 * span <= length; span *= 2) {
    combine_rows(work, 2 * span - 1, 2 * span, length / (2 * span), span);
  }
  for (span /= 2; span >= 1; span /= 2) {
    combine_rows(work, 3 * span - 1, 2 * span, (length - span) / (2 * span), span);
  }
}

// A tile's lines as [position, outer, inner], in the order in which totals run.
typedef struct LineView {
  Tensor tensor;
  int64_t dims[3];
  int64_t strides[3];
} LineView;

// Views `count` positions from `first` on, in an array whose lines have `length`.
static void view_lines(const Cumulative *cumulative, const Tile *tile, const Tensor *array,
                       int64_t length, int64_t first, int64_t count, LineView *view) {
  ElementType type = array->shape.type;
  int64_t inner = cumulative->lines.dims[1];
  int64_t position = cumulative->reversed ? length - 1 - first : first;
  int64_t offset = (tile->starts[0] * length + position) * inner + tile->starts[1];
  *view = (LineView){
      .tensor = {{type, 3, view->dims}, view->strides, element_at(type, array->data, offset)},
      .dims = {count, tile->dims[0], tile->dims[1]},
      .strides = {cumulative->reversed ? -inner : inner, length * inner, 1},
  };
}

static void scan_in_place(const Workspace *work, const LineView *target, const LineView *source) {
  ElementType type = target->tensor.shape.type;
  for (int64_t i = 0; i < target->dims[1]; i++) {
    work->cumulative->combiner->loops->scan(
        target->dims[0], target->strides[0], target->dims[2],
        element_at(type, target->tensor.data, i * target->strides[1]),
        element_at(type, source->tensor.data, i * source->strides[1]), work->initial[0]);
  }
}

static void scan_tile(const KernelCall *call, const Workspace *work, const Tile *tile) {
  const Cumulative *cumulative = work->cumulative;
  const Combiner *combiner = cumulative->combiner;
  int64_t length = cumulative->lines.length;
  int64_t count = length - cumulative->empty;
  LineView source;
  LineView target;
  for (int i = 0; i < combiner->count; i++) {
    view_lines(cumulative, tile, &call->operands[i], cumulative->operand_length, 0, count, &source);
    if (!cumulative->in_scratch) {
      view_lines(cumulative, tile, call->results, length, cumulative->empty, count, &target);
      scan_in_place(work, &target, &source);
      return;
    }
    tile_load(combiner->types[i], work->rows[i], &source.tensor, work->spare);
  }
  if (combiner->loops) {
    combiner->loops->scan(count, work->lanes, work->lanes, work->rows[0], work->rows[0],
                          work->initial[0]);
  } else {
    scan_by_tree(work, count);
  }
  for (int i = 0; i < combiner->count; i++) {
    view_lines(cumulative, tile, &call->results[i], length, cumulative->empty, count, &target);
    tile_store(&target.tensor, combiner->types[i], work->rows[i], work->spare);
  }
}

static void scan_tiles(const KernelCall *call, int64_t begin, int64_t end, void *scratch) {
  const Cumulative *cumulative = call->state;
  const Combiner *combiner = cumulative->combiner;
  Workspace work = take_workspace(cumulative, &(Scratch){scratch});
  for (int i = 0; i < combiner->count; i++) {
    tile_load(combiner->types[i], work.initial[i], &call->operands[combiner->count + i],
              work.spare);
  }
  for (int64_t index = begin; index < end; index++) {
    Tile tile;
    tiling_find(&cumulative->lines.tiling, index, &tile);
    work.lanes = tile.elements;
    scan_tile(call, &work, &tile);
  }
}

Status *cumulative_run(const Cumulative *cumulative, const KernelCall *call) {
  int count = cumulative->combiner->count;
  for (int i = 0; i < count && cumulative->empty > 0; i++) {
    const Tensor *result = &call->results[i];
    fill_elements(type_bytes(result->shape.type), shape_elements(result->shape), result->data,
                  call->operands[count + i].data);
  }
  KernelCall own = *call;
  own.state = cumulative;
  return split_run(&own, &cumulative->split, scan_tiles);
}
