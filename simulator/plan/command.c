// Writes a step as the call of its kernel, and prepares that kernel.
#include "base/arithmetic.h"
#include "simulator/plan/code.h"
#include "simulator/program/op_name.h"

void command_reserve_tensors(Plan *plan, Steps steps) {
  size_t most_tensors = 0;
  for (int i = 0; i < steps.count; i++) {
    most_tensors += steps.at[i]->operand_count + steps.at[i]->result_count;
  }
  plan->tensors = ARENA_ARRAY(&plan->arena, Tensor, most_tensors);
  plan->addresses = ARENA_ARRAY(&plan->arena, Address, most_tensors);
}

static void add_tensors(Plan *plan, const View *views, int count) {
  for (const View *view = views; view < views + count; view++) {
    Address address = address_of(view);
    void *data = address.home == HOME_CONSTANT ? (void *)address.constant : NULL;
    plan->tensors[plan->tensor_count] = (Tensor){view->shape, view->strides, data};
    plan->addresses[plan->tensor_count++] = address;
  }
}

static Status *prepare_kernel(Plan *plan, Command *command) {
  KernelSetup setup = {
      .arena = &plan->arena,
      .op = command->op,
      .numerics = plan->numerics,
      .options = plan->options,
      .lineup = &plan->lineup,
      .operands = &plan->tensors[command->operands],
      .results = &plan->tensors[command->results],
      .state = command->state,
  };
  if (command->kernel->prepare) TRY(op_blame(command->source, command->kernel->prepare(&setup)));
  command->state = setup.state;
  plan->scratch_bytes = max_i64(plan->scratch_bytes, setup.scratch_bytes);
  OpCode code = command->op->code;
  plan->summary.has_host_transfers |= code == OP_SEND_TO_HOST || code == OP_RECEIVE_FROM_HOST;
  if (code == OP_MANUAL) {
    const PlanSummary *inner = &manual_plan(setup.state)->summary;
    plan->summary.has_host_transfers |= inner->has_host_transfers;
    plan->summary.constant_bytes += inner->constant_bytes;
    plan->summary.work += inner->work;
    plan->manual_temporary_bytes =
        max_i64(plan->manual_temporary_bytes, inner->device_temporary_bytes);
  }
  return NULL;
}

Status *command_add(Plan *plan, const Step *step) {
  Command *command = ARENA_NEW(&plan->arena, Command);
  *command = (Command){
      .source = step->source,
      .op = step->op,
      .kernel = step->kernel,
      .state = step->state,
      .operands = plan->tensor_count,
      .results = plan->tensor_count + step->operand_count,
  };
  add_tensors(plan, step->operands, step->operand_count);
  add_tensors(plan, step->results, step->result_count);
  code_add(plan, (PlannedInstruction){code_stop, .detail = command});
  return prepare_kernel(plan, command);
}
