// Finds loops in the tables, and relates types to those that have loops.
#include "simulator/kernels/elementwise/loops.h"

#include "simulator/kernels/elementwise/loop_table.h"
#include "simulator/kernels/instruction_set.h"

static const TypeLoops *loops_of(ElementType type) {
  static const LoopTable *const tables[] = {
    [ISA_BASELINE] = &baseline_loops,
#if defined(__x86_64__)
    [ISA_AVX2] = &avx2_loops,
    [ISA_AVX512] = &avx512_loops,
#endif
  };
  return rare_loops.of[type] ? rare_loops.of[type] : tables[instruction_set()]->of[type];
}

// Where the sign makes no difference, only the unsigned type has a loop.
static const TypeLoops *unsigned_loops_of(ElementType type) {
  return loops_of(type_is(type, CLASS_SIGNED) ? integer_type(CLASS_UNSIGNED, type_table[type].bits)
                                              : type);
}

const Loop *loop_find(LoopCode code, ElementType type) {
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
