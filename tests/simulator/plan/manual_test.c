// shard_map bodies on a 2x2 mesh, where device 2x + y is at (x, y). The input is 0 to 7, as [2,4].
#include "tests/support/assertions.h"
#include "tests/support/builder.h"

enum { DEVICES = 4 };

static const Ints along_x[] = {{(const int64_t[]){0, 2}, 2}, {(const int64_t[]){1, 3}, 2}};
static const Ints along_y[] = {{(const int64_t[]){0, 1}, 2}, {(const int64_t[]){2, 3}, 2}};
static const Sharding rows_by_x = {(const int64_t[]){2, 1}, (const int64_t[]){0, 0, 1, 1}};
static const Sharding columns_by_y = {(const int64_t[]){1, 2}, (const int64_t[]){0, 1, 0, 1}};
static const Sharding unsharded;

static Value *manual(Region *region, Value *x, const Ints *peers, const Sharding *in,
                     const Sharding *out, Region *body, Shape result) {
  Manual attributes = {DEVICES, {peers, 2}, in, out};
  Op *op = build_op(region, OP_MANUAL, VALUES(x), (OpAttributes){.manual = attributes});
  op_add_region(test_arena(), op, body);
  return build_result(region, op, result);
}

static Value *sum_over(Region *region, Value *x, const Ints *groups) {
  Op *op = build_op(region, OP_ALL_REDUCE, VALUES(x), (OpAttributes){.collective = {groups, 2}});
  op_add_region(test_arena(), op, build_combiner(OP_ADD, TYPE_U32));
  return build_result(region, op, x->shape);
}

static Region *summing_body(Shape shard, const Ints *groups) {
  Region *body = build_function();
  return build_return(body, VALUES(sum_over(body, build_parameter(body, shard), groups)));
}

static Status *run_sharded(const Ints *peers, const Sharding *in, const Sharding *out, Region *body,
                           Shape shape, uint32_t *result) {
  Region *main = build_function();
  Value *x = build_parameter(main, SHAPE(TYPE_U32, 2, 4));
  Program *program =
      build_program(build_return(main, VALUES(manual(main, x, peers, in, out, body, shape))));
  program->partition_count = DEVICES;
  Plan *plan = NULL;
  TRY(program_check(program));
  TRY(plan_create(program, (PlanOptions){.replica_count = 1}, &plan));
  const uint32_t input[] = {0, 1, 2, 3, 4, 5, 6, 7};
  Status *status = plan_run(
      plan, &(PlanRun){.arguments = (const void *[]){input}, .results = (void *[]){result}});
  plan_free(plan);
  return status;
}

Test(manual, strided_shards_are_summed_along_one_axis) {
  uint32_t result[8];
  Region *body = summing_body(SHAPE(TYPE_U32, 2, 2), along_y);
  ASSERT_OK(run_sharded(along_y, &columns_by_y, &unsharded, body, SHAPE(TYPE_U32, 2, 2), result));
  cr_assert_arr_eq(result, ((uint32_t[]){2, 4, 10, 12}), 4 * sizeof *result);
  ASSERT_OK(
      run_sharded(along_y, &columns_by_y, &columns_by_y, body, SHAPE(TYPE_U32, 2, 4), result));
  cr_assert_arr_eq(result, ((uint32_t[]){2, 4, 2, 4, 10, 12, 10, 12}), sizeof result);
}

Test(manual, a_nested_body_sees_both_axes) {
  Region *inner = build_function();
  Value *shard = build_parameter(inner, SHAPE(TYPE_U32, 1, 2));
  Value *id = build(inner, OP_PARTITION_ID, SHAPE(TYPE_U32), NULL, NO_ATTRIBUTES);
  Value *ids = build(inner, OP_BROADCAST, shard->shape, VALUES(id), NO_ATTRIBUTES);
  Value *total = sum_over(inner, shard, along_x);
  build_return(inner,
               VALUES(build(inner, OP_MULTIPLY, shard->shape, VALUES(total, ids), NO_ATTRIBUTES)));
  Region *outer = build_function();
  Value *row = build_parameter(outer, SHAPE(TYPE_U32, 1, 4));
  build_return(
      outer, VALUES(manual(outer, row, along_y, &columns_by_y, &columns_by_y, inner, row->shape)));
  uint32_t result[8];
  ASSERT_OK(run_sharded(along_x, &rows_by_x, &rows_by_x, outer, SHAPE(TYPE_U32, 2, 4), result));
  cr_assert_arr_eq(result, ((uint32_t[]){0, 0, 8, 10, 8, 12, 24, 30}), sizeof result);
}

// A product of no terms takes its rows from an operand without elements.
Test(manual, an_empty_array_has_the_shape_of_its_shard_in_a_nested_body) {
  const Sharding rows_by_y = {(const int64_t[]){2, 1}, (const int64_t[]){0, 1, 0, 1}};
  Region *inner = build_function();
  Value *shard = build_parameter(inner, SHAPE(TYPE_U32, 1 << 10, 0));
  Dot dot = {.lhs_contracting = INTS(1), .rhs_contracting = INTS(1)};
  Value *zeros = build(inner, OP_DOT, SHAPE(TYPE_U32, 1 << 10, 1 << 10), VALUES(shard, shard),
                       (OpAttributes){.dot = dot});
  build_return(inner, VALUES(zeros));
  Region *outer = build_function();
  Value *row = build_parameter(outer, SHAPE(TYPE_U32, 1, 4));
  Value *empty = build_constant(outer, SHAPE(TYPE_U32, 2 << 10, 0), "");
  zeros = manual(outer, empty, along_y, &rows_by_y, &unsharded, inner, zeros->shape);
  Value *few = build(outer, OP_SLICE, row->shape, VALUES(zeros),
                     (OpAttributes){.slice = {INTS(0, 0), INTS(1, 4), INTS(1, 1)}});
  build_return(outer, VALUES(build(outer, OP_ADD, row->shape, VALUES(row, few), NO_ATTRIBUTES)));
  uint32_t result[8];
  ASSERT_OK(run_sharded(along_x, &rows_by_x, &rows_by_x, outer, SHAPE(TYPE_U32, 2, 4), result));
  cr_assert_arr_eq(result, ((uint32_t[]){0, 1, 2, 3, 4, 5, 6, 7}), sizeof result);
}

Test(manual, mismatches_are_named) {
  uint32_t result[8];
  Shape whole = SHAPE(TYPE_U32, 2, 4);
  Region *across = summing_body(SHAPE(TYPE_U32, 1, 4), along_y);
  ASSERT_FAILS(run_sharded(along_x, &rows_by_x, &rows_by_x, across, whole, result),
               STATUS_INVALID_ARGUMENT, "joins devices 0 and 1 along an axis");
  ASSERT_FAILS(run_sharded(along_y, &rows_by_x, &rows_by_x, across, whole, result),
               STATUS_INVALID_ARGUMENT, "axis that is not manual");
  ASSERT_FAILS(run_sharded(along_y, &columns_by_y, &columns_by_y, across, whole, result),
               STATUS_INVALID_ARGUMENT, "shards of u32[2,4] are u32[2,2]");
}
