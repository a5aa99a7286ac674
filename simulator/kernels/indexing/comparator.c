// Finds the keys of a comparator, by evaluating it on symbols.
//
// Ops that depend on one side alone are copied into a new region, each once. A left and a right
// value are therefore the same key exactly if they became the same value there.
#include <string.h>

#include "simulator/kernels/indexing/keys.h"
#include "simulator/program/op_name.h"

// Bounds the search, which is quadratic, and the depth of recursion on keys.
enum { MAX_STEPS = 2000 };

typedef enum Sides { SIDE_NONE, SIDE_LEFT, SIDE_RIGHT, SIDE_BOTH } Sides;

// What a value of the comparator stands for.
typedef struct Term {
  Sides sides;
  Value *key;  // In the new region, unless the term depends on both sides.
  // If it does:
  const Op *op;
  const struct Term *const *operands;
} Term;

typedef struct Search {
  Arena *arena;
  Region *region;
  int steps;
  Keys *keys;
} Search;

static const Term *new_term(Search *search, Term term) {
  return arena_copy(search->arena, &term, 1, sizeof term);
}

static bool same_attributes(const Op *a, const Op *b) {
  const OpAttributes *x = &a->attributes;
  const OpAttributes *y = &b->attributes;
  switch (a->code) {
    case OP_CONSTANT:
      return memcmp(x->literal.data, y->literal.data, type_bytes(a->results[0]->shape.type)) == 0;
    case OP_COMPARE:
      return x->compare.direction == y->compare.direction &&
             x->compare.total_order == y->compare.total_order;
    case OP_REDUCE_PRECISION:
      return x->reduce_precision.exponent_bits == y->reduce_precision.exponent_bits &&
             x->reduce_precision.mantissa_bits == y->reduce_precision.mantissa_bits;
    default: return true;
  }
}

static bool is_copy_of(const Op *copy, const Op *op, const Term *const *operands) {
  if (copy->code != op->code || copy->results[0]->shape.type != op->results[0]->shape.type) {
    return false;
  }
  for (int i = 0; i < op->operand_count; i++) {
    if (copy->operands[i] != operands[i]->key) return false;
  }
  return same_attributes(copy, op);
}

// `op` is a constant or element-wise.
static const Term *apply(Search *search, const Op *op, const Term *const *operands) {
  Sides sides = SIDE_NONE;
  for (int i = 0; i < op->operand_count; i++) {
    sides |= operands[i]->sides;
  }
  if (sides == SIDE_BOTH) return new_term(search, (Term){sides, .op = op, .operands = operands});
  Region *region = search->region;
  for (int i = 0; i < region->op_count; i++) {
    const Op *copy = region->ops[i];
    if (is_copy_of(copy, op, operands)) return new_term(search, (Term){sides, copy->results[0]});
  }
  Op *copy = region_add_op(search->arena, region, op->code);
  copy->attributes = op->attributes;
  copy->location = op->location;
  for (int i = 0; i < op->operand_count; i++) {
    op_add_operand(search->arena, copy, operands[i]->key);
  }
  Shape scalar = {.type = op->results[0]->shape.type};
  return new_term(search, (Term){sides, op_add_result(search->arena, region, copy, scalar)});
}

static bool is_scalar_op(const Op *op) {
  for (int i = 0; i < op->result_count; i++) {
    if (shape_elements(op->results[i]->shape) != 1) return false;
  }
  return true;
}

// The terms of `count` values used in `region`, or NULL if one is unknown.
static const Term **look_up(Search *search, const Region *region, const Term **terms,
                            Value *const *values, int count) {
  const Term **found = ARENA_ARRAY(search->arena, const Term *, count + 1);
  for (int i = 0; i < count; i++) {
    const Op *op = values[i]->op;
    if (values[i]->region == region) {
      found[i] = terms[values[i]->index];
    } else if (op && op->code == OP_CONSTANT && is_scalar_op(op)) {
      found[i] = apply(search, op, found);
    } else {
      return NULL;
    }
  }
  return found;
}

static const Term **evaluate(Search *search, const Region *region, const Term **arguments);

