// Turns types, precisions and dot algorithms into passes.
#include "simulator/kernels/matrix/arithmetic.h"

#include "base/arithmetic.h"

enum { F32_BITS = 23, TF32_BITS = 10, BF16_BITS = 7 };

typedef struct Splitting {
  int parts;  // 0 leaves operands whole.
  int mantissa_bits;
  ElementType narrow_type;
} Splitting;

// Algorithms that sum in 16 bits do so in f32 here, which the specification allows. Nine products
// of three parts are the whole product.
static const Splitting algorithms[DOT_ALGORITHM_COUNT] = {
    [DOT_F16_F16_F16] = {.narrow_type = TYPE_F16},
    [DOT_F16_F16_F32] = {.narrow_type = TYPE_F16},
    [DOT_BF16_BF16_BF16] = {.parts = 1, .mantissa_bits = BF16_BITS},
    [DOT_BF16_BF16_F32] = {.parts = 1, .mantissa_bits = BF16_BITS},
    [DOT_BF16_BF16_F32_X3] = {.parts = 2, .mantissa_bits = BF16_BITS},
    [DOT_BF16_BF16_F32_X6] = {.parts = 3, .mantissa_bits = BF16_BITS},
    [DOT_TF32_TF32_F32] = {.parts = 1, .mantissa_bits = TF32_BITS},
    [DOT_TF32_TF32_F32_X3] = {.parts = 2, .mantissa_bits = TF32_BITS},
};

static ElementType choose_sum_type(const KernelSetup *setup, DotAlgorithm algorithm) {
  ElementType types[] = {setup->operands[0].shape.type, setup->operands[1].shape.type,
                         setup->results[0].shape.type};
  unsigned classes = 0;
  bool has_f64 = false;
  for (size_t i = 0; i < COUNT_OF(types); i++) {
    classes |= type_table[types[i]].class;
    has_f64 |= type_real_part(types[i]) == TYPE_F64;
  }
  if (algorithm != DOT_UNSET) has_f64 = algorithm == DOT_F64_F64_F64;
  if (classes & CLASS_COMPLEX) return has_f64 ? TYPE_C128 : TYPE_C64;
  if (classes & CLASS_FLOAT) return has_f64 ? TYPE_F64 : TYPE_F32;
  // Sums wrap, so their low bits are right whatever the signs. A count of true terms must not wrap.
  bool long_count = types[2] == TYPE_PRED && shape_elements(setup->operands[1].shape) > UINT32_MAX;
  return type_table[types[2]].bits > 32 || long_count ? TYPE_U64 : TYPE_U32;
}

static void list_passes(Splitting splitting, const bool splits[2], Arithmetic *arithmetic) {
  int parts = splitting.parts;
  // An operand that is not split meets all parts of the other at once.
  int count = arithmetic->pass_count = splits[0] && splits[1] ? parts : 1;
  for (int i = 0; i < count; i++) {
    for (int operand = 0; operand < 2; operand++) {
      Parts taken = {
          .kind = parts == 1 ? PARTS_ROUNDED : PARTS_SUM,
          .dropped_bits = F32_BITS - splitting.mantissa_bits,
          .first = operand == 0 ? i : 0,
          .end = operand == 0 && count > 1 ? i + 1 : parts - i,
          .finite_only = i > 0,
      };
      bool is_whole = (taken.end - taken.first) * (splitting.mantissa_bits + 1) > F32_BITS;
      if (splits[operand] && !is_whole) arithmetic->passes[count - 1 - i][operand] = taken;
    }
  }
}

Status *arithmetic_choose(const KernelSetup *setup, const Precision precision[2],
                          DotAlgorithm algorithm, bool uses_mxu, Arithmetic *arithmetic) {
  *arithmetic = (Arithmetic){.sum_type = choose_sum_type(setup, algorithm), .pass_count = 1};
  // A bf16 holds any integer of 8 bits.
  arithmetic->is_bf16 = arithmetic->of_bytes =
      arithmetic->sum_type == TYPE_U32 && type_table[setup->operands[0].shape.type].bits <= 8 &&
      type_table[setup->operands[1].shape.type].bits <= 8;
  if (type_real_part(arithmetic->sum_type) != TYPE_F32) return NULL;
  bool is_tpu = setup->numerics == NUMERICS_TPU;
  Splitting splitting = algorithms[algorithm];
  if (algorithm == DOT_UNSET && is_tpu && uses_mxu) {
    int parts = 1 + max_i64(precision[0], precision[1]);
    splitting = (Splitting){.parts = parts, .mantissa_bits = BF16_BITS};
  }
  arithmetic->is_bf16 = is_tpu && arithmetic->sum_type == TYPE_F32;
  if (arithmetic->sum_type == TYPE_F32) arithmetic->narrow_type = splitting.narrow_type;
  bool wants_f8 = algorithm == DOT_F8_F8_F32 || algorithm == DOT_F8_F8_F32_FAST_ACCUM;
  bool splits[2];
  for (int i = 0; i < 2; i++) {
    ElementType type = type_real_part(setup->operands[i].shape.type);
    if (wants_f8 && type_table[type].bits > 8) {
      return status_new(STATUS_UNIMPLEMENTED,
                        "the dot algorithm takes 8-bit floats, but operand %d is %s; convert it", i,
                        SHAPE_TEXT(setup->operands[i].shape));
    }
    int bits = type_is(type, CLASS_FLOAT) ? type_table[type].mantissa_bits : type_table[type].bits;
    // A precision applies to f32 alone; an algorithm, to any type that is wider than its own.
    splits[i] = splitting.parts > 0 && bits > splitting.mantissa_bits &&
                (type == TYPE_F32 || algorithm != DOT_UNSET);
    if (splits[i]) bits = splitting.parts * splitting.mantissa_bits;
    if (bits > BF16_BITS || arithmetic->narrow_type) arithmetic->is_bf16 = false;
  }
  list_passes(splitting, splits, arithmetic);
  return NULL;
}
