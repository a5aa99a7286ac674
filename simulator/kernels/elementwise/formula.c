// Compiles regions into formulas, and runs them a tile at a time.
#include "simulator/kernels/elementwise/formula.h"

#include "base/arithmetic.h"
#include "base/pool.h"
#include "simulator/kernels/elementwise/schedule.h"
#include "simulator/kernels/elementwise/translate.h"

bool op_is_commutative(OpCode code) {
  return code == OP_ADD || code == OP_MULTIPLY || code == OP_MAXIMUM || code == OP_MINIMUM ||
         code == OP_AND || code == OP_OR || code == OP_XOR;
}

// Looks through what leaves a value as it is.
static const Value *origin_of(const Value *value) {
  while (value->op && value->op->code == OP_IDENTITY && value->op->operand_count == 1) {
    value = value->op->operands[0];
  }
  return value;
}

static bool is_parameter(const Region *region, const Value *value) {
  return !value->op && value->region == region;
}

OpCode region_combiner(const Region *region) {
  if (region->parameter_count != 2 || region->result_count != 1) return OP_UNKNOWN;
  const Op *op = origin_of(region->results[0])->op;
  if (!op || op->operand_count != 2 || op->result_count != 1) return OP_UNKNOWN;
  const Value *a = origin_of(op->operands[0]);
  const Value *b = origin_of(op->operands[1]);
  if (!is_parameter(region, a) || !is_parameter(region, b) || a == b) return OP_UNKNOWN;
  if (op->code == OP_CALL) return region_combiner(op->regions[0]);
  return op_is_commutative(op->code) ? op->code : OP_UNKNOWN;
}

Status *formula_compile(Arena *arena, const Region *region, const Formula **formula) {
  Graph graph = {.arena = arena};
  Term **parameters = ARENA_ARRAY(arena, Term *, region->parameter_count);
  for (int i = 0; i < region->parameter_count; i++) {
    parameters[i] = term_parameter(&graph, region->parameters[i]->shape.type, false);
  }
  Term **results = ARENA_ARRAY(arena, Term *, region->result_count);
  TRY(translate_region(&graph, region, parameters, results));
  ElementType *types = ARENA_ARRAY(arena, ElementType, region->result_count);
  for (int i = 0; i < region->result_count; i++) {
    types[i] = region->results[i]->shape.type;
  }
  Formula *scheduled = schedule_formula(&graph, region->parameter_count, results, types,
                                        region->result_count, INT64_MAX);
  scheduled->combiner = region_combiner(region);
  *formula = scheduled;
  return NULL;
}

// Scratch holds a pointer for each slot, and then the registers.
static size_t slot_table_bytes(const Formula *formula) {
  int slot_count = formula->input_count + formula->output_count + formula->local_count;
  return align_up(slot_count * sizeof(char *), POOL_SCRATCH_ALIGNMENT);
}

size_t formula_scratch_bytes(const Formula *formula) {
  return align_up(slot_table_bytes(formula) + formula->register_bytes * formula->tile,
                  POOL_SCRATCH_ALIGNMENT);
}

void formula_begin(const Formula *formula, void *scratch, int64_t count) {
  const char **slots = (const char **)scratch + formula->input_count + formula->output_count;
  const char *registers = (char *)scratch + slot_table_bytes(formula);
  size_t length = align_up(min_i64(count, formula->tile), LOOP_BLOCK);
  for (int i = 0; i < formula->local_count; i++) {
    const Local *local = &formula->locals[i];
    slots[i] = local->constant ? local->constant : registers + local->offset * length;
  }
}

void formula_run(const Formula *formula, void *scratch, int64_t count, const void *const *inputs,
                 void *const *outputs) {
  char **slots = scratch;
  for (int i = 0; i < formula->input_count; i++) {
    slots[i] = (char *)inputs[i];
  }
  for (int i = 0; i < formula->output_count; i++) {
    slots[formula->input_count + i] = outputs[i];
  }
  run_steps(formula, slots, count);
}

int formula_step_count(const Formula *formula) {
  return formula->step_count;
}

static FormulaPlace place_of(const Formula *formula, int slot) {
  if (slot < formula->input_count) return (FormulaPlace){FORMULA_INPUT, slot};
  slot -= formula->input_count;
  if (slot < formula->output_count) return (FormulaPlace){FORMULA_OUTPUT, slot};
  slot -= formula->output_count;
  const void *constant = formula->locals[slot].constant;
  return (FormulaPlace){constant ? FORMULA_CONSTANT : FORMULA_REGISTER, slot, constant};
}

FormulaStep formula_describe_step(const Formula *formula, int index) {
  const Step *step = &formula->steps[index];
  FormulaStep described = {step->loop, place_of(formula, step->out), .varying = step->varying};
  for (int i = 0; i < LOOP_MAX_OPERANDS; i++) {
    described.operands[i] = place_of(formula, step->operands[i]);
  }
  return described;
}

OpCode formula_combiner(const Formula *formula) {
  return formula->combiner;
}
