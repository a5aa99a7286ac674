// The kernels sort, top_k and approx_top_k. Each finds the order of every line along a dimension,
// and keeps as much of it as its results have room for.
#include "base/arithmetic.h"
#include "simulator/kernels/indexing/keys.h"
#include "simulator/kernels/indexing/merge.h"
#include "simulator/kernels/indexing/offsets.h"
#include "simulator/kernels/indexing/order.h"
#include "simulator/kernels/split.h"
#include "simulator/kernels/tiles.h"

enum { TILE_ELEMENTS = 4096, KEY_CHUNK = 1024 };

typedef struct Sort {
  int count;  // Of arrays to sort.
  const ElementType *types;
  Lines lines;     // Of the operands.
  int64_t wanted;  // The length of a line of the results.
  Numerics numerics;
  const Formula *comparator;  // NULL if there are keys instead.
  Keys keys;
  const Formula *key_formula;  // Of `keys.region`.
  const ElementType *key_types;
  int word_count;
  Split split;  // Of the tiles.
} Sort;

// For one tile, whose arrays are all [lines, length].
typedef struct Workspace {
  void **operands;  // Dense: in the operand itself if the tile is, and else in `copies`.
  void **copies;
  int64_t *order;
  void *spare;
  void *sorted;  // A result on its way to lines that are not dense.
  Merger merger;
  void *formula_scratch;
  const void **key_inputs;
  void **keys;
  uint32_t *words;
} Workspace;

static Workspace take_workspace(const Sort *sort, Scratch *scratch) {
  int64_t elements = sort->lines.tiling.capacity * sort->lines.length;
  int64_t copied = sort->lines.dims[1] > 1 ? elements : 0;
  Workspace work = {0};
  work.operands = scratch_take(scratch, sort->count, sizeof *work.operands);
  work.copies = scratch_take_arrays(scratch, sort->types, sort->count, copied);
  work.order = scratch_take(scratch, elements, sizeof *work.order);
  work.spare = scratch_take(scratch, elements, sizeof *work.order);
  work.sorted = scratch_take(scratch, copied, ELEMENT_MAX_BYTES);
  work.words = scratch_take(scratch, elements * sort->word_count, sizeof *work.words);
  if (sort->comparator) {
    work.merger = merger_take(sort->comparator, sort->types, sort->count, scratch);
  } else if (sort->key_formula) {
    int64_t chunk = min_i64(elements, KEY_CHUNK);
    work.formula_scratch = scratch_take_formula(scratch, sort->key_formula, chunk);
    work.key_inputs = scratch_take(scratch, sort->count, sizeof *work.key_inputs);
    work.keys = scratch_take_arrays(scratch, sort->key_types, sort->keys.count, chunk);
  }
  return work;
}

// `sort` has its count, and its keys or its comparator.
static Status *plan_sort(KernelSetup *setup, Sort *sort, int64_t dimension) {
  setup->state = sort;
  sort->numerics = setup->numerics;
  sort->wanted = setup->results->shape.dims[dimension];
  int64_t length = setup->operands->shape.dims[dimension];
  if (length > UINT32_MAX || sort->wanted > length) {
    return status_new(STATUS_UNIMPLEMENTED, "cannot take %s in order from %s",
                      SHAPE_TEXT(setup->results->shape), SHAPE_TEXT(setup->operands->shape));
  }
  ElementType *types = ARENA_ARRAY(setup->arena, ElementType, sort->count + sort->keys.count);
  sort->types = types;
  for (int i = 0; i < sort->count; i++) {
    *types++ = setup->operands[i].shape.type;
  }
  sort->key_types = types;
  for (int i = 0; i < sort->keys.count; i++) {
    *types++ = sort->keys.at[i].type;
    sort->word_count += key_words(sort->keys.at[i]);
  }
  lines_plan(setup->operands->shape, dimension, divide_up(TILE_ELEMENTS, length), &sort->lines);
  Scratch scratch = {0};
  take_workspace(sort, &scratch);
  const Tiling *tiling = &sort->lines.tiling;
  double cost = (double)(tiling->capacity * (length + 8 * sort->wanted));
  sort->split = split_plan(setup, tiling->count, sort->comparator ? 10 * cost : cost, scratch.used);
  return NULL;
}

static Status *prepare_sort(KernelSetup *setup) {
  Sort *sort = ARENA_NEW(setup->arena, Sort);
  sort->count = setup->op->result_count;
  const Region *comparator = setup->op->regions[0];
  if (!keys_find(setup->arena, comparator, &sort->keys)) {
    sort->keys = (Keys){0};
    TRY(formula_compile(setup->arena, comparator, &sort->comparator));
  } else if (sort->keys.region) {
    TRY(formula_compile(setup->arena, sort->keys.region, &sort->key_formula));
  }
  return plan_sort(setup, sort, setup->op->attributes.dimension);
}

