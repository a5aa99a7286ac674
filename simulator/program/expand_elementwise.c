// Element-wise functions that HLO has and the IR lacks.
#include <math.h>

#include "simulator/program/check.h"
#include "simulator/program/expanders.h"

// Past this, x squared plus or minus 1 is x squared in any of our types.
#define HUGE_ARGUMENT 0x1p28

static Value *exceeds(const Emitter *emitter, Value *x, double number) {
  return emit_compare(emitter, x, DIRECTION_GT, emit_splat(emitter, x->shape, number));
}

static Value *with_sign_of(const Emitter *emitter, Value *magnitude, Value *x) {
  return emit_binary(emitter, OP_MULTIPLY, magnitude, emit_unary(emitter, OP_SIGN, x));
}

// exp(x) / 2, which overflows only if the result does.
static Value *half_exponential(const Emitter *emitter, Value *x) {
  Value *root = emit_unary(emitter, OP_EXPONENTIAL, emit_with_number(emitter, OP_MULTIPLY, x, 0.5));
  return emit_binary(emitter, OP_MULTIPLY, emit_with_number(emitter, OP_MULTIPLY, root, 0.5), root);
}

static Value *log_of_double(const Emitter *emitter, Value *x) {
  return emit_with_number(emitter, OP_ADD, emit_unary(emitter, OP_LOG, x), M_LN2);
}

// sqrt(1 - x * x), without cancellation.
static Value *other_leg(const Emitter *emitter, Value *x) {
  Value *below = emit_with_number(emitter, OP_ADD, emit_unary(emitter, OP_NEGATE, x), 1);
  Value *above = emit_with_number(emitter, OP_ADD, x, 1);
  return emit_unary(emitter, OP_SQRT, emit_binary(emitter, OP_MULTIPLY, below, above));
}

Value *emit_acos(const Emitter *emitter, Value *x) {
  return emit_binary(emitter, OP_ATAN2, other_leg(emitter, x), x);
}

Value *emit_asin(const Emitter *emitter, Value *x) {
  return emit_binary(emitter, OP_ATAN2, x, other_leg(emitter, x));
}

// log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1))
Value *emit_acosh(const Emitter *emitter, Value *x) {
  Value *excess = emit_with_number(emitter, OP_SUBTRACT, x, 1);
  Value *root = emit_unary(emitter, OP_SQRT, excess);
  Value *other_root = emit_unary(emitter, OP_SQRT, emit_with_number(emitter, OP_ADD, x, 1));
  Value *sum =
      emit_binary(emitter, OP_ADD, excess, emit_binary(emitter, OP_MULTIPLY, root, other_root));
  Value *near = emit_unary(emitter, OP_LOG_PLUS_ONE, sum);
  Value *far = log_of_double(emitter, x);
  return emit_select(emitter, exceeds(emitter, x, HUGE_ARGUMENT), far, near);
}

// log1p(x + x * x / (1 + sqrt(1 + x * x))), for a positive x.
Value *emit_asinh(const Emitter *emitter, Value *x) {
  Value *size = emit_unary(emitter, OP_ABS, x);
  Value *square = emit_binary(emitter, OP_MULTIPLY, size, size);
  Value *root = emit_unary(emitter, OP_SQRT, emit_with_number(emitter, OP_ADD, square, 1));
  Value *rest = emit_binary(emitter, OP_DIVIDE, square, emit_with_number(emitter, OP_ADD, root, 1));
  Value *near = emit_unary(emitter, OP_LOG_PLUS_ONE, emit_binary(emitter, OP_ADD, size, rest));
  Value *far = log_of_double(emitter, size);
  Value *magnitude = emit_select(emitter, exceeds(emitter, size, HUGE_ARGUMENT), far, near);
  return with_sign_of(emitter, magnitude, x);
}

Value *emit_atanh(const Emitter *emitter, Value *x) {
  Value *up = emit_unary(emitter, OP_LOG_PLUS_ONE, x);
  Value *down = emit_unary(emitter, OP_LOG_PLUS_ONE, emit_unary(emitter, OP_NEGATE, x));
  return emit_with_number(emitter, OP_MULTIPLY, emit_binary(emitter, OP_SUBTRACT, up, down), 0.5);
}

Value *emit_cosh(const Emitter *emitter, Value *x) {
  Value *half = half_exponential(emitter, emit_unary(emitter, OP_ABS, x));
  Value *other_half = emit_binary(emitter, OP_DIVIDE, emit_splat(emitter, x->shape, 0.25), half);
  return emit_binary(emitter, OP_ADD, half, other_half);
}

