// Checks of the ops that make arrays or rearrange their elements.
#include "base/arithmetic.h"
#include "simulator/program/check.h"

static Status *expect_one_array(const Op *op) {
  TRY(expect_results_and_regions(op, 1, 0));
  REQUIRE(result_shape(op, 0).type != TYPE_TOKEN, "it cannot make a token");
  return NULL;
}

Status *check_constant(const Op *op) {
  TRY(expect_one_array(op));
  REQUIRE(op->attributes.literal.data || shape_elements(result_shape(op, 0)) == 0,
          "it has no value");
  return NULL;
}

Status *check_iota(const Op *op) {
  TRY(expect_one_array(op));
  return expect_dimension("iota_dimension", op->attributes.dimension, result_shape(op, 0).rank);
}

// The op has one result, of the first operand's type.
static Status *expect_same_type(const Op *op) {
  TRY(expect_results_and_regions(op, 1, 0));
  return expect_result(op, 0, shape_with_type(result_shape(op, 0), operand_shape(op, 0).type));
}

Status *check_broadcast(const Op *op) {
  TRY(expect_same_type(op));
  Shape operand = operand_shape(op, 0);
  Shape result = result_shape(op, 0);
  Ints dimensions = op->attributes.dimensions;
  TRY(expect_count("broadcast_dimensions", dimensions.count, operand.rank));
  TRY(claim_dimensions("broadcast_dimensions", dimensions, result.rank, &(DimensionSet){0}));
  for (int i = 0; i < operand.rank; i++) {
    REQUIRE(operand.dims[i] == 1 || operand.dims[i] == result.dims[dimensions.at[i]],
            "dimension %d of the operand does not fit dimension %" PRId64 " of the result", i,
            dimensions.at[i]);
  }
  return NULL;
}

Status *check_reshape(const Op *op) {
  TRY(expect_same_type(op));
  REQUIRE(shape_elements(operand_shape(op, 0)) == shape_elements(result_shape(op, 0)),
          "the number of elements changes");
  return NULL;
}

Status *check_reverse(const Op *op) {
  Shape shape = operand_shape(op, 0);
  TRY(claim_dimensions("dimensions", op->attributes.dimensions, shape.rank, &(DimensionSet){0}));
  return expect_only_result(op, shape);
}

Status *check_transpose(const Op *op) {
  Shape operand = operand_shape(op, 0);
  Ints permutation = op->attributes.dimensions;
  TRY(expect_count("dimensions in the permutation", permutation.count, operand.rank));
  TRY(claim_dimensions("permutation", permutation, operand.rank, &(DimensionSet){0}));
  Dims dims = dims_of(operand);
  for (int i = 0; i < operand.rank; i++) {
    dims.at[i] = operand.dims[permutation.at[i]];
  }
  return expect_only_result(op, dims_shape(operand.type, &dims));
}

Status *check_slice(const Op *op) {
  Shape operand = operand_shape(op, 0);
  const Slice *slice = &op->attributes.slice;
  TRY(expect_count("start_indices", slice->starts.count, operand.rank));
  TRY(expect_count("limit_indices", slice->limits.count, operand.rank));
  TRY(expect_count("strides", slice->strides.count, operand.rank));
  Dims dims = dims_of(operand);
  for (int i = 0; i < operand.rank; i++) {
    int64_t start = slice->starts.at[i];
    int64_t limit = slice->limits.at[i];
    int64_t stride = slice->strides.at[i];
    REQUIRE(start >= 0 && start <= limit && limit <= operand.dims[i] && stride > 0,
            "[%" PRId64 ":%" PRId64 ":%" PRId64 "] is not a slice of dimension %d", start, limit,
            stride, i);
    dims.at[i] = divide_up(limit - start, stride);
  }
  return expect_only_result(op, dims_shape(operand.type, &dims));
}

Status *check_pad(const Op *op) {
  Shape operand = operand_shape(op, 0);
  const Padding *pad = &op->attributes.pad;
  TRY(expect_operand(op, 1, scalar_shape(operand.type)));
  TRY(expect_count("low paddings", pad->low.count, operand.rank));
  TRY(expect_count("high paddings", pad->high.count, operand.rank));
  TRY(expect_count("interior paddings", pad->interior.count, operand.rank));
  Dims dims = dims_of(operand);
  for (int i = 0; i < operand.rank; i++) {
    int64_t interior = pad->interior.at[i];
    REQUIRE(interior >= 0 && interior < WINDOW_LIMIT, "%" PRId64 " is no interior padding",
            interior);
    // Padding is what a window of one element sees.
    WindowDimension window = {.size = 1,
                              .stride = 1,
                              .padding_low = pad->low.at[i],
                              .padding_high = pad->high.at[i],
                              .window_dilation = 1,
                              .base_dilation = interior + 1};
    TRY(count_windows(window, operand.dims[i], &dims.at[i]));
    int64_t inner = operand.dims[i] + max_i64(operand.dims[i] - 1, 0) * interior;
    REQUIRE(window.padding_low + inner + window.padding_high >= 0,
            "padding takes more from dimension %d than it has", i);
  }
  return expect_only_result(op, dims_shape(operand.type, &dims));
}

