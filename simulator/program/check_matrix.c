// Checks of products, transforms and factorisations.
#include "base/arithmetic.h"
#include "simulator/program/check.h"

static Status *expect_precisions(const Precision precision[2]) {
  for (int i = 0; i < 2; i++) {
    REQUIRE((unsigned)precision[i] <= PRECISION_HIGHEST, "%d is not a precision", precision[i]);
  }
  return NULL;
}

// Two lists pair dimensions of equal size in the two operands. Claims them in `taken`.
static Status *pair_dimensions(const Op *op, const char *what, Ints left, Ints right,
                               DimensionSet taken[2]) {
  Shape lhs = operand_shape(op, 0);
  Shape rhs = operand_shape(op, 1);
  REQUIRE(left.count == right.count, "the operands differ in their number of %s", what);
  TRY(claim_dimensions(what, left, lhs.rank, &taken[0]));
  TRY(claim_dimensions(what, right, rhs.rank, &taken[1]));
  for (int i = 0; i < left.count; i++) {
    REQUIRE(lhs.dims[left.at[i]] == rhs.dims[right.at[i]],
            "%s %" PRId64 " and %" PRId64 " differ in size", what, left.at[i], right.at[i]);
  }
  return NULL;
}

Status *check_dot(const Op *op) {
  const Dot *dot = &op->attributes.dot;
  TRY(expect_results_and_regions(op, 1, 0));
  TRY(expect_precisions(dot->precision));
  REQUIRE((unsigned)dot->algorithm < DOT_ALGORITHM_COUNT, "%d is not an algorithm", dot->algorithm);
  DimensionSet taken[2] = {0};
  TRY(pair_dimensions(op, "batching dimensions", dot->lhs_batch, dot->rhs_batch, taken));
  TRY(pair_dimensions(op, "contracting dimensions", dot->lhs_contracting, dot->rhs_contracting,
                      taken));
  Dims dims = {0};
  for (int i = 0; i < dot->lhs_batch.count; i++) {
    dims.at[dims.rank++] = operand_shape(op, 0).dims[dot->lhs_batch.at[i]];
  }
  dims_append_others(&dims, operand_shape(op, 0), taken[0]);
  dims_append_others(&dims, operand_shape(op, 1), taken[1]);
  return expect_result(op, 0, dims_shape(result_shape(op, 0).type, &dims));
}

static Status *expect_layout(const char *what, const ConvolutionLayout *layout, Shape shape,
                             int spatial_count) {
  TRY(expect_count(what, shape.rank, spatial_count + 2));
  TRY(expect_count("spatial dimensions", layout->spatial.count, spatial_count));
  DimensionSet taken = 0;
  const int64_t others[] = {layout->batch, layout->feature};
  TRY(claim_dimensions(what, (Ints){others, 2}, shape.rank, &taken));
  return claim_dimensions(what, layout->spatial, shape.rank, &taken);
}

static Status *expect_groups(const Convolution *convolution, Shape input, Shape kernel) {
  int64_t feature_groups = convolution->feature_group_count;
  int64_t batch_groups = convolution->batch_group_count;
  REQUIRE(feature_groups > 0 && batch_groups > 0, "group counts must be positive");
  REQUIRE(feature_groups == 1 || batch_groups == 1, "it cannot group both features and batches");
  int64_t groups = feature_groups * batch_groups;
  REQUIRE(groups <= WINDOW_LIMIT, "%" PRId64 " groups are too many", groups);
  int64_t features = input.dims[convolution->input.feature];
  REQUIRE(features % feature_groups == 0 &&
              features / feature_groups == kernel.dims[convolution->kernel.feature],
          "the input does not have the kernel's features for each of %" PRId64 " groups",
          feature_groups);
  REQUIRE(input.dims[convolution->input.batch] % batch_groups == 0,
          "the batch does not split into %" PRId64 " groups", batch_groups);
  REQUIRE(kernel.dims[convolution->kernel.batch] % groups == 0,
          "the output features do not split into %" PRId64 " groups", groups);
  return NULL;
}

Status *check_convolution(const Op *op) {
  const Convolution *convolution = &op->attributes.convolution;
  TRY(expect_results_and_regions(op, 1, 0));
  TRY(expect_precisions(convolution->precision));
  Shape input = operand_shape(op, 0);
  Shape kernel = operand_shape(op, 1);
  Shape output = result_shape(op, 0);
  Window window = convolution->window;
  TRY(expect_layout("input dimensions", &convolution->input, input, window.count));
  TRY(expect_layout("kernel dimensions", &convolution->kernel, kernel, window.count));
  TRY(expect_layout("output dimensions", &convolution->output, output, window.count));
  TRY(expect_groups(convolution, input, kernel));
  Dims dims = dims_of(output);
  dims.at[convolution->output.batch] =
      input.dims[convolution->input.batch] / convolution->batch_group_count;
  dims.at[convolution->output.feature] = kernel.dims[convolution->kernel.batch];
  for (int i = 0; i < window.count; i++) {
    REQUIRE(window.at[i].size == kernel.dims[convolution->kernel.spatial.at[i]],
            "the window and the kernel differ in spatial dimension %d", i);
    TRY(count_windows(window.at[i], input.dims[convolution->input.spatial.at[i]],
                      &dims.at[convolution->output.spatial.at[i]]));
  }
  return expect_result(op, 0, dims_shape(output.type, &dims));
}

