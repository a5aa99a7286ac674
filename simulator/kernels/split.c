// Cuts work into parts by its size alone.
#include "simulator/kernels/split.h"

#include <math.h>
#include <string.h>

#include "base/arithmetic.h"

// The least that repays sharing with another thread.
enum { PART_NANOSECONDS = 15000, PART_BYTES = 128 << 10 };

Split split_plan(KernelSetup *setup, int64_t count, double cost, size_t scratch_bytes) {
  int64_t grain = (int64_t)ceil(PART_NANOSECONDS / fmax(cost, 0.1));
  if (count < 2 * grain) {
    grain = count;
    setup->scratch_bytes = scratch_bytes;
  }
  return (Split){.count = count, .grain = grain, .scratch_bytes = scratch_bytes};
}

typedef struct SplitLoop {
  const KernelCall *call;
  const Split *split;
  SplitPart *part;
} SplitLoop;

static Status *run_part(void *context, int64_t index, void *scratch) {
  const SplitLoop *loop = context;
  int64_t begin = index * loop->split->grain;
  loop->part(loop->call, begin, min_i64(begin + loop->split->grain, loop->split->count), scratch);
  return NULL;
}

Status *split_run(const KernelCall *call, const Split *split, SplitPart *part) {
  if (split->grain < split->count) {
    return pool_for(call->runtime->pool, divide_up(split->count, split->grain),
                    split->scratch_bytes, run_part, &(SplitLoop){call, split, part});
  }
  if (split->count > 0) part(call, 0, split->count, call->scratch);
  return NULL;
}

typedef struct CopyLoop {
  const Tensor *target;
  const Tensor *source;
  int axis;
  int64_t grain;
} CopyLoop;

static Status *copy_part(void *context, int64_t index, UNUSED void *scratch) {
  const CopyLoop *loop = context;
  Tensor target = *loop->target;
  Tensor source = *loop->source;
  int64_t dims[SHAPE_MAX_RANK];
  memcpy(dims, source.shape.dims, source.shape.rank * sizeof *dims);
  int64_t first = index * loop->grain;
  dims[loop->axis] = min_i64(loop->grain, dims[loop->axis] - first);
  target.shape.dims = source.shape.dims = dims;
  int64_t skipped = first * (int64_t)type_bytes(source.shape.type);
  target.data = (char *)target.data + skipped * target.strides[loop->axis];
  source.data = (char *)source.data + skipped * source.strides[loop->axis];
  tensor_copy(&target, &source);
  return NULL;
}

Status *split_copy(const KernelCall *call, const Tensor *target, const Tensor *source) {
  const int64_t *dims = source->shape.dims;
  int64_t count = 1;
  int outermost = 0;
  bool dense = true;
  for (int i = source->shape.rank - 1; i >= 0; i--) {
    if (dims[i] == 1) continue;
    dense = dense && target->strides[i] == count && source->strides[i] == count;
    count *= dims[i];
    outermost = i;
  }
  int64_t bytes = count * (int64_t)type_bytes(source->shape.type);
  if (bytes >= 2 * PART_BYTES && call->runtime->pool) {
    CopyLoop loop = {target, source, outermost, divide_up(dims[outermost], bytes / PART_BYTES)};
    return pool_for(call->runtime->pool, divide_up(dims[outermost], loop.grain), 0, copy_part,
                    &loop);
  }
  if (!dense) {
    tensor_copy(target, source);
  } else if (bytes > 0) {
    memcpy(target->data, source->data, bytes);
  }
  return NULL;
}
