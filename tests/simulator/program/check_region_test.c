// The constraints on ops that have regions, on collectives, and on a program's structure.
#include "tests/simulator/program/checking.h"

Test(check, map_and_reduce) {
  VALID(MAP, "f32[2] s8[2] -> u8[2] {f32[] s8[] -> u8[]}");
  INVALID("operand 1", MAP, "f32[2] f32[3] -> f32[2]" REDUCER);
  INVALID("region parameter 1", MAP, "f32[2] s8[2] -> f32[2]" REDUCER);
  INVALID("a scalar", MAP, "f32[2] -> f32[2] {f32[] -> f32[2]}");
  VALID(REDUCE, "f32[2,3,4] f32[] -> f32[3]" REDUCER, .dimensions = INTS(2, 0));
  VALID(REDUCE, "f32[2] s8[2] f32[] s8[] -> f32[2] s8[2] {f32[] s8[] f32[] s8[] -> f32[] s8[]}");
  INVALID("no operands", REDUCE, "->" REDUCER);
  INVALID("initial value", REDUCE, "f32[2] -> f32[2]" REDUCER);
  INVALID("operand 1", REDUCE, "f32[2] f32[2] -> f32[2]" REDUCER);
  INVALID("regions", REDUCE, "f32[2] f32[] -> f32[2]");
  INVALID("used twice", REDUCE, "f32[2] f32[] -> f32[]" REDUCER, .dimensions = INTS(0, 0));
  INVALID("result 0", REDUCE, "f32[2] f32[] -> f32[1]" REDUCER, .dimensions = INTS(0));
  INVALID("reducer parameters", REDUCE, "f32[2] f32[] -> f32[2] {f32[] -> f32[]}");
  INVALID("reducer parameter 1", REDUCE, "f32[2] f32[] -> f32[2] {f32[] s8[] -> f32[]}");
  INVALID("reducer result 0", REDUCE, "f32[2] f32[] -> f32[2]" COMPARATOR);
}

Test(check, windows) {
  const char *pool = "f32[6] f32[] -> f32[3]" REDUCER;
  VALID(REDUCE_WINDOW, pool, .window = WINDOW({2, 2, 0, 0, 1, 1}));
  VALID(REDUCE_WINDOW, pool, .window = WINDOW({2, 4, 2, -1, 3, 2}));
  VALID(REDUCE_WINDOW, "f32[6] f32[] -> f32[0]" REDUCER, .window = WINDOW({7, 1, 0, 0, 1, 1}));
  INVALID("result 0", REDUCE_WINDOW, pool, .window = WINDOW({2, 1, 0, 0, 1, 1}));
  INVALID("window dimensions", REDUCE_WINDOW, pool);
  INVALID("window size", REDUCE_WINDOW, pool, .window = WINDOW({0, 2, 0, 0, 1, 1}));
  INVALID("window stride", REDUCE_WINDOW, pool, .window = WINDOW({2, 0, 0, 0, 1, 1}));
  INVALID("window dilation", REDUCE_WINDOW, pool, .window = WINDOW({2, 2, 0, 0, INT64_MAX, 1}));
  INVALID("base dilation", REDUCE_WINDOW, pool, .window = WINDOW({2, 2, 0, 0, 1, 0}));
  INVALID("to dilate", REDUCE_WINDOW, "f32[1000000000000] f32[] -> f32[3]" REDUCER,
          .window = WINDOW({2, 2, 0, 0, 1, INT32_MAX}));
  INVALID("too large", REDUCE_WINDOW, "f32[1,1] f32[] -> f32[0,0]" REDUCER,
          .window = WINDOW({INT32_MAX, 1, 0, 0, 1, 1}, {INT32_MAX, 1, 0, 0, 1, 1}));

  Window pairs = WINDOW({2, 2, 0, 0, 1, 1});
  const char *unpool = "f32[6] f32[3] f32[] -> f32[6]" COMPARATOR REDUCER;
  VALID(SELECT_AND_SCATTER, unpool, .window = pairs);
  INVALID("operand 1", SELECT_AND_SCATTER, unpool, .window = WINDOW({2, 1, 0, 0, 1, 1}));
  INVALID("dilation", SELECT_AND_SCATTER, unpool, .window = WINDOW({2, 2, 1, 0, 2, 1}));
  INVALID("comparator", SELECT_AND_SCATTER, "f32[6] f32[3] f32[] -> f32[6]" REDUCER REDUCER,
          .window = pairs);
  INVALID("reducer", SELECT_AND_SCATTER, "f32[6] f32[3] f32[] -> f32[6]" COMPARATOR COMPARATOR,
          .window = pairs);
}

