// The constraints on products, transforms and factorisations.
#include "tests/simulator/program/checking.h"

Test(check, dot) {
  Dot batched = {INTS(1), INTS(0), INTS(2), INTS(2)};
  VALID(DOT, "bf16[2,7,3] f32[7,5,3] -> f64[7,2,5]", .dot = batched);
  VALID(DOT, "s8[2] s8[3] -> s32[2,3]");
  INVALID("result 0", DOT, "f32[2,7,3] f32[7,5,3] -> f32[2,7,5]", .dot = batched);
  INVALID("batching dimensions 1 and 0 differ", DOT, "f32[2,7,3] f32[6,5,3] -> f32[7,2,5]",
          .dot = batched);
  INVALID("contracting dimensions 2 and 2 differ", DOT, "f32[2,7,3] f32[7,5,4] -> f32[7,2,5]",
          .dot = batched);
  INVALID("out of range", DOT, "f32[2,7,3] f32[7,5] -> f32[7,2,5]", .dot = batched);
  INVALID("used twice", DOT, "f32[2] f32[2] -> f32[2]",
          .dot = {INTS(0), INTS(0), INTS(0), INTS(0)});
  INVALID("number of batching", DOT, "f32[2] f32[2] -> f32[2]", .dot = {INTS(0)});
  INVALID("precision", DOT, "f32[] f32[] -> f32[]", .dot.precision = {0, 3});
  INVALID("algorithm", DOT, "f32[] f32[] -> f32[]", .dot.algorithm = DOT_ALGORITHM_COUNT);
}

// Batch, width and features throughout, and a kernel of width, inputs and outputs.
static Convolution grouped(int64_t feature_groups, int64_t batch_groups) {
  static const WindowDimension window = {3, 2, 1, 1, 1, 1};
  return (Convolution){{0, 2, INTS(1)}, {2, 1, INTS(0)}, {0, 2, INTS(1)},
                       {&window, 1},    feature_groups,  batch_groups};
}

Test(check, convolution) {
  const char *plain = "f32[4,8,6] f32[3,6,10] -> f32[4,4,10]";
  VALID(CONVOLUTION, plain, .convolution = grouped(1, 1));
  VALID(CONVOLUTION, "s8[4,8,6] s8[3,3,10] -> s32[4,4,10]", .convolution = grouped(2, 1));
  VALID(CONVOLUTION, "f32[4,8,6] f32[3,6,10] -> f32[2,4,10]", .convolution = grouped(1, 2));
  INVALID("result 0", CONVOLUTION, plain, .convolution = grouped(1, 2));
  INVALID("positive", CONVOLUTION, plain, .convolution = grouped(0, 1));
  INVALID("both", CONVOLUTION, plain, .convolution = grouped(2, 2));
  INVALID("kernel's features", CONVOLUTION, plain, .convolution = grouped(2, 1));
  INVALID("batch does not split", CONVOLUTION, plain, .convolution = grouped(1, 5));
  INVALID("output features", CONVOLUTION, plain, .convolution = grouped(1, 4));
  INVALID("the window and the kernel", CONVOLUTION, "f32[4,8,6] f32[2,6,10] -> f32[4,4,10]",
          .convolution = grouped(1, 1));
  INVALID("output dimensions", CONVOLUTION, "f32[4,8,6] f32[3,6,10] -> f32[4,4]",
          .convolution = grouped(1, 1));
  Convolution clashing = grouped(1, 1);
  clashing.kernel.spatial = INTS(1);
  INVALID("kernel dimensions: 1 is used twice", CONVOLUTION, plain, .convolution = clashing);
  clashing.kernel.spatial = INTS();
  INVALID("spatial dimensions", CONVOLUTION, plain, .convolution = clashing);
}

