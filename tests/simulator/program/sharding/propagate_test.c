// Propagation on a mesh of x=2 by y=4. The expected shardings follow from Shardy's documented
// rules.
#include "simulator/program/emit.h"
#include "simulator/program/sharding/sharding.h"
#include "tests/simulator/program/sharding/spelling.h"
#include "tests/support/assertions.h"
#include "tests/support/builder.h"

#define X_Y "{devices=[2,4]<=[8]}"
#define X_NONE "{devices=[2,1,4]<=[8] last_tile_dim_replicate}"
#define NONE_X "{devices=[1,2,4]<=[8] last_tile_dim_replicate}"
#define NONE_Y "{devices=[1,4,2]<=[2,4]T(1,0) last_tile_dim_replicate}"

// Compile options that leave all parameters and results to the compiler.
static const uint8_t all_free[] = {0x1a, 7, 0x62, 1, 1, 0x92, 1, 1, 1};

enum { MOST_PARAMETERS = 2 };

static Region *function;
static Emitter emitter;

static void begin(void) {
  function = build_function();
  emitter = (Emitter){test_arena(), function};
}

TestSuite(propagate, .init = begin);

static Value *matrix(int64_t rows, int64_t columns) {
  return build_parameter(function, SHAPE(TYPE_F32, rows, columns));
}

// `stated` has the sharding of each parameter, or NULL.
static Program *program_of(Value *const *results, const char *const *stated) {
  Program *program = build_program(build_return(function, results));
  program->partition_count = 8;
  for (int i = 0; i < function->parameter_count && i < MOST_PARAMETERS; i++) {
    if (stated[i]) program->parameters[i].tiling = spelled(stated[i], 2);
  }
  return program;
}

static void release_arena(void *arena) {
  arena_release(arena);
}

static Status *choose(Program *program, Bytes options) {
  arena_defer(test_arena(), release_arena, &program->arena);
  TRY(sharding_prepare(program));
  TRY(program_check(program));
  return sharding_choose(program, options);
}

static const Program *propagate(Value *const *results, const char *const *stated) {
  Program *program = program_of(results, stated);
  ASSERT_OK(choose(program, (Bytes){all_free, sizeof all_free}));
  return program;
}

#define STATED(...) ((const char *[MOST_PARAMETERS]){__VA_ARGS__})

static void expect(const Port *port, int rank, const char *text) {
  Sharding expected = tiling_to_sharding(test_arena(), spelled(text, rank), rank, 8);
  cr_assert_str_eq(spelling_of(port->sharding, rank, 8), spelling_of(expected, rank, 8));
}

static Value *product(Value *a, Value *b) {
  Dot dot = {.lhs_contracting = INTS(1), .rhs_contracting = INTS(0)};
  return build(function, OP_DOT, SHAPE(TYPE_F32, a->shape.dims[0], b->shape.dims[1]), VALUES(a, b),
               (OpAttributes){.dot = dot});
}

Test(propagate, goes_forwards_backwards_and_sideways_through_a_product) {
  Value *a = matrix(8, 16);
  Value *b = matrix(16, 8);
  Value *c = product(a, b);
  const Program *program = propagate(VALUES(c), STATED(X_Y, NULL));
  expect(&program->results[0], 2, X_NONE);
  expect(&program->parameters[1], 2, "{devices=[4,1,2]<=[2,4]T(1,0) last_tile_dim_replicate}");
  cr_assert(a->shard_count == 8 && b->shard_count == 4 && c->shard_count == 2);
}

Test(propagate, lets_the_larger_operand_win_an_axis) {
  Value *small = matrix(8, 16);
  Value *large = matrix(16, 64);
  expect(propagate(VALUES(product(small, large)), STATED(X_NONE, NONE_X))->results, 2, NONE_X);
}

Test(propagate, splits_and_merges_axes_in_reshapes) {
  Value *x = matrix(2, 8);
  Value *merged = emit_reshape(&emitter, x, INTS(16));
  Value *split = emit_reshape(&emitter, x, INTS(2, 2, 4));
  const Program *program = propagate(VALUES(merged, split), STATED(X_Y));
  expect(&program->results[0], 1, "{devices=[8]<=[8]}");
  expect(&program->results[1], 3, "{devices=[2,2,2]<=[8]}");
}

Test(propagate, keeps_the_users_of_a_constant_apart) {
  Value *a = matrix(8, 8);
  Value *b = matrix(8, 8);
  Value *one = emit_splat(&emitter, a->shape, 1);
  const Program *program = propagate(
      VALUES(emit_binary(&emitter, OP_ADD, a, one), emit_binary(&emitter, OP_ADD, b, one), one),
      STATED(X_NONE, NONE_Y));
  expect(&program->results[0], 2, X_NONE);
  expect(&program->results[1], 2, NONE_Y);
  expect(&program->results[2], 2, "{replicated}");
}

