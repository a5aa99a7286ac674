// How regions become formulas: inlining, folding, registers and aliasing.
#include "simulator/kernels/elementwise/formula.h"

#include <string.h>

#include "base/float_mode.h"
#include "simulator/program/op_name.h"
#include "tests/simulator/kernels/elementwise/apply.h"
#include "tests/simulator/phrases.h"

static Value *call(Region *region, Region *callee, Value *const *arguments) {
  Op *op = build_op(region, OP_CALL, arguments, NO_ATTRIBUTES);
  op_add_region(test_arena(), op, callee);
  return build_result(region, op, callee->results[0]->shape);
}

static Status *compile(const Region *region) {
  const Formula *formula = NULL;
  return formula_compile(test_arena(), region, &formula);
}

static OpCode combiner_of(const Region *region) {
  const Formula *formula = NULL;
  ASSERT_OK(formula_compile(test_arena(), region, &formula));
  return formula_combiner(formula);
}

Test(formula, every_op_compiles_for_every_type_that_its_row_allows) {
  enum {
    ANY = -1,
    CLASS_LOGICAL = CLASS_PRED | CLASS_INTEGER,
    CLASS_VALUE = CLASS_PRED | CLASS_NUMBER,
    CLASS_ALL = CLASS_VALUE,
  };
  static const struct {
    int operands;
    unsigned classes;
  } rows[] = {
#define OP(code, stablehlo, hlo, attributes, operands, types, ...) {operands, CLASS_##types},
#include "simulator/program/ops.def"
#undef OP
  };
  for (OpCode code = 0; op_is_elementwise(code); code++) {
    for (ElementType type = 0; type < TYPE_COUNT; type++) {
      if (!type_is(type, rows[code].classes) || code == OP_COMPLEX) continue;
      // The specification leaves this one undefined.
      if (code == OP_REMAINDER && type_is(type, CLASS_COMPLEX)) continue;
      Region *region = build_function();
      Value *operands[4] = {0};
      for (int i = 0; i < rows[code].operands; i++) {
        operands[i] = build_parameter(region, SHAPE(type));
      }
      OpAttributes attributes = {.reduce_precision = {1, 1}};
      if (code == OP_COMPARE) attributes.compare = (Comparison){DIRECTION_LE, true};
      Value *result = build(region, code, SHAPE(type), operands, attributes);
      ASSERT_OK(compile(build_return(region, VALUES(result))));
    }
  }
}

enum { INPUTS = 3, NODES = 40, LENGTH = 1100 };

// A value of a random program, and its elements as the ops give them one at a time.
typedef struct Node {
  Value *value;
  const void *elements;
} Node;

static Node random_constant(Random *random, Region *region, ElementType type) {
  uint64_t code = random_between(random, 0, type_table[type].bits);
  if (type_is(type, CLASS_FLOAT)) code = float_encode(type, random_real(random));
  void *elements = test_buffer(LENGTH * type_bytes(type));
  for (int i = 0; i < LENGTH; i++) {
    set_code(type, elements, i, code);
  }
  return (Node){build_constant(region, SHAPE(type), &code), elements};
}

static Node random_node(Random *random, Region *region, const Node *nodes, int count) {
  static const OpCode codes[] = {OP_ADD, OP_MULTIPLY, OP_SUBTRACT, OP_MAXIMUM};
  ElementType type = nodes->value->shape.type;
  if (random_between(random, 0, 4) == 0) return random_constant(random, region, type);
  OpCode code = codes[random_between(random, 0, COUNT_OF(codes) - 1)];
  Node a = nodes[random_between(random, count / 2, count - 1)];
  Node b = nodes[random_between(random, 0, count - 1)];
  return (Node){binary(region, code, a.value, b.value),
                apply((Operation){code, type}, LENGTH, a.elements, b.elements)};
}

Test(formula, random_programs_match_their_ops_one_by_one_even_in_place) {
  static const ElementType types[] = {TYPE_F32, TYPE_BF16, TYPE_S4, TYPE_U64};
  Random random = {3};
  for (int round = 0; round < 120; round++) {
    ElementType type = types[round % COUNT_OF(types)];
    Region *region = build_function();
    Node nodes[NODES];
    void *arrays[INPUTS];
    for (int i = 0; i < INPUTS; i++) {
      arrays[i] = random_elements(&random, type, LENGTH);
      for (int k = 0; type_is(type, CLASS_FLOAT) && k < LENGTH; k++) {
        set_code(type, arrays[i], k, float_encode(type, random_real(&random)));
      }
      nodes[i] = (Node){build_parameter(region, SHAPE(type)),
                        arena_copy(test_arena(), arrays[i], LENGTH, type_bytes(type))};
    }
    int count = (int)random_between(&random, INPUTS, round % 3 ? NODES : 2 * INPUTS);
    for (int i = INPUTS; i < count; i++) {
      nodes[i] = random_node(&random, region, nodes, i);
    }
    Node results[INPUTS];
    for (int i = 0; i < INPUTS; i++) {
      results[i] = nodes[random_between(&random, 0, count - 1)];
      region_add_result(test_arena(), region, results[i].value);
    }
    run_region(region, LENGTH, (const void *const *)arrays, arrays);
    for (int i = 0; i < INPUTS; i++) {
      cr_assert(memcmp(arrays[i], results[i].elements, LENGTH * type_bytes(type)) == 0,
                "result %d of round %d", i, round);
    }
  }
}

