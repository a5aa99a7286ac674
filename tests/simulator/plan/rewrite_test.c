// Programs in which one of the planner's short cuts nearly applies, or applies only with care.
#include "tests/simulator/phrases.h"

static Value *product(Region *region, Value *a, Value *b) {
  Dot dot = {.lhs_contracting = INTS(1), .rhs_contracting = INTS(0)};
  return build(region, OP_DOT, SHAPE(a->shape.type, a->shape.dims[0], b->shape.dims[1]),
               VALUES(a, b), (OpAttributes){.dot = dot});
}

// x = x w + w w, four times. The first product has `w` rounded within the outer loop, and the
// second leaves both loops.
Test(rewrite, a_hoisted_product_does_not_read_what_a_loop_has_yet_to_round) {
  Region *main = build_function();
  Value *w = build_parameter(main, SHAPE(TYPE_F32, 2, 2));
  Value *const *state = VALUES(integer(main, 0), w);
  Region *outer = region_like(main, state);
  Value *const *inner_state = VALUES(integer(outer, 0), outer->parameters[1]);
  Region *inner = region_like(outer, inner_state);
  Value *changing = product(inner, inner->parameters[1], w);
  Value *sum = binary(inner, OP_ADD, changing, product(inner, w, w));
  Op *turns = count_to(outer, inner_state, 2, build_return(inner, VALUES(next_count(inner), sum)));
  build_return(outer, VALUES(next_count(outer), turns->results[1]));
  build_return(main, VALUES(count_to(main, state, 2, outer)->results[1]));
  float x[4];
  ASSERT_OK(
      run_function(main, NUMERICS_TPU, (const void *[]){(float[]){1, 0, 0, 2}}, (void *[]){x}));
  cr_assert_arr_eq(x, ((float[]){5, 0, 0, 92}), sizeof x);
}

// A mask of four has as many bytes as the initial value, which nothing else needs.
Test(rewrite, a_stored_result_does_not_replace_the_initial_value_of_its_reduction) {
  Region *main = build_function();
  Value *x = build_parameter(main, SHAPE(TYPE_S32, 4));
  Value *given = build_parameter(main, SHAPE(TYPE_S32));
  Value *zeros = splat(main, x->shape, 0);
  Value *mask = less(main, zeros, x);
  Value *kept = build(main, OP_SELECT, x->shape, VALUES(mask, x, zeros), NO_ATTRIBUTES);
  Value *sum = reduce(main, build_combiner(OP_ADD, TYPE_S32), given->shape, kept,
                      binary(main, OP_MULTIPLY, given, given), INTS(0));
  int32_t total;
  _Alignas(int32_t) uint8_t positive[4];
  ASSERT_OK(run_function(build_return(main, VALUES(sum, mask)), NUMERICS_TPU,
                         (const void *[]){(int32_t[]){1, -2, 3, 4}, &(int32_t){10}},
                         (void *[]){&total, positive}));
  cr_assert_eq(total, 108);
  cr_assert_arr_eq(positive, ((uint8_t[]){1, 0, 1, 1}), sizeof positive);
}

// One length for each way to reduce: as an element-wise op, as instructions, and by the kernel.
Test(rewrite, a_reducer_that_adds_a_value_from_outside_is_not_taken_for_a_sum) {
  static const int32_t elements[100];
  for (int64_t length = 1; length <= 100; length *= 10) {
    Region *main = build_function();
    Value *x = build_parameter(main, SHAPE(TYPE_S32, length));
    Value *outside = build_parameter(main, SHAPE(TYPE_S32));
    Region *reducer = region_like(main, VALUES(outside, outside));
    build_return(reducer, VALUES(binary(reducer, OP_ADD, reducer->parameters[0], outside)));
    build_return(main, VALUES(reduce(main, reducer, outside->shape, x, integer(main, 0), INTS(0))));
    ASSERT_FAILS(run_function(main, NUMERICS_TPU, (const void *[]){elements, &(int32_t){7}},
                              (void *[]){&(int32_t){0}}),
                 STATUS_UNIMPLEMENTED, "a value from outside");
  }
}

