// Copies, and the lines that iotas are broadcast from.
#include "simulator/kernels/planned.h"

#include "base/arithmetic.h"
#include "simulator/kernels/elementwise/convert.h"
#include "simulator/kernels/split.h"

static Status *run_copy(const KernelCall *call) {
  return split_copy(call, call->results, call->operands);
}

const Kernel copy_kernel = {
    .traits = KERNEL_STRIDED | KERNEL_IN_PLACE,
    .run = run_copy,
};

static Status *run_iota(const KernelCall *call) {
  enum { TILE = 512 };
  ElementType type = call->results->shape.type;
  int64_t count = call->results->shape.dims[0];
  int64_t indices[TILE];
  for (int64_t first = 0; first < count; first += TILE) {
    int64_t length = min_i64(TILE, count - first);
    for (int64_t i = 0; i < length; i++) {
      indices[i] = first + i;
    }
    convert_elements(type, (char *)call->results->data + first * type_bytes(type), TYPE_S64,
                     indices, length);
  }
  return NULL;
}

const Kernel iota_kernel = {.run = run_iota};
