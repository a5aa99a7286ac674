// Factorisations and solves, checked by multiplying their results back together.
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "base/arithmetic.h"
#include "tests/simulator/kernels/matrix/arrays.h"
#include "tests/support/assertions.h"

enum { MAX_SIDE = 12, BATCH = 2, ROUNDS = 60 };

typedef struct Matrix {
  int rows, columns;
  double complex at[MAX_SIDE][MAX_SIDE];
} Matrix;

static ElementType type_for(int round) {
  return (ElementType[]){TYPE_F32, TYPE_F64, TYPE_C64, TYPE_C128, TYPE_F16}[round % 5];
}

// With elements that every type holds exactly.
static Matrix random_matrix(Random *random, ElementType type, int rows, int columns) {
  Matrix matrix = {rows, columns};
  for (int i = 0; i < rows * columns; i++) {
    double complex *element = &matrix.at[i / columns][i % columns];
    *element = random_between(random, -8, 8) / 8.0;
    if (type_is(type, CLASS_COMPLEX)) *element += I * random_between(random, -8, 8) / 8.0;
  }
  return matrix;
}

static Matrix transposed(Matrix matrix, bool conjugates) {
  Matrix result = {matrix.columns, matrix.rows};
  for (int i = 0; i < MAX_SIDE * MAX_SIDE; i++) {
    double complex element = matrix.at[i / MAX_SIDE][i % MAX_SIDE];
    result.at[i % MAX_SIDE][i / MAX_SIDE] = conjugates ? conj(element) : element;
  }
  return result;
}

static Matrix times(Matrix a, Matrix b) {
  Matrix result = {a.rows, b.columns};
  for (int i = 0; i < a.rows * b.columns; i++) {
    for (int k = 0; k < a.columns; k++) {
      result.at[i / b.columns][i % b.columns] += a.at[i / b.columns][k] * b.at[k][i % b.columns];
    }
  }
  return result;
}

static Matrix with_diagonal(Matrix matrix, double value) {
  for (int i = 0; i < MAX_SIDE; i++) {
    matrix.at[i][i] = value;
  }
  return matrix;
}

// Keeps one triangle and the diagonal, and fills the rest.
static Matrix triangle_of(Matrix matrix, bool lower, double filler) {
  for (int i = 0; i < MAX_SIDE; i++) {
    for (int j = 0; j < i; j++) {
      *(lower ? &matrix.at[j][i] : &matrix.at[i][j]) = filler;
    }
  }
  return matrix;
}

static Matrix random_hermitian(Random *random, ElementType type, int n, double diagonal) {
  Matrix matrix = with_diagonal(random_matrix(random, type, n, n), diagonal);
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < i; j++) {
      matrix.at[j][i] = conj(matrix.at[i][j]);
    }
  }
  return matrix;
}

static void assert_close(ElementType type, Matrix actual, Matrix expected) {
  double tolerance = ldexp(64, -type_table[type].mantissa_bits);
  for (int i = 0; i < expected.rows * expected.columns; i++) {
    int row = i / expected.columns, column = i % expected.columns;
    if (cabs(actual.at[row][column] - expected.at[row][column]) <= tolerance) continue;
    cr_assert_fail("%s[%d,%d] at %d,%d", type_name(type), expected.rows, expected.columns, row,
                   column);
  }
}

// An operand or result whose matrix is the last of its batch. A vector is one row.
typedef struct Stacked {
  ElementType type;
  bool is_vector;
  Matrix matrix;
} Stacked;

static Shape shape_of(const Stacked *array) {
  const Matrix *matrix = &array->matrix;
  return array->is_vector ? SHAPE(array->type, BATCH, matrix->columns)
                          : SHAPE(array->type, BATCH, matrix->rows, matrix->columns);
}

static Stacked vector_of(ElementType type, int length) {
  return (Stacked){type, true, {1, length}};
}

