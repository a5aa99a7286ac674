// Runs the planner's passes, and writes their steps out as commands.
#include <math.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/float_mode.h"
#include "simulator/plan/commands.h"
#include "simulator/program/op_name.h"

typedef struct Planning {
  Planner planner;
  const Program *program;
  Plan *plan;
} Planning;

static void add_tensors(Plan *plan, const View *views, int count) {
  for (const View *view = views; view < views + count; view++) {
    const Buffer *buffer = buffer_owner(view->buffer);
    size_t offset = buffer->offset + view->offset * type_bytes(view->shape.type);
    void *data = buffer->home == HOME_CONSTANT ? (char *)buffer->constant + offset : NULL;
    plan->tensors[plan->tensor_count] = (Tensor){view->shape, view->strides, data};
    plan->addresses[plan->tensor_count++] = (Address){buffer->home, buffer->port, offset};
    plan->summary.work += (double)shape_elements(view->shape);
  }
}

static Status *prepare_kernel(Plan *plan, Command *command) {
  KernelSetup setup = {
      .arena = &plan->arena,
      .op = command->op,
      .numerics = plan->options.numerics,
      .replica_count = plan->options.replica_count,
      .operands = &plan->tensors[command->operands],
      .results = &plan->tensors[command->results],
  };
  if (command->kernel->prepare) TRY(op_blame(command->source, command->kernel->prepare(&setup)));
  command->state = setup.state;
  plan->scratch_bytes = max_i64(plan->scratch_bytes, setup.scratch_bytes);
  OpCode code = command->op->code;
  plan->summary.has_host_transfers |= code == OP_SEND_TO_HOST || code == OP_RECEIVE_FROM_HOST;
  return NULL;
}

// A jump or branch lists more operands than it reads.
static int read_operand_count(const Step *step) {
  return step->kind == STEP_KERNEL ? step->operand_count : step->kind == STEP_BRANCH;
}

static Status *add_command(Plan *plan, const Step *step) {
  int *targets = step->target_count ? ARENA_ARRAY(&plan->arena, int, step->target_count) : NULL;
  for (int i = 0; i < step->target_count; i++) {
    targets[i] = step->targets[i]->position;
    if (targets[i] <= step->position) plan->summary.work = INFINITY;
  }
  Command *command = &plan->commands[step->position];
  *command = (Command){
      .kind = step->kind,
      .source = step->source,
      .op = step->op,
      .kernel = step->kernel,
      .operands = plan->tensor_count,
      .results = plan->tensor_count + read_operand_count(step),
      .targets = targets,
      .target_count = step->target_count,
  };
  add_tensors(plan, step->operands, read_operand_count(step));
  add_tensors(plan, step->results, step->result_count);
  return step->kind == STEP_KERNEL ? prepare_kernel(plan, command) : NULL;
}

static Status *write_commands(Plan *plan, Steps steps) {
  int command_count = 0;
  int tensor_count = 0;
  for (int i = 0; i < steps.count; i++) {
    Step *step = steps.at[i];
    step->position = command_count;  // A label takes that of the command after it.
    command_count += step->kind != STEP_LABEL;
    tensor_count += read_operand_count(step) + step->result_count;
  }
  plan->summary.command_count = command_count;
  plan->commands = ARENA_ARRAY(&plan->arena, Command, command_count);
  plan->tensors = ARENA_ARRAY(&plan->arena, Tensor, tensor_count);
  plan->addresses = ARENA_ARRAY(&plan->arena, Address, tensor_count);
  for (int i = 0; i < steps.count; i++) {
    if (steps.at[i]->kind != STEP_LABEL) TRY(add_command(plan, steps.at[i]));
  }
  return NULL;
}

static Status *run_passes(void *argument) {
  Planning *planning = argument;
  Planner *planner = &planning->planner;
  Plan *plan = planning->plan;
  Block *block = planner->block = ARENA_NEW(planner->arena, Block);
  TRY(lower_program(planner, planning->program));
  Steps steps = lifetime_analyse(planner, block);
  plan->options = planner->options;
  plan->parameter_count = planning->program->main->parameter_count;
  plan->result_count = planning->program->main->result_count;
  plan->summary.temporary_bytes = place_temporaries(planner, steps);
  plan->summary.constant_bytes = planner->constant_bytes;
  return write_commands(plan, steps);
}

static Status *guard_plan_arena(void *argument) {
  return arena_guard(((Planning *)argument)->planner.plan_arena, run_passes, argument);
}

Status *plan_create(const Program *program, PlanOptions options, Plan **plan) {
  *plan = calloc(1, sizeof **plan);
  if (!*plan) return status_out_of_memory();
  Arena arena = {0};
  Planning planning = {
      .planner = {.arena = &arena, .plan_arena = &(*plan)->arena, .options = options},
      .program = program,
      .plan = *plan,
  };
  // Constants are folded in the mode that the plan will run in.
  FloatMode callers_mode = float_mode_get();
  float_mode_set(float_mode_standard(options.numerics == NUMERICS_TPU));
  Status *status = arena_guard(&arena, guard_plan_arena, &planning);
  float_mode_set(callers_mode);
  arena_release(&arena);
  if (status) {
    plan_free(*plan);
    *plan = NULL;
  }
  return status;
}

void plan_free(Plan *plan) {
  if (!plan) return;
  arena_release(&plan->arena);
  free(plan);
}

const PlanSummary *plan_summary(const Plan *plan) {
  return &plan->summary;
}
