// Kernels that copy rectangular blocks: concatenate, pad, dynamic_slice and dynamic_update_slice.
#include "base/arithmetic.h"
#include "simulator/kernels/indexing/offsets.h"
#include "simulator/kernels/indexing/split.h"

// The block of `whole` that has `shape` and starts `offset` elements in.
static Tensor block_of(const Tensor *whole, Shape shape, int64_t offset) {
  return (Tensor){shape, whole->strides, element_at(shape.type, whole->data, offset)};
}

static Status *run_concatenate(const KernelCall *call) {
  const Tensor *result = call->results;
  int64_t dimension = call->op->attributes.dimension;
  int64_t start = 0;
  for (int i = 0; i < call->op->operand_count; i++) {
    const Tensor *operand = &call->operands[i];
    Tensor block = block_of(result, operand->shape, start * result->strides[dimension]);
    TRY(split_copy(call, &block, operand));
    start += operand->shape.dims[dimension];
  }
  return NULL;
}

const Kernel concatenate_kernel = {.traits = KERNEL_STRIDED, .run = run_concatenate};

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
  int64_t result_offset;
  int64_t *result_starts;
  int64_t *result_strides;
  bool thin_border;  // They are contiguous, and most of the result.
} Kept;

static Status *prepare_pad(KernelSetup *setup) {
  const Padding *padding = &setup->op->attributes.pad;
  const Tensor *operand = setup->operands;
  const Tensor *result = setup->results;
  int rank = result->shape.rank;
  Kept *kept = ARENA_NEW(setup->arena, Kept);
  int64_t *dims = ARENA_ARRAY(setup->arena, int64_t, rank);
  kept->shape = (Shape){result->shape.type, rank, dims};
  kept->result_starts = ARENA_ARRAY(setup->arena, int64_t, rank);
  kept->result_strides = ARENA_ARRAY(setup->arena, int64_t, rank);
  setup->state = kept;
  bool contiguous = true;
  for (int i = 0; i < rank; i++) {
    // Element k lands at low + k * step. The padding may be as large as its type allows.
    __int128 low = padding->low.at[i];
    __int128 step = (__int128)padding->interior.at[i] + 1;
    __int128 first = low < 0 ? (step - 1 - low) / step : 0;
    __int128 start = low + first * step;
    if (first >= operand->shape.dims[i] || start >= result->shape.dims[i]) return NULL;
    dims[i] = min_i64(operand->shape.dims[i] - (int64_t)first,
                      (int64_t)((result->shape.dims[i] - 1 - start) / step) + 1);
    if (dims[i] == 1) step = 1;
    kept->operand_offset += (int64_t)first * operand->strides[i];
    kept->result_offset += (int64_t)start * result->strides[i];
    kept->result_starts[i] = (int64_t)start;
    kept->result_strides[i] = (int64_t)step * result->strides[i];
    contiguous = contiguous && step == 1;
  }
  kept->thin_border =
      contiguous && 4 * shape_elements(kept->shape) > 3 * shape_elements(result->shape);
  return NULL;
}

// Fills the two slabs that lie beside the kept elements along each dimension.
static void fill_border(const Kept *kept, const Tensor *result, void *value) {
  static const int64_t repeated[SHAPE_MAX_RANK];
  int64_t dims[SHAPE_MAX_RANK];
  Shape slab = {result->shape.type, result->shape.rank, dims};
  Tensor source = {slab, repeated, value};
  for (int i = 0; i < slab.rank; i++) {
    dims[i] = result->shape.dims[i];
  }
  int64_t offset = 0;
  for (int i = 0; i < slab.rank; i++) {
    int64_t start = kept->result_starts[i];
    int64_t end = start + kept->shape.dims[i];
    Tensor before = block_of(result, slab, offset);
    dims[i] = start;
    if (dims[i] > 0) tensor_copy(&before, &source);
    Tensor after = block_of(result, slab, offset + end * result->strides[i]);
    dims[i] = result->shape.dims[i] - end;
    if (dims[i] > 0) tensor_copy(&after, &source);
    dims[i] = end - start;
    offset += start * result->strides[i];
  }
}

static Status *run_pad(const KernelCall *call) {
  const Kept *kept = call->state;
  const Tensor *result = call->results;
  void *value = call->operands[1].data;
  if (kept->thin_border) {
    fill_border(kept, result, value);
  } else {
    fill_elements(type_bytes(result->shape.type), shape_elements(result->shape), result->data,
                  value);
  }
  if (shape_elements(kept->shape) == 0) return NULL;
  Tensor source = block_of(call->operands, kept->shape, kept->operand_offset);
  Tensor target = block_of(result, kept->shape, kept->result_offset);
  target.strides = kept->result_strides;
  return split_copy(call, &target, &source);
}

const Kernel pad_kernel = {.traits = KERNEL_STRIDED, .prepare = prepare_pad, .run = run_pad};
