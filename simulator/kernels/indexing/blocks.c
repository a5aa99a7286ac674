// Kernels that copy rectangular blocks: concatenate, pad, dynamic_slice and dynamic_update_slice.
#include "base/arithmetic.h"
#include "simulator/kernels/indexing/offsets.h"
#include "simulator/kernels/split.h"
#include "simulator/kernels/tiles.h"

// A result that is made of several blocks is written in tiles, so that it is passed over once.
enum { TILE_BYTES = 16 << 10 };

static Split split_tiles(KernelSetup *setup, const Tiling *tiling) {
  double bytes = (double)tiling->capacity * (double)type_bytes(tiling->shape.type);
  return split_plan(setup, tiling->count, bytes / 10, 0);
}

// The block of `whole` that has `shape` and starts `offset` elements in.
static Tensor block_of(const Tensor *whole, Shape shape, int64_t offset) {
  return (Tensor){shape, whole->strides, element_at(shape.type, whole->data, offset)};
}

typedef struct Concatenation {
  int64_t *starts;  // Of each operand along the dimension, and the end of the last.
  Tiling tiling;
  Split split;  // Of the tiles.
} Concatenation;

static Status *prepare_concatenate(KernelSetup *setup) {
  enum { LEAST_PIECE = 512 };  // The elements that repay finding an operand's part of a tile.
  Concatenation *state = ARENA_NEW(setup->arena, Concatenation);
  setup->state = state;
  int count = setup->op->operand_count;
  state->starts = ARENA_ARRAY(setup->arena, int64_t, count + 1);
  for (int i = 0; i < count; i++) {
    state->starts[i + 1] =
        state->starts[i] + setup->operands[i].shape.dims[setup->op->attributes.dimension];
  }
  Shape shape = setup->results->shape;
  int64_t limit = max_i64(TILE_BYTES / type_bytes(shape.type), (int64_t)LEAST_PIECE * count);
  state->tiling = tiling_of(shape, limit);
  state->split = split_tiles(setup, &state->tiling);
  return NULL;
}

static void concatenate_tiles(const KernelCall *call, int64_t begin, int64_t end,
                              UNUSED void *scratch) {
  const Concatenation *state = call->state;
  int64_t dimension = call->op->attributes.dimension;
  int64_t starts[SHAPE_MAX_RANK] = {0};
  for (int64_t index = begin; index < end; index++) {
    Tile tile;
    tiling_find(&state->tiling, index, &tile);
    void *target = element_at(call->results->shape.type, call->results->data, tile.offset);
    int64_t low = tile.starts[dimension];
    for (int i = 0; state->starts[i] < low + tile.dims[dimension]; i++) {
      starts[dimension] = state->starts[i];
      if (state->starts[i + 1] <= low) continue;
      tile_paste(&tile, target, &(Placement){call->operands[i], starts}, NULL);
    }
  }
}

static Status *run_concatenate(const KernelCall *call) {
  const Concatenation *state = call->state;
  if (state->tiling.count > 1) return split_run(call, &state->split, concatenate_tiles);
  const Tensor *result = call->results;
  int64_t stride = result->strides[call->op->attributes.dimension];
  for (int i = 0; i < call->op->operand_count; i++) {
    Tensor block = block_of(result, call->operands[i].shape, state->starts[i] * stride);
    TRY(split_copy(call, &block, &call->operands[i]));
  }
  return NULL;
}

const Kernel concatenate_kernel = {
    .traits = KERNEL_STRIDED,
    .prepare = prepare_concatenate,
    .run = run_concatenate,
};

// The block of `whole` that has `shape` and lies nearest to `starts`, which are scalars.
static Tensor clamped_block(const Tensor *whole, Shape shape, const Tensor *starts) {
  int64_t offset = 0;
  for (int i = 0; i < shape.rank; i++) {
    int64_t start = index_at(starts[i].shape.type, starts[i].data, 0);
    offset += clamp_i64(start, 0, whole->shape.dims[i] - shape.dims[i]) * whole->strides[i];
  }
  return block_of(whole, shape, offset);
}

static Status *run_dynamic_slice(const KernelCall *call) {
  Tensor block = clamped_block(call->operands, call->results->shape, call->operands + 1);
  return split_copy(call, call->results, &block);
}

const Kernel dynamic_slice_kernel = {.traits = KERNEL_STRIDED, .run = run_dynamic_slice};

static Status *run_dynamic_update_slice(const KernelCall *call) {
  const Tensor *update = &call->operands[1];
  Tensor block = clamped_block(call->results, update->shape, call->operands + 2);
  return split_copy(call, &block, update);
}

const Kernel dynamic_update_slice_kernel = {
    .traits = KERNEL_STRIDED | KERNEL_UPDATES,
    .run = run_dynamic_update_slice,
};

// The elements of the operand that negative padding leaves, and their place in the result.
typedef struct Kept {
  Shape shape;
  int64_t operand_offset;
  int64_t *starts;
  int64_t *steps;
  Tiling tiling;  // Of the result.
  Split split;    // Of the tiles.
} Kept;

static Status *prepare_pad(KernelSetup *setup) {
  const Padding *padding = &setup->op->attributes.pad;
  const Tensor *operand = setup->operands;
  const Tensor *result = setup->results;
  int rank = result->shape.rank;
  Kept *kept = ARENA_NEW(setup->arena, Kept);
  int64_t *dims = ARENA_ARRAY(setup->arena, int64_t, rank);
  kept->shape = (Shape){result->shape.type, rank, dims};
  kept->starts = ARENA_ARRAY(setup->arena, int64_t, rank);
  kept->steps = ARENA_ARRAY(setup->arena, int64_t, rank);
  kept->tiling = tiling_of(result->shape, TILE_BYTES / type_bytes(result->shape.type));
  kept->split = split_tiles(setup, &kept->tiling);
  setup->state = kept;
  for (int i = 0; i < rank; i++) {
    // Element k lands at low + k * step. The padding may be as large as its type allows.
    __int128 low = padding->low.at[i];
    __int128 step = (__int128)padding->interior.at[i] + 1;
    __int128 first = low < 0 ? (step - 1 - low) / step : 0;
    __int128 start = low + first * step;
    kept->steps[i] = 1;
    if (first >= operand->shape.dims[i] || start >= result->shape.dims[i]) continue;
    dims[i] = min_i64(operand->shape.dims[i] - (int64_t)first,
                      (int64_t)((result->shape.dims[i] - 1 - start) / step) + 1);
    if (dims[i] > 1) kept->steps[i] = (int64_t)step;
    kept->starts[i] = (int64_t)start;
    kept->operand_offset += (int64_t)first * operand->strides[i];
  }
  if (shape_elements(kept->shape) == 0) kept->operand_offset = 0;
  return NULL;
}

static void pad_tiles(const KernelCall *call, int64_t begin, int64_t end, UNUSED void *scratch) {
  const Kept *kept = call->state;
  Placement placement = {block_of(call->operands, kept->shape, kept->operand_offset), kept->starts,
                         kept->steps};
  for (int64_t index = begin; index < end; index++) {
    Tile tile;
    tiling_find(&kept->tiling, index, &tile);
    tile_paste(&tile, element_at(kept->shape.type, call->results->data, tile.offset), &placement,
               call->operands[1].data);
  }
}

static Status *run_pad(const KernelCall *call) {
  const Kept *kept = call->state;
  return split_run(call, &kept->split, pad_tiles);
}

const Kernel pad_kernel = {.traits = KERNEL_STRIDED, .prepare = prepare_pad, .run = run_pad};
