// Recognises simple regions, and defines their loops.
#include "simulator/kernels/indexing/combiner.h"

#include <math.h>

// As the specification has it: NaN wins, and -0 is below +0.
static inline double float_maximum(double a, double b) {
  if (a == b) return signbit(a) ? b : a;
  return a > b || isnan(a) ? a : b;
}

static inline double float_minimum(double a, double b) {
  return -float_maximum(-a, -b);
}

// `combined` is an expression of `a` and `b`. A scan keeps its totals as a `Total`.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define DEFINE_LOOPS(name, Element, Total, combined)                                  \
  static inline Total name(Total a, Total b) {                                        \
    return combined;                                                                  \
  }                                                                                   \
  static void name##_update(int64_t length, int64_t count, void *target,              \
                            const int64_t *target_offsets, const void *source,        \
                            const int64_t *source_offsets) {                          \
    for (int64_t i = 0; i < count; i++) {                                             \
      Element *to = (Element *)target + target_offsets[i];                            \
      const Element *from = (const Element *)source + source_offsets[i];              \
      to[0] = (Element)name(to[0], from[0]);                                          \
      for (int64_t k = 1; k < length; k++) {                                          \
        to[k] = (Element)name(to[k], from[k]);                                        \
      }                                                                               \
    }                                                                                 \
  }                                                                                   \
  static void name##_scan(int64_t count, int64_t stride, int64_t lanes, void *target, \
                          const void *source, const void *initial) {                  \
    Element *to = target;                                                             \
    const Element *from = source;                                                     \
    Total total = *(const Element *)initial;                                          \
    if (lanes == 1) {                                                                 \
      for (int64_t i = 0; i < count; i++) {                                           \
        total = name(total, from[i * stride]);                                        \
        to[i * stride] = (Element)total;                                              \
      }                                                                               \
      return;                                                                         \
    }                                                                                 \
    Total totals[SCAN_MAX_LANES];                                                     \
    for (int64_t k = 0; k < lanes; k++) {                                             \
      totals[k] = total;                                                              \
    }                                                                                 \
    for (int64_t i = 0; i < count; i++) {                                             \
      for (int64_t k = 0; k < lanes; k++) {                                           \
        totals[k] = name(totals[k], from[i * stride + k]);                            \
        to[i * stride + k] = (Element)totals[k];                                      \
      }                                                                               \
    }                                                                                 \
  }                                                                                   \
  static const CombinerLoops name##_loops = {name##_update, name##_scan};
// NOLINTEND(bugprone-macro-parentheses)

// A long sum of f32 in f32 would stop growing. One f32 step taken in f64 rounds just the same.
// clang-format off
DEFINE_LOOPS(add_f32,      float,    double,   a + b)
DEFINE_LOOPS(add_f64,      double,   double,   a + b)
DEFINE_LOOPS(add_u32,      uint32_t, uint32_t, a + b)
DEFINE_LOOPS(add_u64,      uint64_t, uint64_t, a + b)
DEFINE_LOOPS(multiply_f32, float,    float,    a * b)
DEFINE_LOOPS(multiply_f64, double,   double,   a * b)
DEFINE_LOOPS(multiply_u32, uint32_t, uint32_t, a * b)
DEFINE_LOOPS(multiply_u64, uint64_t, uint64_t, a * b)
DEFINE_LOOPS(maximum_f32,  float,    double,   float_maximum(a, b))
DEFINE_LOOPS(maximum_f64,  double,   double,   float_maximum(a, b))
DEFINE_LOOPS(maximum_s32,  int32_t,  int32_t,  a > b ? a : b)
DEFINE_LOOPS(maximum_s64,  int64_t,  int64_t,  a > b ? a : b)
DEFINE_LOOPS(minimum_f32,  float,    double,   float_minimum(a, b))
DEFINE_LOOPS(minimum_f64,  double,   double,   float_minimum(a, b))
DEFINE_LOOPS(minimum_s32,  int32_t,  int32_t,  a < b ? a : b)
DEFINE_LOOPS(minimum_s64,  int64_t,  int64_t,  a < b ? a : b)
// clang-format on

