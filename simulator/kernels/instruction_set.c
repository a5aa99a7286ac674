// Asks the processor and the environment for an instruction set.
#include "simulator/kernels/instruction_set.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"

static InstructionSet chosen;

static InstructionSet best_supported(void) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    return ISA_AVX512;
  }
  // Every processor with these two has F16C as well.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return ISA_AVX2;
#endif
  return ISA_BASELINE;
}

static void choose(void) {
  static const char *const names[] = {
      [ISA_BASELINE] = "baseline", [ISA_AVX2] = "avx2", [ISA_AVX512] = "avx512"};
  chosen = best_supported();
  const char *cap = getenv("TPURR_ISA");
  if (!cap || !*cap) return;
  for (InstructionSet set = 0; set < COUNT_OF(names); set++) {
    if (strcmp(cap, names[set]) != 0) continue;
    if (set < chosen) chosen = set;
    return;
  }
  log_message("ignoring TPURR_ISA=%s; use baseline, avx2 or avx512", cap);
}

InstructionSet instruction_set(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, choose);
  return chosen;
}