// Both lists end with a type of 0. The other matrices of each batch are zero.
static void run_op(OpCode code, Triangle triangle, const Stacked *operands, Stacked *results) {
  Region *function = build_function();
  Value *parameters[3] = {0};
  void *arguments[2], *outputs[3];
  for (int i = 0; operands[i].type; i++) {
    const Matrix *matrix = &operands[i].matrix;
    parameters[i] = build_parameter(function, shape_of(&operands[i]));
    arguments[i] = arena_alloc(test_arena(), shape_bytes(parameters[i]->shape), 1);
    for (int j = 0, count = matrix->rows * matrix->columns; j < count; j++) {
      set_number(operands[i].type, arguments[i], (BATCH - 1) * count + j,
                 matrix->at[j / matrix->columns][j % matrix->columns]);
    }
  }
  Op *op = build_op(function, code, parameters, (OpAttributes){.triangle = triangle});
  for (int i = 0; results[i].type; i++) {
    build_return(function, VALUES(build_result(function, op, shape_of(&results[i]))));
    outputs[i] = arena_alloc(test_arena(), shape_bytes(shape_of(&results[i])), 1);
  }
  ASSERT_OK(run_function(function, NUMERICS_EXACT, (const void *const *)arguments, outputs));
  for (int i = 0; results[i].type; i++) {
    Matrix *matrix = &results[i].matrix;
    for (int j = 0, count = matrix->rows * matrix->columns; j < count; j++) {
      matrix->at[j / matrix->columns][j % matrix->columns] =
          number_at(results[i].type, outputs[i], (BATCH - 1) * count + j);
    }
  }
}

static Matrix cholesky(ElementType type, Matrix matrix, bool lower) {
  Stacked results[] = {{type, .matrix = {matrix.rows, matrix.rows}}, {}};
  run_op(OP_CHOLESKY, (Triangle){.lower = lower}, (Stacked[]){{type, .matrix = matrix}, {}},
         results);
  return results[0].matrix;
}

Test(linear_algebra, cholesky_reads_one_triangle_and_zeroes_the_other) {
  Random random = {1};
  for (int round = 0; round < ROUNDS; round++) {
    ElementType type = type_for(round);
    bool lower = round % 2;
    Matrix a = random_hermitian(&random, type, random_between(&random, 0, MAX_SIDE), 16);
    Matrix factor = cholesky(type, triangle_of(a, lower, NAN), lower);
    Matrix adjoint = transposed(factor, true);
    assert_close(type, factor, triangle_of(factor, lower, 0));
    assert_close(type, lower ? times(factor, adjoint) : times(adjoint, factor), a);
  }
}

Test(linear_algebra, cholesky_is_all_nan_unless_the_matrix_is_positive_definite) {
  for (int round = 0; round < 10; round++) {
    Matrix a = {2, 2, {{1, 0}, {0, round % 2 ? NAN : -1}}};
    Matrix factor = cholesky(type_for(round), a, true);
    for (int i = 0; i < 4; i++) {
      cr_assert(isnan(creal(factor.at[i / 2][i % 2])));
    }
  }
}

Test(linear_algebra, triangular_solve_takes_every_combination_of_options) {
  Random random = {2};
  for (int round = 0; round < 5 * 24; round++) {
    ElementType type = type_for(round);
    Triangle triangle = {.lower = round & 1,
                         .left_side = round & 2,
                         .unit_diagonal = round & 4,
                         .transpose = TRANSPOSE_NONE + round % 3};
    int m = random_between(&random, 0, 5);
    int n = random_between(&random, 0, 5);
    int order = triangle.left_side ? m : n;
    Matrix a = with_diagonal(random_matrix(&random, type, order, order), 2);
    Matrix b = random_matrix(&random, type, m, n);
    Matrix given =
        triangle_of(triangle.unit_diagonal ? with_diagonal(a, NAN) : a, triangle.lower, NAN);
    Stacked x[] = {{type, .matrix = {m, n}}, {}};
    run_op(OP_TRIANGULAR_SOLVE, triangle,
           (Stacked[]){{type, .matrix = given}, {type, .matrix = b}, {}}, x);
    a = triangle_of(triangle.unit_diagonal ? with_diagonal(a, 1) : a, triangle.lower, 0);
    if (triangle.transpose != TRANSPOSE_NONE) {
      a = transposed(a, triangle.transpose == TRANSPOSE_ADJOINT);
    }
    assert_close(type, triangle.left_side ? times(a, x->matrix) : times(x->matrix, a), b);
  }
}

