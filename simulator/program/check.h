// What the checks of all op families share.
//
// A check may assume that the op's values have valid shapes, that its regions have been checked,
// and that it meets the `operands` and `types` columns of ops.def. Its caller names the op.
#pragma once

#include <inttypes.h>

#include "simulator/program/ir.h"

// No window size, stride, dilation or padding is further from 0, which keeps sums and products of
// them in range.
#define WINDOW_LIMIT INT64_C(0x7FFFFFFF)

// Fails the calling function, with a printf-style message, unless `condition` holds.
#define REQUIRE(condition, ...)                                                \
  do {                                                                         \
    if (!(condition)) return status_new(STATUS_INVALID_ARGUMENT, __VA_ARGS__); \
  } while (0)

// Dimensions that are being inferred. There is room for those of two arrays.
typedef struct Dims {
  int64_t at[2 * SHAPE_MAX_RANK];
  int rank;
} Dims;

Dims dims_of(Shape shape);

// Borrows from `dims`.
static inline Shape dims_shape(ElementType type, const Dims *dims) {
  return (Shape){.type = type, .rank = dims->rank, .dims = dims->at};
}

static inline Shape shape_with_type(Shape shape, ElementType type) {
  return (Shape){.type = type, .rank = shape.rank, .dims = shape.dims};
}

static inline Shape scalar_shape(ElementType type) {
  return (Shape){.type = type};
}

static inline Shape operand_shape(const Op *op, int index) {
  return op->operands[index]->shape;
}

static inline Shape result_shape(const Op *op, int index) {
  return op->results[index]->shape;
}

// A bit for each dimension of an array.
typedef uint64_t DimensionSet;

static inline bool set_has(DimensionSet set, int64_t dimension) {
  return set >> dimension & 1;
}

// Appends the sizes of the dimensions of `shape` that are not in `taken`.
void dims_append_others(Dims *dims, Shape shape, DimensionSet taken);

// In all of these, `what` names the thing for a message.

MUST_USE Status *expect_count(const char *what, int count, int expected);
MUST_USE Status *expect_results_and_regions(const Op *op, int result_count, int region_count);
MUST_USE Status *expect_operand(const Op *op, int index, Shape expected);
MUST_USE Status *expect_result(const Op *op, int index, Shape expected);

// The op has this one result, and no region.
MUST_USE Status *expect_only_result(const Op *op, Shape expected);

// The first `count` of `values` have the shapes of `expected`.
MUST_USE Status *expect_shapes(const char *what, Value *const *values, Value *const *expected,
                               int count);

MUST_USE Status *expect_dimension(const char *what, int64_t dimension, int rank);

// Adds `dimensions` to `taken`. Each is below `rank`, and not in the set yet.
MUST_USE Status *claim_dimensions(const char *what, Ints dimensions, int rank, DimensionSet *taken);

// The region takes an element of each of the first `count` operands twice over, and gives one.
MUST_USE Status *expect_reducer(const Op *op, const Region *region, int count);

// The region takes two elements of each of the first `count` operands in turn, and gives a pred.
MUST_USE Status *expect_comparator(const Op *op, const Region *region, int count);

// How many places a window has along a dimension of `size`.
MUST_USE Status *count_windows(WindowDimension window, int64_t size, int64_t *count);

#define OP(code, stablehlo, hlo, attributes, operands, types, check, ...) \
  MUST_USE Status *check_##check(const Op *op);
#include "simulator/program/ops.def"
#undef OP