Test(check, ordering) {
  VALID(SORT, "f32[2] s8[2] -> f32[2] s8[2] {f32[] f32[] s8[] s8[] -> pred[]}");
  INVALID("comparator parameter 1", SORT,
          "f32[2] s8[2] -> f32[2] s8[2] {f32[] s8[] f32[] s8[] -> pred[]}");
  INVALID("out of range", SORT, "f32[2] -> f32[2]" COMPARATOR, .dimension = -1);
  INVALID("result 0", SORT, "f32[2] -> f32[1]" COMPARATOR);
  VALID(APPROX_TOP_K, "f32[9,2] f32[] -> f32[3,2]" COMPARATOR);
  INVALID("result 0", APPROX_TOP_K, "f32[9,2] f32[] -> f32[3,1]" COMPARATOR);
  INVALID("result dimensions", APPROX_TOP_K, "f32[9,2] f32[] -> f32[]" COMPARATOR);
  VALID(TOP_K, "f32[2,9] -> f32[2,3] s32[2,3]");
  INVALID("k is larger", TOP_K, "f32[2] -> f32[3] s32[3]");
  INVALID("out of range", TOP_K, "f32[] -> f32[] s32[]");
  INVALID("result 1", TOP_K, "f32[9] -> f32[3] s64[3]");
  INVALID("no order", TOP_K, "c64[9] -> c64[3] s32[3]");
}

Test(check, control_flow) {
  VALID(IDENTITY, "f32[2] token[] -> f32[2] token[]");
  INVALID("result 0", IDENTITY, "f32[2] -> f32[1]");
  VALID(AFTER_ALL, "-> token[]");
  INVALID("operand 1", AFTER_ALL, "token[] f32[] -> token[]");
  VALID(CALL, "f32[2] -> s8[] {f32[2] -> s8[]}");
  INVALID("region parameter 0", CALL, "f32[2] -> s8[] {f32[3] -> s8[]}");
  INVALID("region results", CALL, "-> s8[] {->}");
  VALID(WHILE, "s8[2] -> s8[2] {s8[2] -> pred[]} {s8[2] -> s8[2]}");
  INVALID("one pred[]", WHILE, "s8[2] -> s8[2] {s8[2] -> pred[1]} {s8[2] -> s8[2]}");
  INVALID("condition: ", WHILE, "s8[2] -> s8[2] {-> pred[]} {s8[2] -> s8[2]}");
  INVALID("body: region result 0", WHILE, "s8[2] -> s8[2] {s8[2] -> pred[]} {s8[2] -> s8[3]}");
  VALID(CASE, "s32[] f32[] s8[] u8[] -> u8[] {f32[] -> u8[]} {-> u8[]} {s8[] u8[] -> u8[]}");
  VALID(CASE, "pred[] -> {->} {->}");
  INVALID("branches", CASE, "pred[] -> {->}");
  INVALID("a branch", CASE, "s32[] ->");
  INVALID("operand 0", CASE, "s64[] -> {->}");
  INVALID("too few", CASE, "s32[] -> {f32[] ->}");
  INVALID("operands", CASE, "s32[] f32[] -> {->}");
  INVALID("branch 1", CASE, "s32[] -> u8[] {-> u8[]} {-> s8[]}");
  VALID(SEND_TO_HOST, "f32[2] token[] -> token[]");
  INVALID("operand 1", SEND_TO_HOST, "f32[2] f32[] -> token[]");
  VALID(RECEIVE_FROM_HOST, "token[] -> f32[2] token[]");
  INVALID("an array", RECEIVE_FROM_HOST, "token[] -> token[] token[]");
  INVALID("planner", FUSION, "f32[] -> f32[] {f32[] -> f32[]}");
}

