// Looks through an op's results for a NaN, or for an infinity that its operands do not explain.
//
// Programs use infinities on purpose, as masks and as the initial values of reductions, so one that
// is only handed on is no fault. Any NaN that is computed is.
#include "simulator/kernels/finite_check.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "simulator/program/op_name.h"

enum { TEXT_SIZE = 256 };

// Element `index` in row-major order. A scalar stands for an array that it fills.
static const void *element_at(const Tensor *tensor, int64_t index) {
  int64_t offset = 0;
  for (int i = tensor->shape.rank - 1; i >= 0; i--) {
    offset += index % tensor->shape.dims[i] * tensor->strides[i];
    index /= tensor->shape.dims[i];
  }
  return (const char *)tensor->data + offset * (int64_t)type_bytes(tensor->shape.type);
}

// Of a complex number, the part that is further from being finite.
static double value_of(ElementType type, const void *element) {
  double real = element_as_double(type_real_part(type), element, 0);
  if (!type_is(type, CLASS_COMPLEX) || isnan(real)) return real;
  double imaginary = element_as_double(type_real_part(type), element, 1);
  return isfinite(imaginary) ? real : imaginary;
}

static double value_at(const Tensor *tensor, int64_t index) {
  return value_of(tensor->shape.type, element_at(tensor, index));
}

// Reads only bits, since nearly every element is finite. May stop early, at one that is too.
static int64_t skip_finite(const Tensor *tensor, int64_t index, int64_t count) {
  const TypeInfo *type = &type_table[tensor->shape.type];
  if (type->class != CLASS_FLOAT || type->bytes < 2 || type->bytes > 4) return index;
  uint32_t exponent = ((1U << type->exponent_bits) - 1) << type->mantissa_bits;
  const uint16_t *halves = tensor->data;
  const uint32_t *words = tensor->data;
  while (index < count && (~(type->bytes == 2 ? halves[index] : words[index]) & exponent)) {
    index++;
  }
  return index;
}

// The first element from `index` on that is not finite, or -1.
static int64_t find_nonfinite(const Tensor *tensor, int64_t index) {
  if (!type_is(tensor->shape.type, CLASS_INEXACT)) return -1;
  int64_t count = shape_elements(tensor->shape);
  bool dense = tensor_is_dense(tensor);
  for (; index < count; index++) {
    if (dense) index = skip_finite(tensor, index, count);
    if (index < count && !isfinite(value_at(tensor, index))) return index;
  }
  return -1;
}

static bool holds_nan(const Tensor *tensor) {
  int64_t index = find_nonfinite(tensor, 0);
  while (index >= 0 && !isnan(value_at(tensor, index))) {
    index = find_nonfinite(tensor, index + 1);
  }
  return index >= 0;
}

// The simulator runs no unknown op, so one here stands for a run of element-wise ops.
static bool is_elementwise(const KernelCall *call) {
  return op_is_elementwise(call->op->code) || call->op->code == OP_UNKNOWN;
}

// Whether an operand that the result's element `index` may depend on is not finite.
static bool is_inherited(const KernelCall *call, int64_t index) {
  for (int i = 0; i < call->op->operand_count; i++) {
    const Tensor *operand = &call->operands[i];
    if (is_elementwise(call) ? !isfinite(value_at(operand, index))
                             : find_nonfinite(operand, 0) >= 0) {
      return true;
    }
  }
  return false;
}

static void describe_position(Shape shape, int64_t index, char text[TEXT_SIZE]) {
  int64_t stride = shape_elements(shape);
  size_t used = 0;
  for (int i = 0; i < shape.rank && used < TEXT_SIZE; i++) {
    stride /= shape.dims[i];
    used += snprintf(text + used, TEXT_SIZE - used, "%s%" PRId64 "%s", i ? "," : "[",
                     index / stride % shape.dims[i], i == shape.rank - 1 ? "] of " : "");
  }
}

