// The expansions that op_expand() picks from.
#pragma once

#include "simulator/program/emit.h"
#include "simulator/program/expand.h"

// An op to expand. Its values have valid shapes, and it has as many as its row in expand.c says.
typedef struct Expanding {
  Emitter emitter;
  const Op *op;
  Expansion settings;
  Value **results;  // To be filled in, one for each of the op's; or left NULL to keep the op.
} Expanding;

typedef Status *Expander(const Expanding *expanding);

Expander expand_mulhi, expand_stochastic_convert;
Expander expand_batch_norm_grad, expand_batch_norm_inference, expand_batch_norm_training;
Expander expand_ragged_dot, expand_scan;

// A function of f32 or f64 elements.
typedef Value *RealFunction(const Emitter *emitter, Value *x);

RealFunction emit_acos, emit_acosh, emit_asin, emit_asinh, emit_atanh, emit_cosh, emit_sinh;

// Operand `index`, a float, in at least f32, so that a formula rounds to a narrow type only once.
static inline Value *wide_operand(const Expanding *expanding, int index) {
  Value *value = expanding->op->operands[index];
  if (value->shape.type == TYPE_F64) return value;
  return emit_convert(&expanding->emitter, value, TYPE_F32);
}
