// What the planner promises: right answers, with few commands and little memory.
#include "simulator/plan/plan.h"

#include <string.h>

#include "base/clock.h"
#include "base/float_mode.h"
#include "base/thread.h"
#include "tests/simulator/phrases.h"
#include "tests/support/random.h"

TestSuite(plan, .timeout = 120);

static Plan *plan_of(const Program *program) {
  Plan *plan = NULL;
  ASSERT_OK(program_check(program));
  ASSERT_OK(plan_create(program, (PlanOptions){.replica_count = 1}, &plan));
  return plan;
}

static PlanSummary summary_of(const Program *program) {
  Plan *plan = plan_of(program);
  PlanSummary summary = *plan_summary(plan);
  plan_free(plan);
  return summary;
}

Test(plan, a_chain_with_views_constants_and_a_reduction_is_one_command) {
  Region *main = build_function();
  Shape shape = SHAPE(TYPE_S32, 3, 2);
  Value *x = build_parameter(main, SHAPE(TYPE_S32, 2, 3));
  Value *turned = along(main, OP_TRANSPOSE, shape, x, INTS(1, 0));
  Value *six = binary(main, OP_MULTIPLY, splat(main, shape, 2), splat(main, shape, 3));
  Value *shifted = binary(main, OP_ADD, turned, six);
  binary(main, OP_SUBTRACT, x, x);
  Value *square = binary(main, OP_MULTIPLY, shifted, shifted);
  Value *totals = reduce(main, build_combiner(OP_ADD, TYPE_S32), SHAPE(TYPE_S32, 3), square,
                         integer(main, 100), INTS(1));
  build_return(main, VALUES(totals, shifted));

  int32_t sums[3], kept[6];
  ASSERT_OK(run_function(main, NUMERICS_TPU, (const void *[]){(int32_t[]){0, 1, 2, 3, 4, 5}},
                         (void *[]){sums, kept}));
  cr_assert_arr_eq(sums, ((int32_t[]){100 + 36 + 81, 100 + 49 + 100, 100 + 64 + 121}), sizeof sums);
  cr_assert_arr_eq(kept, ((int32_t[]){6, 9, 7, 10, 8, 11}), sizeof kept);
  PlanSummary summary = summary_of(build_program(main));
  cr_assert_eq(summary.command_count, 1);
  cr_assert_eq(summary.temporary_bytes, 0);
}

enum { LENGTH = 1000 };

// for (i = 0; i < LENGTH; i++) x[i] = i
static Program *filling_loop(void) {
  Region *main = build_function();
  Value *x = build_parameter(main, SHAPE(TYPE_S32, LENGTH));
  Value *const *state = VALUES(integer(main, 0), x);
  Region *body = region_like(NULL, state);
  Value *i = body->parameters[0];
  Value *item = build(body, OP_RESHAPE, SHAPE(TYPE_S32, 1), VALUES(i), NO_ATTRIBUTES);
  Value *updated = build(body, OP_DYNAMIC_UPDATE_SLICE, x->shape,
                         VALUES(body->parameters[1], item, i), NO_ATTRIBUTES);
  Op *op = count_to(main, state, LENGTH, build_return(body, VALUES(next_count(body), updated)));
  return build_program(build_return(main, VALUES(op->results[1])));
}

Test(plan, a_loop_updates_its_result_in_place_and_donation_saves_the_last_copy) {
  Program *program = filling_loop();
  PlanSummary copying = summary_of(program);
  cr_assert_lt(copying.temporary_bytes, LENGTH);
  program->parameters[0] = (Port){.donated = true, .aliased_result = 0};
  Plan *plan = plan_of(program);
  cr_assert_eq(plan_summary(plan)->command_count, copying.command_count - 1);
  int32_t x[LENGTH] = {0};
  ASSERT_OK(
      plan_run(plan, &(PlanRun){.arguments = (const void *[]){NULL}, .results = (void *[]){x}}));
  for (int i = 0; i < LENGTH; i++) {
    if (x[i] != i) cr_assert_fail("x[%d] is %d", i, x[i]);
  }
  plan_free(plan);
}

