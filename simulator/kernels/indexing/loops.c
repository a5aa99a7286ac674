// The loops of one instruction set. The build compiles this once for each, and names it in LOOPS.
#include "simulator/kernels/indexing/loops.h"

#include <math.h>
#include <string.h>

#include "simulator/kernels/specialised.h"

// What is done with one run.
typedef void Action(void *restrict target, const void *restrict source, int64_t length);

// `length` is the runs', in the unit that the action takes.
SPECIALISED void follow_picks(Action *act, bool gathers, int64_t width, int64_t length,
                              int component_count, const Picks *given, char *operand,
                              char *slices) {
  // Copies, which no store can alias.
  Picks picks = *given;
  IndexComponent leading[2] = {picks.components[0], picks.components[component_count > 1]};
  const uint32_t *vector = picks.indices + picks.in_indices.offset;
  operand += picks.in_operand.offset * width;
  slices += picks.in_slices.offset * width;
  for (int64_t left = picks.count; left > 0; left--) {
    int64_t offset = 0;
    bool inside = true;
    for (int i = 0; i < component_count; i++) {
      IndexComponent component = i < 2 ? leading[i] : picks.components[i];
      int64_t start = vector[i == 0 ? 0 : component.position];
      if (__builtin_expect(start > component.limit, 0)) {
        inside = false;
        start = picks.is_signed && start > INT32_MAX ? 0 : component.limit;
      }
      offset += start * component.stride;
    }
    if (gathers) act(slices, operand + offset * width, length);
    if (!gathers && inside) act(operand + offset * width, slices, length);
    vector += picks.in_indices.stride;
    operand += picks.in_operand.stride * width;
    slices += picks.in_slices.stride * width;
  }
}

// The same for a dense list of indices into a dense line.
SPECIALISED void follow_line(Action *act, bool gathers, int64_t width, int64_t unit,
                             const Picks *picks, char *operand, char *slices) {
  const uint32_t *indices = picks->indices + picks->in_indices.offset;
  uint32_t limit = picks->components->limit;
  uint32_t most_positive = picks->is_signed ? INT32_MAX : UINT32_MAX;
  int64_t count = picks->count;
  operand += picks->in_operand.offset * width;
  slices += picks->in_slices.offset * width;
#pragma GCC unroll 2
  for (int64_t i = 0; i < count; i++) {
    uint32_t start = indices[i];
    if (__builtin_expect(start > limit, 0)) {
      if (!gathers) continue;
      start = start > most_positive ? 0 : limit;
    }
    char *element = operand + start * width;
    act(gathers ? slices + i * width : element, gathers ? element : slices + i * width, unit);
  }
}

// Single elements are the runs whose bookkeeping shows most. They are `unit` long.
SPECIALISED void follow_any_picks(Action *act, bool gathers, int64_t width, int64_t unit,
                                  const Picks *picks, void *operand, void *slices) {
  int components = picks->component_count;
  if (picks->length == 1 && components == 1 && picks->components->stride == 1 &&
      picks->in_indices.stride == 1 && picks->in_slices.stride == 1 &&
      picks->in_operand.stride == 0) {
    follow_line(act, gathers, width, unit, picks, operand, slices);
  } else if (picks->length == 1 && components == 1) {
    follow_picks(act, gathers, width, unit, 1, picks, operand, slices);
  } else if (picks->length == 1 && components == 2) {
    follow_picks(act, gathers, width, unit, 2, picks, operand, slices);
  } else if (components == 1) {
    follow_picks(act, gathers, width, unit * picks->length, 1, picks, operand, slices);
  } else {
    follow_picks(act, gathers, width, unit * picks->length, components, picks, operand, slices);
  }
}

SPECIALISED void copy_run(void *restrict target, const void *restrict source, int64_t bytes) {
  copy_bytes(target, source, bytes);
}

