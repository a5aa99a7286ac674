// Checks of the ops that work on one element at a time.
#include "simulator/program/check.h"

// The operands are all alike, and the result has their dimensions and `type`.
static Status *expect_alike(const Op *op, ElementType type) {
  for (int i = 1; i < op->operand_count; i++) {
    TRY(expect_operand(op, i, operand_shape(op, 0)));
  }
  return expect_only_result(op, shape_with_type(operand_shape(op, 0), type));
}

static Status *expect_operand_or_scalar(const Op *op, int index, Shape expected) {
  if (operand_shape(op, index).rank == 0) expected = scalar_shape(expected.type);
  return expect_operand(op, index, expected);
}

Status *check_same(const Op *op) {
  return expect_alike(op, operand_shape(op, 0).type);
}

Status *check_to_real(const Op *op) {
  return expect_alike(op, type_real_part(operand_shape(op, 0).type));
}

Status *check_to_pred(const Op *op) {
  return expect_alike(op, TYPE_PRED);
}

Status *check_compare(const Op *op) {
  Direction direction = op->attributes.compare.direction;
  REQUIRE((unsigned)direction <= DIRECTION_LT, "%d is not a comparison direction", direction);
  return expect_alike(op, TYPE_PRED);
}

Status *check_complex(const Op *op) {
  ElementType part = operand_shape(op, 0).type;
  REQUIRE(part == TYPE_F32 || part == TYPE_F64, "the parts must be f32 or f64");
  return expect_alike(op, part == TYPE_F32 ? TYPE_C64 : TYPE_C128);
}

Status *check_convert(const Op *op) {
  TRY(expect_results_and_regions(op, 1, 0));
  return expect_alike(op, result_shape(op, 0).type);
}

Status *check_reinterpret(const Op *op) {
  TRY(check_convert(op));
  ElementType from = operand_shape(op, 0).type;
  ElementType to = result_shape(op, 0).type;
  REQUIRE(type_table[from].bits == type_table[to].bits, "the types differ in width");
  REQUIRE(type_is(from, CLASS_COMPLEX) == type_is(to, CLASS_COMPLEX),
          "only one of the types is complex");
  return NULL;
}

Status *check_reduce_precision(const Op *op) {
  ReducePrecision format = op->attributes.reduce_precision;
  REQUIRE(format.exponent_bits >= 1 && format.mantissa_bits >= 0,
          "no format has %d exponent bits and %d mantissa bits", format.exponent_bits,
          format.mantissa_bits);
  return check_same(op);
}

Status *check_clamp(const Op *op) {
  Shape shape = operand_shape(op, 1);
  TRY(expect_operand_or_scalar(op, 0, shape));
  TRY(expect_operand_or_scalar(op, 2, shape));
  return expect_only_result(op, shape);
}

Status *check_select(const Op *op) {
  Shape shape = operand_shape(op, 1);
  TRY(expect_operand_or_scalar(op, 0, shape_with_type(shape, TYPE_PRED)));
  TRY(expect_operand(op, 2, shape));
  return expect_only_result(op, shape);
}
