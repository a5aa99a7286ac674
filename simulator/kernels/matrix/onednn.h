// Products of blocks through oneDNN 2 or 3, on the calling thread alone. Any thread may call these.
#pragma once

#include "base/status.h"
#include "simulator/kernels/matrix/block.h"

// Whether oneDNN beats our own loops on matrices of these sizes.
static inline bool onednn_pays(int64_t rows, int64_t columns, int64_t depth) {
  return rows > 2 && rows * columns * depth >= 64 * 64 * 64;
}

// Whether the CPU has bf16 instructions that oneDNN may use.
bool onednn_has_bf16(void);

// Sets `sums` to the product, or `adds` the product to it. `sums` is f32, with dense rows. The
// operands are both f32, or both bf16 if onednn_has_bf16().
MUST_USE Status *onednn_multiply(const Block *sums, const Block *lhs, const Block *rhs, bool adds);

// The same through the matmul primitive, which takes either type but costs more to call than
// oneDNN's f32 GEMM. It does not limit oneDNN's threads.
MUST_USE Status *onednn_matmul(const Block *sums, const Block *lhs, const Block *rhs, bool adds);
