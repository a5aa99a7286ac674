// Computes a value once: for ops that repeat each other, and for all the turns of a loop.
#include <string.h>

#include "base/arithmetic.h"
#include "simulator/kernels/elementwise/formula.h"
#include "simulator/plan/rules.h"

// An array that is hoisted stays in memory for the whole loop.
enum { ALWAYS_HOISTED_BYTES = 64 << 10 };

// A signature that runs out of room is marked by a count beyond it.
static void add(Signature *signature, int64_t word) {
  if (signature->count < SIGNATURE_WORDS) signature->words[signature->count] = word;
  signature->count++;
}

static void add_list(Signature *signature, Ints list) {
  add(signature, list.count);
  for (int i = 0; i < list.count; i++) {
    add(signature, list.at[i]);
  }
}

static bool add_literal(Signature *signature, Shape shape, Literal literal) {
  int64_t bits = 0;
  if (!literal.splat && shape_elements(shape) != 1) return false;
  if (type_bytes(shape.type) > sizeof bits) return false;
  memcpy(&bits, literal.data, type_bytes(shape.type));
  add(signature, bits);
  return true;
}

static void add_dot(Signature *signature, const Dot *dot) {
  add_list(signature, dot->lhs_batch);
  add_list(signature, dot->rhs_batch);
  add_list(signature, dot->lhs_contracting);
  add_list(signature, dot->rhs_contracting);
  add_list(signature, (Ints){(int64_t[]){dot->precision[0], dot->precision[1], dot->algorithm}, 3});
}

// Returns false for those that are not worth comparing.
static bool add_attributes(Signature *signature, const Op *op, AttributeKind kind) {
  const OpAttributes *attributes = &op->attributes;
  switch (kind) {
    case ATTRIBUTES_NONE: return true;
    case ATTRIBUTES_LITERAL:
      return add_literal(signature, op->results[0]->shape, attributes->literal);
    case ATTRIBUTES_DIMENSION: add(signature, attributes->dimension); return true;
    case ATTRIBUTES_DIMENSIONS: add_list(signature, attributes->dimensions); return true;
    case ATTRIBUTES_COMPARE:
      add(signature, attributes->compare.direction);
      add(signature, attributes->compare.total_order);
      return true;
    case ATTRIBUTES_SLICE:
      add_list(signature, attributes->slice.starts);
      add_list(signature, attributes->slice.strides);
      return true;
    case ATTRIBUTES_DOT: add_dot(signature, &attributes->dot); return true;
    default: return false;
  }
}

// Returns false for an op that is never taken for another.
static bool add_op(Signature *signature, const Op *op) {
  OpRule rule = op_rule(op->code);
  if (rule.mobility == MOBILITY_NONE || op->result_count != 1) return false;
  add(signature, op->code);
  for (int i = 0; i < op->region_count; i++) {
    OpCode combiner = region_combiner(op->regions[i]);
    if (combiner == OP_UNKNOWN) return false;
    add(signature, combiner);
  }
  return add_attributes(signature, op, rule.attributes);
}

Node *reuse_find(Planner *planner, const Op *op, Node *const *operands, Signature *signature) {
  signature->count = 0;
  if (!planner->rewrites || !add_op(signature, op)) {
    signature->count = SIGNATURE_WORDS + 1;
    return NULL;
  }
  Shape shape = op->results[0]->shape;
  add(signature, shape.type);
  add_list(signature, (Ints){shape.dims, shape.rank});
  bool swapped = op_is_commutative(op->code) && operands[0]->number > operands[1]->number;
  for (int i = 0; i < op->operand_count; i++) {
    add(signature, operands[i ^ swapped]->number);
  }
  if (signature->count > SIGNATURE_WORDS) return NULL;
  Node *known = map_get(planner->known, signature->words, signature->count * sizeof(int64_t));
  return known && block_reaches(planner, known) ? known : NULL;
}

void reuse_remember(Planner *planner, const Signature *signature, Node *const *results) {
  if (signature->count > SIGNATURE_WORDS) return;
  map_put_guarded(planner->arena, planner->known, signature->words,
                  signature->count * sizeof(int64_t), *results);
}

static bool is_worth_hoisting(const Op *op, Node *const *operands) {
  Mobility mobility = op_rule(op->code).mobility;
  if (mobility != MOBILITY_COMPUTED) return mobility == MOBILITY_FREE;
  double read = 0;
  for (int i = 0; i < op->operand_count; i++) {
    const View *view = &operands[i]->view;
    read +=
        (double)min_i64(shape_bytes(view->shape), view->buffer ? view->buffer->bytes : INT64_MAX);
  }
  size_t written = shape_bytes(op->results[0]->shape);
  return written <= ALWAYS_HOISTED_BYTES || (double)written <= read;
}

Block *reuse_choose_block(const Planner *planner, const Op *op, Node *const *operands) {
  Block *block = planner->block;
  if (!block->is_loop || !planner->rewrites || !is_worth_hoisting(op, operands)) return block;
  int depth = 0;
  for (int i = 0; i < op->operand_count; i++) {
    depth = (int)max_i64(depth, operands[i]->block->depth);
  }
  while (block->is_loop && block->depth > depth) {
    block = block->outer;
  }
  return block;
}
