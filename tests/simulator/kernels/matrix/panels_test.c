// Each build of the panel product, and the way to oneDNN, against plain sums of rounded numbers.
#include "simulator/kernels/matrix/panels.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "simulator/kernels/elementwise/convert.h"
#include "simulator/kernels/instruction_set.h"
#include "simulator/kernels/matrix/multiplier.h"
#include "tests/simulator/kernels/matrix/arrays.h"
#include "tests/support/assertions.h"

// panels.c with AVX-512's vectors and without its instructions, so that any processor can run them.
PanelProduct panel_product_wide, panel_product_wide_pairs;

typedef struct Subject {
  PanelProduct *multiply;
  bool takes_pairs;
  bool takes_offsets;
  bool never_rounds;
} Subject;

// A block with gaps between its lines, and no memory after its last element.
static Block random_block(Random *random, ElementType type, Side inner, int64_t batch, int64_t rows,
                          int64_t columns) {
  Block block = block_dense(type, inner, NULL, (int64_t[]){batch, rows, columns});
  Side outer = side_order(inner)[1];
  block.strides[outer] += random_between(random, 0, 2);
  block.strides[SIDE_BATCH] = block.strides[outer] * block.sizes[outer];
  int64_t count = batch * block.strides[SIDE_BATCH] - block.strides[outer] + block.sizes[inner];
  block.data = malloc(count * type_bytes(type));
  float *numbers = malloc(count * sizeof *numbers);
  for (int64_t i = 0; i < count; i++) {
    numbers[i] = (float)random_between(random, -1023, 1023) / 256;  // Ten bits make many ties.
  }
  convert_elements(type, block.data, TYPE_F32, numbers, count);
  free(numbers);
  return block;
}

static int64_t offset_in(const Block *block, int64_t batch, int64_t row, int64_t column) {
  return batch * block->strides[SIDE_BATCH] + row * block->strides[SIDE_ROW] +
         column * block->strides[SIDE_COLUMN];
}

static double number_of(const Factor *factor, int64_t batch, int64_t row, int64_t column) {
  const Block *block = &factor->block;
  double number = element_as_double(block->type, block->data, offset_in(block, batch, row, column));
  int exponent;
  double fraction = frexp(number, &exponent);
  return factor->rounds ? ldexp(nearbyint(ldexp(fraction, 8)), exponent - 8) : number;
}

static Factor random_factor(Random *random, Subject subject, int64_t batch, int64_t rows,
                            int64_t columns) {
  int64_t kind = random_between(random, subject.takes_pairs, 2);
  Side inner = random_between(random, SIDE_ROW, SIDE_COLUMN);
  return (Factor){
      random_block(random, kind == 2 ? TYPE_BF16 : TYPE_F32, inner, batch, rows, columns),
      .rounds = kind == 1 && !subject.never_rounds};
}

static const int64_t *list_offsets(const Block *block, Side side) {
  int64_t *offsets = ARENA_ARRAY(test_arena(), int64_t, block->sizes[side]);
  for (int64_t i = 0; i < block->sizes[side]; i++) {
    offsets[i] = i * block->strides[side];
  }
  return offsets;
}

static void check_product(Random *random, Subject subject, int64_t batch, int64_t rows,
                          int64_t columns, int64_t depth) {
  static _Alignas(64) char workspace[MULTIPLIER_WORKSPACE_BYTES];
  depth += subject.takes_pairs && depth % 2;
  Factor lhs = random_factor(random, subject, batch, rows, depth);
  Factor rhs = random_factor(random, subject, batch, depth, columns);
  if (subject.takes_offsets && lhs.block.type == TYPE_F32 && !lhs.rounds && rows % 2) {
    lhs.row_offsets = list_offsets(&lhs.block, SIDE_ROW);
    lhs.column_offsets = list_offsets(&lhs.block, SIDE_COLUMN);
  }
  Random same = *random;
  Block sums = random_block(random, TYPE_F32, SIDE_COLUMN, batch, rows, columns);
  Block before = random_block(&same, TYPE_F32, SIDE_COLUMN, batch, rows, columns);
  bool adds = random_between(random, 0, 1);
  memset(workspace, -1, 64 << 10);  // NaNs, which show if what is left there takes part.
  subject.multiply(&sums, &lhs, &rhs, adds, workspace);

  int64_t count = offset_in(&sums, batch - 1, rows - 1, columns);
  for (int64_t i = 0; i < count; i = next_checked(random, i, count, depth)) {
    int64_t line = i / sums.strides[SIDE_ROW];
    int64_t column = i % sums.strides[SIDE_ROW];
    double expected = adds || column >= columns ? ((float *)before.data)[i] : 0;
    for (int64_t k = 0; column < columns && k < depth; k++) {
      expected +=
          number_of(&lhs, line / rows, line % rows, k) * number_of(&rhs, line / rows, k, column);
    }
    if (fabs(((float *)sums.data)[i] - expected) <= 2e-6 * (double)depth) continue;
    cr_assert_fail("element %ld of %ld x %ld x %ld x %ld is %g, not %g", i, batch, rows, columns,
                   depth, ((float *)sums.data)[i], expected);
  }
  free(lhs.block.data);
  free(rhs.block.data);
  free(sums.data);
  free(before.data);
}