// (a, b, m) = (b, a + b, transpose(m) + bias), where `bias` is computed once, outside.
Test(plan, carried_values_may_swap_and_be_views_of_themselves) {
  Region *main = build_function();
  Shape square = SHAPE(TYPE_S32, 2, 2);
  Value *m = build_parameter(main, square);
  Value *bias = binary(main, OP_MULTIPLY, m, splat(main, square, 10));
  Value *const *state = VALUES(integer(main, 0), integer(main, 0), integer(main, 1), bias, bias);
  Region *body = region_like(NULL, state);
  Value **in = body->parameters;
  Value *turned = along(body, OP_TRANSPOSE, square, in[3], INTS(1, 0));
  build_return(body, VALUES(next_count(body), in[2], binary(body, OP_ADD, in[1], in[2]),
                            binary(body, OP_ADD, turned, in[4]), in[4]));
  Op *op = count_to(main, state, 7, body);
  build_return(main, VALUES(op->results[1], op->results[3], op->results[3], m));

  int32_t fibonacci, sums[2][4], same[4];
  const int32_t input[] = {1, 2, 3, 4};
  ASSERT_OK(run_function(main, NUMERICS_TPU, (const void *[]){input},
                         (void *[]){&fibonacci, sums[0], sums[1], same}));
  cr_assert_eq(fibonacci, 13);
  cr_assert_arr_eq(sums, ((int32_t[]){80, 200, 200, 320, 80, 200, 200, 320}), sizeof sums);
  cr_assert_arr_eq(same, input, sizeof input);
}

Test(plan, a_case_takes_its_last_branch_when_out_of_range_and_may_capture) {
  Region *main = build_function();
  Value *index = build_parameter(main, SHAPE(TYPE_S32));
  Value *doubled = binary(main, OP_ADD, index, index);
  Op *op = build_op(main, OP_CASE, VALUES(index), NO_ATTRIBUTES);
  for (int i = 0; i < 3; i++) {
    Region *branch = region_new(test_arena(), main);
    Value *result = binary(branch, OP_ADD, doubled, integer(branch, 100 * i));
    op_add_region(test_arena(), op, build_return(branch, VALUES(result)));
  }
  build_return(main, VALUES(binary(main, OP_ADD, build_result(main, op, index->shape), doubled)));
  const int32_t cases[][2] = {{0, 0}, {1, 104}, {2, 208}, {3, 212}, {-1, 196}};
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    int32_t result;
    ASSERT_OK(run_function(main, NUMERICS_TPU, (const void *[]){cases[i]}, (void *[]){&result}));
    cr_assert_eq(result, cases[i][1]);
  }
}

// Spreads the prime factors of 360 over up to four dimensions.
static Shape random_shape(Random *random) {
  static const int factors[] = {2, 2, 2, 3, 3, 5};
  int64_t dims[] = {1, 1, 1, 1};
  int rank = (int)random_between(random, 1, 4);
  for (size_t i = 0; i < COUNT_OF(factors); i++) {
    dims[random_between(random, 0, rank - 1)] *= factors[i];
  }
  return shape_from(TYPE_S32, ints_from(dims, rank));
}

// Reverses one dimension and moves the last to the front, in the program and in `expected`.
static Value *shuffle(Region *main, Value *x, int reversed, int32_t *expected) {
  Shape shape = x->shape;
  int64_t order[4] = {0}, dims[4] = {1}, strides[4];
  for (int i = 0; i < shape.rank; i++) {
    order[i] = (i + shape.rank - 1) % shape.rank;
    dims[i] = shape.dims[order[i]];
  }
  shape_row_major_strides(shape, strides);
  int32_t before[360];
  memcpy(before, expected, sizeof before);
  for (int64_t n = 0; n < 360; n++) {
    int64_t position = n / strides[reversed] % shape.dims[reversed];
    int64_t source = n + (shape.dims[reversed] - 1 - 2 * position) * strides[reversed];
    expected[n % dims[0] * (360 / dims[0]) + n / dims[0]] = before[source];
  }
  x = along(main, OP_REVERSE, shape, x, INTS(reversed));
  return along(main, OP_TRANSPOSE, shape_from(TYPE_S32, ints_from(dims, shape.rank)), x,
               ints_from(order, shape.rank));
}