// The terms of the op's results, or NULL.
static const Term **evaluate_op(Search *search, const Op *op, const Term **operands) {
  if (++search->steps > MAX_STEPS || !is_scalar_op(op)) return NULL;
  if (op->code == OP_CALL) return evaluate(search, op->regions[0], operands);
  if (op->code == OP_BROADCAST || op->code == OP_RESHAPE || op->code == OP_IDENTITY) {
    return operands;
  }
  if (op->code != OP_CONSTANT && !op_is_elementwise(op->code)) return NULL;
  const Term *result = apply(search, op, operands);
  return arena_copy(search->arena, &result, 1, sizeof result);
}

static const Term **evaluate(Search *search, const Region *region, const Term **arguments) {
  const Term **terms = ARENA_ARRAY(search->arena, const Term *, region->value_count);
  for (int i = 0; i < region->parameter_count; i++) {
    terms[region->parameters[i]->index] = arguments[i];
  }
  for (int i = 0; i < region->op_count; i++) {
    const Op *op = region->ops[i];
    const Term **operands = look_up(search, region, terms, op->operands, op->operand_count);
    const Term **results = operands ? evaluate_op(search, op, operands) : NULL;
    if (!results) return NULL;
    for (int k = 0; k < op->result_count; k++) {
      terms[op->results[k]->index] = results[k];
    }
  }
  return look_up(search, region, terms, region->results, region->result_count);
}

static bool is_op(const Term *term, OpCode code) {
  return term->sides == SIDE_BOTH && term->op->code == code;
}

// The key that `term` compares between the two sides, or NULL.
static Value *compared_key(const Term *term) {
  if (!is_op(term, OP_COMPARE)) return NULL;
  const Term *a = term->operands[0];
  const Term *b = term->operands[1];
  bool opposite = a->sides != SIDE_NONE && b->sides != SIDE_NONE && a->key && a->key == b->key;
  return opposite && !type_is(a->key->shape.type, CLASS_COMPLEX) ? a->key : NULL;
}

static bool is_strict_comparison(const Term *term) {
  if (!compared_key(term)) return false;
  Direction direction = term->op->attributes.compare.direction;
  return direction == DIRECTION_LT || direction == DIRECTION_GT;
}

static bool is_tie_of(const Term *term, const Term *strict) {
  if (compared_key(term) != compared_key(strict)) return false;
  Comparison comparison = term->op->attributes.compare;
  return comparison.direction == DIRECTION_EQ &&
         comparison.total_order == strict->op->attributes.compare.total_order;
}

static void add_key(Search *search, const Term *strict) {
  Comparison comparison = strict->op->attributes.compare;
  bool swapped = strict->operands[0]->sides == SIDE_RIGHT;
  Value *value = compared_key(strict);
  Key key = {value->shape.type, (comparison.direction == DIRECTION_GT) != swapped,
             comparison.total_order};
  ARENA_APPEND(search->arena, search->keys->at, search->keys->count, key);
  region_add_result(search->arena, search->region, value);
}

// If `term` is "before in one key, or tied in it and X", adds that key and returns X.
static const Term *peel_key(Search *search, const Term *term) {
  if (!is_op(term, OP_OR)) return NULL;
  for (int i = 0; i < 2; i++) {
    const Term *strict = term->operands[i];
    const Term *otherwise = term->operands[1 - i];
    if (!is_strict_comparison(strict) || !is_op(otherwise, OP_AND)) continue;
    for (int k = 0; k < 2; k++) {
      if (!is_tie_of(otherwise->operands[k], strict)) continue;
      add_key(search, strict);
      return otherwise->operands[1 - k];
    }
  }
  return NULL;
}

bool keys_find(Arena *arena, const Region *comparator, Keys *keys) {
  Region *region = region_new(arena, NULL);
  *keys = (Keys){.region = region};
  Search search = {.arena = arena, .region = region, .keys = keys};
  const Term **arguments = ARENA_ARRAY(arena, const Term *, comparator->parameter_count);
  for (int i = 0; i < comparator->parameter_count; i += 2) {
    Value *parameter = region_add_parameter(arena, region, comparator->parameters[i]->shape);
    arguments[i] = new_term(&search, (Term){SIDE_LEFT, parameter});
    arguments[i + 1] = new_term(&search, (Term){SIDE_RIGHT, parameter});
  }
  const Term **results = evaluate(&search, comparator, arguments);
  const Term *term = results ? results[0] : NULL;
  while (term && !is_strict_comparison(term)) {
    term = peel_key(&search, term);
  }
  if (!term) return false;
  add_key(&search, term);
  if (keys->count == 1 && region->results[0] == region->parameters[0]) keys->region = NULL;
  return true;
}
