// Ops whose reducers are wider than their operands compute in the wider type.
#include "simulator/program/promote.h"

#include "tests/simulator/program/notation.h"
#include "tests/support/assertions.h"

// Gives the function's op a reducer that adds in `type`, and promotes its operands.
static Region *summing_in(ElementType type, Region *main) {
  op_add_region(test_arena(), main->ops[0], build_combiner(OP_ADD, type));
  Program *program = build_program(main);
  ASSERT_OK(promote_to_reducers(program));
  return main;
}

static void assert_gives(const Region *main, const void *const *arguments, int32_t first,
                         int32_t second) {
  int32_t result[2] = {0};
  ASSERT_OK(run_function(main, NUMERICS_EXACT, arguments, (void *[]){result}));
  cr_assert(result[0] == first && result[1] == second, "%d, %d", result[0], result[1]);
}

static const int8_t values[] = {100, 120, -100, -120};
static const int8_t zero = 0;

Test(promote, reduce) {
  Region *main = FUNCTION(REDUCE, "s8[2,2] s8[] -> s32[2]", .dimensions = INTS(1));
  assert_gives(summing_in(TYPE_S32, main), (const void *[]){values, &zero}, 220, -220);
}

Test(promote, reduce_window) {
  Window pairs = WINDOW({2, 2, 0, 0, 1, 1});
  Region *main = FUNCTION(REDUCE_WINDOW, "s8[4] s8[] -> s32[2]", .window = pairs);
  assert_gives(summing_in(TYPE_S32, main), (const void *[]){values, &zero}, 220, -220);
}

Test(promote, scatter) {
  Indexing points = {.collapsed_dims = INTS(0), .index_map = INTS(0), 1};
  Region *main = FUNCTION(SCATTER, "s8[2] s8[1] s8[1] -> s32[2]", .indexing = points);
  assert_gives(summing_in(TYPE_S32, main), (const void *[]){values, &zero, values}, 200, 120);
}

Test(promote, select_and_scatter) {
  Window overlapping = WINDOW({2, 1, 0, 1, 1, 1});
  Region *main = FUNCTION(SELECT_AND_SCATTER, "s8[2] s8[2] s8[] -> s32[2]", .window = overlapping);
  op_add_region(test_arena(), main->ops[0],
                FUNCTION(COMPARE, "s8[] s8[] -> pred[]", .compare = {DIRECTION_GE}));
  assert_gives(summing_in(TYPE_S32, main), (const void *[]){values, values, &zero}, 0, 220);
}

Test(promote, all_reduce) {
  Region *main = FUNCTION(ALL_REDUCE, "s8[2] -> s32[2]");
  assert_gives(summing_in(TYPE_S32, main), (const void *[]){values + 1}, 120, -100);
}

Test(promote, never_narrows_or_changes_class) {
  const ElementType types[] = {TYPE_S8, TYPE_F32};
  for (size_t i = 0; i < COUNT_OF(types); i++) {
    Region *main = summing_in(types[i], FUNCTION(REDUCE, "s16[] s16[] -> s16[]"));
    ASSERT_FAILS(program_check(build_program(main)), STATUS_INVALID_ARGUMENT, "reducer parameter");
  }
}
