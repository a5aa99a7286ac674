// Reduce_window and select_and_scatter, against loops over every place of every window.
#include <math.h>

#include "simulator/kernels/indexing/padded_window.h"
#include "tests/simulator/kernels/indexing/arrays.h"

static const WindowDimension trivial = {1, 1, 0, 0, 1, 1};

static Window window_of(const WindowDimension *dimensions, int count) {
  return (Window){arena_copy(test_arena(), dimensions, count, sizeof *dimensions), count};
}

static Window random_window(Random *random, Shape operand, int64_t most_dilation) {
  WindowDimension dimensions[MAX_RANK];
  for (int i = 0; i < operand.rank; i++) {
    dimensions[i] = trivial;
    if (random_between(random, 0, 3) == 0) continue;
    dimensions[i].size = random_between(random, 1, 4);
    dimensions[i].stride = random_between(random, 1, 4);
    dimensions[i].padding_low = random_between(random, operand.dims[i] > 1 ? -1 : 0, 3);
    dimensions[i].padding_high = random_between(random, operand.dims[i] > 1 ? -1 : 0, 3);
    dimensions[i].window_dilation = random_between(random, 1, most_dilation);
    dimensions[i].base_dilation = random_between(random, 1, most_dilation);
  }
  return window_of(dimensions, operand.rank);
}

static Shape windows_shape(Window window, Shape operand) {
  Index dims = {0};
  for (int i = 0; i < operand.rank; i++) {
    WindowDimension at = window.at[i];
    int64_t dilated = operand.dims[i] ? (operand.dims[i] - 1) * at.base_dilation + 1 : 0;
    int64_t room = at.padding_low + dilated + at.padding_high - (at.size - 1) * at.window_dilation;
    dims.at[i] = room <= 0 ? 0 : (room - 1) / at.stride + 1;
  }
  return shape_of(operand.type, operand.rank, dims.at);
}

static Shape taps_shape(Window window) {
  Index dims = {0};
  for (int i = 0; i < window.count; i++) {
    dims.at[i] = window.at[i].size;
  }
  return shape_of(TYPE_PRED, window.count, dims.at);
}

// Finds the element at a tap of a window. Returns false for padding.
static bool locate(Window window, Shape operand, Index which, Index tap, Index *place) {
  for (int i = 0; i < operand.rank; i++) {
    WindowDimension at = window.at[i];
    int64_t position = which.at[i] * at.stride + tap.at[i] * at.window_dilation - at.padding_low;
    place->at[i] = position / at.base_dilation;
    if (position < 0 || position % at.base_dilation || place->at[i] >= operand.dims[i]) {
      return false;
    }
  }
  return true;
}

static Array reduce_windows(Window window, Rule rule, Array operand, Array initial) {
  Array result = array_of_zeros(windows_shape(window, operand.shape));
  Shape taps = taps_shape(window);
  FOR_INDEX(which, result.shape) {
    array_assign(result, which, initial, which);
    for (int64_t tap = 0; tap < shape_elements(taps); tap++) {
      Index place;
      if (!locate(window, operand.shape, which, index_of(taps, tap), &place)) continue;
      rule_apply(rule, result, which, array_get(operand, place));
    }
  }
  return result;
}

// Values are small whole numbers, so that sums are exact in any order.
static void check_reduce_window(Random *random, int seed, Shape shape, Window window, Rule rule) {
  int count = PICK(random, 1, 1, 2);
  Case test = {OP_REDUCE_WINDOW, {.window = window}};
  ElementType types[2];
  for (int i = 0; i < count; i++) {
    types[i] = PICK(random, TYPE_S8, TYPE_F16, TYPE_S32, TYPE_F32, TYPE_S64, TYPE_F64);
    int64_t most = rule == RULE_MULTIPLY ? 1 : 9;
    test.operands[i] = array_between(random, with_type(shape, types[i]), -most, most);
    test.operands[count + i] = array_between(random, SHAPE(types[i]), -3, 3);
    test.expected[i] = reduce_windows(window, rule, test.operands[i], test.operands[count + i]);
  }
  test.regions[0] = rule_region(rule, types, count);
  case_check(random, &test, seed);
}