Test(linear_algebra, qr_and_its_reflectors_give_a_unitary_factor) {
  Random random = {3};
  for (int round = 0; round < ROUNDS; round++) {
    ElementType type = type_for(round);
    int m = random_between(&random, 0, MAX_SIDE);
    int n = random_between(&random, 0, MAX_SIDE);
    Matrix a = random_matrix(&random, type, m, n);
    Stacked packed[] = {{type, .matrix = {m, n}}, vector_of(type, min_i64(m, n)), {}};
    run_op(OP_QR, (Triangle){}, (Stacked[]){{type, .matrix = a}, {}}, packed);
    Matrix r = triangle_of(packed[0].matrix, false, 0);
    packed[0].matrix.columns = m;
    Stacked q[] = {{type, .matrix = {m, m}}, {}};
    run_op(OP_HOUSEHOLDER_PRODUCT, (Triangle){}, packed, q);
    assert_close(type, times(q->matrix, r), a);
    assert_close(type, times(transposed(q->matrix, true), q->matrix),
                 with_diagonal((Matrix){m, m}, 1));
  }
}

Test(linear_algebra, lu_gives_swaps_and_the_permutation_that_they_make) {
  Random random = {4};
  for (int round = 0; round < ROUNDS; round++) {
    ElementType type = type_for(round);
    int m = random_between(&random, 0, MAX_SIDE);
    int n = random_between(&random, 0, MAX_SIDE);
    int k = min_i64(m, n);
    Matrix a = random_matrix(&random, type, m, n);
    Stacked lu[] = {{type, .matrix = {m, n}}, vector_of(TYPE_S32, k), vector_of(TYPE_S32, m), {}};
    run_op(OP_LU, (Triangle){}, (Stacked[]){{type, .matrix = a}, {}}, lu);
    int rows[MAX_SIDE];
    for (int i = 0; i < MAX_SIDE; i++) {
      rows[i] = i;
    }
    Matrix permuted = {m, n};
    for (int i = 0; i < m; i++) {
      int other = i < k ? (int)creal(lu[1].matrix.at[0][i]) : i;
      int row = rows[other];
      rows[other] = rows[i];
      cr_assert_eq(creal(lu[2].matrix.at[0][i]), row);
      memcpy(permuted.at[i], a.at[row], sizeof a.at[row]);
    }
    Matrix lower = with_diagonal(triangle_of(lu->matrix, true, 0), 1);
    lower.columns = k;
    assert_close(type, times(lower, triangle_of(lu->matrix, false, 0)), permuted);
  }
}

static void eigh(ElementType type, Triangle triangle, Matrix a, Stacked results[3]) {
  results[0] = (Stacked){type, .matrix = {a.rows, a.rows}};
  results[1] = vector_of(type_real_part(type), a.rows);
  results[2] = (Stacked){};
  run_op(OP_EIGH, triangle, (Stacked[]){{type, .matrix = a}, {}}, results);
}

Test(linear_algebra, eigh_reads_one_triangle_and_sorts) {
  Random random = {5};
  for (int round = 0; round < ROUNDS; round++) {
    ElementType type = type_for(round);
    int n = random_between(&random, 0, MAX_SIDE);
    Matrix a = random_hermitian(&random, type, n, 0.5);
    Stacked results[3];
    eigh(type, (Triangle){.lower = round % 2}, triangle_of(a, round % 2, NAN), results);
    Matrix values = {n, n};
    for (int i = 0; i < n; i++) {
      values.at[i][i] = results[1].matrix.at[0][i];
      cr_assert(i == 0 || creal(values.at[i - 1][i - 1]) <= creal(values.at[i][i]));
    }
    assert_close(type, times(times(results->matrix, values), transposed(results->matrix, true)), a);
  }
}