Test(check, fft) {
  VALID(FFT, "c64[2,3,4] -> c64[2,3,4]", .fft = {FFT_INVERSE, INTS(3, 4)});
  VALID(FFT, "f64[2,9] -> c128[2,5]", .fft = {FFT_REAL, INTS(9)});
  VALID(FFT, "f32[0] -> c64[0]", .fft = {FFT_REAL, INTS(0)});
  VALID(FFT, "c64[5] -> f32[8]", .fft = {FFT_INVERSE_REAL, INTS(8)});
  INVALID("operand 0", FFT, "c64[4] -> f32[8]", .fft = {FFT_INVERSE_REAL, INTS(8)});
  INVALID("result 0", FFT, "f32[8] -> c64[8]", .fft = {FFT_REAL, INTS(8)});
  INVALID("types", FFT, "f32[8] -> f32[8]", .fft = {FFT_FORWARD, INTS(8)});
  INVALID("types", FFT, "f32[8] -> c128[5]", .fft = {FFT_REAL, INTS(8)});
  INVALID("fft_length", FFT, "c64[8] -> c64[8]", .fft = {FFT_FORWARD, INTS(9)});
  INVALID("cannot transform", FFT, "c64[8] -> c64[8]", .fft = {FFT_FORWARD, INTS(1, 8)});
  INVALID("cannot transform", FFT, "c64[8] -> c64[8]");
  INVALID("kind", FFT, "c64[8] -> c64[8]", .fft = {4, INTS(8)});
}

Test(check, factorizations) {
  VALID(CHOLESKY, "c64[5,3,3] -> c64[5,3,3]");
  INVALID("square", CHOLESKY, "f32[2,3] -> f32[2,3]");
  INVALID("not a matrix", CHOLESKY, "f32[3] -> f32[3]");
  Triangle left = {.left_side = true, .transpose = TRANSPOSE_NONE};
  Triangle right = {.transpose = TRANSPOSE_ADJOINT};
  VALID(TRIANGULAR_SOLVE, "f32[5,3,3] f32[5,3,7] -> f32[5,3,7]", .triangle = left);
  VALID(TRIANGULAR_SOLVE, "f32[3,3] f32[7,3] -> f32[7,3]", .triangle = right);
  INVALID("operand 1", TRIANGULAR_SOLVE, "f32[3,3] f32[7,3] -> f32[7,3]", .triangle = left);
  INVALID("operand 1", TRIANGULAR_SOLVE, "f32[5,3,3] f32[4,3,7] -> f32[4,3,7]", .triangle = left);
  INVALID("dimensions of b", TRIANGULAR_SOLVE, "f32[3,3] f32[3] -> f32[3]", .triangle = left);
  INVALID("transpose", TRIANGULAR_SOLVE, "f32[3,3] f32[3,3] -> f32[3,3]");
  VALID(QR, "f32[5,4,3] -> f32[5,4,3] f32[5,3]");
  INVALID("result 1", QR, "f32[4,3] -> f32[4,3] f32[4]");
  VALID(HOUSEHOLDER_PRODUCT, "f32[5,4,3] f32[5,2] -> f32[5,4,3]");
  INVALID("as many rows", HOUSEHOLDER_PRODUCT, "f32[3,4] f32[2] -> f32[3,4]");
  INVALID("as many rows", HOUSEHOLDER_PRODUCT, "f32[4,3] f32[4] -> f32[4,3]");
  INVALID("operand 1", HOUSEHOLDER_PRODUCT, "f32[5,4,3] f32[6,2] -> f32[5,4,3]");
  INVALID("tau", HOUSEHOLDER_PRODUCT, "f32[4,3] f32[] -> f32[4,3]");
  VALID(LU, "f32[4,3] -> f32[4,3] s32[3] s32[4]");
  INVALID("result 2", LU, "f32[4,3] -> f32[4,3] s32[3] s32[3]");
  VALID(EIGH, "c64[3,3] -> c64[3,3] f32[3]");
  INVALID("result 1", EIGH, "c64[3,3] -> c64[3,3] c64[3]");
}