Status *check_fft(const Op *op) {
  const Fft *fft = &op->attributes.fft;
  TRY(expect_results_and_regions(op, 1, 0));
  REQUIRE((unsigned)fft->kind <= FFT_INVERSE_REAL, "%d is not a kind of transform", fft->kind);
  bool from_spectrum = fft->kind == FFT_INVERSE_REAL;
  bool real = from_spectrum || fft->kind == FFT_REAL;
  Shape signal = from_spectrum ? result_shape(op, 0) : operand_shape(op, 0);
  Shape spectrum = from_spectrum ? operand_shape(op, 0) : result_shape(op, 0);
  int count = fft->lengths.count;
  REQUIRE(count >= 1 && count <= 3 && count <= signal.rank,
          "it cannot transform %d dimensions of this array", count);
  for (int i = 0; i < count; i++) {
    REQUIRE(fft->lengths.at[i] == signal.dims[signal.rank - count + i],
            "fft_length is not the last dimensions of %s", SHAPE_TEXT(signal));
  }
  REQUIRE(type_is(spectrum.type, CLASS_COMPLEX) &&
              signal.type == (real ? type_real_part(spectrum.type) : spectrum.type),
          "the types do not suit this kind of transform");
  Dims dims = dims_of(signal);
  int64_t *last = &dims.at[dims.rank - 1];
  if (real && *last > 0) *last = *last / 2 + 1;
  Shape expected = dims_shape(spectrum.type, &dims);
  return from_spectrum ? expect_operand(op, 0, expected) : expect_result(op, 0, expected);
}

static Status *expect_matrices(Shape shape) {
  REQUIRE(shape.rank >= 2, "%s is not a matrix or a batch of them", SHAPE_TEXT(shape));
  return NULL;
}

static int64_t rows(Shape matrices) {
  return matrices.dims[matrices.rank - 2];
}

static int64_t columns(Shape matrices) {
  return matrices.dims[matrices.rank - 1];
}

static Status *expect_square(Shape shape) {
  TRY(expect_matrices(shape));
  REQUIRE(rows(shape) == columns(shape), "%s is not square", SHAPE_TEXT(shape));
  return NULL;
}

// A vector of `length` for each matrix of a batch.
static Dims vectors(Shape matrices, int64_t length) {
  Dims dims = dims_of(matrices);
  dims.at[--dims.rank - 1] = length;
  return dims;
}

// Result `index` is a vector of `type` and `length` for each matrix of the first operand.
static Status *expect_vectors(const Op *op, int index, ElementType type, int64_t length) {
  Dims dims = vectors(operand_shape(op, 0), length);
  return expect_result(op, index, dims_shape(type, &dims));
}

// There are `result_count` results, of which the first is like the matrices that are factored.
static Status *expect_factors(const Op *op, int result_count) {
  TRY(expect_results_and_regions(op, result_count, 0));
  TRY(expect_matrices(operand_shape(op, 0)));
  return expect_result(op, 0, operand_shape(op, 0));
}

Status *check_cholesky(const Op *op) {
  TRY(expect_factors(op, 1));
  return expect_square(operand_shape(op, 0));
}

Status *check_triangular_solve(const Op *op) {
  const Triangle *triangle = &op->attributes.triangle;
  REQUIRE(triangle->transpose >= TRANSPOSE_NONE && triangle->transpose <= TRANSPOSE_ADJOINT,
          "%d is not a kind of transpose", triangle->transpose);
  Shape a = operand_shape(op, 0);
  Shape b = operand_shape(op, 1);
  TRY(expect_square(a));
  TRY(expect_count("dimensions of b", b.rank, a.rank));
  Dims dims = dims_of(a);
  int unconstrained = a.rank - (triangle->left_side ? 1 : 2);
  dims.at[unconstrained] = b.dims[unconstrained];
  TRY(expect_operand(op, 1, dims_shape(a.type, &dims)));
  return expect_only_result(op, b);
}

Status *check_qr(const Op *op) {
  TRY(expect_factors(op, 2));
  Shape a = operand_shape(op, 0);
  return expect_vectors(op, 1, a.type, min_i64(rows(a), columns(a)));
}

Status *check_householder_product(const Op *op) {
  TRY(expect_factors(op, 1));
  Shape a = operand_shape(op, 0);
  Shape tau = operand_shape(op, 1);
  TRY(expect_count("dimensions of tau", tau.rank, a.rank - 1));
  int64_t reflectors = tau.dims[tau.rank - 1];
  REQUIRE(rows(a) >= columns(a) && columns(a) >= reflectors,
          "it needs at least as many rows as columns, and columns as reflectors");
  Dims dims = vectors(a, reflectors);
  return expect_operand(op, 1, dims_shape(a.type, &dims));
}

Status *check_lu(const Op *op) {
  TRY(expect_factors(op, 3));
  Shape a = operand_shape(op, 0);
  TRY(expect_vectors(op, 1, TYPE_S32, min_i64(rows(a), columns(a))));
  return expect_vectors(op, 2, TYPE_S32, rows(a));
}

Status *check_eigh(const Op *op) {
  TRY(expect_factors(op, 2));
  Shape a = operand_shape(op, 0);
  TRY(expect_square(a));
  return expect_vectors(op, 1, type_real_part(a.type), rows(a));
}
