// A shard_map within another. Its body is inlined, between steps that take each instance's shard
// and put the shards together again.
#include "simulator/kernels/planned.h"
#include "simulator/plan/planner.h"

// One array on its way into or out of a nested body.
static Node *cross_boundary(Planner *planner, const Op *op, const Kernel *kernel, Node *array,
                            const Sharding *sharding, Shape shape) {
  if (sharding_tile_count(*sharding, shape.rank) == 1) return array;
  if (shape_bytes(shape) == 0) return node_empty(planner, shape);
  Op *crossing = ARENA_NEW(planner->plan_arena, Op);
  *crossing = (Op){.code = OP_IDENTITY, .operand_count = 1, .result_count = 1};
  crossing->attributes.manual = op->attributes.manual;
  crossing->attributes.manual.operand_shardings = sharding;
  Step *step = step_new(planner, STEP_KERNEL, op);
  step->op = crossing;
  step->kernel = kernel;
  step_add_operand(planner, step, node_view(planner, array));
  step_add_result(planner, step, view_temporary(planner, shape));
  block_add(planner->block, step);
  return node_new(planner, *step->results);
}

Status *lower_nested_manual(Planner *planner, const Scope *scope, const Op *op, Node **operands,
                            Node **results) {
  const Manual *manual = &op->attributes.manual;
  const Region *body = op->regions[0];
  for (int i = 0; i < op->operand_count; i++) {
    operands[i] = cross_boundary(planner, op, &take_shard_kernel, operands[i],
                                 &manual->operand_shardings[i], body->parameters[i]->shape);
  }
  TRY(inline_region(planner, scope, body, operands, results));
  for (int i = 0; i < op->result_count; i++) {
    results[i] = cross_boundary(planner, op, &join_shards_kernel, results[i],
                                &manual->result_shardings[i], op->results[i]->shape);
  }
  return NULL;
}
