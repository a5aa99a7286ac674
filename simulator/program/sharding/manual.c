// Finds the manual ops of GSPMD programs, and completes those of either form.
//
// GSPMD writes a shard_map as a call. Each argument passes through a sharding and then TO_SHARD;
// each result through a sharding and then TO_WHOLE. The manual axes of the shardings on the inner
// side include those of the shard_maps around it, which the outer side has too.
#include <string.h>

#include "simulator/program/sharding/passes.h"
#include "simulator/program/sharding/tiling.h"

#define TO_SHARD "SPMDFullToShardShape"
#define TO_WHOLE "SPMDShardToFullShape"

static bool is_conversion(const Op *op, const char *target) {
  return op && op->code == OP_CUSTOM_CALL && strcmp(op->attributes.opaque.name, target) == 0 &&
         op->operand_count == 1 && op->result_count == 1 && op->operands[0]->tiling &&
         op->results[0]->tiling;
}

static void make_manual(const Pass *pass, Op *call, const Tiling *inner, const Tiling *outer) {
  if (call->code == OP_MANUAL) return;
  int device_count = pass->program->partition_count;
  Tiling all = tiling_select(inner, CUT_MANUAL);
  Tiling others = tiling_complement(&all, device_count);
  for (int i = 0; i < outer->count; i++) {
    if (outer->cuts[i].dimension == CUT_MANUAL && !tiling_add_axis(&others, outer->cuts[i])) return;
  }
  Tiling axes = tiling_complement(&others, device_count);
  call->code = OP_MANUAL;
  call->attributes.manual = (Manual){.axes = tiling_keep(&pass->program->arena, &axes)};
}

static void absorb_arguments(const Pass *pass, Op *call) {
  for (int i = 0; i < call->operand_count; i++) {
    const Op *conversion = call->operands[i]->op;
    if (!is_conversion(conversion, TO_SHARD)) continue;
    make_manual(pass, call, call->operands[i]->tiling, conversion->operands[0]->tiling);
    if (call->code == OP_MANUAL) call->operands[i] = conversion->operands[0];
  }
}

// The call gives the whole array, which the two ops after it only hand on.
static void absorb_result(const Pass *pass, Op *conversion) {
  Value *marked = conversion->operands[0];
  const Value *whole = conversion->results[0];
  if (marked->op->code != OP_IDENTITY || marked->op->operand_count != 1) return;
  Value *shard = marked->op->operands[0];
  Op *call = (Op *)shard->op;
  if (!call || (call->code != OP_CALL && call->code != OP_MANUAL)) return;
  make_manual(pass, call, marked->tiling, whole->tiling);
  if (call->code != OP_MANUAL) return;
  shard->shape = marked->shape = whole->shape;
  shard->tiling = marked->tiling = whole->tiling;
  conversion->code = OP_IDENTITY;
  conversion->attributes = (OpAttributes){};
}

static void note_conversions(const Pass *pass, Map *used, Value *const *values, int count) {
  for (int i = 0; i < count; i++) {
    const Op *op = values[i]->op;
    if (is_conversion(op, TO_SHARD)) map_put_guarded(pass->scratch, used, &op, sizeof op, used);
  }
}

// A conversion that is still in use stays a custom call, which cannot be run.
void manual_find_calls(const Pass *pass) {
  Map *used = map_in_arena(pass->scratch);
  for (int i = 0; i < pass->order->count; i++) {
    const Region *region = pass->order->at[i];
    for (int j = 0; j < region->op_count; j++) {
      Op *op = region->ops[j];
      if (op->code == OP_CALL) absorb_arguments(pass, op);
      if (is_conversion(op, TO_WHOLE)) absorb_result(pass, op);
      note_conversions(pass, used, op->operands, op->operand_count);
    }
    note_conversions(pass, used, region->results, region->result_count);
    for (int j = 0; j < region->op_count; j++) {
      Op *op = region->ops[j];
      if (is_conversion(op, TO_SHARD) && !map_get(used, &op, sizeof op)) {
        *op = (Op){.code = OP_IDENTITY};
      }
    }
  }
}

// Returns how the manual axes cut the array, and keeps propagation from using them otherwise.
static Sharding complete_array(Program *program, const Tiling *axes, Value *array) {
  if (!array->tiling) return (Sharding){0};
  Tiling stated = *array->tiling;
  Tiling manual = {.order = stated.order};
  for (int i = 0; i < stated.count; i++) {
    if (tiling_overlaps(axes, stated.cuts[i])) manual.cuts[manual.count++] = stated.cuts[i];
  }
  for (int i = 0; i < axes->count; i++) {
    Cut barred = {axes->cuts[i].stride, axes->cuts[i].size, CUT_REPLICATED};
    if (!tiling_overlaps(&stated, barred)) stated.cuts[stated.count++] = barred;
  }
  array->tiling = tiling_keep(&program->arena, &stated);
  return tiling_to_sharding(&program->arena, &manual, array->shape.rank, program->partition_count);
}

static Sharding *complete_arrays(Program *program, const Tiling *axes, Value **arrays, int count) {
  Sharding *shardings = ARENA_ARRAY(&program->arena, Sharding, count);
  for (int i = 0; i < count; i++) {
    shardings[i] = complete_array(program, axes, arrays[i]);
  }
  return shardings;
}

void manual_complete(const Pass *pass) {
  Program *program = pass->program;
  for (int i = 0; i < pass->order->count; i++) {
    for (int j = 0; j < pass->order->at[i]->op_count; j++) {
      Op *op = pass->order->at[i]->ops[j];
      if (op->code != OP_MANUAL) continue;
      const Tiling *axes = op->attributes.manual.axes;
      op->attributes.manual = (Manual){
          .device_count = program->partition_count,
          .peers = tiling_to_groups(&program->arena, axes, program->partition_count),
          .operand_shardings = complete_arrays(program, axes, op->operands, op->operand_count),
          .result_shardings = complete_arrays(program, axes, op->results, op->result_count),
          .axes = axes,
      };
    }
  }
}