static Status *prepare_top_k(KernelSetup *setup) {
  Shape shape = setup->operands->shape;
  if (type_is(shape.type, CLASS_COMPLEX)) {
    return status_new(STATUS_UNIMPLEMENTED, "%s has no order; take its magnitude or real part",
                      type_name(shape.type));
  }
  Sort *sort = ARENA_NEW(setup->arena, Sort);
  Key key = {shape.type, .descending = setup->op->attributes.largest, .total_order = true};
  sort->count = 1;
  sort->keys = (Keys){.at = arena_copy(setup->arena, &key, 1, sizeof key), .count = 1};
  return plan_sort(setup, sort, shape.rank - 1);
}

// A tile's lines as [outer, inner, position].
typedef struct LineView {
  Tensor tensor;
  int64_t dims[3];
  int64_t strides[3];
} LineView;

static void view_lines(const Sort *sort, const Tile *tile, const Tensor *array, int64_t length,
                       LineView *view) {
  ElementType type = array->shape.type;
  int64_t inner = sort->lines.dims[1];
  int64_t offset = tile->starts[0] * length * inner + tile->starts[1];
  *view = (LineView){
      .tensor = {{type, 3, view->dims}, view->strides, element_at(type, array->data, offset)},
      .dims = {tile->dims[0], tile->dims[1], length},
      .strides = {length * inner, 1, inner},
  };
}

static void encode_keys(const Sort *sort, const Workspace *work, int64_t elements) {
  if (!sort->key_formula) {
    key_encode(sort->keys.at[0], sort->numerics, work->operands[0], elements, work->words,
               elements);
    return;
  }
  for (int64_t first = 0; first < elements; first += KEY_CHUNK) {
    int64_t count = min_i64(KEY_CHUNK, elements - first);
    for (int i = 0; i < sort->count; i++) {
      work->key_inputs[i] = element_at(sort->types[i], work->operands[i], first);
    }
    formula_run(sort->key_formula, work->formula_scratch, count, work->key_inputs, work->keys);
    uint32_t *words = work->words + first;
    for (int i = 0; i < sort->keys.count; i++) {
      key_encode(sort->keys.at[i], sort->numerics, work->keys[i], count, words, elements);
      words += key_words(sort->keys.at[i]) * elements;
    }
  }
}

static void order_lines(const Sort *sort, const Workspace *work, int64_t line_count) {
  int64_t length = sort->lines.length;
  if (sort->comparator) {
    merger_order(&work->merger, work->operands, line_count, length, work->order, work->spare);
    return;
  }
  int64_t elements = line_count * length;
  encode_keys(sort, work, elements);
  for (int64_t start = 0; start < elements; start += length) {
    Words words = {work->words + start, elements, sort->word_count};
    order_by_words(words, length, sort->wanted, work->order + start, work->spare);
  }
}

// A result that has no operand of its own gets the positions, as s32.
static void permute(const Sort *sort, const Workspace *work, int64_t line_count, int result,
                    void *target) {
  for (int64_t line = 0; line < line_count; line++) {
    const int64_t *order = work->order + line * sort->lines.length;
    if (result < sort->count) {
      ElementType type = sort->types[result];
      copy_runs(type_bytes(type), 1, sort->wanted, element_at(type, target, line * sort->wanted),
                NULL, element_at(type, work->operands[result], line * sort->lines.length), order);
      continue;
    }
    for (int64_t i = 0; i < sort->wanted; i++) {
      ((int32_t *)target)[line * sort->wanted + i] = (int32_t)order[i];
    }
  }
}

static void sort_tiles(const KernelCall *call, int64_t begin, int64_t end, void *scratch) {
  const Sort *sort = call->state;
  Workspace work = take_workspace(sort, &(Scratch){scratch});
  bool dense = sort->lines.dims[1] == 1;
  for (int64_t index = begin; index < end; index++) {
    Tile tile;
    tiling_find(&sort->lines.tiling, index, &tile);
    LineView view;
    for (int i = 0; i < sort->count; i++) {
      view_lines(sort, &tile, &call->operands[i], sort->lines.length, &view);
      work.operands[i] = dense ? view.tensor.data : work.copies[i];
      if (!dense) tile_load(sort->types[i], work.copies[i], &view.tensor, NULL);
    }
    order_lines(sort, &work, tile.elements);
    for (int i = 0; i < call->op->result_count; i++) {
      view_lines(sort, &tile, &call->results[i], sort->wanted, &view);
      permute(sort, &work, tile.elements, i, dense ? view.tensor.data : work.sorted);
      if (!dense) tile_store(&view.tensor, view.tensor.shape.type, work.sorted, NULL);
    }
  }
}

static Status *run_sort(const KernelCall *call) {
  const Sort *sort = call->state;
  return split_run(call, &sort->split, sort_tiles);
}

const Kernel sort_kernel = {.prepare = prepare_sort, .run = run_sort};
const Kernel approx_top_k_kernel = {.prepare = prepare_sort, .run = run_sort};
const Kernel top_k_kernel = {.prepare = prepare_top_k, .run = run_sort};
