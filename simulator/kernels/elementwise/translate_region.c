// Flattens a scalar region into terms: calls are inlined, and a case runs all its branches.
#include "simulator/kernels/elementwise/translate.h"
#include "simulator/program/op_name.h"

// Functions that each call the next twice double in size at every level.
enum { MAX_INLINED_VALUES = 1 << 18 };

// One visit to a region.
typedef struct Frame {
  Graph *graph;
  const struct Frame *caller;
  const Region *region;
  Term **terms;     // By the index of a value.
  int64_t *budget;  // How many more values may be inlined.
} Frame;

static Status *translate_frame(Frame *frame, Term *const *parameters, Term **results);

static Status *translate_constant(Graph *graph, const Op *op, Term **term) {
  Shape shape = op->results[0]->shape;
  if (!op->attributes.literal.splat && shape_elements(shape) != 1) {
    return status_new(STATUS_UNIMPLEMENTED, "a region of scalars uses a constant of shape %s",
                      SHAPE_TEXT(shape));
  }
  *term = term_constant(graph, shape.type, op->attributes.literal.data);
  return NULL;
}

static Status *find_term(const Frame *frame, const Value *value, Term **term) {
  for (const Frame *outer = frame; outer; outer = outer->caller) {
    if (outer->region != value->region) continue;
    *term = outer->terms[value->index];
    return NULL;
  }
  if (value->op && value->op->code == OP_CONSTANT) {
    return translate_constant(frame->graph, value->op, term);
  }
  return status_new(STATUS_UNIMPLEMENTED,
                    "a region of scalars uses a value from outside that is not a constant; "
                    "pass it as an operand");
}

static Status *translate_call(const Frame *caller, const Region *region, Term *const *arguments,
                              Term **results) {
  *caller->budget -= 1 + region->value_count + region->result_count;
  if (*caller->budget < 0) {
    return status_new(STATUS_UNIMPLEMENTED, "a region of scalars inlines more than %d values",
                      MAX_INLINED_VALUES);
  }
  Frame frame = {
      .graph = caller->graph, .caller = caller, .region = region, .budget = caller->budget};
  return translate_frame(&frame, arguments, results);
}

// No op can fail or has an effect, so it is safe to run the branches that are not taken.
static Status *translate_case(const Frame *frame, const Op *op, Term *const *operands,
                              Term **results) {
  Graph *graph = frame->graph;
  Term *const *arguments = operands + op->operand_count;
  Term **branch = ARENA_ARRAY(graph->arena, Term *, op->result_count);
  int last = op->region_count - 1;
  for (int i = last; i >= 0; i--) {
    arguments -= op->regions[i]->parameter_count;
    TRY(translate_call(frame, op->regions[i], arguments, i == last ? results : branch));
    if (i == last) continue;
    Term *taken = operands[0];
    if (op->operands[0]->shape.type != TYPE_PRED) {
      taken = term_apply(graph, LOOP_EQUAL, TYPE_S32, taken, term_bits(graph, TYPE_S32, i), NULL);
    }
    for (int k = 0; k < op->result_count; k++) {
      ElementType type = storage_type(op->results[k]->shape.type);
      results[k] = term_apply(graph, OP_SELECT, type, taken, branch[k], results[k]);
    }
  }
  return NULL;
}

static Status *translate_any(const Frame *frame, const Op *op, Term *const *operands,
                             Term **results) {
  switch (op->code) {
    case OP_CONSTANT: return translate_constant(frame->graph, op, results);
    case OP_IOTA:
      if (!op_is_position(op) || !frame->graph->position) break;
      *results =
          term_convert(frame->graph, op->results[0]->shape.type, TYPE_U32, frame->graph->position);
      return NULL;
    case OP_CALL: return translate_call(frame, op->regions[0], operands, results);
    case OP_CASE: return translate_case(frame, op, operands, results);
    // Every array that these can make from scalars holds one value throughout.
    case OP_BROADCAST:
    case OP_IDENTITY:
    case OP_RESHAPE:
    case OP_REVERSE:
    case OP_SLICE:
    case OP_TRANSPOSE:
      for (int i = 0; i < op->result_count; i++) {
        results[i] = operands[i];
      }
      return NULL;
    default: break;
  }
  if (!op_is_elementwise(op->code)) {
    return status_new(STATUS_UNIMPLEMENTED, "%s is not supported in a region of scalars",
                      op_name(op));
  }
  results[0] = translate_elementwise(frame->graph, op, operands);
  if (!frame->graph->lacks_loop) return NULL;
  return status_new(STATUS_UNIMPLEMENTED, "%s is not supported for %s", op_name(op),
                    type_name(op->operands[0]->shape.type));
}

static Status *translate_frame(Frame *frame, Term *const *parameters, Term **results) {
  const Region *region = frame->region;
  Arena *arena = frame->graph->arena;
  frame->terms = ARENA_ARRAY(arena, Term *, region->value_count);
  for (int i = 0; i < region->parameter_count; i++) {
    frame->terms[i] = parameters[i];
  }
  for (int i = 0; i < region->op_count; i++) {
    const Op *op = region->ops[i];
    Term **terms = ARENA_ARRAY(arena, Term *, op->operand_count + op->result_count);
    for (int k = 0; k < op->operand_count; k++) {
      TRY(find_term(frame, op->operands[k], &terms[k]));
    }
    TRY(translate_any(frame, op, terms, terms + op->operand_count));
    for (int k = 0; k < op->result_count; k++) {
      frame->terms[op->results[k]->index] = terms[op->operand_count + k];
    }
  }
  for (int i = 0; i < region->result_count; i++) {
    TRY(find_term(frame, region->results[i], &results[i]));
  }
  return NULL;
}

Status *translate_region(Graph *graph, const Region *region, Term *const *parameters,
                         Term **results) {
  int64_t budget = MAX_INLINED_VALUES;
  Frame frame = {.graph = graph, .region = region, .budget = &budget};
  return translate_frame(&frame, parameters, results);
}