// Infinities, numbers that round to them, and NaNs whose payload rounding would lose or overflow.
static void check_specials(Subject subject) {
  static _Alignas(64) char workspace[MULTIPLIER_WORKSPACE_BYTES];
  static const uint32_t specials[] = {0xFF800000, 0x7F7F8000, 0x7F800001, 0x7FFFFFFF};
  const float expected[] = {-INFINITY, INFINITY, NAN, NAN};
  for (int i = 0; i < 4 * 2; i++) {
    uint32_t terms[2] = {0};
    terms[i % 2] = specials[i / 2];
    float sum = 0;
    Factor lhs = {block_dense(TYPE_F32, SIDE_COLUMN, terms, (int64_t[]){1, 1, 2}), true};
    Factor rhs = {block_dense(TYPE_F32, SIDE_COLUMN, (float[]){1, 1}, (int64_t[]){1, 2, 1}), true};
    Block sums = block_dense(TYPE_F32, SIDE_COLUMN, &sum, (int64_t[]){1, 1, 1});
    subject.multiply(&sums, &lhs, &rhs, false, workspace);
    cr_assert(isnan(expected[i / 2]) ? isnan(sum) : sum == expected[i / 2], "case %d", i);
  }
}

static void check_subject(Subject subject) {
  // Rows, columns and depth: several strips, panels and steps of each way to multiply.
  static const int64_t large[][3] = {{101, 35, 530}, {13, 700, 250}, {3, 1100, 40}, {4, 7, 3100}};
  Random random = {1};
  for (int i = 0; i < 200; i++) {
    check_product(&random, subject, 1 + (i % 8 == 0), random_between(&random, 1, i % 2 ? 5 : 15),
                  random_between(&random, 1, 90), random_between(&random, 1, 45));
  }
  for (size_t i = 0; i < 3 * COUNT_OF(large); i++) {
    const int64_t *sizes = large[i % COUNT_OF(large)];
    check_product(&random, subject, 1, sizes[0], sizes[1], sizes[2]);
  }
  check_specials(subject);
}

Test(panels, multiply_on_this_instruction_set) {
  PanelProduct *multiply = panel_product_baseline;
#if defined(__x86_64__)
  if (instruction_set() == ISA_AVX2) multiply = panel_product_avx2;
  if (instruction_set() == ISA_AVX512) multiply = panel_product_avx512;
  if (instruction_set() == ISA_AVX512 && __builtin_cpu_supports("avx512bf16")) {
    check_subject((Subject){panel_product_avx512_pairs, .takes_pairs = true});
  }
#endif
  check_subject((Subject){multiply, .takes_offsets = true});
}

Test(panels, multiply_with_the_widest_vectors) {
  check_subject((Subject){panel_product_wide, .takes_offsets = true});
}

Test(panels, multiply_pairs_of_bf16) {
  check_subject((Subject){panel_product_wide_pairs, .takes_pairs = true});
}

// Only some processors give oneDNN bf16. In f32 it takes the same way, but nothing is rounded.
static void multiply_through_onednn(const Block *sums, const Factor *lhs, const Factor *rhs,
                                    bool adds, void *workspace) {
  ASSERT_OK(multiply_in_onednn(TYPE_F32, sums, lhs, rhs, adds, workspace));
}

Test(onednn, multiplies_blocks_that_are_converted_in_steps) {
  Random random = {2};
  omp_set_num_threads(5);
  for (int i = 0; i < 4; i++) {
    check_product(&random, (Subject){multiply_through_onednn, .never_rounds = true}, 1, 9, 500,
                  300);
  }
  cr_assert_eq(omp_get_max_threads(), 5, "the caller's number of OpenMP threads has changed");
}
