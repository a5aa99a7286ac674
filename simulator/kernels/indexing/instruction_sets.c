// Chooses among the builds of loops.c.
#include "simulator/kernels/indexing/loops.h"
#include "simulator/kernels/instruction_set.h"

const IndexingLoops *indexing_loops(void) {
#if defined(__x86_64__)
  if (instruction_set() == ISA_AVX512) return &indexing_loops_avx512;
  if (instruction_set() == ISA_AVX2) return &indexing_loops_avx2;
#endif
  return &indexing_loops_baseline;
}
