// Costs, against what XLA's hlo_module_cost_analysis() gives for the same ops in jaxlib 0.10.2.
#include "tests/simulator/program/notation.h"
#include "tests/support/assertions.h"

static void assert_cost(const Region *main, Cost expected, int line) {
  Program *program = build_program(main);
  ASSERT_OK(program_check(program));
  Cost cost;
  ASSERT_OK(program_cost(program, &cost));
  cr_expect(cost.flops == expected.flops && cost.transcendentals == expected.transcendentals &&
                cost.bytes_accessed == expected.bytes_accessed,
            "line %d: %g flops, %g transcendentals, %g bytes", line, cost.flops,
            cost.transcendentals, cost.bytes_accessed);
}

#define COSTS(flops, transcendentals, bytes, main) \
  assert_cost(main, (Cost){flops, transcendentals, bytes}, __LINE__)

// Gives the function's op one more region.
static Region *with(Region *main, Region *region) {
  op_add_region(test_arena(), main->ops[0], region);
  return main;
}

Test(cost, of_arrays) {
  COSTS(20, 0, 240, FUNCTION(ADD, "f32[4,5] f32[4,5] -> f32[4,5]"));
  COSTS(0, 20, 160, FUNCTION(TANH, "f32[4,5] -> f32[4,5]"));
  COSTS(20, 0, 120, FUNCTION(CONVERT, "f32[4,5] -> bf16[4,5]"));
  COSTS(0, 0, 100, FUNCTION(BROADCAST, "f32[5] -> f32[4,5]", .dimensions = INTS(1)));
  COSTS(0, 0, 24, FUNCTION(SLICE, "f32[9] -> f32[3]", .slice = {INTS(0), INTS(3), INTS(1)}));
  COSTS(0, 0, 28, FUNCTION(DYNAMIC_SLICE, "f32[9] s32[] -> f32[3]"));
  COSTS(0, 0, 28, FUNCTION(DYNAMIC_UPDATE_SLICE, "f32[9] f32[3] s32[] -> f32[9]"));
  Indexing rows = {INTS(1), INTS(0), .index_map = INTS(0), 1, INTS(1, 3)};
  COSTS(0, 0, 196, FUNCTION(GATHER, "f32[5,3] s32[7] -> f32[7,3]", .indexing = rows));
  Region *scatter = FUNCTION(SCATTER, "f32[5,3] s32[7] f32[7,3] -> f32[5,3]", .indexing = rows);
  COSTS(21, 0, 280, with(scatter, build_combiner(OP_ADD, TYPE_F32)));
}

Test(cost, of_reductions) {
  Region *add = build_combiner(OP_ADD, TYPE_F32);
  Region *compare = FUNCTION(COMPARE, "f32[] f32[] -> pred[]");
  Window window = WINDOW({3, 2, 0, 0, 1, 1});
  COSTS(16, 0, 100, with(FUNCTION(REDUCE, "f32[4,5] f32[] -> f32[4]", .dimensions = INTS(1)), add));
  COSTS(8, 0, 56, with(FUNCTION(REDUCE_WINDOW, "f32[9] f32[] -> f32[4]", .window = window), add));
  Region *unpool = FUNCTION(SELECT_AND_SCATTER, "f32[9] f32[4] f32[] -> f32[9]", .window = window);
  COSTS(12, 0, 92, with(with(unpool, compare), add));
  COSTS(9, 0, 108, with(FUNCTION(MAP, "f32[9] f32[9] -> f32[9]"), add));
  COSTS(100, 0, 160, with(FUNCTION(SORT, "f32[4,5] -> f32[4,5]", .dimension = 1), compare));
  COSTS(9, 0, 72, with(FUNCTION(ALL_REDUCE, "f32[9] -> f32[9]"), add));
}

Test(cost, of_matrices) {
  Dot dot = {.lhs_contracting = INTS(1), .rhs_contracting = INTS(0)};
  COSTS(240, 0, 296, FUNCTION(DOT, "f32[4,5] f32[5,6] -> f32[4,6]", .dot = dot));
  Convolution dilated = {
      {0, 2, INTS(1)}, {2, 1, INTS(0)}, {0, 2, INTS(1)}, WINDOW({3, 2, 1, 1, 1, 2}), 2, 1};
  COSTS(1920, 0, 2408,
        FUNCTION(CONVOLUTION, "f32[4,8,6] f32[3,3,10] -> f32[4,8,10]", .convolution = dilated));
  COSTS(864, 0, 576, FUNCTION(FFT, "c64[3,12] -> c64[3,12]", .fft = {FFT_FORWARD, INTS(12)}));
  COSTS(144, 0, 288, FUNCTION(CHOLESKY, "f32[2,6,6] -> f32[2,6,6]"));
  Triangle left = {.left_side = true, .transpose = TRANSPOSE_NONE};
  COSTS(216, 0, 216, FUNCTION(TRIANGULAR_SOLVE, "f32[6,6] f32[6,3] -> f32[6,3]", .triangle = left));
}

// These follow the contract in program.h.
Test(cost, of_control_flow) {
  Region *negate = FUNCTION(NEGATE, "f32[] -> f32[]");
  Region *sine = FUNCTION(SINE, "f32[] -> f32[]");
  Region *finite = FUNCTION(IS_FINITE, "f32[] -> pred[]");
  COSTS(1, 0, 8, with(FUNCTION(CALL, "f32[] -> f32[]"), negate));
  COSTS(2, 0, 13, with(with(FUNCTION(WHILE, "f32[] -> f32[]"), finite), negate));
  COSTS(1, 1, 8, with(with(FUNCTION(CASE, "s32[] f32[] f32[] -> f32[]"), negate), sine));
}
