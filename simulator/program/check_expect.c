// Requirements that ops of several families have.
#include "simulator/program/check.h"

Dims dims_of(Shape shape) {
  Dims dims;
  dims.rank = 0;
  dims_append_others(&dims, shape, 0);
  return dims;
}

void dims_append_others(Dims *dims, Shape shape, DimensionSet taken) {
  for (int i = 0; i < shape.rank; i++) {
    if (!set_has(taken, i)) dims->at[dims->rank++] = shape.dims[i];
  }
}

Status *expect_count(const char *what, int count, int expected) {
  REQUIRE(count == expected, "the number of %s is %d, expected %d", what, count, expected);
  return NULL;
}

Status *expect_results_and_regions(const Op *op, int result_count, int region_count) {
  TRY(expect_count("results", op->result_count, result_count));
  return expect_count("regions", op->region_count, region_count);
}

static Status *expect_shape(const char *what, Value *const *values, int index, Shape expected) {
  Shape shape = values[index]->shape;
  REQUIRE(shape_equal(shape, expected), "%s %d is %s, expected %s", what, index, SHAPE_TEXT(shape),
          SHAPE_TEXT(expected));
  return NULL;
}

Status *expect_operand(const Op *op, int index, Shape expected) {
  return expect_shape("operand", op->operands, index, expected);
}

Status *expect_result(const Op *op, int index, Shape expected) {
  return expect_shape("result", op->results, index, expected);
}

Status *expect_only_result(const Op *op, Shape expected) {
  TRY(expect_results_and_regions(op, 1, 0));
  return expect_result(op, 0, expected);
}

Status *expect_shapes(const char *what, Value *const *values, Value *const *expected, int count) {
  for (int i = 0; i < count; i++) {
    TRY(expect_shape(what, values, i, expected[i]->shape));
  }
  return NULL;
}

Status *expect_dimension(const char *what, int64_t dimension, int rank) {
  REQUIRE(dimension >= 0 && dimension < rank, "%s: %" PRId64 " is out of range for rank %d", what,
          dimension, rank);
  return NULL;
}

Status *claim_dimensions(const char *what, Ints dimensions, int rank, DimensionSet *taken) {
  for (int i = 0; i < dimensions.count; i++) {
    int64_t dimension = dimensions.at[i];
    TRY(expect_dimension(what, dimension, rank));
    REQUIRE(!set_has(*taken, dimension), "%s: %" PRId64 " is used twice", what, dimension);
    *taken |= (DimensionSet)1 << dimension;
  }
  return NULL;
}

Status *expect_reducer(const Op *op, const Region *region, int count) {
  TRY(expect_count("reducer parameters", region->parameter_count, 2 * count));
  TRY(expect_count("reducer results", region->result_count, count));
  for (int i = 0; i < count; i++) {
    Shape element = scalar_shape(operand_shape(op, i).type);
    TRY(expect_shape("reducer parameter", region->parameters, i, element));
    TRY(expect_shape("reducer parameter", region->parameters, count + i, element));
    TRY(expect_shape("reducer result", region->results, i, element));
  }
  return NULL;
}

Status *expect_comparator(const Op *op, const Region *region, int count) {
  TRY(expect_count("comparator parameters", region->parameter_count, 2 * count));
  TRY(expect_count("comparator results", region->result_count, 1));
  for (int i = 0; i < 2 * count; i++) {
    Shape element = scalar_shape(operand_shape(op, i / 2).type);
    TRY(expect_shape("comparator parameter", region->parameters, i, element));
  }
  return expect_shape("comparator result", region->results, 0, scalar_shape(TYPE_PRED));
}

static Status *expect_window_number(const char *what, int64_t number, int64_t least) {
  REQUIRE(number >= least && number <= WINDOW_LIMIT,
          "a %s of %" PRId64 " is outside %" PRId64 " to %" PRId64, what, number, least,
          WINDOW_LIMIT);
  return NULL;
}

Status *count_windows(WindowDimension window, int64_t size, int64_t *count) {
  TRY(expect_window_number("window size", window.size, 1));
  TRY(expect_window_number("window stride", window.stride, 1));
  TRY(expect_window_number("window dilation", window.window_dilation, 1));
  TRY(expect_window_number("base dilation", window.base_dilation, 1));
  TRY(expect_window_number("padding", window.padding_low, -WINDOW_LIMIT));
  TRY(expect_window_number("padding", window.padding_high, -WINDOW_LIMIT));
  REQUIRE(size <= SHAPE_MAX_ELEMENTS / window.base_dilation,
          "a dimension of %" PRId64 " is too large to dilate by %" PRId64, size,
          window.base_dilation);
  int64_t dilated = size ? (size - 1) * window.base_dilation + 1 : 0;
  int64_t padded = window.padding_low + dilated + window.padding_high;
  int64_t extent = (window.size - 1) * window.window_dilation + 1;
  *count = extent > padded ? 0 : (padded - extent) / window.stride + 1;
  return NULL;
}
