// Chooses an instruction set, and finds loops in its table.
#include "simulator/kernels/elementwise/loops.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "simulator/kernels/elementwise/loop_table.h"

static pthread_once_t choice_once = PTHREAD_ONCE_INIT;
static const LoopTable *chosen_loops = &baseline_loops;

static void choose_instruction_set(void) {
  const char *cap = getenv("TPURR_ISA");
  if (!cap || !*cap) cap = "avx512";
  if (strcmp(cap, "baseline") == 0) return;
  if (strcmp(cap, "avx2") != 0 && strcmp(cap, "avx512") != 0) {
    log_message("ignoring TPURR_ISA=%s; use baseline, avx2 or avx512", cap);
  }
#if defined(__x86_64__)
  // Every processor with these two has F16C as well.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return;
  bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  chosen_loops = avx512 && strcmp(cap, "avx2") != 0 ? &avx512_loops : &avx2_loops;
#endif
}

static const TypeLoops *loops_of(ElementType type) {
  pthread_once(&choice_once, choose_instruction_set);
  return chosen_loops->of[type] ? chosen_loops->of[type] : rare_loops.of[type];
}

// Where the sign makes no difference, only the unsigned type has a loop.
static const TypeLoops *unsigned_loops_of(ElementType type) {
  return loops_of(type_is(type, CLASS_SIGNED) ? integer_type(CLASS_UNSIGNED, type_table[type].bits)
                                              : type);
}

Loop *loop_find(LoopCode code, ElementType type) {
  const TypeLoops *own = loops_of(type);
  if (!own) return NULL;
  return own->loops[code] ? own->loops[code] : unsigned_loops_of(type)->loops[code];
}

Fold *fold_find(OpCode code, ElementType type) {
  const TypeLoops *own = loops_of(type);
  if (!own) return NULL;
  return own->folds[code] ? own->folds[code] : unsigned_loops_of(type)->folds[code];
}

ElementType compute_type(ElementType type) {
  const TypeInfo *info = &type_table[type];
  if (info->class == CLASS_FLOAT && info->bits < 32) return TYPE_F32;
  return type_is(type, CLASS_INTEGER) && info->bits < 8 ? integer_type(info->class, 8) : type;
}

ElementType integer_type(TypeClass class, int bits) {
  for (ElementType type = 0; type < TYPE_COUNT; type++) {
    if (type_table[type].class == class && type_table[type].bits == bits) return type;
  }
  return TYPE_INVALID;
}

ElementType storage_type(ElementType type) {
  if (type_is(type, CLASS_COMPLEX)) return type;
  return integer_type(CLASS_UNSIGNED, 8 * type_table[type].bytes);
}
