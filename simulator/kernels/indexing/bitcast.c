// The bitcast kernel. Narrow elements fill a wide one from its lowest bit up.
#include <string.h>

#include "base/arithmetic.h"
#include "simulator/kernels/kernel.h"

// How many of the bits in each byte of an array carry its values.
static int bits_per_byte(ElementType type) {
  return (int)min_i64(type_table[type].bits, 8);
}

static Status *run_bitcast(const KernelCall *call) {
  const uint8_t *source = call->operands->data;
  uint8_t *target = call->results->data;
  size_t size = shape_bytes(call->results->shape);
  int source_bits = bits_per_byte(call->operands->shape.type);
  int target_bits = bits_per_byte(call->results->shape.type);
  if (source_bits == target_bits) {
    memcpy(target, source, size);
    return NULL;
  }
  unsigned pending = 0;
  int pending_bits = 0;
  for (size_t i = 0; i < size; i++) {
    for (; pending_bits < target_bits; pending_bits += source_bits) {
      pending |= (*source++ & ((1U << source_bits) - 1)) << pending_bits;
    }
    target[i] = pending & ((1U << target_bits) - 1);
    pending >>= target_bits;
    pending_bits -= target_bits;
  }
  return NULL;
}

const Kernel bitcast_kernel = {.run = run_bitcast};