Test(rewrite, an_iota_in_a_map_is_not_taken_for_the_position) {
  enum { LENGTH = 100 };
  Region *main = build_function();
  Value *x = build_parameter(main, SHAPE(TYPE_S32, LENGTH));
  Region *body = build_function();
  build_parameter(body, SHAPE(TYPE_S32));
  Value *iota = build(body, OP_IOTA, SHAPE(TYPE_S32, 1), NULL, NO_ATTRIBUTES);
  build_return(body, VALUES(along(body, OP_RESHAPE, SHAPE(TYPE_S32), iota, INTS())));
  Op *op = build_op(main, OP_MAP, VALUES(x), NO_ATTRIBUTES);
  op_add_region(test_arena(), op, body);
  build_return(main, VALUES(build_result(main, op, x->shape)));
  ASSERT_FAILS(run_function(main, NUMERICS_TPU, (const void *[]){(int32_t[LENGTH]){0}},
                            (void *[]){(int32_t[LENGTH]){0}}),
               STATUS_UNIMPLEMENTED, "iota is not supported");
}

// The pad gives {0, 0, 1, 0, 2, 0, 3}, and the window one more place before that.
Test(rewrite, a_window_that_skips_its_pad_gives_the_same_sums) {
  Region *main = build_function();
  Value *x = build_parameter(main, SHAPE(TYPE_S32, 3));
  Value *padded = build(main, OP_PAD, SHAPE(TYPE_S32, 7), VALUES(x, integer(main, 0)),
                        (OpAttributes){.pad = {INTS(2), INTS(0), INTS(1)}});
  Window window = {&(WindowDimension){3, 1, 1, 0, 1, 1}, 1};
  Op *op = build_op(main, OP_REDUCE_WINDOW, VALUES(padded, integer(main, 0)),
                    (OpAttributes){.window = window});
  op_add_region(test_arena(), op, build_combiner(OP_ADD, TYPE_S32));
  build_return(main, VALUES(build_result(main, op, SHAPE(TYPE_S32, 6))));
  int32_t sums[6];
  ASSERT_OK(
      run_function(main, NUMERICS_TPU, (const void *[]){(int32_t[]){1, 2, 3}}, (void *[]){sums}));
  cr_assert_arr_eq(sums, ((int32_t[]){0, 1, 1, 3, 2, 5}), sizeof sums);
}

// Two dimensions that are far apart hold a matrix m. The result is the row sums of m + 10 m^T.
Test(rewrite, the_highest_rank_has_views_fusions_and_reductions) {
  enum { SIDE = 40, LAST = SHAPE_MAX_RANK - 1 };
  int64_t dims[SHAPE_MAX_RANK], backwards[SHAPE_MAX_RANK];
  for (int i = 0; i <= LAST; i++) {
    dims[i] = i == 0 || i == LAST ? SIDE : 1;
    backwards[i] = LAST - i;
  }
  Region *main = build_function();
  Value *m = build_parameter(main, (Shape){TYPE_S32, SHAPE_MAX_RANK, dims});
  Value *turned = along(main, OP_TRANSPOSE, m->shape, m, (Ints){backwards, SHAPE_MAX_RANK});
  Value *sum =
      binary(main, OP_ADD, m, binary(main, OP_MULTIPLY, turned, splat(main, m->shape, 10)));
  build_return(main, VALUES(reduce(main, build_combiner(OP_ADD, TYPE_S32), SHAPE(TYPE_S32, SIDE),
                                   sum, integer(main, 0), (Ints){backwards, LAST})));
  int32_t input[SIDE][SIDE], expected[SIDE] = {0}, sums[SIDE];
  for (int i = 0; i < SIDE * SIDE; i++) {
    input[i / SIDE][i % SIDE] = i;
    expected[i / SIDE] += i;
    expected[i % SIDE] += 10 * i;
  }
  ASSERT_OK(run_function(main, NUMERICS_TPU, (const void *[]){input}, (void *[]){sums}));
  cr_assert_arr_eq(sums, expected, sizeof sums);
}
