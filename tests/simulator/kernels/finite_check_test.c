// Plans that stop at their first NaN or infinity.
#include <math.h>

#include "tests/support/assertions.h"
#include "tests/support/builder.h"

static Status *run_until(StopAt stop, const Region *main, const void *argument) {
  Plan *plan = NULL;
  _Complex double room[4];
  void *result = room;
  ASSERT_OK(plan_create(build_program(main),
                        (PlanOptions){NUMERICS_EXACT, .replica_count = 1, .kernels.stop = stop},
                        &plan));
  Status *status = plan_run(plan, &(PlanRun){.arguments = &argument, .results = &result});
  plan_free(plan);
  return status;
}

static Value *on_line(int line, Region *main, OpCode code, Shape shape, Value *const *operands) {
  Op *op = build_op(main, code, operands, NO_ATTRIBUTES);
  op->location = (Location){"model.py", line};
  return build_result(main, op, shape);
}

// tanh(exp(x)) of f32[2,2], computed in `type`. The two would be fused, and the result is finite.
static Region *saturating(ElementType type) {
  Region *main = build_function();
  Shape shape = SHAPE(type, 2, 2);
  Value *value =
      on_line(1, main, OP_CONVERT, shape, VALUES(build_parameter(main, SHAPE(TYPE_F32, 2, 2))));
  value = on_line(2, main, OP_EXPONENTIAL, shape, VALUES(value));
  return build_return(main, VALUES(on_line(3, main, OP_TANH, shape, VALUES(value))));
}

Test(finite_check, finds_an_infinity_that_a_later_op_hides) {
  const ElementType types[] = {TYPE_F8E5M2, TYPE_F16, TYPE_BF16, TYPE_F32, TYPE_F64, TYPE_C64};
  for (size_t i = 0; i < COUNT_OF(types); i++) {
    const Region *main = saturating(types[i]);
    ASSERT_OK(run_until(STOP_AT_NONFINITE, main, (float[]){0, 1, 2, -1024}));
    ASSERT_FAILS(run_until(STOP_AT_NONFINITE, main, (float[]){0, 1, 1024, 2}), STATUS_OUT_OF_RANGE,
                 "exponential at model.py:2: stopped at ");
  }
  const float overflows[] = {0, 1, 1024, 2};
  ASSERT_FAILS(run_until(STOP_AT_NONFINITE, saturating(TYPE_F32), overflows), STATUS_OUT_OF_RANGE,
               "infinity in [1,0] of f32[2,2] on device 0, from 1024");
  ASSERT_OK(run_until(STOP_AT_NAN, saturating(TYPE_F32), overflows));
  ASSERT_OK(run_until(STOP_NEVER, saturating(TYPE_F32), overflows));
}

Test(finite_check, an_infinity_that_is_handed_on_excuses_only_its_own_element) {
  const Region *main = saturating(TYPE_F32);
  ASSERT_OK(run_until(STOP_AT_NONFINITE, main, (float[]){INFINITY, -INFINITY, 0, 0}));
  ASSERT_FAILS(run_until(STOP_AT_NONFINITE, main, (float[]){INFINITY, 0, 0, 1024}),
               STATUS_OUT_OF_RANGE, "[1,1]");
}

Test(finite_check, says_when_a_nan_came_from_outside) {
  ASSERT_FAILS(run_until(STOP_AT_NAN, saturating(TYPE_F32), (float[]){0, NAN, 0, 0}),
               STATUS_OUT_OF_RANGE,
               "NaN in [0,1] of f32[2,2] on device 0, from a NaN in operand 0");
}

Test(finite_check, blames_a_conversion_that_makes_a_nan_of_an_infinity) {
  ASSERT_FAILS(run_until(STOP_AT_NAN, saturating(TYPE_F8E4M3FN), (float[]){0, INFINITY, 0, 0}),
               STATUS_OUT_OF_RANGE, "convert at model.py:1: stopped at NaN");
}

Test(finite_check, a_reduction_may_start_from_infinity_but_not_overflow) {
  for (int sums = 0; sums < 2; sums++) {
    Region *main = build_function();
    Value *array = build_parameter(main, SHAPE(TYPE_F32, 2));
    Value *initial = build_constant(main, SHAPE(TYPE_F32), &(float){sums ? 0 : -INFINITY});
    Op *op =
        build_op(main, OP_REDUCE, VALUES(array, initial), (OpAttributes){.dimensions = INTS(0)});
    op_add_region(test_arena(), op, build_combiner(sums ? OP_ADD : OP_MAXIMUM, TYPE_F32));
    build_return(main, VALUES(build_result(main, op, SHAPE(TYPE_F32))));
    ASSERT_OK(run_until(STOP_AT_NONFINITE, main, (float[]){-INFINITY, -INFINITY}));
    ASSERT_FAILS(run_until(STOP_AT_NONFINITE, main, (float[]){3e38F, 3e38F}),
                 sums ? STATUS_OUT_OF_RANGE : STATUS_OK, sums ? "reduce: stopped at infinity" : "");
  }
}
