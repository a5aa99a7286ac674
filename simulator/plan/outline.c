// Writes a group out as a fusion op: a region of scalars, with the arrays that it reads and stores.
#include "simulator/plan/group.h"

typedef struct Outline {
  Planner *planner;
  Step *step;
  const Group *group;
  Region *body;
  Node **inputs;  // The nodes from outside the group that the results depend on.
  int input_count;
} Outline;

static Shape scalar_of(const Node *node) {
  return (Shape){.type = node->view.shape.type};
}

Value *outline_constant(Arena *arena, Region *region, const Node *node) {
  Op *op = region_add_op(arena, region, OP_CONSTANT);
  op->attributes.literal.data = node_constant(node);
  return op_add_result(arena, region, op, scalar_of(node));
}

Op *outline_op(Arena *arena, Region *region, const Op *source, ElementType type) {
  Op *op = region_add_op(arena, region, source->code);
  op->attributes = source->attributes;
  op->location = source->location;
  op_add_result(arena, region, op, (Shape){.type = type});
  return op;
}

static bool is_stored(const Node *node) {
  return node->view.buffer && node->view.buffer->read_count > 0;
}

static void mark_used(Outline *outline, Node *node) {
  if (node->scalar_group == outline->group) return;
  node->scalar_group = outline->group;
  node->scalar = NULL;
  if (group_of(node) != outline->group) {
    ARENA_APPEND(outline->planner->arena, outline->inputs, outline->input_count, node);
  }
}

static void find_used(Outline *outline, int reduced_count) {
  const Group *group = outline->group;
  for (int i = 0; i < reduced_count; i++) {
    mark_used(outline, group->reduce_operands[i]);
  }
  Node **members = ARENA_ARRAY(outline->planner->arena, Node *, group->member_count);
  int count = 0;
  for (Node *member = group->first_member; member; member = member->next_member) {
    members[count++] = member;
  }
  while (count-- > 0) {
    Node *member = members[count];
    if (is_stored(member)) mark_used(outline, member);
    for (int i = 0; member->scalar_group == group && i < member->op->operand_count; i++) {
      mark_used(outline, member->operands[i]);
    }
  }
}

static Value *add_parameter(Outline *outline, View view) {
  step_add_operand(outline->planner, outline->step, view);
  return region_add_parameter(outline->planner->plan_arena, outline->body,
                              (Shape){.type = view.shape.type});
}

// A fusion takes its dimensions from its first operand, which may be there for nothing else.
static void add_first_input(Outline *outline, Shape shape) {
  for (int i = 0; i < outline->input_count; i++) {
    Node *input = outline->inputs[i];
    if (node_constant(input) || !shape_same_dims(input->view.shape, shape)) continue;
    input->scalar = add_parameter(outline, input->view);
    return;
  }
  static const uint8_t zero;
  shape.type = TYPE_U8;
  add_parameter(outline, view_constant(outline->planner, shape, (Literal){&zero, .splat = true}));
}

// Constants go into the body.
static void add_inputs(Outline *outline) {
  for (int i = 0; i < outline->input_count; i++) {
    Node *input = outline->inputs[i];
    if (input->scalar || node_constant(input)) continue;
    input->scalar = add_parameter(outline, input->view);
  }
  for (int i = 0; i < outline->input_count; i++) {
    Node *input = outline->inputs[i];
    if (input->scalar) continue;
    input->scalar = outline_constant(outline->planner->plan_arena, outline->body, input);
  }
}

static void add_members(Outline *outline) {
  Arena *arena = outline->planner->plan_arena;
  for (Node *member = outline->group->first_member; member; member = member->next_member) {
    if (member->scalar_group != outline->group) continue;
    Op *op = outline_op(arena, outline->body, member->op, member->view.shape.type);
    for (int i = 0; i < member->op->operand_count; i++) {
      op_add_operand(arena, op, member->operands[i]->scalar);
    }
    member->scalar = op->results[0];
  }
}

static void add_result(Outline *outline, const Node *computed, View stored) {
  region_add_result(outline->planner->plan_arena, outline->body, computed->scalar);
  step_add_result(outline->planner, outline->step, stored);
}

void outline_group(Planner *planner, Step *step) {
  const Group *group = step->group;
  Arena *arena = planner->plan_arena;
  bool reduces = false;
  for (int i = 0; group->reduce && i < group->reduce->result_count; i++) {
    reduces |= is_stored(group->reduce_results[i]);
  }
  bool stores = false;
  for (const Node *member = group->first_member; member; member = member->next_member) {
    stores |= is_stored(member);
  }
  if (!reduces && !stores) return;
  int reduced_count = reduces ? group->reduce->result_count : 0;
  Outline outline = {planner, step, group, region_new(arena, NULL)};
  find_used(&outline, reduced_count);
  add_first_input(&outline,
                  reduces ? group->reduce->operands[0]->shape : group->last_member->view.shape);
  add_inputs(&outline);
  add_members(&outline);

  Op *op = ARENA_NEW(arena, Op);
  op->code = OP_FUSION;
  op->location = step->source->location;
  op_add_region(arena, op, outline.body);
  if (reduces) {
    op_add_region(arena, op, group->reduce->regions[0]);
    op->attributes = group->reduce->attributes;
  }
  for (int i = 0; i < reduced_count; i++) {
    step_add_operand(planner, step, group->reduce_operands[reduced_count + i]->view);
    add_result(&outline, group->reduce_operands[i], group->reduce_results[i]->view);
  }
  for (const Node *member = group->first_member; member; member = member->next_member) {
    if (is_stored(member)) add_result(&outline, member, member->view);
  }
  op->operand_count = step->operand_count;
  op->result_count = step->result_count;
  step->op = op;
}
