// The table of expansions, and those that only need shapes.
#include "simulator/program/expand.h"

#include <string.h>

#include "simulator/program/check.h"
#include "simulator/program/expanders.h"

static Status *expand_get_dimension_size(const Expanding *expanding) {
  Shape shape = operand_shape(expanding->op, 0);
  int64_t dimension = expanding->settings.dimension;
  TRY(expect_dimension("dimension", dimension, shape.rank));
  REQUIRE(shape.dims[dimension] <= INT32_MAX, "the size does not fit in s32");
  expanding->results[0] =
      emit_splat(&expanding->emitter, scalar_shape(TYPE_S32), (double)shape.dims[dimension]);
  return NULL;
}

// Shapes are static, so only the size that the dimension already has can be set.
static Status *expand_set_dimension_size(const Expanding *expanding) {
  const Op *op = expanding->op;
  int64_t dimension = expanding->settings.dimension;
  TRY(expect_dimension("dimension", dimension, operand_shape(op, 0).rank));
  TRY(expect_operand(op, 1, scalar_shape(TYPE_S32)));
  const Op *size = op->operands[1]->op;
  if (size && size->code == OP_CONSTANT &&
      element_as_integer(TYPE_S32, size->attributes.literal.data, 0) ==
          operand_shape(op, 0).dims[dimension]) {
    expanding->results[0] = op->operands[0];
  }
  return NULL;
}

enum { ANY = -1, ARRAYS = CLASS_PRED | CLASS_NUMBER };

typedef struct Row {
  const char *hlo;
  const char *stablehlo;  // May be NULL.
  int operand_count;
  int result_count;
  unsigned classes;  // An op with an operand of another type is kept.
  // One of:
  Expander *expand;
  RealFunction *function;
} Row;

static const Row rows[] = {
    {"acos", NULL, 1, 1, CLASS_FLOAT, .function = emit_acos},
    {"acosh", NULL, 1, 1, CLASS_FLOAT, .function = emit_acosh},
    {"asin", NULL, 1, 1, CLASS_FLOAT, .function = emit_asin},
    {"asinh", NULL, 1, 1, CLASS_FLOAT, .function = emit_asinh},
    {"atanh", NULL, 1, 1, CLASS_FLOAT, .function = emit_atanh},
    {"batch-norm-grad", "batch_norm_grad", 5, 3, CLASS_FLOAT, expand_batch_norm_grad},
    {"batch-norm-inference", "batch_norm_inference", 5, 1, CLASS_FLOAT,
     expand_batch_norm_inference},
    {"batch-norm-training", "batch_norm_training", 3, 3, CLASS_FLOAT, expand_batch_norm_training},
    {"cosh", NULL, 1, 1, CLASS_FLOAT, .function = emit_cosh},
    {"get-dimension-size", "get_dimension_size", 1, 1, ARRAYS, expand_get_dimension_size},
    {"mulhi", NULL, 2, 1, CLASS_INTEGER, expand_mulhi},
    {"ragged-dot", NULL, 3, 1, ARRAYS, expand_ragged_dot},
    {"scan", NULL, ANY, ANY, ARRAYS, expand_scan},
    {"set-dimension-size", "set_dimension_size", 2, 1, ARRAYS, expand_set_dimension_size},
    {"sinh", NULL, 1, 1, CLASS_FLOAT, .function = emit_sinh},
    {"stochastic-convert", NULL, 2, 1, CLASS_FLOAT | CLASS_UNSIGNED, expand_stochastic_convert},
};

static const Row *find_row(const char *name) {
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    const Row *row = &rows[i];
    if (strcmp(name, row->hlo) == 0 || (row->stablehlo && strcmp(name, row->stablehlo) == 0)) {
      return row;
    }
  }
  return NULL;
}

static Status *apply_row(const Row *row, const Expanding *expanding) {
  const Op *op = expanding->op;
  if (row->operand_count != ANY) {
    TRY(expect_count("operands", op->operand_count, row->operand_count));
    TRY(expect_results_and_regions(op, row->result_count, 0));
  }
  REQUIRE(op->result_count > 0, "it has no results");
  for (int i = 0; i < op->result_count; i++) {
    TRY(shape_check(result_shape(op, i)));
  }
  for (int i = 0; i < op->operand_count; i++) {
    TRY(shape_check(operand_shape(op, i)));
    if (!type_is(operand_shape(op, i).type, row->classes)) return NULL;
  }
  if (row->function) {
    Value *wide = row->function(&expanding->emitter, wide_operand(expanding, 0));
    expanding->results[0] = emit_convert(&expanding->emitter, wide, operand_shape(op, 0).type);
  } else {
    TRY(row->expand(expanding));
  }
  if (!expanding->results[0]) return NULL;
  return expect_shapes("result", op->results, expanding->results, op->result_count);
}

Status *op_expand(Arena *arena, Region *region, Op *op, Expansion settings) {
  const Row *row = find_row(op->attributes.opaque.name);
  if (!row) return NULL;
  Expanding expanding = {
      .emitter = {arena, region, op->location},
      .op = op,
      .settings = settings,
      .results = ARENA_ARRAY(arena, Value *, op->result_count),
  };
  // The op steps aside for the new ones, and then only hands on what they give.
  region->op_count--;
  TRY(apply_row(row, &expanding));
  ARENA_APPEND(arena, region->ops, region->op_count, op);
  if (!expanding.results[0]) return NULL;
  *op = (Op){.code = OP_IDENTITY,
             .results = op->results,
             .result_count = op->result_count,
             .location = op->location};
  for (int i = 0; i < op->result_count; i++) {
    op_add_operand(arena, op, expanding.results[i]);
  }
  return NULL;
}