SPECIALISED void copy_picks(bool gathers, size_t width, const Picks *picks, void *operand,
                            void *slices) {
  switch (width) {
    case 1: follow_any_picks(copy_run, gathers, 1, 1, picks, operand, slices); break;
    case 2: follow_any_picks(copy_run, gathers, 2, 2, picks, operand, slices); break;
    case 4: follow_any_picks(copy_run, gathers, 4, 4, picks, operand, slices); break;
    default: follow_any_picks(copy_run, gathers, width, width, picks, operand, slices); break;
  }
}

static void gather(size_t width, const Picks *picks, void *slices, const void *operand) {
  copy_picks(true, width, picks, (void *)operand, slices);
}

static void assign(size_t width, const Picks *picks, void *operand, const void *slices) {
  copy_picks(false, width, picks, operand, (void *)slices);
}

SPECIALISED void update_runs(Action *act, int64_t width, int64_t length, int64_t count,
                             char *target, const int64_t *target_offsets, const char *source,
                             const int64_t *source_offsets) {
  for (int64_t i = 0; length == 1 && i < count; i++) {
    act(target + target_offsets[i] * width, source + source_offsets[i] * width, 1);
  }
  for (int64_t i = 0; length > 1 && i < count; i++) {
    if (i + RUNS_AHEAD < count) {
      fetch_run(target + target_offsets[i + RUNS_AHEAD] * width, length * width);
      fetch_run(source + source_offsets[i + RUNS_AHEAD] * width, length * width);
    }
    act(target + target_offsets[i] * width, source + source_offsets[i] * width, length);
  }
}

// As the specification has it: a NaN wins, and -0 is below +0, which is what their sum gives.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define DEFINE_LARGER(name, Element)                                    \
  static inline Element name(Element a, Element b) {                    \
    if (__builtin_expect(islessgreater(a, b), 1)) return a > b ? a : b; \
    return a == b && a != 0 ? a : a + b;                                \
  }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_LARGER(larger_f32, float)
DEFINE_LARGER(larger_f64, double)

// `combined` is an expression of `a` and `b`. A scan keeps its totals as a `Total`.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define DEFINE_LOOPS(name, Element, Total, combined)                                          \
  static inline Total name##_total(Total a, Total b) {                                        \
    return combined;                                                                          \
  }                                                                                           \
  SPECIALISED void name(void *restrict target, const void *restrict source, int64_t length) { \
    for (int64_t i = 0; i < length; i++) {                                                    \
      Element a = ((Element *)target)[i];                                                     \
      Element b = ((const Element *)source)[i];                                               \
      ((Element *)target)[i] = combined;                                                      \
    }                                                                                         \
  }                                                                                           \
  static void name##_update(int64_t length, int64_t count, void *target,                      \
                            const int64_t *target_offsets, const void *source,                \
                            const int64_t *source_offsets) {                                  \
    update_runs(name, sizeof(Element), length, count, target, target_offsets, source,         \
                source_offsets);                                                              \
  }                                                                                           \
  static void name##_scatter(const Picks *picks, void *operand, const void *slices) {         \
    follow_any_picks(name, false, sizeof(Element), 1, picks, operand, (void *)slices);        \
  }                                                                                           \
  static void name##_scan(int64_t count, int64_t stride, int64_t lanes, void *target,         \
                          const void *source, const void *initial) {                          \
    Element *to = target;                                                                     \
    const Element *from = source;                                                             \
    Total total = *(const Element *)initial;                                                  \
    if (lanes == 1) {                                                                         \
      for (int64_t i = 0; i < count; i++) {                                                   \
        total = name##_total(total, from[i * stride]);                                        \
        to[i * stride] = (Element)total;                                                      \
      }                                                                                       \
      return;                                                                                 \
    }                                                                                         \
    Total totals[SCAN_MAX_LANES];                                                             \
    for (int64_t k = 0; k < lanes; k++) {                                                     \
      totals[k] = total;                                                                      \
    }                                                                                         \
    for (int64_t i = 0; i < count; i++) {                                                     \
      for (int64_t k = 0; k < lanes; k++) {                                                   \
        totals[k] = name##_total(totals[k], from[i * stride + k]);                            \
        to[i * stride + k] = (Element)totals[k];                                              \
      }                                                                                       \
    }                                                                                         \
  }                                                                                           \
  static const CombinerLoops name##_loops = {name##_update, name##_scatter, name##_scan};
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
// A long sum of f32 in f32 would stop growing.
DEFINE_LOOPS(add_f32,      float,    double,   a + b)
DEFINE_LOOPS(add_f64,      double,   double,   a + b)
DEFINE_LOOPS(add_u32,      uint32_t, uint32_t, a + b)
DEFINE_LOOPS(add_u64,      uint64_t, uint64_t, a + b)
DEFINE_LOOPS(multiply_f32, float,    float,    a * b)
DEFINE_LOOPS(multiply_f64, double,   double,   a * b)
DEFINE_LOOPS(multiply_u32, uint32_t, uint32_t, a * b)
DEFINE_LOOPS(multiply_u64, uint64_t, uint64_t, a * b)
DEFINE_LOOPS(maximum_f32,  float,    float,    larger_f32(a, b))
DEFINE_LOOPS(maximum_f64,  double,   double,   larger_f64(a, b))
DEFINE_LOOPS(maximum_s32,  int32_t,  int32_t,  a > b ? a : b)
DEFINE_LOOPS(maximum_s64,  int64_t,  int64_t,  a > b ? a : b)
DEFINE_LOOPS(minimum_f32,  float,    float,    -larger_f32(-a, -b))
DEFINE_LOOPS(minimum_f64,  double,   double,   -larger_f64(-a, -b))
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