#define GROUPS(...)                           \
  .collective.groups = (Ints[]){__VA_ARGS__}, \
  .collective.group_count = COUNT_OF(((Ints[]){__VA_ARGS__}))

Test(check, collectives) {
  VALID(REPLICA_ID, "-> u32[]");
  INVALID("result 0", PARTITION_ID, "-> s32[]");
  VALID(ALL_REDUCE, "f32[2] f32[] -> f32[2] f32[]" REDUCER, GROUPS(INTS(0, 2), INTS(1)));
  INVALID("operand 1", ALL_REDUCE, "f32[2] s8[] -> f32[2] s8[]" REDUCER);
  INVALID("listed twice", ALL_REDUCE, "f32[] -> f32[]" REDUCER, GROUPS(INTS(0, 1), INTS(1)));
  INVALID("not a replica", ALL_REDUCE, "f32[] -> f32[]" REDUCER, GROUPS(INTS(-1)));
  INVALID("is empty", ALL_REDUCE, "f32[] -> f32[]" REDUCER, GROUPS(INTS()));
  VALID(ALL_GATHER, "f32[2] s8[0] s8[1] -> f32[6] s8[0] s8[3]");
  INVALID("each member", ALL_GATHER, "f32[2] s8[1] -> f32[6] s8[2]");
  INVALID("each member", ALL_GATHER, "f32[2] -> f32[0]");
  INVALID("each member", ALL_GATHER, "f32[2] -> f32[6]", GROUPS(INTS(0, 1)));
  INVALID("differ in size", ALL_GATHER, "f32[2] -> f32[4]", GROUPS(INTS(0, 1), INTS(2)));
  INVALID("out of range", ALL_GATHER, "f32[] -> f32[]");
  VALID(REDUCE_SCATTER, "f32[6] -> f32[3]" REDUCER, GROUPS(INTS(0, 1)));
  INVALID("each member", REDUCE_SCATTER, "f32[7] -> f32[3]" REDUCER);
  VALID(ALL_TO_ALL, "f32[4,3] -> f32[2,6]", .collective.concat_dimension = 1);
  INVALID("each member", ALL_TO_ALL, "f32[4,3] -> f32[2,9]", .collective.concat_dimension = 1);
  INVALID("does not split", ALL_TO_ALL, "f32[3] -> f32[3]", GROUPS(INTS(0, 1)));
  VALID(ALL_TO_ALL, "f32[3] f32[3] -> f32[3] f32[3]", .collective.split_dimension = -1);
  INVALID("operand 1", ALL_TO_ALL, "f32[3] f32[2] -> f32[3] f32[2]",
          .collective.split_dimension = -1);
  INVALID("operands", ALL_TO_ALL, "f32[3] -> f32[3]", .collective.split_dimension = -1,
          GROUPS(INTS(0, 1)));
  VALID(COLLECTIVE_BROADCAST, "f32[3] -> f32[3]");
  INVALID("result 0", COLLECTIVE_BROADCAST, "f32[3] -> f32[6]");
  VALID(COLLECTIVE_PERMUTE, "f32[] -> f32[]", GROUPS(INTS(0, 1), INTS(1, 0)));
  INVALID("sources", COLLECTIVE_PERMUTE, "f32[] -> f32[]", GROUPS(INTS(0, 1), INTS(0, 2)));
  INVALID("targets", COLLECTIVE_PERMUTE, "f32[] -> f32[]", GROUPS(INTS(0, 1), INTS(2, 1)));
  INVALID("a pair", COLLECTIVE_PERMUTE, "f32[] -> f32[]", GROUPS(INTS(0)));
}

