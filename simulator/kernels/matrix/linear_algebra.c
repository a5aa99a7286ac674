// Factorisations and triangular solves of one matrix, with XLA's conventions on top of LAPACK's.
//
// LAPACK prints when it is given a bad size, so no routine is called on an empty matrix.
#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

#include "base/arithmetic.h"
#include "simulator/kernels/matrix/lapack.h"

// Calls the one of four LAPACKE routines that takes `type`.
#define LAPACKE_FOR(type, real_name, complex_name, ...)                          \
  ((type) == TYPE_F32   ? LAPACKE_s##real_name(LAPACK_COL_MAJOR, __VA_ARGS__)    \
   : (type) == TYPE_F64 ? LAPACKE_d##real_name(LAPACK_COL_MAJOR, __VA_ARGS__)    \
   : (type) == TYPE_C64 ? LAPACKE_c##complex_name(LAPACK_COL_MAJOR, __VA_ARGS__) \
                        : LAPACKE_z##complex_name(LAPACK_COL_MAJOR, __VA_ARGS__))

// Workspace for each column: enough for the blocked forms of the routines.
enum { BLOCK_SIZE = 32 };

static int parts_of(ElementType type) {
  return type_is(type, CLASS_COMPLEX) ? 2 : 1;
}

static char *element_at(const Problem *problem, int64_t row, int64_t column) {
  return (char *)problem->results[0] + (column * problem->rows + row) * type_bytes(problem->type);
}

static double part_at(const Problem *problem, int64_t row, int64_t column, int part) {
  const void *element = element_at(problem, row, column);
  return type_real_part(problem->type) == TYPE_F32 ? ((const float *)element)[part]
                                                   : ((const double *)element)[part];
}

// Sets `count` real numbers, each as wide as a part of the problem's type.
static void fill(const Problem *problem, void *reals, int64_t count, double value) {
  for (int64_t i = 0; i < count; i++) {
    if (type_real_part(problem->type) == TYPE_F32) {
      ((float *)reals)[i] = (float)value;
    } else {
      ((double *)reals)[i] = value;
    }
  }
}

static void fill_matrix_with_nans(const Problem *problem) {
  int64_t count = (int64_t)problem->rows * problem->columns * parts_of(problem->type);
  fill(problem, problem->results[0], count, NAN);
}

static char named_triangle(const Problem *problem) {
  return problem->op->attributes.triangle.lower ? 'L' : 'U';
}

static void clear_other_triangle(const Problem *problem) {
  bool lower = problem->op->attributes.triangle.lower;
  for (int column = 0; column < problem->columns; column++) {
    int count = lower ? column : problem->rows - 1 - column;
    memset(element_at(problem, lower ? 0 : column + 1, column), 0,
           count * type_bytes(problem->type));
  }
}

static void solve_cholesky(const Problem *problem) {
  int n = problem->rows;
  bool failed = LAPACKE_FOR(problem->type, potrf_work, potrf_work, named_triangle(problem), n,
                            problem->results[0], n) != 0;
  // OpenBLAS takes a NaN for a positive number.
  for (int i = 0; i < n; i++) {
    failed |= isnan(part_at(problem, i, i, 0)) != 0;
  }
  if (failed) {
    fill_matrix_with_nans(problem);
  } else {
    clear_other_triangle(problem);
  }
}

static void solve_triangular(const Problem *problem) {
  static const enum CBLAS_TRANSPOSE transposes[] = {
      [TRANSPOSE_NONE] = CblasNoTrans,
      [TRANSPOSE_PLAIN] = CblasTrans,
      [TRANSPOSE_ADJOINT] = CblasConjTrans,
  };
  const Triangle *triangle = &problem->op->attributes.triangle;
  enum CBLAS_SIDE side = triangle->left_side ? CblasLeft : CblasRight;
  enum CBLAS_UPLO half = triangle->lower ? CblasLower : CblasUpper;
  enum CBLAS_TRANSPOSE transpose = transposes[triangle->transpose];
  enum CBLAS_DIAG diagonal = triangle->unit_diagonal ? CblasUnit : CblasNonUnit;
  int m = problem->rows;
  int n = problem->columns;
  int order = triangle->left_side ? m : n;
  const void *a = problem->other_operand;
  void *b = problem->results[0];
  if (problem->type == TYPE_F32) {
    cblas_strsm(CblasColMajor, side, half, transpose, diagonal, m, n, 1, a, order, b, m);
  } else if (problem->type == TYPE_F64) {
    cblas_dtrsm(CblasColMajor, side, half, transpose, diagonal, m, n, 1, a, order, b, m);
  } else if (problem->type == TYPE_C64) {
    cblas_ctrsm(CblasColMajor, side, half, transpose, diagonal, m, n, (float[]){1, 0}, a, order, b,
                m);
  } else {
    cblas_ztrsm(CblasColMajor, side, half, transpose, diagonal, m, n, (double[]){1, 0}, a, order, b,
                m);
  }
}

static int reflector_work(const Problem *problem) {
  return (int)min_i64((int64_t)BLOCK_SIZE * problem->columns, INT32_MAX);
}

static size_t reflector_work_bytes(const Problem *problem) {
  return reflector_work(problem) * type_bytes(problem->type);
}

static void solve_qr(const Problem *problem) {
  LAPACKE_FOR(problem->type, geqrf_work, geqrf_work, problem->rows, problem->columns,
              problem->results[0], problem->rows, problem->results[1], problem->work,
              reflector_work(problem));
}

static void solve_householder_product(const Problem *problem) {
  LAPACKE_FOR(problem->type, orgqr_work, ungqr_work, problem->rows, problem->columns,
              problem->tau_count, problem->results[0], problem->rows, problem->other_operand,
              problem->work, reflector_work(problem));
}

static void solve_lu(const Problem *problem) {
  int32_t *swaps = problem->results[1];
  int32_t *permutation = problem->results[2];
  int swap_count = (int)min_i64(problem->rows, problem->columns);
  if (swap_count > 0) {
    LAPACKE_FOR(problem->type, getrf_work, getrf_work, problem->rows, problem->columns,
                problem->results[0], problem->rows, swaps);
  }
  for (int i = 0; i < problem->rows; i++) {
    permutation[i] = i;
  }
  for (int i = 0; i < swap_count; i++) {
    // OpenBLAS's search for a pivot can run off a column of NaNs.
    swaps[i] = (int32_t)clamp_i64(swaps[i] - 1, i, problem->rows - 1);
    int32_t row = permutation[i];
    permutation[i] = permutation[swaps[i]];
    permutation[swaps[i]] = row;
  }
}

// The length of each of the divide-and-conquer routines' three workspaces.
static int eigh_work(int n) {
  return 2 * n * n + (BLOCK_SIZE + 6) * n + 8;
}

static int eigh_integer_work(int n) {
  return 5 * n + 3;
}

static size_t eigh_work_bytes(const Problem *problem) {
  size_t reals =
      (problem->type == type_real_part(problem->type) ? 1 : 3) * (size_t)eigh_work(problem->rows);
  return reals * type_bytes(type_real_part(problem->type)) +
         eigh_integer_work(problem->rows) * sizeof(lapack_int);
}

// Decomposes the leading `n` rows and columns. Returns whether that converged.
static bool decompose_leading(const Problem *problem, int n) {
  char half = named_triangle(problem);
  void *a = problem->results[0];
  void *values = problem->results[1];
  int size = eigh_work(n);
  int integer_size = eigh_integer_work(n);
  void *work = problem->work;
  void *reals = (char *)work + size * type_bytes(problem->type);
  void *integers =
      (char *)reals + (parts_of(problem->type) - 1) * (size * type_bytes(problem->type) / 2);
  switch (problem->type) {
    case TYPE_F32:
      return !LAPACKE_ssyevd_work(LAPACK_COL_MAJOR, 'V', half, n, a, problem->rows, values, work,
                                  size, integers, integer_size);
    case TYPE_F64:
      return !LAPACKE_dsyevd_work(LAPACK_COL_MAJOR, 'V', half, n, a, problem->rows, values, work,
                                  size, integers, integer_size);
    case TYPE_C64:
      return !LAPACKE_cheevd_work(LAPACK_COL_MAJOR, 'V', half, n, a, problem->rows, values, work,
                                  size, reals, size, integers, integer_size);
    default:
      return !LAPACKE_zheevd_work(LAPACK_COL_MAJOR, 'V', half, n, a, problem->rows, values, work,
                                  size, reals, size, integers, integer_size);
  }
}

// Finds how many leading rows and columns hold all that is off the diagonal. Returns false if any
// element is not finite.
static bool survey_matrix(const Problem *problem, int *coupled) {
  *coupled = 0;
  for (int column = 0; column < problem->columns; column++) {
    for (int row = 0; row < problem->rows; row++) {
      for (int part = 0; part < (row == column ? 1 : parts_of(problem->type)); part++) {
        double value = part_at(problem, row, column, part);
        if (!isfinite(value)) return false;
        if (value != 0 && row != column) *coupled = max_i64(*coupled, max_i64(row, column) + 1);
      }
    }
  }
  return true;
}

// A TPU's Jacobi rotations never touch trailing rows that are zero off the diagonal. JAX pads small
// problems with such rows, and expects to find them last if it does not ask for sorting.
static void solve_eigh(const Problem *problem) {
  clear_other_triangle(problem);
  int coupled;
  bool solved = survey_matrix(problem, &coupled);
  if (!problem->op->attributes.triangle.unsorted) coupled = problem->rows;
  if (solved && coupled > 0) solved = decompose_leading(problem, coupled);
  if (!solved) {
    fill_matrix_with_nans(problem);
    fill(problem, problem->results[1], problem->rows, NAN);
    return;
  }
  size_t real_bytes = type_bytes(type_real_part(problem->type));
  for (int i = coupled; i < problem->rows; i++) {
    memcpy((char *)problem->results[1] + i * real_bytes, element_at(problem, i, i), real_bytes);
    memset(element_at(problem, i, i), 0, type_bytes(problem->type));
    fill(problem, element_at(problem, i, i), 1, 1);
  }
}

static Status *prepare(KernelSetup *setup) {
  static const Routine routines[OP_COUNT] = {
      [OP_CHOLESKY] = {.solve = solve_cholesky},
      [OP_TRIANGULAR_SOLVE] = {.solve = solve_triangular,
                               .overwritten_operand = 1,
                               .other_is_matrix = true},
      [OP_QR] = {.solve = solve_qr, .work_bytes = reflector_work_bytes},
      [OP_HOUSEHOLDER_PRODUCT] = {.solve = solve_householder_product,
                                  .work_bytes = reflector_work_bytes},
      [OP_LU] = {.solve = solve_lu},
      [OP_EIGH] = {.solve = solve_eigh, .work_bytes = eigh_work_bytes},
  };
  return lapack_prepare(setup, &routines[setup->op->code]);
}

const Kernel cholesky_kernel = {.prepare = prepare, .run = lapack_run};
const Kernel triangular_solve_kernel = {.prepare = prepare, .run = lapack_run};
const Kernel qr_kernel = {.prepare = prepare, .run = lapack_run};
const Kernel householder_product_kernel = {.prepare = prepare, .run = lapack_run};
const Kernel lu_kernel = {.prepare = prepare, .run = lapack_run};
const Kernel eigh_kernel = {.prepare = prepare, .run = lapack_run};