static const CombinerLoops *find_combiner(OpCode code, ElementType type) {
  for (size_t i = 0; i < COUNT_OF(loop_table); i++) {
    if (loop_table[i].code == code) return loop_table[i].by_type[type];
  }
  return NULL;
}

// The rest is as take_winners() has it. Values are moved in `pieces` of one type, without a branch,
// since the winner is unpredictable.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define DEFINE_WINNERS(name, Piece)                                                              \
  SPECIALISED void name(int pieces, int64_t count, const uint8_t *restrict keeps,                \
                        Piece *restrict values, int64_t *restrict offsets,                       \
                        const Piece *restrict new_values, const int64_t *restrict new_offsets) { \
    for (int64_t i = 0; i < count; i++) {                                                        \
      int64_t takes = (((int64_t)keeps[i] - 1) | offsets[i]) & ~new_offsets[i];                  \
      takes = takes < 0 ? -1 : 0;                                                                \
      offsets[i] ^= (offsets[i] ^ new_offsets[i]) & takes;                                       \
      for (int64_t at = i * pieces; at < (i + 1) * pieces; at++) {                               \
        values[at] ^= (values[at] ^ new_values[at]) & (Piece)takes;                              \
      }                                                                                          \
    }                                                                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_WINNERS(take_bytes, uint8_t)
DEFINE_WINNERS(take_halves, uint16_t)
DEFINE_WINNERS(take_words, uint32_t)

static void take_winners(size_t width, int64_t count, const uint8_t *keeps, Choices best,
                         Choices candidates) {
  if (width == 2) {
    take_halves(1, count, keeps, best.values, best.offsets, candidates.values, candidates.offsets);
  } else if (width == 4) {
    take_words(1, count, keeps, best.values, best.offsets, candidates.values, candidates.offsets);
  } else {
    take_bytes((int)width, count, keeps, best.values, best.offsets, candidates.values,
               candidates.offsets);
  }
}

const IndexingLoops LOOPS = {
    .find_combiner = find_combiner,
    .gather = gather,
    .assign = assign,
    .take_winners = take_winners,
};
