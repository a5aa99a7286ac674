// Sort and the top-k ops, against qsort on decoded values.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "simulator/kernels/indexing/keys.h"
#include "tests/simulator/kernels/indexing/arrays.h"

// Compares the first `key_count` operands in turn.
typedef struct Ordering {
  const Array *operands;
  int count;
  int key_count;
  bool descending[2];
  bool disguised;  // Negated twice, so that only running it tells what it does.
  int dimension;
} Ordering;

static Value *build_compare(Region *region, Direction direction, Value *a, Value *b) {
  Comparison comparison = {direction, .total_order = type_is(a->shape.type, CLASS_FLOAT)};
  return build(region, OP_COMPARE, SHAPE(TYPE_PRED), VALUES(a, b),
               (OpAttributes){.compare = comparison});
}

static Value *build_plain(Region *region, OpCode code, Value *const *operands) {
  return build(region, code, operands[0]->shape, operands, NO_ATTRIBUTES);
}

static Region *build_sides(const ElementType *types, int count) {
  Region *region = build_function();
  for (int i = 0; i < 2 * count; i++) {
    build_parameter(region, SHAPE(types[i / 2]));
  }
  return region;
}

static Region *comparator_of(Random *random, const Ordering *ordering) {
  ElementType types[MAX_ARRAYS];
  for (int i = 0; i < ordering->count; i++) {
    types[i] = ordering->operands[i].shape.type;
  }
  Region *region = build_sides(types, ordering->count);
  Value *result = NULL;
  for (int i = ordering->key_count - 1; i >= 0; i--) {
    bool swapped = PICK(random, false, true);
    Value *a = region->parameters[2 * i + swapped];
    Value *b = region->parameters[2 * i + !swapped];
    Direction direction = ordering->descending[i] != swapped ? DIRECTION_GT : DIRECTION_LT;
    Value *before = build_compare(region, direction, a, b);
    if (result) {
      Value *tied = build_compare(region, DIRECTION_EQ, a, b);
      before = build_plain(region, OP_OR,
                           VALUES(before, build_plain(region, OP_AND, VALUES(tied, result))));
    }
    result = before;
  }
  for (int i = 0; i < 2 * ordering->disguised; i++) {
    result = build_plain(region, OP_NOT, VALUES(result));
  }
  return build_return(region, VALUES(result));
}

// Exact for every type, and in the total order.
static long double rank_of(Array array, Index index) {
  ElementType type = array.shape.type;
  if (type == TYPE_S64) return element_as_integer(type, array_at(array, index), 0);
  if (type == TYPE_U64) return (uint64_t)element_as_integer(type, array_at(array, index), 0);
  double value = array_get(array, index);
  if (isnan(value)) return copysignl(0x1p3000L, value);
  if (isinf(value)) return copysignl(0x1p2000L, value);
  return value == 0 ? copysignl(0x1p-2000L, value) : value;
}

typedef struct Entry {
  long double ranks[2];
  int64_t position;
} Entry;

static int compare_entries(const void *left, const void *right) {
  const Entry *a = left;
  const Entry *b = right;
  for (int i = 0; i < 2; i++) {
    if (a->ranks[i] != b->ranks[i]) return a->ranks[i] < b->ranks[i] ? -1 : 1;
  }
  return a->position < b->position ? -1 : 1;
}

static void sort_line(const Ordering *ordering, Index line, Entry *entries, Array *expected) {
  int dimension = ordering->dimension;
  int64_t length = ordering->operands->shape.dims[dimension];
  for (int64_t i = 0; i < length; i++) {
    entries[i] = (Entry){.position = line.at[dimension] = i};
    for (int k = 0; k < ordering->key_count; k++) {
      entries[i].ranks[k] =
          rank_of(ordering->operands[k], line) * (ordering->descending[k] ? -1 : 1);
    }
  }
  qsort(entries, length, sizeof *entries, compare_entries);
  for (int64_t i = 0; i < expected->shape.dims[dimension]; i++) {
    Index source = line;
    line.at[dimension] = i;
    source.at[dimension] = entries[i].position;
    for (int k = 0; k < ordering->count; k++) {
      array_assign(expected[k], line, ordering->operands[k], source);
    }
  }
}

static void expect_first(const Ordering *ordering, int64_t wanted, Array *expected) {
  Shape shape = ordering->operands->shape;
  Entry *entries = ARENA_ARRAY(test_arena(), Entry, shape.dims[ordering->dimension]);
  shape = shape_of(shape.type, shape.rank, shape.dims);
  ((int64_t *)shape.dims)[ordering->dimension] = wanted;
  for (int i = 0; i < ordering->count; i++) {
    expected[i] = array_of_zeros(with_type(shape, ordering->operands[i].shape.type));
  }
  FOR_INDEX(line, shape) {
    if (line.at[ordering->dimension] == 0) sort_line(ordering, line, entries, expected);
  }
}

// Either with many ties, or with any code but the many spellings of NaN.
static Array random_keys(Random *random, Shape shape) {
  shape.type = PICK(random, TYPE_PRED, TYPE_S4, TYPE_U8, TYPE_S16, TYPE_S32, TYPE_U32, TYPE_S64,
                    TYPE_U64, TYPE_F4E2M1FN, TYPE_F8E4M3FNUZ, TYPE_F8E8M0FNU, TYPE_BF16, TYPE_F16,
                    TYPE_F32, TYPE_F32, TYPE_F64);
  Array keys = PICK(random, false, true) ? array_of_bits(random, shape)
                                         : array_between(random, shape, -3, 3);
  FOR_INDEX(index, shape) {
    double value = array_get(keys, index);
    if (isnan(value)) array_set(keys, index, value);
  }
  return keys;
}