static Value *call(Region *caller, Region *callee, Value *argument) {
  Value *result = build(caller, OP_CALL, argument->shape, VALUES(argument), NO_ATTRIBUTES);
  op_add_region(test_arena(), (Op *)result->op, callee);
  return result;
}

static Region *negation(Shape shape) {
  Region *callee = build_function();
  Value *x = build_parameter(callee, shape);
  return build_return(callee, VALUES(build(callee, OP_NEGATE, shape, VALUES(x), NO_ATTRIBUTES)));
}

Test(propagate, keeps_the_callers_of_a_function_apart) {
  Value *a = matrix(8, 8);
  Value *b = matrix(8, 8);
  Region *callee = negation(a->shape);
  const Program *program = propagate(VALUES(call(function, callee, a), call(function, callee, b)),
                                     STATED(X_NONE, NONE_Y));
  expect(&program->results[0], 2, X_NONE);
  expect(&program->results[1], 2, NONE_Y);
}

Test(propagate, reaches_the_start_of_a_long_chain_from_its_end) {
  Value *x = matrix(8, 8);
  for (int i = 0; i < 20000; i++) {
    x = emit_unary(&emitter, OP_NEGATE, x);
  }
  x->tiling = spelled(X_Y, 2);
  expect(propagate(VALUES(x), STATED(NULL))->parameters, 2, X_Y);
}

Test(propagate, leaves_ports_replicated_unless_the_options_free_them) {
  Value *a = matrix(8, 8);
  Value *b = matrix(8, 8);
  Program *program = program_of(VALUES(emit_binary(&emitter, OP_ADD, a, b)), STATED(X_Y, NULL));
  ASSERT_OK(choose(program, NO_BYTES));
  expect(&program->parameters[0], 2, X_Y);
  expect(&program->parameters[1], 2, "{replicated}");
  expect(&program->results[0], 2, "{replicated}");
}

Test(propagate, tells_programs_apart_by_their_ports) {
  Value *x = matrix(8, 8);
  char first[FINGERPRINT_TEXT_SIZE];
  char second[FINGERPRINT_TEXT_SIZE];
  ASSERT_OK(program_fingerprint(propagate(VALUES(x), STATED(X_NONE)), first));
  function->result_count = 0;
  ASSERT_OK(program_fingerprint(propagate(VALUES(x), STATED(NONE_X)), second));
  cr_assert_str_neq(first, second);
}

Test(propagate, refuses_a_port_whose_shards_are_unequal) {
  ASSERT_FAILS(choose(program_of(VALUES(matrix(8, 6)), STATED(X_Y)), NO_BYTES),
               STATUS_INVALID_ARGUMENT, "parameter 0: dimension 1 of f32[8,6]");
}

Test(propagate, refuses_a_body_for_other_shards) {
  Value *x = emit_unary(&emitter, OP_IDENTITY, matrix(8, 8));
  Value *y = call(function, negation(SHAPE(TYPE_F32, 4, 4)), x);
  x->tiling = y->tiling = spelled(X_Y, 2);
  Op *op = (Op *)y->op;
  op->code = OP_MANUAL;
  op->attributes.manual.axes = spelled("{manual}", 0);
  ASSERT_FAILS(choose(program_of(VALUES(y), STATED(NULL)), NO_BYTES), STATUS_INVALID_ARGUMENT,
               "the shards of f32[8,8] are f32[4,2], but the body has f32[4,4]");
}

Test(propagate, numbers_the_members_of_collectives) {
  Collective replica = {.groups = (Ints[]){INTS(0)}, .group_count = 1};
  Collective all = replica;
  ASSERT_OK(collective_number_partitions(test_arena(), OP_ALL_REDUCE, true, false, 8, &all));
  cr_assert_eq(all.group_count, 0);
  Collective alone = replica;
  ASSERT_OK(collective_number_partitions(test_arena(), OP_ALL_REDUCE, false, false, 8, &alone));
  cr_assert(alone.group_count == 8 && alone.groups[5].count == 1 && alone.groups[5].at[0] == 5);
  Collective pair = {.groups = (Ints[]){INTS(0, 1)}, .group_count = 1};
  ASSERT_FAILS(collective_number_partitions(test_arena(), OP_ALL_TO_ALL, false, false, 8, &pair),
               STATUS_INVALID_ARGUMENT, "replica 1");
}
