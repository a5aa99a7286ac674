// What every kernel asks of a tensor.
#include "driver/strided.h"
#include "simulator/kernels/kernel.h"

bool tensor_is_dense(const Tensor *tensor) {
  bool dense = true;
  int64_t stride = 1;
  for (int i = tensor->shape.rank - 1; i >= 0; i--) {
    if (tensor->shape.dims[i] != 1 && tensor->strides[i] != stride) dense = false;
    stride *= tensor->shape.dims[i];
  }
  return dense || stride == 0;
}

void tensor_copy(const Tensor *target, const Tensor *source) {
  size_t width = type_bytes(source->shape.type);
  strided_copy(source->shape.rank, source->shape.dims, width, width, target->data, target->strides,
               source->data, source->strides);
}
