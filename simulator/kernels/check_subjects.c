// Finds the runs of element-wise ops that a client has made of one op, such as erfc or sinh.
//
// Those compute several formulas and select among them, so their steps meet NaNs and infinities on
// sound inputs. Such a run is checked as one op, from its inputs to its last result.
#include "simulator/kernels/check_subjects.h"

#include "simulator/program/op_name.h"

enum { MAX_INPUTS = 8 };

static bool is_literal(const Op *op) {
  if (op && op->code == OP_BROADCAST) op = op->operands[0]->op;
  return op && op->code == OP_CONSTANT;
}

typedef struct Run {
  int first;
  int last;
  bool is_mixed;  // Otherwise it is one op that a loop of the client's has repeated.
} Run;

static Run find_run(const Region *region, int first) {
  const Op *head = region->ops[first];
  Run run = {first, first};
  if (!op_is_elementwise(head->code) || !head->location.client_op) return run;
  for (int i = first + 1; i < region->op_count; i++) {
    const Op *op = region->ops[i];
    if (is_literal(op)) continue;
    if (!op_is_elementwise(op->code) || op->location.client_op != head->location.client_op) break;
    run.last = i;
    run.is_mixed |= op->code != head->code;
  }
  return run;
}

static bool is_new_input(const Op *whole, const Value *value) {
  if (is_literal(value->op) || whole->operand_count == MAX_INPUTS) return false;
  for (int i = 0; i < whole->operand_count; i++) {
    if (whole->operands[i] == value) return false;
  }
  return value->shape.rank == 0 || shape_same_dims(value->shape, whole->results[0]->shape);
}

static Op *join_run(Arena *arena, const Region *region, Run run) {
  const Op *last = region->ops[run.last];
  Op *whole = ARENA_NEW(arena, Op);
  *whole =
      (Op){OP_UNKNOWN, .result_count = 1, .results = last->results, .location = last->location};
  whole->attributes.opaque.name = last->location.client_op->name;
  int first_inner = region->ops[run.first]->results[0]->index;
  for (int i = run.first; i <= run.last; i++) {
    for (int j = 0; j < region->ops[i]->operand_count; j++) {
      Value *value = region->ops[i]->operands[j];
      bool is_inner = value->region == region && value->index >= first_inner;
      if (!is_inner && is_new_input(whole, value)) op_add_operand(arena, whole, value);
    }
  }
  return whole;
}

static const Op *with_location(Arena *arena, const Op *op, Location caller) {
  if (op->location.file || !caller.file) return op;
  Op *copy = arena_copy(arena, op, 1, sizeof *op);
  copy->location = caller;
  return copy;
}

const Op *const *check_subjects(Arena *arena, const Region *region, Location caller) {
  const Op **subjects = ARENA_ARRAY(arena, const Op *, region->op_count);
  for (int first = 0; first < region->op_count;) {
    Run run = find_run(region, first);
    for (int i = run.is_mixed ? run.last : first; i <= run.last; i++) {
      const Op *op = run.is_mixed ? join_run(arena, region, run) : region->ops[i];
      subjects[i] = with_location(arena, op, caller);
    }
    first = run.last + 1;
  }
  return subjects;
}