Test(reduce_window, takes_elements_in_order) {
  for (int seed = 0; seed < 500; seed++) {
    Random *random = &(Random){seed};
    Shape shape = random_shape(random, TYPE_F32, seed % 4, seed % 9 > 0, 6);
    check_reduce_window(random, seed, shape, random_window(random, shape, PICK(random, 1, 3, 4, 9)),
                        random_between(random, RULE_ADD, RULE_SUBTRACT_FROM_SECOND));
  }
}

Test(reduce_window, works_across_tiles) {
  for (int seed = 0; seed < 12; seed++) {
    Random *random = &(Random){seed};
    Shape shape = seed % 2 ? SHAPE(TYPE_F32, 9000) : SHAPE(TYPE_F32, 90, 80);
    check_reduce_window(random, seed, shape, random_window(random, shape, 2), RULE_ADD);
  }
}

Test(reduce_window, pools_runs_of_features) {
  for (int seed = 0; seed < 40; seed++) {
    Random *random = &(Random){seed};
    Shape shape = SHAPE(TYPE_F32, 7, 6, random_between(random, 8, 40));
    Window window = random_window(random, shape, 2);
    ((WindowDimension *)window.at)[2] = trivial;
    check_reduce_window(random, seed, shape, window,
                        random_between(random, RULE_ADD, RULE_MINIMUM));
  }
}

// A pad of 2 before and 1 between the elements of a vector of 3, under windows of 2.
static const Op *absorb_pad(Rule rule, float filling, float initial) {
  Region *function = build_function();
  Value *vector = build_parameter(function, SHAPE(TYPE_F32, 3));
  Value *scalar = build_parameter(function, SHAPE(TYPE_F32));
  Value *padded = build(function, OP_PAD, SHAPE(TYPE_F32, 7), VALUES(vector, scalar),
                        (OpAttributes){.pad = {INTS(2), INTS(0), INTS(1)}});
  OpAttributes attributes = {.window = window_of(&(WindowDimension){2, 1, 1, 0, 1, 1}, 1)};
  Op *op = build_op(function, OP_REDUCE_WINDOW, VALUES(padded, scalar), attributes);
  build_result(function, op, padded->shape);
  op_add_region(test_arena(), op, rule_region(rule, &(ElementType){TYPE_F32}, 1));
  return window_absorb_pad(test_arena(), op, padded->op, &filling, &initial);
}

Test(reduce_window, absorbs_a_pad_only_if_its_filling_changes_nothing) {
  const Op *op = absorb_pad(RULE_ADD, 0, 0);
  cr_assert_eq(op->operands[0]->shape.dims[0], 3);
  cr_assert_eq(op->attributes.window.at->padding_low, 3);
  cr_assert_eq(op->attributes.window.at->base_dilation, 2);
  cr_assert_not_null(absorb_pad(RULE_MAXIMUM, 5, 5));
  cr_assert_null(absorb_pad(RULE_MAXIMUM, 5, 4));
  cr_assert_null(absorb_pad(RULE_ADD, 5, 5));
  cr_assert_null(absorb_pad(RULE_ADD, 0, -0.0F));
  cr_assert_null(absorb_pad(RULE_MULTIPLY, 0, 0));
}

Test(reduce_window, handles_a_few_large_windows) {
  for (int seed = 0; seed < 40; seed++) {
    Random *random = &(Random){seed};
    Shape shape = random_shape(random, TYPE_F32, 2, 20, 40);
    Window window = random_window(random, shape, 2);
    for (int i = 0; i < shape.rank; i++) {
      WindowDimension *at = (WindowDimension *)&window.at[i];
      at->size = (shape.dims[i] - 4) * at->base_dilation / at->window_dilation;
      at->stride *= 2;
    }
    check_reduce_window(random, seed, shape, window, PICK(random, RULE_ADD, RULE_MINIMUM));
  }
}

