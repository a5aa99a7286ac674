// The constraints of the StableHLO specification on element-wise and data movement ops.
#include "tests/simulator/program/checking.h"

Test(check, elementwise) {
  VALID(ADD, "pred[2,3] pred[2,3] -> pred[2,3]");
  INVALID("number of operands is 1, expected 2", ADD, "f32[] -> f32[]");
  INVALID("number of results", ADD, "f32[] f32[] ->");
  INVALID("number of regions", ADD, "f32[] f32[] -> f32[]" REDUCER);
  INVALID("operand 1 is f32[3], expected f32[2]", ADD, "f32[2] f32[3] -> f32[2]");
  INVALID("operand 1", ADD, "f32[2] bf16[2] -> f32[2]");
  INVALID("result 0", NEGATE, "f32[2] -> f32[2,1]");
  INVALID("not defined for s32", SINE, "s32[] -> s32[]");
  INVALID("not defined for f32", XOR, "f32[] f32[] -> f32[]");
  VALID(ABS, "c64[2] -> f32[2]");
  INVALID("result 0", ABS, "c64[2] -> c64[2]");
  VALID(IS_FINITE, "bf16[2] -> pred[2]");
  INVALID("result 0", IS_FINITE, "bf16[2] -> bf16[2]");
  VALID(COMPARE, "u8[2] u8[2] -> pred[2]", .compare = {DIRECTION_LT});
  INVALID("direction", COMPARE, "u8[2] u8[2] -> pred[2]", .compare = {DIRECTION_LT + 1});
  VALID(COMPLEX, "f64[2] f64[2] -> c128[2]");
  INVALID("f32 or f64", COMPLEX, "f16[2] f16[2] -> c64[2]");
  VALID(CONVERT, "c64[2] -> s4[2]");
  INVALID("result 0", CONVERT, "f32[2] -> s32[3]");
  INVALID("tokens", CONVERT, "f32[] -> token[]");
  VALID(REDUCE_PRECISION, "f32[2] -> f32[2]", .reduce_precision = {1, 0});
  INVALID("no format", REDUCE_PRECISION, "f32[2] -> f32[2]", .reduce_precision = {0, 3});
  INVALID("no format", REDUCE_PRECISION, "f32[2] -> f32[2]", .reduce_precision = {3, -1});
  VALID(CLAMP, "f32[] f32[2] f32[2] -> f32[2]");
  INVALID("operand 0", CLAMP, "f32[1] f32[2] f32[] -> f32[2]");
  INVALID("operand 2", CLAMP, "f32[] f32[2] s32[] -> f32[2]");
  VALID(SELECT, "pred[] f32[2] f32[2] -> f32[2]");
  INVALID("operand 0", SELECT, "pred[3] f32[2] f32[2] -> f32[2]");
  INVALID("operand 2", SELECT, "pred[2] f32[2] f32[] -> f32[2]");
  INVALID("tokens", SELECT, "pred[] token[] token[] -> token[]");
}

Test(check, bitcasts) {
  VALID(REINTERPRET, "f32[2] -> u32[2]");
  INVALID("width", REINTERPRET, "s4[2] -> s8[2]");
  INVALID("complex", REINTERPRET, "c64[2] -> f64[2]");
  VALID(BITCAST, "f32[2] -> u4[2,8]");
  VALID(BITCAST, "u8[3,8] -> f64[3]");
  INVALID("result 0", BITCAST, "f32[2] -> u8[8]");
  INVALID("operand 0", BITCAST, "u8[] -> f32[]");
  INVALID("times as wide", BITCAST, "f32[2] -> u32[2,1]");
  INVALID("times as wide", BITCAST, "u8[] -> f6e2m3fn[1]");
  INVALID("complex", BITCAST, "c64[] -> f32[2]");
}

Test(check, sources) {
  VALID(CONSTANT, "-> u8[2]", .literal = {"ab"});
  INVALID("no value", CONSTANT, "-> u8[2]");
  INVALID("token", CONSTANT, "-> token[]", .literal = {""});
  VALID(IOTA, "-> f32[2,3]", .dimension = 1);
  INVALID("out of range", IOTA, "-> f32[2,3]", .dimension = 2);
  VALID(RNG, "s32[] s32[] -> s32[5]", .distribution = DISTRIBUTION_UNIFORM);
  INVALID("not defined for s32", RNG, "s32[] s32[] -> s32[5]", .distribution = DISTRIBUTION_NORMAL);
  INVALID("not a distribution", RNG, "f32[] f32[] -> f32[5]");
  INVALID("operand 1", RNG, "f32[] f32[5] -> f32[5]", .distribution = DISTRIBUTION_NORMAL);
  VALID(RNG_BIT_GENERATOR, "u64[3] -> u64[3] u32[5]", .rng_algorithm = RNG_PHILOX);
  INVALID("algorithm", RNG_BIT_GENERATOR, "u64[2] -> u64[2] u32[5]", .rng_algorithm = 3);
  INVALID("the state", RNG_BIT_GENERATOR, "u64[1] -> u64[1] u32[5]");
  INVALID("result 0", RNG_BIT_GENERATOR, "u64[2] -> u64[3] u32[5]");
  INVALID("the output", RNG_BIT_GENERATOR, "u64[2] -> u64[2] c64[5]");
}

