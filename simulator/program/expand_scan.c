// HLO's scan as a loop.
//
// Its operands are inputs and then carries; its results are outputs and then carries. Its function
// takes a slice of each input and the carries, and gives a slice of each output and the carries.
#include "simulator/program/check.h"
#include "simulator/program/expanders.h"

typedef struct Scan {
  const Expanding *expanding;
  int input_count;
  int output_count;
  int64_t dimension;
  int64_t length;
} Scan;

// A region of the loop. Its state is a counter, and then what becomes the scan's results.
static Emitter begin_region(const Scan *scan) {
  const Emitter *outer = &scan->expanding->emitter;
  Emitter emitter = {outer->arena, region_new(outer->arena, outer->region), outer->location};
  region_add_parameter(emitter.arena, emitter.region, scalar_shape(TYPE_S32));
  for (int i = 0; i < scan->expanding->op->result_count; i++) {
    region_add_parameter(emitter.arena, emitter.region, result_shape(scan->expanding->op, i));
  }
  return emitter;
}

static Region *emit_condition(const Scan *scan) {
  Emitter emitter = begin_region(scan);
  Value *counter = emitter.region->parameters[0];
  Value *length = emit_splat(&emitter, counter->shape, (double)scan->length);
  region_add_result(emitter.arena, emitter.region,
                    emit_compare(&emitter, counter, DIRECTION_LT, length));
  return emitter.region;
}

// The dimensions of one step's part of `array`, with or without the scanned one.
static Dims step_dims(const Scan *scan, Shape array, bool keep) {
  Dims dims = {0};
  dims_append_others(&dims, array, keep ? 0 : (DimensionSet)1 << scan->dimension);
  if (keep) dims.at[scan->dimension] = 1;
  return dims;
}

// Reads the part of `array` at `index` if `update` is NULL, and else writes it.
static Value *emit_access(const Scan *scan, const Emitter *emitter, Value *array, Value *index,
                          Value *update) {
  Dims kept = step_dims(scan, array->shape, true);
  if (update) update = emit_reshape(emitter, update, (Ints){kept.at, kept.rank});
  Value *zero = emit_splat(emitter, index->shape, 0);
  Op *op = emit_op(emitter, update ? OP_DYNAMIC_UPDATE_SLICE : OP_DYNAMIC_SLICE,
                   (Value *[]){array, update}, update ? 2 : 1);
  for (int i = 0; i < kept.rank; i++) {
    op_add_operand(emitter->arena, op, i == scan->dimension ? index : zero);
  }
  if (update) return emit_result(emitter, op, array->shape);
  Value *part = emit_result(emitter, op, dims_shape(array->shape.type, &kept));
  Dims dropped = step_dims(scan, array->shape, false);
  return emit_reshape(emitter, part, (Ints){dropped.at, dropped.rank});
}

static Region *emit_body(const Scan *scan) {
  const Op *op = scan->expanding->op;
  Emitter emitter = begin_region(scan);
  Arena *arena = emitter.arena;
  Value *counter = emitter.region->parameters[0];
  Value **state = emitter.region->parameters + 1;
  Value *index = counter;
  if (scan->expanding->settings.reversed) {
    Value *last = emit_splat(&emitter, counter->shape, (double)scan->length - 1);
    index = emit_binary(&emitter, OP_SUBTRACT, last, counter);
  }
  Value **arguments = ARENA_ARRAY(arena, Value *, op->operand_count);
  for (int i = 0; i < op->operand_count; i++) {
    arguments[i] = i < scan->input_count ? emit_access(scan, &emitter, op->operands[i], index, NULL)
                                         : state[scan->output_count + i - scan->input_count];
  }
  Op *call = emit_op(&emitter, OP_CALL, arguments, op->operand_count);
  op_add_region(arena, call, op->regions[0]);
  region_add_result(arena, emitter.region, emit_with_number(&emitter, OP_ADD, counter, 1));
  for (int i = 0; i < op->result_count; i++) {
    Shape shape = state[i]->shape;
    bool is_output = i < scan->output_count;
    Dims dims = is_output ? step_dims(scan, shape, false) : dims_of(shape);
    Value *value = emit_result(&emitter, call, dims_shape(shape.type, &dims));
    if (is_output) value = emit_access(scan, &emitter, state[i], index, value);
    region_add_result(arena, emitter.region, value);
  }
  return emitter.region;
}

static Status *measure(const Expanding *expanding, Scan *scan) {
  const Op *op = expanding->op;
  int64_t carries = expanding->settings.carry_count;
  TRY(expect_count("regions", op->region_count, 1));
  REQUIRE(carries >= 0 && carries <= op->operand_count && carries <= op->result_count,
          "it cannot have %" PRId64 " carries", carries);
  *scan = (Scan){expanding, op->operand_count - (int)carries, op->result_count - (int)carries,
                 expanding->settings.dimension, .length = -1};
  for (int i = 0; i < scan->input_count + scan->output_count; i++) {
    Shape shape =
        i < scan->input_count ? operand_shape(op, i) : result_shape(op, i - scan->input_count);
    TRY(expect_dimension("dimension", scan->dimension, shape.rank));
    if (i == 0) scan->length = shape.dims[scan->dimension];
    REQUIRE(shape.dims[scan->dimension] == scan->length, "its arrays differ in length");
  }
  REQUIRE(scan->length >= 0 && scan->length <= INT32_MAX, "it has no length that fits in s32");
  return NULL;
}

Status *expand_scan(const Expanding *expanding) {
  const Emitter *emitter = &expanding->emitter;
  const Op *op = expanding->op;
  Scan scan;
  TRY(measure(expanding, &scan));
  Value **state = ARENA_ARRAY(emitter->arena, Value *, op->result_count + 1);
  state[0] = emit_splat(emitter, scalar_shape(TYPE_S32), 0);
  for (int i = 0; i < op->result_count; i++) {
    state[i + 1] = i < scan.output_count ? emit_splat(emitter, result_shape(op, i), 0)
                                         : op->operands[scan.input_count + i - scan.output_count];
    expanding->results[i] = state[i + 1];
  }
  if (scan.length == 0) return NULL;
  Op *loop = emit_op(emitter, OP_WHILE, state, op->result_count + 1);
  op_add_region(emitter->arena, loop, emit_condition(&scan));
  op_add_region(emitter->arena, loop, emit_body(&scan));
  emit_result(emitter, loop, state[0]->shape);
  for (int i = 0; i < op->result_count; i++) {
    expanding->results[i] = emit_result(emitter, loop, result_shape(op, i));
  }
  return NULL;
}
