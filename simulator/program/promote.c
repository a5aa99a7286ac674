// Inserts converts before ops that widen their operands.
#include "simulator/program/promote.h"

#include "simulator/program/check.h"
#include "simulator/program/op_name.h"
#include "simulator/program/region_order.h"

// StableHLO's is_promotable().
static bool is_promotable(Shape from, Shape to) {
  if (!type_is_valid(from.type) || !type_is_valid(to.type)) return false;
  const TypeInfo *narrow = &type_table[from.type];
  const TypeInfo *wide = &type_table[to.type];
  bool same_class = narrow->class == wide->class ||
                    (type_is(from.type, CLASS_INTEGER) && type_is(to.type, CLASS_INTEGER));
  return same_class && from.type != to.type && narrow->bits <= wide->bits;
}

// The parameter of its reducer that an operand feeds, or NULL.
static const Value *reducer_parameter(const Op *op, int operand) {
  if (op->region_count == 0) return NULL;
  int arrays = op->operand_count / 2;
  int index = 0;
  switch (op->code) {
    case OP_REDUCE:
    case OP_REDUCE_WINDOW: index = operand < arrays ? operand : operand - arrays; break;
    case OP_SCATTER:
      if (operand == arrays) return NULL;
      index = operand < arrays ? operand : operand - arrays - 1;
      break;
    case OP_ALL_REDUCE:
    case OP_REDUCE_SCATTER:
    case OP_SELECT_AND_SCATTER: break;
    default: return NULL;
  }
  const Region *reducer = op->regions[op->region_count - 1];
  return index < reducer->parameter_count ? reducer->parameters[index] : NULL;
}

static bool needs_promotion(const Op *op, int operand) {
  const Value *parameter = reducer_parameter(op, operand);
  return parameter && op->operands[operand] &&
         is_promotable(op->operands[operand]->shape, parameter->shape);
}

// Has the selector of a select_and_scatter, which compares `narrow` elements, take `wide` ones.
static void widen_selector(const Emitter *outer, Op *op, ElementType narrow, ElementType wide) {
  Arena *arena = outer->arena;
  Region *selector = op->regions[0];
  Emitter emitter = {arena, region_new(arena, selector->parent), op->location};
  if (selector->parent) selector->parent = emitter.region;
  Value *x = region_add_parameter(arena, emitter.region, scalar_shape(wide));
  Value *y = region_add_parameter(arena, emitter.region, scalar_shape(wide));
  x = emit_convert(&emitter, x, narrow);
  y = emit_convert(&emitter, y, narrow);
  Op *call = emit_op(&emitter, OP_CALL, (Value *[]){x, y}, 2);
  op_add_region(arena, call, selector);
  region_add_result(arena, emitter.region, emit_result(&emitter, call, scalar_shape(TYPE_PRED)));
  op->regions[0] = emitter.region;
}

static void promote_operands(const Emitter *emitter, Op *op) {
  for (int i = 0; i < op->operand_count; i++) {
    if (!needs_promotion(op, i)) continue;
    ElementType wide = reducer_parameter(op, i)->shape.type;
    if (i == 0 && op->code == OP_SELECT_AND_SCATTER && op->region_count == 2) {
      widen_selector(emitter, op, op->operands[0]->shape.type, wide);
    }
    op->operands[i] = emit_convert(emitter, op->operands[i], wide);
  }
}

static bool has_promotions(const Region *region) {
  for (int i = 0; i < region->op_count; i++) {
    for (int j = 0; j < region->ops[i]->operand_count; j++) {
      if (needs_promotion(region->ops[i], j)) return true;
    }
  }
  return false;
}

typedef struct Promotion {
  Arena *arena;
  const RegionOrder *order;
} Promotion;

static Status *promote_in_regions(void *argument) {
  Arena *arena = ((Promotion *)argument)->arena;
  const RegionOrder *order = ((Promotion *)argument)->order;
  for (int i = 0; i < order->count; i++) {
    Region *region = order->at[i];
    if (!has_promotions(region)) continue;
    Op **ops = region->ops;
    int count = region->op_count;
    region->op_count = 0;
    for (int j = 0; j < count; j++) {
      promote_operands(&(Emitter){arena, region, ops[j]->location}, ops[j]);
      ARENA_APPEND(arena, region->ops, region->op_count, ops[j]);
    }
  }
  return NULL;
}

// A guard of its own keeps a lack of memory from jumping past the clean-up of the pass.
static Status *promote_guarded(UNUSED Arena *scratch, const RegionOrder *order, void *arena) {
  return arena_guard(arena, promote_in_regions, &(Promotion){arena, order});
}

Status *promote_to_reducers(Program *program) {
  return region_pass_run(program->main, promote_guarded, &program->arena);
}

void promote_mixed_floats(const Emitter *emitter, OpCode code, Value **operands, int count) {
  bool mixes = op_is_elementwise(code) || code == OP_CONCATENATE || code == OP_PAD ||
               code == OP_DYNAMIC_UPDATE_SLICE;
  ElementType widest = TYPE_INVALID;
  for (int i = 0; mixes && i < count; i++) {
    ElementType type = operands[i]->shape.type;
    if (type_is(type, CLASS_FLOAT) && type_table[type].bits > type_table[widest].bits)
      widest = type;
  }
  for (int i = 0; i < count; i++) {
    ElementType type = operands[i]->shape.type;
    if (type_is(type, CLASS_FLOAT) && type_table[type].bits < type_table[widest].bits) {
      operands[i] = emit_convert(emitter, operands[i], widest);
    }
  }
}
