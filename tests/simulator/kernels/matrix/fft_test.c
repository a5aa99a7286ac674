// The fft op against the sums that define it.
#include <math.h>

#include "tests/simulator/kernels/matrix/arrays.h"
#include "tests/support/assertions.h"

static double complex expected_at(FftKind kind, Ints lengths, Shape input, const void *elements,
                                  const int64_t *output_index) {
  bool is_inverse = kind == FFT_INVERSE || kind == FFT_INVERSE_REAL;
  int last = lengths.count - 1;
  int64_t flat = output_index[0] * shape_elements(input) / input.dims[0];
  int64_t index[3] = {0};
  double complex sum = 0;
  do {
    double turns = 0;
    for (int i = 0; i < lengths.count; i++) {
      turns += (double)(index[i] * output_index[1 + i] % lengths.at[i]) / (double)lengths.at[i];
    }
    double complex term =
        number_at(input.type, elements, flat++) * cexp((is_inverse ? 2 : -2) * M_PI * I * turns);
    // Half a spectrum stands for its mirror image too.
    bool is_mirrored = kind == FFT_INVERSE_REAL && 2 * index[last] % lengths.at[last] != 0;
    sum += is_mirrored ? 2 * term : term;
  } while (next_index(lengths.count, input.dims + 1, index));
  if (is_inverse) sum /= (double)shape_elements(shape_from(TYPE_F32, lengths));
  return kind == FFT_INVERSE_REAL ? creal(sum) : sum;
}

static void check_fft(Random *random, FftKind kind, ElementType type, int64_t batch, Ints lengths) {
  int64_t dims[4] = {batch};
  for (int i = 0; i < lengths.count; i++) {
    dims[1 + i] = lengths.at[i];
  }
  Shape input = shape_from(type, ints_from(dims, 1 + lengths.count));
  Shape output = input;
  if (kind == FFT_REAL || kind == FFT_INVERSE_REAL) {
    dims[lengths.count] = dims[lengths.count] / 2 + 1;
    (kind == FFT_REAL ? &input : &output)->type = type_real_part(type);
    (kind == FFT_REAL ? &output : &input)->dims = dims;
  }
  void *argument = arena_alloc(test_arena(), shape_bytes(input), 1);
  void *result = arena_alloc(test_arena(), shape_bytes(output), 1);
  for (int64_t i = 0; i < shape_elements(input); i++) {
    double real = random_real(random);
    set_number(input.type, argument, i, real + I * random_real(random));
  }
  Region *function = build_function();
  Value *parameter = build_parameter(function, input);
  build_return(function, VALUES(build(function, OP_FFT, output, VALUES(parameter),
                                      (OpAttributes){.fft = {kind, lengths}})));
  ASSERT_OK(run_function(function, NUMERICS_EXACT, (const void *[]){argument}, &result));
  int64_t count = shape_elements(output);
  int64_t terms = shape_elements(input) / batch;
  for (int64_t i = 0; i < count; i = next_checked(random, i, count, 8 * terms)) {
    int64_t index[4];
    unravel(output, i, index);
    double complex expected = expected_at(kind, lengths, input, argument, index);
    double tolerance = type == TYPE_C64 ? 2e-7 * cabs(expected) + 1e-10 : 1e-10;
    if (cabs(number_at(output.type, result, i) - expected) <= tolerance) continue;
    cr_assert_fail("element %ld of kind %d of %s", i, kind, SHAPE_TEXT(input));
  }
}

Test(fft, matches_its_definition_for_every_kind_rank_and_type) {
  Random random = {1};
  for (int round = 0; round < 120; round++) {
    int rank = 1 + round % 3;
    int64_t lengths[3];
    for (int i = 0; i < rank; i++) {
      lengths[i] = random_between(&random, 1, 24 / rank);
    }
    check_fft(&random, round % 4, round % 8 < 4 ? TYPE_C64 : TYPE_C128, 1 + round % 5,
              ints_from(lengths, rank));
  }
}

Test(fft, takes_long_prime_lengths_and_large_batches) {
  Random random = {2};
  for (FftKind kind = FFT_FORWARD; kind <= FFT_INVERSE_REAL; kind++) {
    check_fft(&random, kind, TYPE_C128, 2, INTS(10007));
    check_fft(&random, kind, TYPE_C64, 3001, INTS(12));
  }
}
