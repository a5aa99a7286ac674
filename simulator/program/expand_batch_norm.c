// Batch normalisation, as the StableHLO specification decomposes it.
#include "simulator/program/check.h"
#include "simulator/program/expanders.h"

typedef struct Norm {
  const Expanding *expanding;
  const Emitter *emitter;
  Value *operand;  // Widened. All arithmetic is in its type.
  Dims others;     // The numbers of the dimensions that do not hold features.
  double count;    // Of the elements of each feature.
} Norm;

// Operands 1 to `vectors` have one element for each feature, and any others match the first.
static Status *begin_norm(const Expanding *expanding, int vectors, Norm *norm) {
  const Op *op = expanding->op;
  Shape shape = operand_shape(op, 0);
  int64_t feature = expanding->settings.dimension;
  TRY(expect_dimension("feature_index", feature, shape.rank));
  for (int i = 1; i < op->operand_count; i++) {
    Shape expected = i <= vectors ? (Shape){.rank = 1, .dims = &shape.dims[feature]} : shape;
    TRY(expect_operand(op, i, shape_with_type(expected, operand_shape(op, i).type)));
  }
  *norm = (Norm){expanding, &expanding->emitter, wide_operand(expanding, 0), .count = 1};
  for (int i = 0; i < shape.rank; i++) {
    if (i == feature) continue;
    norm->others.at[norm->others.rank++] = i;
    norm->count *= (double)shape.dims[i];
  }
  return NULL;
}

static Value *take(const Norm *norm, int index) {
  return emit_convert(norm->emitter, norm->expanding->op->operands[index],
                      norm->operand->shape.type);
}

static void give(const Norm *norm, int index, Value *value) {
  ElementType type = result_shape(norm->expanding->op, index).type;
  // A result that is no float then differs from what we give, and is refused.
  if (type_is(type, CLASS_FLOAT)) value = emit_convert(norm->emitter, value, type);
  norm->expanding->results[index] = value;
}

// Combines each element of `array` with its feature's element of `vector`.
static Value *by_feature(const Norm *norm, OpCode code, Value *array, Value *vector) {
  Ints feature = {&norm->expanding->settings.dimension, 1};
  return emit_binary(norm->emitter, code, array,
                     emit_broadcast(norm->emitter, vector, array->shape, feature));
}

static Value *sum(const Norm *norm, Value *array) {
  return emit_sum(norm->emitter, array, (Ints){norm->others.at, norm->others.rank});
}

static Value *average(const Norm *norm, Value *total) {
  return emit_with_number(norm->emitter, OP_DIVIDE, total, norm->count);
}

static Value *deviation(const Norm *norm, Value *variance) {
  double epsilon = norm->expanding->settings.epsilon;
  return emit_unary(norm->emitter, OP_SQRT,
                    emit_with_number(norm->emitter, OP_ADD, variance, epsilon));
}

// Operands 1 and 2 are the scale and the offset.
static Value *normalize(const Norm *norm, Value *centered, Value *variance) {
  Value *normal = by_feature(norm, OP_DIVIDE, centered, deviation(norm, variance));
  Value *scaled = by_feature(norm, OP_MULTIPLY, normal, take(norm, 1));
  return by_feature(norm, OP_ADD, scaled, take(norm, 2));
}

// operand, scale, offset, mean, variance -> output
Status *expand_batch_norm_inference(const Expanding *expanding) {
  Norm norm;
  TRY(begin_norm(expanding, 4, &norm));
  Value *centered = by_feature(&norm, OP_SUBTRACT, norm.operand, take(&norm, 3));
  give(&norm, 0, normalize(&norm, centered, take(&norm, 4)));
  return NULL;
}

// operand, scale, offset -> output, mean, variance
Status *expand_batch_norm_training(const Expanding *expanding) {
  Norm norm;
  TRY(begin_norm(expanding, 2, &norm));
  Value *mean = average(&norm, sum(&norm, norm.operand));
  Value *centered = by_feature(&norm, OP_SUBTRACT, norm.operand, mean);
  Value *squares = emit_binary(norm.emitter, OP_MULTIPLY, centered, centered);
  Value *variance = average(&norm, sum(&norm, squares));
  give(&norm, 0, normalize(&norm, centered, variance));
  give(&norm, 1, mean);
  give(&norm, 2, variance);
  return NULL;
}

// operand, scale, mean, variance, the output's gradient -> those of operand, scale and offset
Status *expand_batch_norm_grad(const Expanding *expanding) {
  Norm norm;
  TRY(begin_norm(expanding, 3, &norm));
  const Emitter *emitter = norm.emitter;
  Value *gradient = take(&norm, 4);
  Value *spread = deviation(&norm, take(&norm, 3));
  Value *centered = by_feature(&norm, OP_SUBTRACT, norm.operand, take(&norm, 2));
  Value *normal = by_feature(&norm, OP_DIVIDE, centered, spread);
  Value *of_scale = sum(&norm, emit_binary(emitter, OP_MULTIPLY, gradient, normal));
  Value *of_offset = sum(&norm, gradient);

  Value *through_variance = by_feature(&norm, OP_MULTIPLY, normal, average(&norm, of_scale));
  Value *rest = by_feature(&norm, OP_SUBTRACT, gradient, average(&norm, of_offset));
  rest = emit_binary(emitter, OP_SUBTRACT, rest, through_variance);
  Value *gain = emit_binary(emitter, OP_DIVIDE, take(&norm, 1), spread);
  give(&norm, 0, by_feature(&norm, OP_MULTIPLY, rest, gain));
  give(&norm, 1, of_scale);
  give(&norm, 2, of_offset);
  return NULL;
}
