// Gathers element-wise ops into groups, in one pass.
//
// An op joins the open groups of its operands, which merge. A group stays open until something else
// needs one of its values in memory, or a reduction ends it. Only then does it become a step, so
// everything that it reads comes before it. A later need for another of its values adds a result,
// unless that value is cheaper to compute again.
#include "simulator/kernels/elementwise/reduction.h"
#include "simulator/plan/group.h"
#include "simulator/plan/rules.h"

enum {
  GROUP_MAX_MEMBERS = 1024,  // Keeps a formula's code and registers within the cache.
  GROUP_MAX_HELD = 12,       // An open group keeps all that it reads alive.
  LARGE_BYTES = 16 << 10,
  MAX_RECOMPUTED_OPS = 5,
};

// A group that reads a buffer.
typedef struct Reader {
  Group *group;
  struct Reader *next;
} Reader;

Node *node_new(Planner *planner, View view) {
  Node *node = ARENA_NEW(planner->arena, Node);
  node->view = view;
  node->block = planner->block;
  node->number = ++planner->node_count;
  return node;
}

Node *node_empty(Planner *planner, Shape shape) {
  static const max_align_t nothing;
  return node_new(planner, view_constant(planner, shape, (Literal){.data = &nothing}));
}

static Group *survivor(Group *group) {
  while (group && group->merged_into) {
    group = group->merged_into;
  }
  return group;
}

Group *group_of(Node *node) {
  return node->group = survivor(node->group);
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
  if (node->view.buffer) return node->view;
  if (node->reshaped) {
    View *origin = &node->reshaped->view;
    if (!origin->shard_count) origin->shard_count = node->view.shard_count;
    node->view = view_whole(planner, node->view.shape, node_view(planner, node->reshaped).buffer);
    node->view.shard_count = origin->shard_count;
  } else {
    close_group(planner, group_of(node));
    node->view = view_temporary_like(planner, node->view);
  }
  return node->view;
}

Node *node_reshape(Planner *planner, Node *node, Shape shape) {
  if (node->view.buffer) return node_new(planner, view_reshape(planner, node->view, shape));
  Node *reshaped = node_new(planner, (View){.shape = shape});
  reshaped->reshaped = node->reshaped ? node->reshaped : node;
  return reshaped;
}

void fuse_close_readers(Planner *planner, Buffer *buffer) {
  for (; buffer->readers; buffer->readers = buffer->readers->next) {
    Group *group = survivor(buffer->readers->group);
    if (group->block == planner->block) close_group(planner, group);
  }
}

static void note_reader(Planner *planner, Buffer *buffer, Group *group) {
  if (buffer->readers && survivor(buffer->readers->group) == group) return;
  buffer->readers =
      arena_copy(planner->arena, &(Reader){group, buffer->readers}, 1, sizeof(Reader));
  group->held_count += buffer->home == HOME_TEMPORARY && buffer->bytes >= LARGE_BYTES;
}

// What it would take to compute a member of a closed group again.
typedef struct Derivation {
  size_t bytes;       // Of the member.
  const Node *basis;  // The one array of any size that would have to be read.
  int op_count;
} Derivation;

static bool is_derived(const Node *node) {
  return !node->view.buffer && op_rule(node->op->code).is_cheap;
}

// Whether a few cheap ops give `node` from one array that is no larger, and from broadcasts.
static bool derive(const Node *node, Derivation *derivation) {
  if (is_derived(node)) {
    bool possible = ++derivation->op_count <= MAX_RECOMPUTED_OPS;
    for (int i = 0; possible && i < node->op->operand_count; i++) {
      possible = derive(node->operands[i], derivation);
    }
    return possible;
  }
  if (node->view.buffer && node->view.buffer->bytes <= derivation->bytes / 16) return true;
  if (!derivation->basis) derivation->basis = node;
  return derivation->basis == node && shape_bytes(node->view.shape) <= derivation->bytes &&
         (!node->view.buffer || view_is_whole(&node->view));
}

static Node *recompute(Planner *planner, Node *node) {
  if (!is_derived(node)) {
    node_view(planner, node);
    return node;
  }
  if (node->copy && group_of(node->copy)->block == planner->block) return node->copy;
  Node *operands[ELEMENTWISE_MAX_OPERANDS];
  for (int i = 0; i < node->op->operand_count; i++) {
    operands[i] = recompute(planner, node->operands[i]);
  }
  return node->copy = fuse_elementwise(planner, node->op, node->view.shape, operands);
}