static Array positions_along(Shape shape, int dimension) {
  Array positions = array_of_zeros(with_type(shape, TYPE_S32));
  FOR_INDEX(index, shape) {
    array_set(positions, index, (double)index.at[dimension]);
  }
  return positions;
}

// Each way of sorting a line takes over at some length.
static Shape random_lines(Random *random, int seed, int rank, int dimension) {
  Shape shape = random_shape(random, TYPE_F32, rank, 1, 3);
  int64_t most = seed % 25 == 0 ? 6000 : seed % 3 == 0 ? 300 : 70;
  ((int64_t *)shape.dims)[dimension] = random_between(random, most == 6000 ? 4000 : 1, most);
  return shape;
}

Test(sort, is_stable_for_any_keys_and_comparator) {
  for (int seed = 0; seed < 200; seed++) {
    Random *random = &(Random){seed};
    int rank = 1 + (int)random_between(random, 0, 2);
    Case test = {OP_SORT, {.dimension = random_between(random, 0, rank - 1)}};
    Ordering ordering = {test.operands, .count = 3, .dimension = (int)test.attributes.dimension};
    ordering.key_count = PICK(random, 1, 2);
    ordering.disguised = PICK(random, false, false, true);
    Shape shape = random_lines(random, seed, rank, ordering.dimension);
    for (int i = 0; i < 2; i++) {
      ordering.descending[i] = PICK(random, false, true);
      test.operands[i] = random_keys(random, shape);
    }
    test.operands[2] = array_of_bits(random, with_type(shape, random_type(random)));
    test.regions[0] = comparator_of(random, &ordering);
    int64_t wanted = shape.dims[ordering.dimension];
    if (seed % 4 == 0) {
      test.code = OP_APPROX_TOP_K;
      wanted = random_between(random, 1, 1 + wanted / 10);
      for (int i = 0; i < ordering.count; i++) {
        test.operands[ordering.count + i] = array_of_zeros(SHAPE(test.operands[i].shape.type));
      }
    }
    expect_first(&ordering, wanted, test.expected);
    case_check(random, &test, seed);
  }
}

Test(top_k, puts_the_lower_index_first) {
  for (int seed = 0; seed < 200; seed++) {
    Random *random = &(Random){seed};
    int rank = 1 + seed % 2;
    Shape shape = random_lines(random, seed, rank, rank - 1);
    Array operands[] = {random_keys(random, shape), positions_along(shape, rank - 1)};
    Case test = {OP_TOP_K, {.largest = PICK(random, false, true)}, .operands = {operands[0]}};
    Ordering ordering = {operands, 2, 1, {test.attributes.largest}, .dimension = rank - 1};
    int64_t most = 1 + (shape.dims[rank - 1] - 1) / PICK(random, 1, 8, 40);
    expect_first(&ordering, random_between(random, 1, most), test.expected);
    case_check(random, &test, seed);
  }
}

// The comparator `code`(a) < `other`(b), on f32 and without the total order.
static Region *compare_images(OpCode code, OpCode other, Direction direction) {
  Region *region = build_sides((ElementType[]){TYPE_F32}, 1);
  Value *a = build_plain(region, code, VALUES(region->parameters[0]));
  Value *b = build_plain(region, other, VALUES(region->parameters[1]));
  OpAttributes attributes = {.compare = {direction}};
  return build_return(
      region, VALUES(build(region, OP_COMPARE, SHAPE(TYPE_PRED), VALUES(a, b), attributes)));
}

Test(sort, finds_keys_only_where_both_sides_agree) {
  Keys keys;
  cr_assert(keys_find(test_arena(), compare_images(OP_ABS, OP_ABS, DIRECTION_GT), &keys));
  cr_assert(keys.count == 1 && keys.at[0].descending && keys.region->op_count == 1);
  cr_assert_not(keys_find(test_arena(), compare_images(OP_ABS, OP_NEGATE, DIRECTION_LT), &keys));
  cr_assert_not(keys_find(test_arena(), compare_images(OP_ABS, OP_ABS, DIRECTION_LE), &keys));
}

Test(sort, ties_the_zeros_without_the_total_order) {
  Case test = {
      OP_SORT,
      .regions = {compare_images(OP_NEGATE, OP_NEGATE, DIRECTION_LT)},
      .operands = {array_from(SHAPE(TYPE_F32, 5), (float[]){-0.0F, -2, 0, 3, -0.0F})},
      .expected = {array_from(SHAPE(TYPE_F32, 5), (float[]){3, -0.0F, 0, -0.0F, -2})},
  };
  case_check(&(Random){1}, &test, 0);
}

Test(sort, permutes_under_an_inconsistent_comparator) {
  enum { LENGTH = 3000 };
  Array operand = array_of_zeros(SHAPE(TYPE_F32, LENGTH));
  FOR_INDEX(index, operand.shape) {
    array_set(operand, index, (double)index.at[0]);
  }
  Case test = {
      OP_SORT, {}, {compare_images(OP_SINE, OP_COSINE, DIRECTION_LE)}, {operand}, {operand}};
  Array result;
  ASSERT_OK(case_run(&(Random){1}, &test, &result));
  bool seen[LENGTH] = {0};
  FOR_INDEX(index, operand.shape) {
    seen[(int)array_get(result, index)] = true;
  }
  cr_assert_null(memchr(seen, false, LENGTH));
}
