// Random arrays that reach a kernel through strides, and sums that are exact in every type.
#pragma once

#include <complex.h>

#include "tests/support/builder.h"
#include "tests/support/random.h"

enum { TEST_MAX_RANK = 8 };

typedef struct TestArray {
  Tensor tensor;
  void *argument;
  Shape stored;  // Of the argument.
  Ints order;    // The dimension at each place in memory.
  Ints reversed;
} TestArray;

// An argument behind a random broadcast, transposition and reversal. Integers take any value.
// Floats are small whole numbers, so that sums of their products are exact.
TestArray random_array(Random *random, Shape shape);

// A random ordering of the numbers below `count`.
int64_t *random_permutation(Random *random, int count);

// Operand and result types that dot and convolution accept.
const ElementType *random_types(Random *random);

// Steps to the next index of `dims`. Returns false, with all of `index` 0, after the last.
bool next_index(int rank, const int64_t *dims, int64_t *index);

typedef struct Sum {
  uint64_t integer;
  double complex number;
} Sum;

void add_product(Sum *sum, const TestArray *lhs, const int64_t *lhs_index, const TestArray *rhs,
                 const int64_t *rhs_index);

// Whether element `index` of a dense array is `sum`, wrapped or rounded to `type`.
bool holds_sum(ElementType type, const void *elements, int64_t index, Sum sum);

// Element `index` of a dense array of floats or complex numbers.
double complex number_at(ElementType type, const void *elements, int64_t index);
void set_number(ElementType type, void *elements, int64_t index, double complex number);

// Runs an op on two arrays, and returns its result.
void *run_on_arrays(OpCode code, OpAttributes attributes, Shape shape, Numerics numerics,
                    const TestArray *lhs, const TestArray *rhs);

// The next of `count` results to check, each a sum of `terms` products: every one of a small array,
// and a sample of a large one that includes the last.
int64_t next_checked(Random *random, int64_t index, int64_t count, int64_t terms);

// The indices of element `flat` of a row-major array.
void unravel(Shape shape, int64_t flat, int64_t *index);