Test(check, views) {
  VALID(BROADCAST, "f32[1,3] -> f32[3,2,4]", .dimensions = INTS(2, 0));
  INVALID("number of broadcast_dim", BROADCAST, "f32[3] -> f32[3]");
  INVALID("used twice", BROADCAST, "f32[3,3] -> f32[3,3]", .dimensions = INTS(0, 0));
  INVALID("out of range", BROADCAST, "f32[3] -> f32[3]", .dimensions = INTS(-1));
  INVALID("does not fit", BROADCAST, "f32[3] -> f32[6]", .dimensions = INTS(0));
  INVALID("result 0", BROADCAST, "f32[] -> f64[6]");
  VALID(RESHAPE, "f32[2,0] -> f32[0,7]");
  INVALID("number of elements", RESHAPE, "f32[2,3] -> f32[5]");
  VALID(REVERSE, "f32[2,3] -> f32[2,3]", .dimensions = INTS(1));
  INVALID("out of range", REVERSE, "f32[2,3] -> f32[2,3]", .dimensions = INTS(64));
  VALID(TRANSPOSE, "f32[2,3,4] -> f32[4,2,3]", .dimensions = INTS(2, 0, 1));
  INVALID("result 0", TRANSPOSE, "f32[2,3,4] -> f32[3,4,2]", .dimensions = INTS(2, 0, 1));
  INVALID("used twice", TRANSPOSE, "f32[2,2] -> f32[2,2]", .dimensions = INTS(1, 1));
  INVALID("permutation", TRANSPOSE, "f32[2,2] -> f32[2,2]", .dimensions = INTS(0));
  VALID(SLICE, "f32[9] -> f32[3]", .slice = {INTS(1), INTS(8), INTS(3)});
  VALID(SLICE, "f32[9] -> f32[1]", .slice = {INTS(1), INTS(8), INTS(INT64_MAX)});
  INVALID("result 0", SLICE, "f32[9] -> f32[2]", .slice = {INTS(1), INTS(8), INTS(3)});
  INVALID("not a slice", SLICE, "f32[9] -> f32[9]", .slice = {INTS(1), INTS(10), INTS(1)});
  INVALID("not a slice", SLICE, "f32[9] -> f32[9]", .slice = {INTS(-1), INTS(8), INTS(1)});
  INVALID("not a slice", SLICE, "f32[9] -> f32[0]", .slice = {INTS(2), INTS(1), INTS(1)});
  INVALID("not a slice", SLICE, "f32[9] -> f32[1]", .slice = {INTS(0), INTS(1), INTS(0)});
  INVALID("strides", SLICE, "f32[9] -> f32[1]", .slice = {INTS(0), INTS(1), INTS()});
}

Test(check, blocks) {
  VALID(PAD, "f32[3] f32[] -> f32[8]", .pad = {INTS(-1), INTS(2), INTS(2)});
  VALID(PAD, "f32[0] f32[] -> f32[3]", .pad = {INTS(1), INTS(2), INTS(5)});
  INVALID("takes more", PAD, "f32[3] f32[] -> f32[0]", .pad = {INTS(-4), INTS(0), INTS(0)});
  INVALID("interior", PAD, "f32[3] f32[] -> f32[1]", .pad = {INTS(0), INTS(0), INTS(-1)});
  INVALID("outside", PAD, "f32[3] f32[] -> f32[2]",
          .pad = {INTS(INT64_MAX), INTS(INT64_MIN), INTS(0)});
  INVALID("operand 1", PAD, "f32[] f32[1] -> f32[]");
  INVALID("paddings", PAD, "f32[3] f32[] -> f32[3]");
  VALID(CONCATENATE, "f32[2,1] f32[2,0] f32[2,3] -> f32[2,4]", .dimension = 1);
  INVALID("no operands", CONCATENATE, "-> f32[0]");
  INVALID("out of range", CONCATENATE, "f32[] -> f32[]");
  INVALID("operand 1", CONCATENATE, "f32[2,1] f32[3,1] -> f32[2,2]", .dimension = 1);
  INVALID("operand 1", CONCATENATE, "f32[2,1] f32[2] -> f32[2,2]", .dimension = 1);
  INVALID("result 0", CONCATENATE, "f32[2] f32[2] -> f32[5]");
  VALID(DYNAMIC_SLICE, "f32[4,5] u8[] u8[] -> f32[4,0]");
  INVALID("no operands", DYNAMIC_SLICE, "-> f32[]");
  INVALID("start indices", DYNAMIC_SLICE, "f32[4,5] s32[] -> f32[1,1]");
  INVALID("integers", DYNAMIC_SLICE, "f32[4] f32[] -> f32[1]");
  INVALID("operand 2", DYNAMIC_SLICE, "f32[4,5] s32[] s64[] -> f32[1,1]");
  INVALID("larger", DYNAMIC_SLICE, "f32[4] s32[] -> f32[5]");
  VALID(DYNAMIC_UPDATE_SLICE, "f32[4] f32[2] s32[] -> f32[4]");
  INVALID("an update", DYNAMIC_UPDATE_SLICE, "f32[] -> f32[]");
  INVALID("type or rank", DYNAMIC_UPDATE_SLICE, "f32[4] f32[] s32[] -> f32[4]");
  INVALID("result 0", DYNAMIC_UPDATE_SLICE, "f32[4] f32[2] s32[] -> f32[2]");
}

