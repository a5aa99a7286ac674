// Random arrays, and a way to run one op on them, for comparing kernels with plain loops.
#pragma once

#include "tests/support/assertions.h"
#include "tests/support/builder.h"
#include "tests/support/random.h"

enum { MAX_RANK = 8, MAX_ARRAYS = 12 };

// Dense, and in the test's arena.
typedef struct Array {
  Shape shape;
  uint8_t *data;
} Array;

typedef struct Index {
  int64_t at[MAX_RANK];
} Index;

// Declares `index`, and takes it through `shape` in row-major order.
// NOLINTBEGIN(bugprone-macro-parentheses): `index` is a name.
#define FOR_INDEX(index, shape)                                                 \
  for (int64_t place_ = 0; place_ < shape_elements(shape);)                     \
    for (Index index = index_of(shape, place_); place_ < shape_elements(shape); \
         index = index_of(shape, ++place_))
// NOLINTEND(bugprone-macro-parentheses)

#define PICK(random, ...) \
  ((const int64_t[]){__VA_ARGS__}[random_between(random, 0, COUNT_ARGUMENTS(__VA_ARGS__) - 1)])

Index index_of(Shape shape, int64_t place);
Shape shape_of(ElementType type, int rank, const int64_t *dims);
Shape with_type(Shape shape, ElementType type);
Shape random_shape(Random *random, ElementType type, int rank, int64_t least, int64_t most);

// One of each width.
ElementType random_type(Random *random);

// The numbers below `count`, in a random order.
Index random_permutation(Random *random, int count);

Array array_of_zeros(Shape shape);
Array array_from(Shape shape, const void *data);
Array array_of_bits(Random *random, Shape shape);

// Of whole numbers, in any real type.
Array array_between(Random *random, Shape shape, int64_t least, int64_t most);

uint8_t *array_at(Array array, Index index);
double array_get(Array array, Index index);

// Integers wrap around, and floats are rounded.
void array_set(Array array, Index index, double value);

// Between arrays of one type.
void array_assign(Array target, Index target_index, Array source, Index source_index);

// What a region of two scalars does, in IR and in C.
typedef enum Rule {
  RULE_ADD,
  RULE_MULTIPLY,
  RULE_MAXIMUM,
  RULE_MINIMUM,
  RULE_SECOND,
  RULE_SUBTRACT_FROM_SECOND,  // Neither commutative nor associative.
} Rule;

// Applies `rule` to each of `count` pairs.
Region *rule_region(Rule rule, const ElementType *types, int count);
void rule_apply(Rule rule, Array target, Index index, double value);

// The lists end at their first zeroed item.
typedef struct Case {
  OpCode code;
  OpAttributes attributes;
  Region *regions[2];
  Array operands[MAX_ARRAYS];
  Array expected[MAX_ARRAYS];
} Case;

// Fills `results`, which get the expected shapes. Operands arrive as transposed and reversed views.
MUST_USE Status *case_run(Random *random, const Case *test, Array *results);

// Fails the test unless the op gives the expected bytes.
void case_check(Random *random, const Case *test, int seed);
