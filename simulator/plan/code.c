// Writes steps out as instructions, and defines those that choose what runs next.
#include "simulator/plan/code.h"

#include <math.h>

// Without optimisation each instruction takes a stack frame, until one returns.
enum { LONGEST_STRETCH = 256 };

const Instruction *code_stop(const Instruction *at) {
  return at;
}

static const Instruction *jump(const Instruction *at) {
  return at + at->number;
}

static const Instruction *jump_unless(const Instruction *at) {
  return *(const uint8_t *)at->operands[0] ? at[1].run(at + 1) : at + at->number;
}

// It comes before a jump to each target. An index that is out of range picks the last.
static const Instruction *pick_jump(const Instruction *at) {
  uint32_t index = *(const uint32_t *)at->operands[0];
  return jump(at + 1 + (index < at->number ? index : at->number - 1));
}

Address address_of(const View *view) {
  const Buffer *buffer = buffer_owner(view->buffer);
  size_t offset = buffer->offset + view->offset * type_bytes(view->shape.type);
  if (buffer->home != HOME_CONSTANT) return (Address){buffer->home, buffer->port, .offset = offset};
  return (Address){HOME_CONSTANT, .constant = (const char *)buffer->constant + offset};
}

static void append(Plan *plan, PlannedInstruction instruction) {
  ARENA_APPEND(&plan->arena, plan->code, plan->code_length, instruction);
}

void code_add(Plan *plan, PlannedInstruction instruction) {
  append(plan, instruction);
  if (++plan->stretch % LONGEST_STRETCH == 0) append(plan, (PlannedInstruction){jump, .number = 1});
}

static void add_control(Plan *plan, const Step *step) {
  if (step->kind == STEP_JUMP) {
    append(plan, (PlannedInstruction){jump, .detail = step->targets[0], .is_jump = true});
    return;
  }
  PlannedInstruction test = {.operands = {address_of(step->operands)}};
  if (step->operands->shape.type == TYPE_PRED) {
    // The first target always follows.
    test.run = jump_unless;
    test.detail = step->targets[1];
    test.is_jump = true;
    code_add(plan, test);
    return;
  }
  test.run = pick_jump;
  test.number = step->target_count;
  append(plan, test);
  for (int i = 0; i < step->target_count; i++) {
    append(plan, (PlannedInstruction){jump, .detail = step->targets[i], .is_jump = true});
  }
}

// Once the position of each label is its place in the code. Returns whether there is a loop.
static bool resolve_jumps(Plan *plan) {
  bool loops = false;
  for (int i = 0; i < plan->code_length; i++) {
    PlannedInstruction *instruction = &plan->code[i];
    if (!instruction->is_jump) continue;
    instruction->number = ((const Step *)instruction->detail)->position - i;
    loops |= instruction->number <= 0;
  }
  return loops;
}

static double elements_in(const View *views, int count) {
  double elements = 0;
  for (int i = 0; i < count; i++) {
    elements += (double)shape_elements(views[i].shape);
  }
  return elements;
}

static Status *add_kernel_step(Plan *plan, const Step *step) {
  plan->summary.work += elements_in(step->operands, step->operand_count) +
                        elements_in(step->results, step->result_count);
  bool added = small_add_copy(plan, step);
  if (step->kernel == &fusion_kernel) TRY(small_add_fusion(plan, step, &added));
  return added ? NULL : command_add(plan, step);
}

Status *code_write(Plan *plan, Steps steps) {
  command_reserve_tensors(plan, steps);
  for (int i = 0; i < steps.count; i++) {
    Step *step = steps.at[i];
    step->position = plan->code_length;
    plan->summary.command_count += step->kind != STEP_LABEL;
    if (step->kind == STEP_KERNEL) TRY(add_kernel_step(plan, step));
    if (step->kind == STEP_JUMP || step->kind == STEP_BRANCH) add_control(plan, step);
  }
  code_add(plan, (PlannedInstruction){code_stop});
  if (resolve_jumps(plan)) plan->summary.work = INFINITY;
  return NULL;
}