// Place by place, these windows of 2^30 would take minutes. Window w sums the 128 numbers from w
// on. A few windows are taken one by one, and many as a tile.
Test(reduce_window, leaps_over_the_holes_of_a_dilated_operand) {
  enum { LENGTH = 256, HOLE = 1 << 23 };
  static const int64_t window_counts[] = {3, 40};
  for (size_t i = 0; i < COUNT_OF(window_counts); i++) {
    int64_t size = (int64_t)HOLE * (LENGTH / 2);
    int64_t end = (window_counts[i] - 1) * HOLE + size;
    WindowDimension at = {size, HOLE, 0, end - ((int64_t)(LENGTH - 1) * HOLE + 1), 1, HOLE};
    Array operand = array_of_zeros(SHAPE(TYPE_S32, LENGTH));
    Array sums = array_of_zeros(SHAPE(TYPE_S32, window_counts[i]));
    FOR_INDEX(index, operand.shape) {
      array_set(operand, index, (double)index.at[0]);
    }
    FOR_INDEX(index, sums.shape) {
      array_set(sums, index, 64 * (127 + 2 * (double)index.at[0]));
    }
    Case test = {OP_REDUCE_WINDOW,
                 {.window = window_of(&at, 1)},
                 {build_combiner(OP_ADD, TYPE_S32)},
                 {operand, array_of_zeros(SHAPE(TYPE_S32))},
                 {sums}};
    case_check(&(Random){1}, &test, 0);
  }
}

// With `skipped` windows that are empty, as in an exclusive scan.
static Window cumulative_window(Shape shape, int dimension, bool reversed, int64_t skipped) {
  WindowDimension dimensions[] = {trivial, trivial, trivial};
  WindowDimension *at = &dimensions[dimension];
  at->size = shape.dims[dimension];
  *(reversed ? &at->padding_high : &at->padding_low) = at->size - 1 + skipped;
  return window_of(dimensions, shape.rank);
}

Test(reduce_window, gives_running_totals) {
  for (int seed = 0; seed < 150; seed++) {
    Random *random = &(Random){seed};
    int rank = 1 + seed % 3;
    int dimension = (int)random_between(random, 0, rank - 1);
    Shape shape = random_shape(random, TYPE_F32, rank, 1, 3);
    ((int64_t *)shape.dims)[dimension] = random_between(random, 1, 50);
    if (seed % 50 == 1) shape = dimension ? SHAPE(TYPE_F32, 600, 18) : SHAPE(TYPE_F32, 18, 600);
    Window window = cumulative_window(shape, dimension, PICK(random, 0, 1), PICK(random, 0, 0, 1));
    check_reduce_window(random, seed, shape, window,
                        random_between(random, RULE_ADD, RULE_MINIMUM));
  }
}

// Taken window by window, this would be 2 * 10^10 steps. A bf16 total would stop at 256, and one in
// f32 would drift.
Test(reduce_window, sums_long_lines_accurately) {
  enum { LENGTH = 200000 };
  static const struct {
    ElementType type;
    int count;
    double tolerance;
  } rows[] = {{TYPE_BF16, 1, 0x1p-8}, {TYPE_F32, 1, 0x1p-23}, {TYPE_F32, 2, 0x1p-20}};
  for (size_t r = 0; r < COUNT_OF(rows); r++) {
    Array tenths = array_of_zeros(SHAPE(rows[r].type, LENGTH));
    FOR_INDEX(index, tenths.shape) {
      array_set(tenths, index, 0.1);
    }
    Case test = {OP_REDUCE_WINDOW, {.window = cumulative_window(tenths.shape, 0, false, 0)}};
    test.regions[0] =
        rule_region(RULE_ADD, (ElementType[]){rows[r].type, rows[r].type}, rows[r].count);
    for (int i = 0; i < rows[r].count; i++) {
      test.operands[i] = test.expected[i] = tenths;
      test.operands[rows[r].count + i] = array_of_zeros(SHAPE(rows[r].type));
    }
    Array results[2];
    ASSERT_OK(case_run(&(Random){1}, &test, results));
    for (int64_t i = 0; i < LENGTH; i += 997) {
      double exact = array_get(tenths, (Index){0}) * (double)(i + 1);
      cr_assert_leq(fabs(array_get(results[0], (Index){{i}}) / exact - 1), rows[r].tolerance);
    }
  }
}