static Status *check_function(const Region *main) {
  return program_check(build_program(main));
}

#define REFUSES(main, words) ASSERT_FAILS(check_function(main), STATUS_INVALID_ARGUMENT, words)

Test(check, names_the_op_its_line_and_its_shapes) {
  Region *main = FUNCTION(RESHAPE, "f32[2,3] -> f32[5]");
  main->ops[0]->location = (Location){"model.py", 12};
  REFUSES(main,
          "reshape at model.py:12: the number of elements changes, in (f32[2,3]) -> (f32[5])");
}

Test(check, shapes_of_all_values) {
  INVALID("negative", IDENTITY, "f32[-1] -> f32[-1]");
  INVALID("2^48", IOTA, "-> f32[4294967296,4294967296]");
  INVALID("token", AFTER_ALL, "token[2] -> token[]");
}

static Op *add_call(Region *caller, Region *callee) {
  Op *op = build_op(caller, OP_CALL, NULL, NO_ATTRIBUTES);
  op_add_region(test_arena(), op, callee);
  return op;
}

Test(check, regions_see_only_earlier_values_around_them) {
  Region *main = build_function();
  Value *early = build_parameter(main, SHAPE(TYPE_F32));
  Region *inner = region_new(test_arena(), main);
  add_call(main, inner);
  Value *late = build(main, OP_NEGATE, early->shape, VALUES(early), NO_ATTRIBUTES);
  Value *hidden = build(inner, OP_NEGATE, early->shape, VALUES(early), NO_ATTRIBUTES);
  ASSERT_OK(check_function(main));
  inner->ops[0]->operands[0] = late;
  REFUSES(main, "operand 0 is not defined");
  inner->ops[0]->operands[0] = hidden;
  REFUSES(main, "operand 0 is not defined");
  inner->ops[0]->operands[0] = early;
  inner->parent = NULL;
  REFUSES(main, "operand 0 is not defined");
  inner->parent = main;
  REFUSES(build_return(main, VALUES(hidden)), "region result 0 is not defined");
  add_call(main, inner);
  REFUSES(main, "belongs to another op");
}

Test(check, recursion) {
  Region *first = build_function();
  Region *second = build_function();
  add_call(first, second);
  add_call(second, first);
  REFUSES(first, "recursive");
}

// Checking a function at each call would take 2^200 steps.
Test(check, depth_counts_through_shared_functions) {
  Region *main = build_function();
  Region *deepest = build_function();
  for (int depth = 2; depth < REGION_MAX_DEPTH; depth++) {
    Region *caller = build_function();
    add_call(caller, deepest);
    add_call(caller, deepest);
    deepest = caller;
  }
  add_call(main, deepest);
  ASSERT_OK(check_function(main));
  Region *detour = build_function();
  add_call(detour, deepest);
  add_call(main, detour);
  REFUSES(main, "nested more than");
}

Test(check, aliases) {
  Program *program =
      build_program(FUNCTION(IDENTITY, "f32[2] s32[2] s8[2] -> f32[2] s32[2] s8[2]"));
  program->parameters[0].aliased_result = 1;
  ASSERT_OK(program_check(program));
  program->parameters[1].aliased_result = 1;
  ASSERT_FAILS(program_check(program), STATUS_INVALID_ARGUMENT, "two parameters");
  program->parameters[1].aliased_result = 2;
  ASSERT_FAILS(program_check(program), STATUS_INVALID_ARGUMENT, "another size");
  program->parameters[1].aliased_result = 3;
  ASSERT_FAILS(program_check(program), STATUS_INVALID_ARGUMENT, "does not exist");
}
