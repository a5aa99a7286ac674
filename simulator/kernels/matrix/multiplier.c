// Chooses among the loops, the panels and oneDNN, by the processor and the shape alone.
#include "simulator/kernels/matrix/multiplier.h"

#include <pthread.h>

#include "base/arithmetic.h"
#include "simulator/kernels/elementwise/convert.h"
#include "simulator/kernels/instruction_set.h"
#include "simulator/kernels/matrix/onednn.h"

_Static_assert((int)MULTIPLIER_WORKSPACE_BYTES >= PANEL_WORKSPACE_BYTES, "too little for panels");

static pthread_once_t once = PTHREAD_ONCE_INIT;
static struct {
  const ProductLoops *loops;
  PanelProduct *panels;
  PanelProduct *pairs;  // Or NULL.
  bool has_matrix_unit;
} processor = {.loops = &product_loops_baseline, .panels = panel_product_baseline};

static void examine_processor(void) {
#if defined(__x86_64__)
  if (instruction_set() == ISA_AVX2) {
    processor.loops = &product_loops_avx2;
    processor.panels = panel_product_avx2;
  } else if (instruction_set() == ISA_AVX512) {
    processor.loops = &product_loops_avx512;
    processor.panels = panel_product_avx512;
    processor.has_matrix_unit = onednn_has_matrix_unit();
    // Intel's bf16 instructions take at least twice the time of its f32 ones, and so gain nothing.
    if (__builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd")) {
      processor.pairs = panel_product_avx512_pairs;
    }
  }
#endif
}

const ProductLoops *product_loops(void) {
  pthread_once(&once, examine_processor);
  return processor.loops;
}

// Converts the part of a matrix that lies in `count` rows or columns from `first` on.
static Block convert_terms(ElementType type, Block source, Side side, int64_t first, int64_t count,
                           void *buffer) {
  source.data += first * source.strides[side] * (int64_t)type_bytes(source.type);
  source.sizes[side] = count;
  if (source.type == type) return source;
  Block target = block_dense(type, source.inner, buffer, source.sizes);
  for (int64_t i = 0; i < source.sizes[side_order(source.inner)[1]]; i++) {
    convert_elements(type, block_line(&target, 0, i), source.type, block_line(&source, 0, i),
                     source.sizes[source.inner]);
  }
  return target;
}

Status *multiply_in_onednn(ElementType type, const Block *sums, const Factor *lhs,
                           const Factor *rhs, bool adds, void *workspace) {
  enum { HALF = MULTIPLIER_WORKSPACE_BYTES / 2 };
  int64_t depth = rhs->block.sizes[SIDE_ROW];
  int64_t step = HALF / type_bytes(type) / max_i64(sums->sizes[SIDE_ROW], sums->sizes[SIDE_COLUMN]);
  for (int64_t first = 0; first < depth; first += step, adds = true) {
    int64_t count = min_i64(step, depth - first);
    Block a = convert_terms(type, lhs->block, SIDE_COLUMN, first, count, workspace);
    Block b = convert_terms(type, rhs->block, SIDE_ROW, first, count, (char *)workspace + HALF);
    TRY(onednn_matmul(sums, &a, &b, adds));
  }
  return NULL;
}

// oneDNN generates code for each shape, and looks it up on each call.
static bool repays_onednn(const Block *sums, int64_t depth) {
  enum { SHORTEST = 64, LONGEST = 1024, LEAST_WORK = 1 << 23 };
  int64_t rows = sums->sizes[SIDE_ROW];
  int64_t columns = sums->sizes[SIDE_COLUMN];
  return sums->sizes[SIDE_BATCH] == 1 && min_i64(min_i64(rows, columns), depth) >= SHORTEST &&
         max_i64(rows, columns) <= LONGEST && rows * columns * depth >= LEAST_WORK;
}

// Of two dense vectors that are taken as they are, for which panels would be a detour.
static bool is_inner_product(const Block *sums, const Factor *lhs, const Factor *rhs) {
  return sums->sizes[SIDE_ROW] == 1 && sums->sizes[SIDE_COLUMN] == 1 && !lhs->row_offsets &&
         lhs->block.type == TYPE_F32 && rhs->block.type == TYPE_F32 && !lhs->rounds && !rhs->rounds;
}

Status *multiply_blocks(const Arithmetic *arithmetic, const Block *sums, const Factor *lhs,
                        const Factor *rhs, bool adds, void *workspace) {
  enum { LEAST_PAIRED_ROWS = 16 };  // With fewer, making pairs costs more than it saves.
  const ProductLoops *loops = product_loops();
  if (sums->type != TYPE_F32 || sums->inner == SIDE_BATCH || is_inner_product(sums, lhs, rhs)) {
    loops->types[sums->type]->multiply(sums, &lhs->block, &rhs->block, adds);
    return NULL;
  }
  int64_t depth = rhs->block.sizes[SIDE_ROW];
  bool in_bf16 = arithmetic->is_bf16 && !lhs->row_offsets;
  if (in_bf16 && processor.has_matrix_unit && repays_onednn(sums, depth)) {
    return multiply_in_onednn(TYPE_BF16, sums, lhs, rhs, adds, workspace);
  }
  bool in_pairs =
      in_bf16 && processor.pairs && depth % 2 == 0 && sums->sizes[SIDE_ROW] >= LEAST_PAIRED_ROWS;
  (in_pairs ? processor.pairs : processor.panels)(sums, lhs, rhs, adds, workspace);
  return NULL;
}