static void describe_cause(const KernelCall *call, int64_t index, char text[TEXT_SIZE]) {
  bool elementwise = is_elementwise(call);
  size_t used = 0;
  for (int i = 0; i < call->op->operand_count && used < TEXT_SIZE; i++) {
    const Tensor *operand = &call->operands[i];
    if (elementwise ? isnan(value_at(operand, index)) : holds_nan(operand)) {
      snprintf(text, TEXT_SIZE, ", from a NaN in operand %d, which no op made", i);
      return;
    }
    if (!elementwise || type_is(operand->shape.type, CLASS_COMPLEX)) continue;
    used += snprintf(text + used, TEXT_SIZE - used, "%s%.9g", used ? " and " : ", from ",
                     value_at(operand, index));
  }
}

static Status *report(const KernelCall *call, const Tensor *result, int64_t index) {
  char position[TEXT_SIZE] = "";
  char cause[TEXT_SIZE] = "";
  describe_position(result->shape, index, position);
  describe_cause(call, index, cause);
  double value = value_at(result, index);
  const char *infinity = value < 0 ? "-infinity" : "infinity";
  return status_new(STATUS_OUT_OF_RANGE, "stopped at %s in %s%s on device %d%s",
                    isnan(value) ? "NaN" : infinity, position, SHAPE_TEXT(result->shape),
                    call->runtime->device, cause);
}

static Status *check(const KernelCall *call, bool allows_infinity) {
  const Tensor *results = call->operands + call->op->operand_count;
  for (const Tensor *result = results; result < results + call->op->result_count; result++) {
    for (int64_t i = find_nonfinite(result, 0); i >= 0; i = find_nonfinite(result, i + 1)) {
      // A conversion only hands on a NaN, such as the one that jnp.var keeps at hand.
      if (call->op->code == OP_CONVERT && isnan(value_at(call->operands, i))) continue;
      if (isnan(value_at(result, i))) return report(call, result, i);
      if (allows_infinity) continue;
      if (!is_inherited(call, i)) return report(call, result, i);
      allows_infinity = !is_elementwise(call);  // The answer is the same for all.
    }
  }
  return NULL;
}

static Status *check_for_nan(const KernelCall *call) {
  return check(call, true);
}

static Status *check_for_nonfinite(const KernelCall *call) {
  return check(call, false);
}

// The ops that only move elements, or whose regions are checked op by op.
static const bool computes_nothing[OP_COUNT] = {
    [OP_REINTERPRET] = true,
    [OP_CONSTANT] = true,
    [OP_BROADCAST] = true,
    [OP_RESHAPE] = true,
    [OP_REVERSE] = true,
    [OP_SLICE] = true,
    [OP_TRANSPOSE] = true,
    [OP_IDENTITY] = true,
    [OP_CALL] = true,
    [OP_WHILE] = true,
    [OP_CASE] = true,
    [OP_SORT] = true,
    [OP_BITCAST] = true,
    [OP_CONCATENATE] = true,
    [OP_DYNAMIC_SLICE] = true,
    [OP_DYNAMIC_UPDATE_SLICE] = true,
    [OP_GATHER] = true,
    [OP_PAD] = true,
    [OP_MANUAL] = true,
    [OP_ALL_GATHER] = true,
    [OP_ALL_TO_ALL] = true,
    [OP_COLLECTIVE_BROADCAST] = true,
    [OP_COLLECTIVE_PERMUTE] = true,
    [OP_RAGGED_ALL_TO_ALL] = true,
    [OP_RECEIVE_FROM_HOST] = true,
};

const Kernel *finite_check_for(const Op *op, StopAt stop) {
  static const Kernel checks[] = {
      [STOP_AT_NAN] = {KERNEL_STRIDED | KERNEL_HAS_EFFECTS, .run = check_for_nan},
      [STOP_AT_NONFINITE] = {KERNEL_STRIDED | KERNEL_HAS_EFFECTS, .run = check_for_nonfinite},
  };
  if (stop == STOP_NEVER || computes_nothing[op->code]) return NULL;
  for (int i = 0; i < op->result_count; i++) {
    if (type_is(op->results[i]->shape.type, CLASS_INEXACT)) return &checks[stop];
  }
  return NULL;
}
