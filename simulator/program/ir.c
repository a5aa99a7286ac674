// Builds regions and ops.
#include "simulator/program/ir.h"

#include <assert.h>

Region *region_new(Arena *arena, const Region *parent) {
  Region *region = ARENA_NEW(arena, Region);
  region->parent = parent;
  return region;
}

static Value *value_new(Arena *arena, Region *region, const Op *op, Shape shape) {
  Value *value = ARENA_NEW(arena, Value);
  *value = (Value){.shape = shape, .op = op, .region = region, .index = region->value_count++};
  return value;
}

Value *region_add_parameter(Arena *arena, Region *region, Shape shape) {
  assert(region->value_count == region->parameter_count);
  Value *value = value_new(arena, region, NULL, shape);
  ARENA_APPEND(arena, region->parameters, region->parameter_count, value);
  return value;
}

void region_add_result(Arena *arena, Region *region, Value *value) {
  ARENA_APPEND(arena, region->results, region->result_count, value);
}

void region_grant_leeway(Region *region, int first, uint64_t leeway) {
  for (int i = first; i < region->op_count; i++) {
    region->ops[i]->leeway = leeway;
  }
}

Op *region_add_op(Arena *arena, Region *region, OpCode code) {
  Op *op = ARENA_NEW(arena, Op);
  op->code = code;
  ARENA_APPEND(arena, region->ops, region->op_count, op);
  return op;
}

void op_add_operand(Arena *arena, Op *op, Value *value) {
  ARENA_APPEND(arena, op->operands, op->operand_count, value);
}

void op_add_region(Arena *arena, Op *op, Region *region) {
  ARENA_APPEND(arena, op->regions, op->region_count, region);
}

Value *op_add_result(Arena *arena, Region *region, Op *op, Shape shape) {
  Value *value = value_new(arena, region, op, shape);
  ARENA_APPEND(arena, op->results, op->result_count, value);
  return value;
}