static const struct {
  OpCode code;
  const CombinerLoops *by_type[TYPE_COUNT];
} loop_table[] = {
    {OP_ADD,
     {[TYPE_F32] = &add_f32_loops,
      [TYPE_F64] = &add_f64_loops,
      [TYPE_S32] = &add_u32_loops,
      [TYPE_U32] = &add_u32_loops,
      [TYPE_S64] = &add_u64_loops,
      [TYPE_U64] = &add_u64_loops}},
    {OP_MULTIPLY,
     {[TYPE_F32] = &multiply_f32_loops,
      [TYPE_F64] = &multiply_f64_loops,
      [TYPE_S32] = &multiply_u32_loops,
      [TYPE_U32] = &multiply_u32_loops,
      [TYPE_S64] = &multiply_u64_loops,
      [TYPE_U64] = &multiply_u64_loops}},
    {OP_MAXIMUM,
     {[TYPE_F32] = &maximum_f32_loops,
      [TYPE_F64] = &maximum_f64_loops,
      [TYPE_S32] = &maximum_s32_loops,
      [TYPE_S64] = &maximum_s64_loops}},
    {OP_MINIMUM,
     {[TYPE_F32] = &minimum_f32_loops,
      [TYPE_F64] = &minimum_f64_loops,
      [TYPE_S32] = &minimum_s32_loops,
      [TYPE_S64] = &minimum_s64_loops}},
};

static const CombinerLoops *find_loops(OpCode code, ElementType type) {
  for (size_t i = 0; i < COUNT_OF(loop_table); i++) {
    if (loop_table[i].code == code) return loop_table[i].by_type[type];
  }
  return NULL;
}

Status *combiner_prepare(Arena *arena, const Region *region, Combiner *combiner) {
  int count = region->result_count;
  ElementType *types = ARENA_ARRAY(arena, ElementType, count);
  *combiner = (Combiner){.count = count, .types = types, .assigns = true};
  for (int i = 0; i < count; i++) {
    types[i] = region->results[i]->shape.type;
    if (region->results[i] != region->parameters[count + i]) combiner->assigns = false;
  }
  TRY(formula_compile(arena, region, &combiner->formula));
  combiner->loops = find_loops(formula_combiner(combiner->formula), types[0]);
  return NULL;
}

Status *combiner_widen(Arena *arena, Combiner *combiner) {
  OpCode code = formula_combiner(combiner->formula);
  ElementType type = combiner->types[0];
  if (code == OP_UNKNOWN || !type_is(type, CLASS_FLOAT) || type_table[type].bits >= 32) return NULL;
  Shape scalar = {.type = TYPE_F32};
  Region *region = region_new(arena, NULL);
  Value *left = region_add_parameter(arena, region, scalar);
  Value *right = region_add_parameter(arena, region, scalar);
  Op *op = region_add_op(arena, region, code);
  op_add_operand(arena, op, left);
  op_add_operand(arena, op, right);
  region_add_result(arena, region, op_add_result(arena, region, op, scalar));
  return combiner_prepare(arena, region, combiner);
}

CombinerScratch combiner_take_scratch(const Combiner *combiner, Scratch *scratch, int64_t longest) {
  CombinerScratch taken;
  taken.formula = scratch_take_formula(scratch, combiner->formula, longest);
  taken.inputs = scratch_take(scratch, 2 * combiner->count, sizeof *taken.inputs);
  return taken;
}

void combiner_run(const Combiner *combiner, CombinerScratch scratch, int64_t count,
                  void *const *left, void *const *right, void *const *results) {
  for (int i = 0; i < combiner->count; i++) {
    scratch.inputs[i] = left[i];
    scratch.inputs[combiner->count + i] = right[i];
  }
  formula_run(combiner->formula, scratch.formula, count, scratch.inputs, results);
}
