// Fuses element-wise ops, in one pass and without computing anything twice.
//
// An op joins the open groups of its operands, which merge. A group stays open until something else
// needs one of its values in memory, or a reduction ends it. Only then does it become a step, so
// everything that it reads comes before it. A later need for another of its values adds a result.
#include "simulator/kernels/elementwise/formula.h"
#include "simulator/plan/planner.h"

// Keeps a formula's code and registers within the cache.
enum { GROUP_MAX_MEMBERS = 1024 };

typedef struct Group {
  struct Group *merged_into;
  Block *block;        // NULL once the group is a step.
  Node *first_member;  // Each comes after those that it uses.
  Node *last_member;
  int member_count;
  const Op *reduce;  // That ends the group, with its operands and results. May be NULL.
  Node **reduce_operands;
  Node **reduce_results;
} Group;

Node *node_new(Planner *planner, View view) {
  Node *node = ARENA_NEW(planner->arena, Node);
  node->view = view;
  return node;
}

static Group *group_of(Node *node) {
  while (node->group && node->group->merged_into) {
    node->group = node->group->merged_into;
  }
  return node->group;
}

static void close_group(Planner *planner, Group *group) {
  if (!group->block) return;
  const Op *source = group->reduce ? group->reduce : group->last_member->op;
  Step *step = step_new(planner, STEP_KERNEL, source);
  step->kernel = &fusion_kernel;
  step->group = group;
  block_add(group->block, step);
  group->block = NULL;
}

View node_view(Planner *planner, Node *node) {
  if (!node->view.buffer) {
    close_group(planner, group_of(node));
    node->view = view_temporary_like(planner, node->view);
  }
  return node->view;
}

static void append_members(Group *group, Node *first, Node *last, int count) {
  *(group->first_member ? &group->last_member->next_member : &group->first_member) = first;
  group->last_member = last;
  group->member_count += count;
}

// The group in which an op on `operands` can be computed. Operands outside it are put in memory.
static Group *join_groups(Planner *planner, Node **operands, int count) {
  for (int i = 0; i < count; i++) {
    const Group *group = group_of(operands[i]);
    if (group && (group->block != planner->block || group->member_count >= GROUP_MAX_MEMBERS)) {
      node_view(planner, operands[i]);
    }
  }
  Group *joined = NULL;
  for (int i = 0; i < count; i++) {
    Group *group = group_of(operands[i]);
    if (!group || !group->block || group == joined) continue;
    if (joined) {
      append_members(joined, group->first_member, group->last_member, group->member_count);
      group->merged_into = joined;
    } else {
      joined = group;
    }
  }
  if (joined) return joined;
  joined = ARENA_NEW(planner->arena, Group);
  joined->block = planner->block;
  return joined;
}

static bool is_splat(const Node *node) {
  return node->view.buffer && view_is_splat(&node->view);
}

static bool is_constant_splat(const Node *node) {
  return is_splat(node) && node->view.buffer->home == HOME_CONSTANT;
}

static Shape scalar_of(const Node *node) {
  return (Shape){.type = node->view.shape.type};
}

static Value *add_constant(Arena *arena, Region *region, const Node *node) {
  Shape shape = scalar_of(node);
  Op *op = region_add_op(arena, region, OP_CONSTANT);
  const char *elements = node->view.buffer->constant;
  op->attributes.literal.data = elements + node->view.offset * type_bytes(shape.type);
  return op_add_result(arena, region, op, shape);
}

// Adds `source` as an op on scalars, which still lacks its operands.
static Op *add_scalar_op(Arena *arena, Region *region, const Op *source) {
  Op *op = region_add_op(arena, region, source->code);
  op->attributes = source->attributes;
  op->location = source->location;
  op_add_result(arena, region, op, (Shape){.type = source->results[0]->shape.type});
  return op;
}

typedef struct Folding {
  const Formula *formula;
  void *value;
} Folding;

static Status *evaluate_once(void *context, UNUSED int64_t index, void *scratch) {
  const Folding *folding = context;
  formula_begin(folding->formula, scratch, 1);
  formula_run(folding->formula, scratch, 1, NULL, &folding->value);
  return NULL;
}

// Computes an op on constant scalars now.
static Status *fold(Planner *planner, const Op *op, Node **operands, View *result) {
  Arena *arena = planner->arena;
  Region *region = region_new(arena, NULL);
  Value *constants[3];
  for (int i = 0; i < op->operand_count; i++) {
    constants[i] = add_constant(arena, region, operands[i]);
  }
  Op *scalar_op = add_scalar_op(arena, region, op);
  for (int i = 0; i < op->operand_count; i++) {
    op_add_operand(arena, scalar_op, constants[i]);
  }
  region_add_result(arena, region, scalar_op->results[0]);
  const Formula *formula = NULL;
  TRY(formula_compile(arena, region, &formula));
  Shape shape = op->results[0]->shape;
  void *value = arena_alloc(planner->plan_arena, 1, type_bytes(shape.type));
  TRY(pool_for(NULL, 1, formula_scratch_bytes(formula), evaluate_once, &(Folding){formula, value}));
  *result = view_constant(planner, shape, (Literal){.data = value, .splat = true});
  return NULL;
}

static Node *add_member(Planner *planner, const Op *op, Shape shape, Node **operands) {
  Node *node = node_new(planner, (View){.shape = shape});
  node->op = op;
  node->operands = operands;
  node->group = join_groups(planner, operands, op->operand_count);
  append_members(node->group, node, node, 1);
  return node;
}

