// Builds steps and blocks.
#include "simulator/kernels/planned.h"
#include "simulator/plan/planner.h"

Buffer *buffer_new(Planner *planner, Home home, Shape shape) {
  Buffer *buffer = ARENA_NEW(planner->arena, Buffer);
  *buffer = (Buffer){.home = home, .bytes = shape_bytes(shape), .written_at = -1};
  return buffer;
}

Step *step_new(Planner *planner, StepKind kind, const Op *source) {
  Step *step = ARENA_NEW(planner->arena, Step);
  step->kind = kind;
  step->source = step->op = source;
  return step;
}

void step_add_operand(Planner *planner, Step *step, View view) {
  ARENA_APPEND(planner->arena, step->operands, step->operand_count, view);
}

void step_add_result(Planner *planner, Step *step, View view) {
  ARENA_APPEND(planner->arena, step->results, step->result_count, view);
}

void step_add_target(Planner *planner, Step *step, Step *target) {
  ARENA_APPEND(planner->arena, step->targets, step->target_count, target);
}

int step_reduced_count(const Step *step) {
  bool reduces = step->kernel == &fusion_kernel && step->op->region_count > 1;
  return reduces ? step->op->regions[1]->result_count : 0;
}

void block_add(Block *block, Step *step) {
  block_add_block(block, &(Block){step, step});
}

void block_add_block(Block *block, const Block *inner) {
  if (!inner->first) return;
  *(block->first ? &block->last->next : &block->first) = inner->first;
  block->last = inner->last;
}

bool block_reaches(const Planner *planner, const Node *node) {
  return !node->block->is_complete && node->block->depth <= planner->block->depth;
}

Block *block_enter(Planner *planner, bool is_loop) {
  Block *outer = planner->block;
  Block block = {.outer = outer, .depth = outer ? outer->depth + 1 : 0, .is_loop = is_loop};
  return planner->block = arena_copy(planner->arena, &block, 1, sizeof block);
}

void block_leave(Planner *planner) {
  planner->block->is_complete = true;
  planner->block = planner->block->outer;
}

void emit_copy(Planner *planner, View target, View source) {
  static const Op copy = {.code = OP_IDENTITY, .operand_count = 1, .result_count = 1};
  if (target.buffer->bytes == 0) return;
  Step *step = step_new(planner, STEP_KERNEL, &copy);
  step->kernel = &copy_kernel;
  step_add_operand(planner, step, source);
  step_add_result(planner, step, target);
  block_add(planner->block, step);
}

View emit_temporary_copy(Planner *planner, View source) {
  View copy = view_temporary_like(planner, source);
  emit_copy(planner, copy, source);
  return copy;
}

// Everything goes through a temporary. lifetime.c removes the copies that turn out to be needless.
void emit_moves(Planner *planner, const View *targets, Node *const *sources, int count) {
  View *staged = ARENA_ARRAY(planner->arena, View, count);
  for (int i = 0; i < count; i++) {
    staged[i] = node_view(planner, sources[i]);
  }
  for (int i = 0; i < count; i++) {
    staged[i] = emit_temporary_copy(planner, staged[i]);
  }
  for (int i = 0; i < count; i++) {
    emit_copy(planner, targets[i], staged[i]);
  }
}