Test(linear_algebra, eigh_keeps_padding_last_when_it_need_not_sort) {
  Stacked results[3];
  eigh(TYPE_C64, (Triangle){.lower = true, .unsorted = true},
       (Matrix){4, 4, {{2}, {1, 2}, {0}, {0, 0, 0, -5}}}, results);
  assert_close(TYPE_C64, results[1].matrix, (Matrix){1, 4, {{1, 3, 0, -5}}});
  cr_assert(results->matrix.at[2][2] == 1 && results->matrix.at[3][3] == 1);
}

Test(linear_algebra, returns_from_infinities_and_nans, .timeout = 60) {
  Random random = {6};
  for (int round = 0; round < ROUNDS; round++) {
    ElementType type = type_for(round);
    int n = random_between(&random, 2, MAX_SIDE);
    Matrix a = random_hermitian(&random, type, n, 1);
    for (int i = random_between(&random, 0, n - 1); i < n; i++) {
      a.at[i][0] = round % 2 ? NAN : INFINITY;
    }
    Stacked operands[] = {{type, .matrix = a}, {}};
    Stacked results[4] = {operands[0], vector_of(TYPE_S32, n), vector_of(TYPE_S32, n)};
    run_op(OP_LU, (Triangle){}, operands, results);
    unsigned seen = 0;
    for (int i = 0; i < n; i++) {
      seen |= 1U << (int)creal(results[2].matrix.at[0][i]);
    }
    cr_assert_eq(seen, (1U << n) - 1);
    eigh(type, (Triangle){.lower = true}, a, results);
    cr_assert(isnan(creal(results[1].matrix.at[0][0])));
    results[1] = vector_of(type, n);
    run_op(OP_QR, (Triangle){}, operands, results);
    cr_assert(!isfinite(cabs(results->matrix.at[0][0])));
  }
}

enum { SOLVED_SIDE = 96 };

typedef struct Solver {
  const Plan *plan;
  double scale;
  bool right;
} Solver;

// Solves (scale * identity) x = itself, again and again.
static void *solve_repeatedly(void *argument) {
  Solver *solver = argument;
  double a[SOLVED_SIDE][SOLVED_SIDE] = {0}, x[SOLVED_SIDE][SOLVED_SIDE];
  for (int i = 0; i < SOLVED_SIDE; i++) {
    a[i][i] = solver->scale;
  }
  PlanRun run = {.arguments = (const void *[]){a}, .results = (void *[]){x}};
  for (int round = 0; round < 300; round++) {
    ASSERT_OK(plan_run(solver->plan, &run));
    for (int i = 0; i < SOLVED_SIDE; i++) {
      solver->right &= x[i][i] == 1;
    }
  }
  return NULL;
}

Test(linear_algebra, runs_on_several_threads_at_once) {
  Region *function = build_function();
  Value *a = build_parameter(function, SHAPE(TYPE_F64, SOLVED_SIDE, SOLVED_SIDE));
  Triangle triangle = {.left_side = true, .transpose = TRANSPOSE_NONE};
  build_return(function, VALUES(build(function, OP_TRIANGULAR_SOLVE, a->shape, VALUES(a, a),
                                      (OpAttributes){.triangle = triangle})));
  Plan *plan;
  ASSERT_OK(plan_create(build_program(function), (PlanOptions){.replica_count = 1}, &plan));
  Solver solvers[4];
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) {
    solvers[i] = (Solver){plan, 1 << i, true};
    cr_assert_eq(pthread_create(&threads[i], NULL, solve_repeatedly, &solvers[i]), 0);
  }
  for (int i = 0; i < 4; i++) {
    pthread_join(threads[i], NULL);
    cr_assert(solvers[i].right);
  }
  plan_free(plan);
}