// A small view that is the same in every turn of a loop is made dense once, before it.
static Node *densify_outside_loop(Planner *planner, Node *node) {
  Block *block = planner->block;
  if (!block->is_loop || node->block->depth >= block->depth || view_is_splat(&node->view) ||
      view_is_dense(&node->view) || shape_bytes(node->view.shape) > LARGE_BYTES) {
    return node;
  }
  planner->block = block->outer;
  node = node_new(planner, emit_temporary_copy(planner, node->view));
  planner->block = block;
  return node;
}

// A node with the elements of `node`, that is either in memory or in a group that may be joined.
static Node *bring(Planner *planner, Node *node) {
  Node *member = node->reshaped ? node->reshaped : node;
  if (!member->view.buffer) {
    const Group *group = group_of(member);
    if (group->block == planner->block && group->member_count < GROUP_MAX_MEMBERS &&
        group->held_count < GROUP_MAX_HELD) {
      return member;
    }
    Derivation derivation = {.bytes = shape_bytes(member->view.shape)};
    if (!group->block && member->block == planner->block && derivation.bytes >= LARGE_BYTES &&
        is_derived(member) && derive(member, &derivation)) {
      return recompute(planner, member);
    }
  }
  node_view(planner, node);
  return densify_outside_loop(planner, node);
}

static void append_members(Group *group, Node *first, Node *last, int count) {
  *(group->first_member ? &group->last_member->next_member : &group->first_member) = first;
  group->last_member = last;
  group->member_count += count;
}

static Group *merge_groups(Group *kept, Group *other) {
  if (!kept || kept == other) return other;
  append_members(kept, other->first_member, other->last_member, other->member_count);
  kept->held_count += other->held_count;
  kept->is_flat |= other->is_flat;
  return other->merged_into = kept;
}

// The group in which an op of `shape` can be computed. Replaces `operands` with what it will read.
static Group *join_groups(Planner *planner, Shape shape, Node **operands, int count) {
  for (int i = 0; i < count; i++) {
    operands[i] = bring(planner, operands[i]);
  }
  Group *joined = NULL;
  for (int i = 0; i < count; i++) {
    // Bringing one operand may have closed the group of another.
    Group *group = group_of(operands[i]);
    if (group && group->block) {
      joined = merge_groups(joined, group);
    } else {
      node_view(planner, operands[i]);
    }
  }
  if (!joined) {
    joined = ARENA_NEW(planner->arena, Group);
    joined->block = planner->block;
  }
  for (int i = 0; i < count; i++) {
    joined->is_flat |= !shape_same_dims(operands[i]->view.shape, shape);
    if (operands[i]->view.buffer) note_reader(planner, operands[i]->view.buffer, joined);
  }
  return joined;
}

Node *fuse_elementwise(Planner *planner, const Op *op, Shape shape, Node *const *operands) {
  Node *node = node_new(planner, (View){.shape = shape});
  node->op = op;
  node->operands = arena_copy(planner->arena, operands, op->operand_count, sizeof *operands);
  node->group = join_groups(planner, shape, node->operands, op->operand_count);
  node->group->is_flat |= op->code == OP_IOTA;
  append_members(node->group, node, node, 1);
  return node;
}

Node *fuse_beside(Planner *planner, const Op *op, Shape shape, Node *operand) {
  Node *member = operand->reshaped ? operand->reshaped : operand;
  if (member->view.buffer) return NULL;
  Node *node = node_new(planner, member->view);
  node->view.shape.type = shape.type;
  node->block = member->block;
  node->op = op;
  node->operands = arena_copy(planner->arena, &member, 1, sizeof member);
  node->group = group_of(member);
  append_members(node->group, node, node, 1);
  return operand == member ? node : node_reshape(planner, node, shape);
}

static bool would_be_flat(Node *node) {
  return !node->view.buffer && (node->reshaped || group_of(node)->is_flat || !node->group->block);
}

void fuse_reduce(Planner *planner, const Op *op, Node *const *given, Node **results) {
  int count = op->result_count;
  Node **operands = arena_copy(planner->arena, given, op->operand_count, sizeof *given);
  Shape shape = op->operands[0]->shape;
  bool in_order = reduction_keeps_order(shape, op->attributes.dimensions);
  for (int i = 0; i < count; i++) {
    if (!in_order && would_be_flat(operands[i])) node_view(planner, operands[i]);
    node_view(planner, operands[count + i]);
    results[i] = node_new(planner, view_temporary(planner, op->results[i]->shape));
  }
  Group *group = join_groups(planner, shape, operands, count);
  group->reduce = op;
  group->reduce_operands = operands;
  group->reduce_results = results;
  close_group(planner, group);
}
