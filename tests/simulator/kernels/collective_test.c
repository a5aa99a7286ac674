// Collectives on four replicas. Replica r starts with {10r, 10r + 1}, as a row.
#include "tests/support/assertions.h"
#include "tests/support/builder.h"

enum { REPLICAS = 4 };

static int32_t results[REPLICAS * 8];

static Status *run_replicas(const Region *main) {
  const int32_t inputs[REPLICAS][2] = {{0, 1}, {10, 11}, {20, 21}, {30, 31}};
  const void *arguments[REPLICAS];
  void *outputs[REPLICAS];
  for (int i = 0; i < REPLICAS; i++) {
    arguments[i] = inputs[i];
    outputs[i] = results + i * shape_elements(main->results[0]->shape);
  }
  Program *program = build_program(main);
  Plan *plan = NULL;
  TRY(program_check(program));
  TRY(plan_create(program, (PlanOptions){.replica_count = REPLICAS}, &plan));
  Status *status = plan_run(plan, &(PlanRun){.arguments = arguments, .results = outputs});
  plan_free(plan);
  return status;
}

static Region *collective(OpCode code, Shape result, Collective attributes) {
  Region *region = build_function();
  Value *x = build_parameter(region, SHAPE(TYPE_S32, 1, 2));
  Op *op = build_op(region, code, VALUES(x), (OpAttributes){.collective = attributes});
  if (code == OP_ALL_REDUCE || code == OP_REDUCE_SCATTER) {
    op_add_region(test_arena(), op, build_combiner(OP_ADD, TYPE_S32));
  }
  return build_return(region, VALUES(build_result(region, op, result)));
}

#define GROUPS(...) \
  .groups = (Ints[]){__VA_ARGS__}, .group_count = COUNT_OF(((Ints[]){__VA_ARGS__}))
#define ASSERT_RESULTS(...) \
  cr_assert_arr_eq(results, ((int32_t[]){__VA_ARGS__}), sizeof((int32_t[]){__VA_ARGS__}))

Test(collective, all_reduce) {
  ASSERT_OK(run_replicas(collective(OP_ALL_REDUCE, SHAPE(TYPE_S32, 1, 2), (Collective){0})));
  ASSERT_RESULTS(60, 64, 60, 64, 60, 64, 60, 64);
  Collective uneven = {GROUPS(INTS(1), INTS(3, 0, 2))};
  ASSERT_OK(run_replicas(collective(OP_ALL_REDUCE, SHAPE(TYPE_S32, 1, 2), uneven)));
  ASSERT_RESULTS(50, 53, 10, 11, 50, 53, 50, 53);
}

Test(collective, pieces_follow_the_order_of_the_group) {
  Collective pairs = {GROUPS(INTS(2, 0), INTS(1, 3)), .split_dimension = 1, .concat_dimension = 0};
  ASSERT_OK(run_replicas(collective(OP_ALL_GATHER, SHAPE(TYPE_S32, 2, 2), pairs)));
  ASSERT_RESULTS(20, 21, 0, 1, 10, 11, 30, 31, 20, 21, 0, 1, 10, 11, 30, 31);
  ASSERT_OK(run_replicas(collective(OP_ALL_TO_ALL, SHAPE(TYPE_S32, 2, 1), pairs)));
  ASSERT_RESULTS(21, 1, 10, 30, 20, 0, 11, 31);
  ASSERT_OK(run_replicas(collective(OP_REDUCE_SCATTER, SHAPE(TYPE_S32, 1, 1), pairs)));
  ASSERT_RESULTS(22, 40, 20, 42);
}

Test(collective, a_replica_that_is_sent_nothing_gets_zeros) {
  Collective pairs = {GROUPS(INTS(1, 2), INTS(2, 3))};
  ASSERT_OK(run_replicas(collective(OP_COLLECTIVE_PERMUTE, SHAPE(TYPE_S32, 1, 2), pairs)));
  ASSERT_RESULTS(0, 0, 0, 0, 10, 11, 20, 21);
  Collective some = {GROUPS(INTS(3, 1))};
  ASSERT_OK(run_replicas(collective(OP_COLLECTIVE_BROADCAST, SHAPE(TYPE_S32, 1, 2), some)));
  ASSERT_RESULTS(0, 0, 30, 31, 0, 0, 30, 31);
}

Test(collective, groups_must_fit_the_replicas) {
  Shape row = SHAPE(TYPE_S32, 1, 2);
  ASSERT_FAILS(run_replicas(collective(OP_ALL_REDUCE, row, (Collective){GROUPS(INTS(0, 1))})),
               STATUS_INVALID_ARGUMENT, "hold 2 of the 4");
  ASSERT_FAILS(
      run_replicas(collective(OP_COLLECTIVE_PERMUTE, row, (Collective){GROUPS(INTS(0, 4))})),
      STATUS_INVALID_ARGUMENT, "names device 4");
  ASSERT_FAILS(run_replicas(collective(OP_ALL_GATHER, SHAPE(TYPE_S32, 2, 2), (Collective){0})),
               STATUS_INVALID_ARGUMENT, "group of 4");
}

Test(collective, a_replica_that_takes_another_branch_is_named) {
  Region *main = build_function();
  Value *x = build_parameter(main, SHAPE(TYPE_S32, 1, 2));
  Value *id = build(main, OP_REPLICA_ID, SHAPE(TYPE_U32), NULL, NO_ATTRIBUTES);
  Value *index = build(main, OP_CONVERT, SHAPE(TYPE_S32), VALUES(id), NO_ATTRIBUTES);
  Op *op = build_op(main, OP_CASE, VALUES(index, x, x), NO_ATTRIBUTES);
  Region *idle = build_function();
  op_add_region(test_arena(), op, collective(OP_ALL_REDUCE, x->shape, (Collective){0}));
  op_add_region(test_arena(), op, build_return(idle, VALUES(build_parameter(idle, x->shape))));
  build_return(main, VALUES(build_result(main, op, x->shape)));
  ASSERT_FAILS(run_replicas(main), STATUS_FAILED_PRECONDITION,
               "all_reduce: device 1 took another path");
}