Test(formula, opposite_shifts_rotate_only_if_they_add_up_to_the_width) {
  const uint32_t x = 0x87654321;
  for (uint32_t left = 0; left <= 32; left++) {
    for (uint32_t right = 31 - left + (left == 32); right <= 33 - left; right++) {
      Region *region = build_function();
      Value *a = build_parameter(region, SHAPE(TYPE_U32));
      Value *up = binary(region, OP_SHIFT_LEFT, a, build_constant(region, a->shape, &left));
      Value *down =
          binary(region, OP_SHIFT_RIGHT_LOGICAL, a, build_constant(region, a->shape, &right));
      uint32_t got;
      run_region(build_return(region, VALUES(binary(region, OP_OR, down, up))), 1,
                 (const void *[]){&x}, (void *[]){&got});
      cr_assert_eq(got, (uint32_t)((uint64_t)x << left | (uint64_t)x >> right));
    }
  }
}

Test(formula, a_case_takes_its_last_branch_for_an_index_out_of_range) {
  Region *outer = build_function();
  Value *thousand = build_constant(outer, SHAPE(TYPE_S32), &(int32_t){1000});
  Region *region = region_new(test_arena(), outer);
  Value *index = build_parameter(region, SHAPE(TYPE_S32));
  Value *seven = build_constant(region, index->shape, &(int32_t){7});
  Op *op = build_op(region, OP_CASE, VALUES(index, seven, index, thousand, seven), NO_ATTRIBUTES);
  Region *captures = region_new(test_arena(), region);
  op_add_region(test_arena(), op, build_combiner(OP_SUBTRACT, TYPE_S32));
  op_add_region(test_arena(), op, build_return(captures, VALUES(thousand)));
  op_add_region(test_arena(), op, build_combiner(OP_DIVIDE, TYPE_S32));
  build_return(region, VALUES(build_result(region, op, index->shape)));
  const int32_t indices[] = {-1, 0, 1, 2, 3};
  const int32_t expected[] = {142, 7, 1000, 142, 142};
  int32_t got[COUNT_OF(indices)];
  run_region(region, COUNT_OF(indices), (const void *[]){indices}, (void *[]){got});
  cr_assert_arr_eq(got, expected, sizeof got);
}

Test(formula, constants_follow_the_mode_of_the_run_and_not_of_the_compilation) {
  Region *region = build_function();
  Value *tiny = build_constant(region, SHAPE(TYPE_F32), &(float){0x1p-70F});
  build_return(region, VALUES(binary(region, OP_MULTIPLY, tiny, tiny)));
  const Formula *formula = NULL;
  ASSERT_OK(formula_compile(test_arena(), region, &formula));
  void *scratch = test_buffer(formula_scratch_bytes(formula));
  uint32_t got[70];
  formula_begin(formula, scratch, COUNT_OF(got));
  for (int flush = 0; flush < 2; flush++) {
    float_mode_set(float_mode_standard(flush));
    formula_run(formula, scratch, COUNT_OF(got), NULL, (void *[]){got});
    cr_assert_eq(got[COUNT_OF(got) - 1], flush ? 0 : 1 << 9);
  }
}

// A function that adds 2^depth times its second parameter to its first.
static Region *build_doubling(int depth) {
  if (depth == 0) return build_combiner(OP_ADD, TYPE_S32);
  Region *callee = build_doubling(depth - 1);
  Region *region = build_function();
  Value *a = build_parameter(region, SHAPE(TYPE_S32));
  Value *b = build_parameter(region, SHAPE(TYPE_S32));
  Value *once = call(region, callee, VALUES(a, b));
  return build_return(region, VALUES(call(region, callee, VALUES(once, b))));
}

Test(formula, long_programs_need_few_registers) {
  const Formula *formula = NULL;
  ASSERT_OK(formula_compile(test_arena(), build_doubling(13), &formula));
  cr_assert_leq(formula_scratch_bytes(formula), 8192);
  int32_t got;
  run_region(build_doubling(13), 1, (const void *[]){&(int32_t){5}, &(int32_t){3}},
             (void *[]){&got});
  cr_assert_eq(got, 5 + 3 * 8192);
}

Test(formula, refuses_what_it_cannot_run) {
  ASSERT_FAILS(compile(build_doubling(60)), STATUS_UNIMPLEMENTED, "inlines more than");
  ASSERT_FAILS(compile(build_combiner(OP_DOT, TYPE_F32)), STATUS_UNIMPLEMENTED, "dot_general");
  ASSERT_FAILS(compile(build_combiner(OP_REMAINDER, TYPE_C64)), STATUS_UNIMPLEMENTED, "for c64");
  Region *outer = build_function();
  Value *argument = build_parameter(outer, SHAPE(TYPE_S8));
  Value *pair = build_constant(outer, SHAPE(TYPE_S8, 2), "ab");
  ASSERT_FAILS(compile(build_return(region_new(test_arena(), outer), VALUES(argument))),
               STATUS_UNIMPLEMENTED, "not a constant");
  ASSERT_FAILS(compile(build_return(region_new(test_arena(), outer), VALUES(pair))),
               STATUS_UNIMPLEMENTED, "s8[2]");
}

Test(formula, a_combiner_is_one_commutative_op_on_both_parameters) {
  cr_assert_eq(combiner_of(build_combiner(OP_MAXIMUM, TYPE_BF16)), OP_MAXIMUM);
  cr_assert_eq(combiner_of(build_combiner(OP_SUBTRACT, TYPE_F32)), OP_UNKNOWN);
  cr_assert_eq(combiner_of(build_doubling(1)), OP_UNKNOWN);
  for (int twice = 0; twice < 2; twice++) {
    Region *region = build_function();
    Value *a = build_parameter(region, SHAPE(TYPE_S32));
    Value *b = build_parameter(region, SHAPE(TYPE_S32));
    build_return(region, VALUES(call(region, build_doubling(0), VALUES(b, twice ? b : a))));
    cr_assert_eq(combiner_of(region), twice ? OP_UNKNOWN : OP_ADD);
  }
}