// The example of the specification, with one attribute changed by each case.
static Indexing example(void) {
  return (Indexing){INTS(3, 4), INTS(1), INTS(0), INTS(1), INTS(2, 1), 3, INTS(1, 1, 2, 2)};
}

#define GATHERED "s32[2,3,4,2] s64[2,2,3,2] -> s32[2,2,3,2,2]"
#define INVALID_GATHER(words, member, value)                       \
  INVALID(words, GATHER, GATHERED, .indexing = ({                  \
                                     Indexing changed = example(); \
                                     changed.member = (value);     \
                                     changed;                      \
                                   }))

Test(check, gather) {
  VALID(GATHER, GATHERED, .indexing = example());
  INVALID_GATHER("ascending", window_dims, INTS(4, 3));
  INVALID_GATHER("offset_dims: 5 is out of range", window_dims, INTS(3, 5));
  INVALID_GATHER("number of offset_dims", window_dims, INTS(3));
  INVALID_GATHER("collapsed_slice_dims: 0 is used twice", collapsed_dims, INTS(0));
  INVALID_GATHER("start_index_map: 0 is used twice", index_map, INTS(2, 0));
  INVALID_GATHER("as long as an index vector", index_map, INTS(2));
  INVALID_GATHER("index_vector_dim", index_vector_dim, 5);
  INVALID_GATHER("include index_vector_dim", index_batching_dims, INTS(3));
  INVALID_GATHER("differs in size", index_batching_dims, INTS(2));
  INVALID_GATHER("start_indices_batching_dims", index_batching_dims, INTS());
  INVALID_GATHER("slice_sizes", slice_sizes, INTS(1, 1, 2));
  INVALID_GATHER("does not fit", slice_sizes, INTS(1, 1, 2, 3));
  INVALID_GATHER("is collapsed", slice_sizes, INTS(1, 2, 2, 2));
  INVALID_GATHER("empty slices", slice_sizes, INTS(1, 0, 2, 2));
  INVALID_GATHER("result 0", slice_sizes, INTS(1, 1, 3, 2));
  Indexing rows = {INTS(0), INTS(0), .index_map = INTS(0), 1, INTS(1, 3)};
  VALID(GATHER, "f32[5,3] u8[7] -> f32[3,7]", .indexing = rows);
  INVALID("integers", GATHER, "f32[5,3] pred[7] -> f32[3,7]", .indexing = rows);
}

Test(check, scatter) {
  VALID(SCATTER, "f32[2,3,4,2] s64[2,2,3,2] f32[2,2,3,2,2] -> f32[2,3,4,2]" REDUCER,
        .indexing = example());
  Indexing rows = {INTS(1), INTS(0), .index_map = INTS(0), 1};
  VALID(SCATTER,
        "f32[5,3] s8[5,3] s32[7] f32[7,2] s8[7,2] -> f32[5,3] s8[5,3] {f32[] s8[] f32[] s8[] -> "
        "f32[] s8[]}",
        .indexing = rows);
  INVALID("an update for each", SCATTER, "f32[5,3] s32[7] -> f32[5,3]" REDUCER, .indexing = rows);
  INVALID("larger", SCATTER, "f32[5,3] s32[7] f32[7,4] -> f32[5,3]" REDUCER, .indexing = rows);
  INVALID("operand 2", SCATTER, "f32[5,3] s32[7] f32[6,3] -> f32[5,3]" REDUCER, .indexing = rows);
  INVALID("of the updates", SCATTER, "f32[5,3] s32[7] f32[7] -> f32[5,3]" REDUCER,
          .indexing = rows);
  INVALID("result 0", SCATTER, "f32[5,3] s32[7] f32[7,3] -> f32[7,3]" REDUCER, .indexing = rows);
  INVALID("reducer", SCATTER, "s32[5,3] s32[7] s32[7,3] -> s32[5,3]" REDUCER, .indexing = rows);
}