Status *fuse_elementwise(Planner *planner, const Op *op, Node **operands, Node **result) {
  Shape shape = op->results[0]->shape;
  bool constant = true;
  bool uniform = shape_elements(shape) > 1;
  for (int i = 0; i < op->operand_count; i++) {
    constant &= is_constant_splat(operands[i]);
    uniform &= is_splat(operands[i]);
  }
  if (constant) {
    *result = node_new(planner, (View){0});
    return fold(planner, op, operands, &(*result)->view);
  }
  // An op on splats is computed once. Otherwise a select's or clamp's scalars are spread out.
  Shape computed = uniform ? (Shape){.type = shape.type} : shape;
  for (int i = 0; i < op->operand_count; i++) {
    if (operands[i]->view.shape.rank == computed.rank) continue;
    Shape spread = {operands[i]->view.shape.type, computed.rank, computed.dims};
    operands[i] = node_new(planner, view_splat(node_view(planner, operands[i]), spread));
  }
  *result = add_member(planner, op, computed, operands);
  if (uniform) *result = node_new(planner, view_splat(node_view(planner, *result), shape));
  return NULL;
}

void fuse_reduce(Planner *planner, const Op *op, Node **operands, Node **results) {
  int count = op->result_count;
  for (int i = 0; i < count; i++) {
    node_view(planner, operands[count + i]);
    results[i] = node_new(planner, view_temporary(planner, op->results[i]->shape));
  }
  Group *group = join_groups(planner, operands, count);
  group->reduce = op;
  group->reduce_operands = operands;
  group->reduce_results = results;
  close_group(planner, group);
}

typedef struct Fusion {
  Planner *planner;
  Step *step;
  const Group *group;
  Region *body;
  Node **inputs;  // The nodes from outside the group that the results depend on.
  int input_count;
} Fusion;

static bool is_stored(const Node *node) {
  return node->view.buffer && node->view.buffer->needed;
}

static void mark_used(Fusion *fusion, Node *node) {
  if (node->scalar_group == fusion->group) return;
  node->scalar_group = fusion->group;
  node->scalar = NULL;
  if (group_of(node) != fusion->group) {
    ARENA_APPEND(fusion->planner->arena, fusion->inputs, fusion->input_count, node);
  }
}

static void find_used(Fusion *fusion, int reduced_count) {
  const Group *group = fusion->group;
  for (int i = 0; i < reduced_count; i++) {
    mark_used(fusion, group->reduce_operands[i]);
  }
  Node **members = ARENA_ARRAY(fusion->planner->arena, Node *, group->member_count);
  int count = 0;
  for (Node *member = group->first_member; member; member = member->next_member) {
    members[count++] = member;
  }
  while (count-- > 0) {
    Node *member = members[count];
    if (is_stored(member)) mark_used(fusion, member);
    for (int i = 0; member->scalar_group == group && i < member->op->operand_count; i++) {
      mark_used(fusion, member->operands[i]);
    }
  }
}

// Constants go into the body, except that a fusion takes its dimensions from at least one array.
static void add_inputs(Fusion *fusion) {
  Arena *arena = fusion->planner->plan_arena;
  for (int i = 0; i < fusion->input_count; i++) {
    Node *input = fusion->inputs[i];
    bool last_chance = i == fusion->input_count - 1 && fusion->step->operand_count == 0;
    if (is_constant_splat(input) && !last_chance) continue;
    input->scalar = region_add_parameter(arena, fusion->body, scalar_of(input));
    step_add_operand(fusion->planner, fusion->step, input->view);
  }
  for (int i = 0; i < fusion->input_count; i++) {
    Node *input = fusion->inputs[i];
    if (!input->scalar) input->scalar = add_constant(arena, fusion->body, input);
  }
}

static void add_members(Fusion *fusion) {
  Arena *arena = fusion->planner->plan_arena;
  for (Node *member = fusion->group->first_member; member; member = member->next_member) {
    if (member->scalar_group != fusion->group) continue;
    Op *op = add_scalar_op(arena, fusion->body, member->op);
    for (int i = 0; i < member->op->operand_count; i++) {
      op_add_operand(arena, op, member->operands[i]->scalar);
    }
    member->scalar = op->results[0];
  }
}

static void add_result(Fusion *fusion, const Node *computed, View stored) {
  region_add_result(fusion->planner->plan_arena, fusion->body, computed->scalar);
  step_add_result(fusion->planner, fusion->step, stored);
}

void fuse_finish(Planner *planner, Step *step) {
  const Group *group = step->group;
  Arena *arena = planner->plan_arena;
  bool reduces = false;
  for (int i = 0; group->reduce && i < group->reduce->result_count; i++) {
    reduces |= is_stored(group->reduce_results[i]);
  }
  int reduced_count = reduces ? group->reduce->result_count : 0;
  Fusion fusion = {planner, step, group, region_new(arena, NULL)};
  find_used(&fusion, reduced_count);
  add_inputs(&fusion);
  add_members(&fusion);

  Op *op = ARENA_NEW(arena, Op);
  op->code = OP_FUSION;
  op->location = step->source->location;
  op_add_region(arena, op, fusion.body);
  if (reduces) {
    op_add_region(arena, op, group->reduce->regions[0]);
    op->attributes = group->reduce->attributes;
  }
  for (int i = 0; i < reduced_count; i++) {
    step_add_operand(planner, step, group->reduce_operands[reduced_count + i]->view);
    add_result(&fusion, group->reduce_operands[i], group->reduce_results[i]->view);
  }
  for (const Node *member = group->first_member; member; member = member->next_member) {
    if (is_stored(member)) add_result(&fusion, member, member->view);
  }
  op->operand_count = step->operand_count;
  op->result_count = step->result_count;
  step->op = op;
}