Test(plan, views_compose_across_reshapes) {
  Random random = {5};
  for (int trial = 0; trial < 200; trial++) {
    int32_t input[360], expected[360], result[360];
    for (int i = 0; i < 360; i++) {
      input[i] = expected[i] = i;
    }
    Region *main = build_function();
    Value *x = build_parameter(main, random_shape(&random));
    for (int i = 0; i < 3; i++) {
      x = shuffle(main, x, (int)random_between(&random, 0, x->shape.rank - 1), expected);
      x = build(main, OP_RESHAPE, random_shape(&random), VALUES(x), NO_ATTRIBUTES);
    }
    ASSERT_OK(run_function(build_return(main, VALUES(x)), NUMERICS_TPU, (const void *[]){input},
                           (void *[]){result}));
    cr_assert_arr_eq(result, expected, sizeof result, "trial %d", trial);
  }
}

Test(plan, temporaries_take_turns_in_memory) {
  Region *main = build_function();
  Shape shape = SHAPE(TYPE_S32, 64, 64);
  Value *x = build_parameter(main, shape);
  for (int i = 0; i < 50; i++) {
    x = binary(main, OP_ADD, x, along(main, OP_TRANSPOSE, shape, x, INTS(1, 0)));
  }
  PlanSummary summary = summary_of(build_program(build_return(main, VALUES(x))));
  cr_assert_eq(summary.command_count, 50);
  cr_assert_eq(summary.temporary_bytes, 2 * shape_bytes(shape));
}

static void *cancel_soon(void *flag) {
  clock_sleep(20 * MILLISECOND);
  *(atomic_bool *)flag = true;
  return NULL;
}

Test(plan, an_endless_loop_can_be_cancelled_and_the_float_mode_is_restored) {
  Region *main = build_function();
  Value *const *state = VALUES(integer(main, 0));
  Region *body = region_like(NULL, state);
  Op *op = count_to(main, state, 1, build_return(body, VALUES(body->parameters[0])));
  Plan *plan = plan_of(build_program(build_return(main, VALUES(op->results[0]))));
  atomic_bool cancelled = false;
  pthread_t thread;
  ASSERT_OK(thread_start(&thread, "canceller", cancel_soon, &cancelled));
  FloatMode before = float_mode_get();
  Status *status =
      plan_run(plan, &(PlanRun){.results = (void *[]){&(int32_t){0}}, .cancelled = &cancelled});
  cr_assert_eq(float_mode_get(), before);
  ASSERT_FAILS(status, STATUS_CANCELLED, "cancelled");
  pthread_join(thread, NULL);
  plan_free(plan);
}

static Status *planning_status(const Region *main, Numerics numerics) {
  Plan *plan = NULL;
  Status *status = plan_create(build_program(main), (PlanOptions){numerics, 1}, &plan);
  plan_free(plan);
  return status;
}

Test(plan, what_cannot_run_is_refused_with_its_source_line) {
  Region *main = build_function();
  Op *op = build_op(main, OP_CUSTOM_CALL, NULL, (OpAttributes){.opaque = {"foo"}});
  op->location = (Location){"model.py", 12};
  ASSERT_FAILS(planning_status(main, NUMERICS_TPU), STATUS_UNIMPLEMENTED,
               "model.py:12: custom call \"foo\" has no kernel");

  main = build_function();
  build_return(main, VALUES(build_parameter(main, SHAPE(TYPE_C128))));
  ASSERT_FAILS(planning_status(main, NUMERICS_TPU), STATUS_INVALID_ARGUMENT,
               "C128 is not supported");
  ASSERT_OK(planning_status(main, NUMERICS_EXACT));
}

Test(plan, calls_that_double_at_each_level_are_refused) {
  Region *function = build_function();
  for (int level = 0; level < 60; level++) {
    Region *caller = build_function();
    op_add_region(test_arena(), build_op(caller, OP_CALL, NULL, NO_ATTRIBUTES), function);
    op_add_region(test_arena(), build_op(caller, OP_CALL, NULL, NO_ATTRIBUTES), function);
    function = caller;
  }
  ASSERT_FAILS(planning_status(function, NUMERICS_TPU), STATUS_RESOURCE_EXHAUSTED, "inlined");
}
