// Which build of the vector loops to run. meson.build has the compiler flags of each.
#pragma once

typedef enum InstructionSet {
  ISA_BASELINE,  // The only one beyond x86-64.
  ISA_AVX2,      // With FMA and F16C.
  ISA_AVX512,    // F, BW, DQ and VL.
} InstructionSet;

// The best that the processor has, capped by the environment variable TPURR_ISA: baseline, avx2 or
// avx512. It is chosen once. Any thread may call it.
InstructionSet instruction_set(void);