// (e + e / (e + 1)) / 2 with e = expm1(x), until exp(-x) no longer counts.
Value *emit_sinh(const Emitter *emitter, Value *x) {
  Value *size = emit_unary(emitter, OP_ABS, x);
  Value *e = emit_unary(emitter, OP_EXPONENTIAL_MINUS_ONE, size);
  Value *ratio = emit_binary(emitter, OP_DIVIDE, e, emit_with_number(emitter, OP_ADD, e, 1));
  Value *near = emit_with_number(emitter, OP_MULTIPLY, emit_binary(emitter, OP_ADD, e, ratio), 0.5);
  Value *far = half_exponential(emitter, size);
  Value *magnitude = emit_select(emitter, exceeds(emitter, size, log(HUGE_ARGUMENT)), far, near);
  return with_sign_of(emitter, magnitude, x);
}

// The high half of a product, by long multiplication of half words.
Status *expand_mulhi(const Expanding *expanding) {
  const Emitter *emitter = &expanding->emitter;
  Value *x = expanding->op->operands[0];
  Value *y = expanding->op->operands[1];
  TRY(expect_operand(expanding->op, 1, x->shape));
  int half = type_table[x->shape.type].bits / 2;
  if (half == 0) return NULL;
  OpCode shift =
      type_is(x->shape.type, CLASS_SIGNED) ? OP_SHIFT_RIGHT_ARITHMETIC : OP_SHIFT_RIGHT_LOGICAL;
  Value *mask = emit_splat(emitter, x->shape, ldexp(1, half) - 1);
  Value *x_low = emit_binary(emitter, OP_AND, x, mask);
  Value *y_low = emit_binary(emitter, OP_AND, y, mask);
  Value *x_high = emit_with_number(emitter, shift, x, half);
  Value *y_high = emit_with_number(emitter, shift, y, half);

  Value *low = emit_binary(emitter, OP_MULTIPLY, x_low, y_low);
  Value *carry = emit_with_number(emitter, OP_SHIFT_RIGHT_LOGICAL, low, half);
  Value *first =
      emit_binary(emitter, OP_ADD, carry, emit_binary(emitter, OP_MULTIPLY, x_high, y_low));
  carry = emit_binary(emitter, OP_AND, first, mask);
  Value *second =
      emit_binary(emitter, OP_ADD, carry, emit_binary(emitter, OP_MULTIPLY, x_low, y_high));
  Value *high = emit_binary(emitter, OP_MULTIPLY, x_high, y_high);
  high = emit_binary(emitter, OP_ADD, high, emit_with_number(emitter, shift, first, half));
  expanding->results[0] =
      emit_binary(emitter, OP_ADD, high, emit_with_number(emitter, shift, second, half));
  return NULL;
}

// To an integer, away from zero if the random bits, as a fraction, are below the operand's.
Status *expand_stochastic_convert(const Expanding *expanding) {
  const Emitter *emitter = &expanding->emitter;
  const Op *op = expanding->op;
  Shape operand = operand_shape(op, 0);
  Value *random = op->operands[1];
  int bits = type_table[operand.type].bits;
  REQUIRE(type_is(operand.type, CLASS_FLOAT) && type_is(random->shape.type, CLASS_UNSIGNED) &&
              type_table[random->shape.type].bits == bits &&
              shape_same_dims(operand, random->shape),
          "it needs floats, and an unsigned integer of the same width for each");
  if (!type_is(result_shape(op, 0).type, CLASS_SIGNED)) return NULL;
  Value *x = wide_operand(expanding, 0);
  Value *size = emit_unary(emitter, OP_ABS, x);
  Value *whole = emit_unary(emitter, OP_FLOOR, size);
  Value *fraction = emit_binary(emitter, OP_SUBTRACT, size, whole);
  fraction = emit_with_number(emitter, OP_MULTIPLY, fraction, ldexp(1, bits));
  Value *rounds_up = emit_compare(emitter, random, DIRECTION_LT,
                                  emit_convert(emitter, fraction, random->shape.type));
  whole = emit_binary(emitter, OP_ADD, whole, emit_convert(emitter, rounds_up, x->shape.type));
  expanding->results[0] =
      emit_convert(emitter, with_sign_of(emitter, whole, x), result_shape(op, 0).type);
  return NULL;
}
