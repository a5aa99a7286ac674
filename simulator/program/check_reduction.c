// Checks of the ops that combine or order the elements of arrays.
#include "simulator/program/check.h"

// The first `count` operands have the same dimensions.
static Status *expect_arrays(const Op *op, int count) {
  REQUIRE(count > 0, "it has no operands");
  for (int i = 1; i < count; i++) {
    TRY(expect_operand(op, i, shape_with_type(operand_shape(op, 0), operand_shape(op, i).type)));
  }
  return NULL;
}

// The operands are arrays and then an initial value for each. There is one region, and a result
// for each array.
static Status *expect_arrays_and_initial_values(const Op *op) {
  int count = op->operand_count / 2;
  REQUIRE(op->operand_count % 2 == 0, "it needs an initial value for each array");
  TRY(expect_arrays(op, count));
  for (int i = 0; i < count; i++) {
    TRY(expect_operand(op, count + i, scalar_shape(operand_shape(op, i).type)));
  }
  return expect_results_and_regions(op, count, 1);
}

// Each result has `dims`, and the type of the operand in its place.
static Status *expect_results(const Op *op, const Dims *dims) {
  for (int i = 0; i < op->result_count; i++) {
    TRY(expect_result(op, i, dims_shape(operand_shape(op, i).type, dims)));
  }
  return NULL;
}

Status *check_map(const Op *op) {
  TRY(expect_arrays(op, op->operand_count));
  TRY(expect_results_and_regions(op, 1, 1));
  const Region *region = op->regions[0];
  TRY(expect_count("region parameters", region->parameter_count, op->operand_count));
  TRY(expect_count("region results", region->result_count, 1));
  for (int i = 0; i < op->operand_count; i++) {
    REQUIRE(shape_equal(region->parameters[i]->shape, scalar_shape(operand_shape(op, i).type)),
            "region parameter %d is not an element of its operand", i);
  }
  Shape element = region->results[0]->shape;
  REQUIRE(element.rank == 0, "the region must give a scalar");
  return expect_result(op, 0, shape_with_type(operand_shape(op, 0), element.type));
}

Status *check_reduce(const Op *op) {
  TRY(expect_arrays_and_initial_values(op));
  Shape operand = operand_shape(op, 0);
  DimensionSet reduced = 0;
  TRY(claim_dimensions("dimensions", op->attributes.dimensions, operand.rank, &reduced));
  Dims dims = {0};
  dims_append_others(&dims, operand, reduced);
  TRY(expect_results(op, &dims));
  return expect_reducer(op, op->regions[0], op->result_count);
}

// How many places the op's window has along each dimension of its first operand.
static Status *slide_window(const Op *op, Dims *dims) {
  Shape operand = operand_shape(op, 0);
  Window window = op->attributes.window;
  TRY(expect_count("window dimensions", window.count, operand.rank));
  dims->rank = operand.rank;
  int64_t elements = 1;
  for (int i = 0; i < window.count; i++) {
    TRY(count_windows(window.at[i], operand.dims[i], &dims->at[i]));
    REQUIRE(window.at[i].size <= SHAPE_MAX_ELEMENTS / elements, "the window is too large");
    elements *= window.at[i].size;
  }
  return NULL;
}

Status *check_reduce_window(const Op *op) {
  TRY(expect_arrays_and_initial_values(op));
  Dims dims = {0};
  TRY(slide_window(op, &dims));
  TRY(expect_results(op, &dims));
  return expect_reducer(op, op->regions[0], op->result_count);
}

Status *check_select_and_scatter(const Op *op) {
  TRY(expect_results_and_regions(op, 1, 2));
  Shape operand = operand_shape(op, 0);
  Dims dims = {0};
  TRY(slide_window(op, &dims));
  for (int i = 0; i < operand.rank; i++) {
    const WindowDimension *window = &op->attributes.window.at[i];
    REQUIRE(window->base_dilation == 1 && window->window_dilation == 1, "it takes no dilation");
  }
  TRY(expect_operand(op, 1, dims_shape(operand.type, &dims)));
  TRY(expect_operand(op, 2, scalar_shape(operand.type)));
  TRY(expect_result(op, 0, operand));
  TRY(expect_comparator(op, op->regions[0], 1));
  return expect_reducer(op, op->regions[1], 1);
}

Status *check_sort(const Op *op) {
  TRY(expect_arrays(op, op->operand_count));
  TRY(expect_results_and_regions(op, op->operand_count, 1));
  TRY(expect_dimension("dimension", op->attributes.dimension, operand_shape(op, 0).rank));
  TRY(expect_shapes("result", op->results, op->operands, op->result_count));
  return expect_comparator(op, op->regions[0], op->operand_count);
}

// The dimensions of the first operand, with as much of `dimension` as the first result has.
static Status *keep_first(const Op *op, int64_t dimension, Dims *dims) {
  Shape operand = operand_shape(op, 0);
  Shape result = result_shape(op, 0);
  TRY(expect_dimension("dimension", dimension, operand.rank));
  TRY(expect_count("result dimensions", result.rank, operand.rank));
  REQUIRE(result.dims[dimension] <= operand.dims[dimension], "k is larger than dimension %" PRId64,
          dimension);
  *dims = dims_of(operand);
  dims->at[dimension] = result.dims[dimension];
  return NULL;
}

Status *check_approx_top_k(const Op *op) {
  TRY(expect_arrays_and_initial_values(op));
  Dims dims = {0};
  TRY(keep_first(op, op->attributes.dimension, &dims));
  TRY(expect_results(op, &dims));
  return expect_comparator(op, op->regions[0], op->result_count);
}

Status *check_top_k(const Op *op) {
  TRY(expect_results_and_regions(op, 2, 0));
  Shape operand = operand_shape(op, 0);
  REQUIRE(!type_is(operand.type, CLASS_COMPLEX), "complex numbers have no order");
  Dims dims = {0};
  TRY(keep_first(op, operand.rank - 1, &dims));
  REQUIRE(operand.dims[operand.rank - 1] <= INT32_MAX, "the indices do not fit in s32");
  TRY(expect_result(op, 0, dims_shape(operand.type, &dims)));
  return expect_result(op, 1, dims_shape(TYPE_S32, &dims));
}