Test(reduce_window, rounds_each_step_of_a_short_window_under_exact_numerics) {
  enum { ONE = 0x3F80, TWO_TO_THE_8 = 0x4380 };
  Array operand = array_from(SHAPE(TYPE_BF16, 3), (uint16_t[]){TWO_TO_THE_8, ONE, ONE});
  Case test = {
      OP_REDUCE_WINDOW,
      {.window = cumulative_window(operand.shape, 0, false, 0)},
      {build_combiner(OP_ADD, TYPE_BF16)},
      {operand, array_of_zeros(SHAPE(TYPE_BF16))},
      {array_from(operand.shape, (uint16_t[]){TWO_TO_THE_8, TWO_TO_THE_8, TWO_TO_THE_8})},
  };
  case_check(&(Random){1}, &test, 0);
}

Test(reduce_window, running_maximum_keeps_nan_and_orders_zeros) {
  Array operand = array_from(SHAPE(TYPE_F32, 5), (float[]){-0.0F, 0, -0.0F, NAN, 1});
  Case test = {
      OP_REDUCE_WINDOW,
      {.window = cumulative_window(operand.shape, 0, false, 0)},
      {build_combiner(OP_MAXIMUM, TYPE_F32)},
      {operand, array_from(SHAPE(TYPE_F32), &(float){-INFINITY})},
      {array_from(operand.shape, (float[]){-0.0F, 0, 0, NAN, NAN})},
  };
  case_check(&(Random){1}, &test, 0);
}

static Region *select_region(ElementType type, Direction direction) {
  Region *region = build_function();
  Value *a = build_parameter(region, SHAPE(type));
  Value *b = build_parameter(region, SHAPE(type));
  OpAttributes attributes = {.compare = {direction}};
  return build_return(
      region, VALUES(build(region, OP_COMPARE, SHAPE(TYPE_PRED), VALUES(a, b), attributes)));
}

static void check_select_and_scatter(Random *random, int seed, Shape shape, Window window) {
  Rule rule = PICK(random, RULE_ADD, RULE_SECOND, RULE_SUBTRACT_FROM_SECOND);
  Direction direction = PICK(random, DIRECTION_GE, DIRECTION_LT);
  Array operand = array_between(random, shape, -3, 3);
  Array source = array_between(random, windows_shape(window, shape), -9, 9);
  Array initial = array_between(random, SHAPE(shape.type), -3, 3);
  Array expected = array_of_zeros(shape);
  FOR_INDEX(index, shape) {
    array_assign(expected, index, initial, index);
  }
  Shape taps = taps_shape(window);
  FOR_INDEX(which, source.shape) {
    Index best = {0};
    bool found = false;
    for (int64_t tap = 0; tap < shape_elements(taps); tap++) {
      Index place = {0};
      if (!locate(window, shape, which, index_of(taps, tap), &place)) continue;
      bool is_less = found && array_get(operand, best) < array_get(operand, place);
      if (!found || is_less != (direction == DIRECTION_LT)) best = place;
      found = true;
    }
    if (found) rule_apply(rule, expected, best, array_get(source, which));
  }
  Case test = {
      OP_SELECT_AND_SCATTER,
      {.window = window},
      {select_region(shape.type, direction), rule_region(rule, &shape.type, 1)},
      {operand, source, initial},
      {expected},
  };
  case_check(random, &test, seed);
}

Test(select_and_scatter, follows_the_specification) {
  for (int seed = 0; seed < 400; seed++) {
    Random *random = &(Random){seed};
    ElementType type = PICK(random, TYPE_S8, TYPE_BF16, TYPE_F32, TYPE_F64);
    Shape shape = random_shape(random, type, seed % 4, 1, 7);
    check_select_and_scatter(random, seed, shape, random_window(random, shape, 1));
  }
}

Test(select_and_scatter, splits_images_among_threads) {
  WindowDimension overlapping = {3, 2, 1, 1, 1, 1};
  Window window = window_of((WindowDimension[]){trivial, overlapping, overlapping, trivial}, 4);
  check_select_and_scatter(&(Random){1}, 0, SHAPE(TYPE_F32, 4, 30, 30, 16), window);
}