Status *check_concatenate(const Op *op) {
  REQUIRE(op->operand_count > 0, "it has no operands");
  Shape first = operand_shape(op, 0);
  int64_t dimension = op->attributes.dimension;
  TRY(expect_dimension("dimension", dimension, first.rank));
  Dims dims = dims_of(first);
  int64_t total = 0;
  for (int i = 0; i < op->operand_count; i++) {
    Shape operand = operand_shape(op, i);
    if (operand.rank == first.rank) dims.at[dimension] = operand.dims[dimension];
    TRY(expect_operand(op, i, dims_shape(first.type, &dims)));
    total += dims.at[dimension];
    REQUIRE(total <= SHAPE_MAX_ELEMENTS, "the result is too large");
  }
  dims.at[dimension] = total;
  return expect_only_result(op, dims_shape(first.type, &dims));
}

Status *check_bitcast(const Op *op) {
  TRY(expect_results_and_regions(op, 1, 0));
  Shape operand = operand_shape(op, 0);
  Shape result = result_shape(op, 0);
  bool narrows = type_table[operand.type].bits > type_table[result.type].bits;
  Shape wide = narrows ? operand : result;
  Shape narrow = narrows ? result : operand;
  int wide_bits = type_table[wide.type].bits;
  int narrow_bits = type_table[narrow.type].bits;
  REQUIRE(wide_bits > narrow_bits && wide_bits % narrow_bits == 0,
          "one type must be several times as wide as the other");
  REQUIRE(type_is(wide.type, CLASS_COMPLEX) == type_is(narrow.type, CLASS_COMPLEX),
          "only one of the types is complex");
  Dims dims = dims_of(wide);
  dims.at[dims.rank++] = wide_bits / narrow_bits;
  Shape expected = dims_shape(narrow.type, &dims);
  return narrows ? expect_result(op, 0, expected) : expect_operand(op, 0, expected);
}

// `part` fits in the first operand, at the start indices that begin with operand `first_index`.
static Status *expect_dynamic_window(const Op *op, Shape part, int first_index) {
  Shape whole = operand_shape(op, 0);
  TRY(expect_count("start indices", op->operand_count - first_index, whole.rank));
  REQUIRE(part.type == whole.type && part.rank == whole.rank,
          "the slice and the array differ in type or rank");
  for (int i = 0; i < whole.rank; i++) {
    ElementType type = operand_shape(op, first_index).type;
    REQUIRE(type_is(type, CLASS_INTEGER), "start indices must be integers");
    TRY(expect_operand(op, first_index + i, scalar_shape(type)));
    REQUIRE(part.dims[i] <= whole.dims[i], "the slice is larger than dimension %d", i);
  }
  return NULL;
}

Status *check_dynamic_slice(const Op *op) {
  REQUIRE(op->operand_count >= 1, "it has no operands");
  TRY(expect_results_and_regions(op, 1, 0));
  return expect_dynamic_window(op, result_shape(op, 0), 1);
}

Status *check_dynamic_update_slice(const Op *op) {
  REQUIRE(op->operand_count >= 2, "it needs an array and an update");
  TRY(expect_dynamic_window(op, operand_shape(op, 1), 2));
  return expect_only_result(op, operand_shape(op, 0));
}

Status *check_rng(const Op *op) {
  TRY(expect_same_type(op));
  ElementType type = operand_shape(op, 0).type;
  TRY(expect_operand(op, 0, scalar_shape(type)));
  TRY(expect_operand(op, 1, scalar_shape(type)));
  Distribution distribution = op->attributes.distribution;
  REQUIRE(distribution == DISTRIBUTION_UNIFORM || distribution == DISTRIBUTION_NORMAL,
          "%d is not a distribution", distribution);
  REQUIRE(distribution == DISTRIBUTION_UNIFORM ? !type_is(type, CLASS_COMPLEX)
                                               : type_is(type, CLASS_FLOAT),
          "the distribution is not defined for %s", type_name(type));
  return NULL;
}

Status *check_rng_bit_generator(const Op *op) {
  TRY(expect_results_and_regions(op, 2, 0));
  RngAlgorithm algorithm = op->attributes.rng_algorithm;
  REQUIRE((unsigned)algorithm <= RNG_PHILOX, "%d is not an algorithm", algorithm);
  Shape state = operand_shape(op, 0);
  REQUIRE(state.type == TYPE_U64 && state.rank == 1 && (state.dims[0] == 2 || state.dims[0] == 3),
          "the state must be u64[2] or u64[3]");
  REQUIRE(type_is(result_shape(op, 1).type, CLASS_INTEGER | CLASS_FLOAT),
          "the output must be of integers or floats");
  return expect_result(op, 0, state);
}
