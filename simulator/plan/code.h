// The inside of a Plan: what planning writes and run.c reads. The functions are the last passes of
// planning, and run as planner.h says.
#pragma once

#include "simulator/kernels/elementwise/loops.h"
#include "simulator/plan/planner.h"

// Where data is during a run.
typedef struct Address {
  Home home;
  int port;
  union {
    size_t offset;  // In bytes, from the port, the scratch or the block of temporaries.
    const void *constant;
  };
} Address;

// An Instruction before a run gives it pointers.
typedef struct PlannedInstruction {
  InstructionCode *run;
  Address out;
  Address operands[LOOP_MAX_OPERANDS];
  union {
    const void *detail;
    int64_t number;
  };
  bool is_jump;  // Its detail is a label, until that becomes a distance.
} PlannedInstruction;

// The call of a kernel.
typedef struct Command {
  const Op *source;
  const Op *op;
  const Kernel *kernel;
  const void *state;
  int operands;  // Indices of the first of each among the plan's tensors.
  int results;
} Command;

struct Plan {
  Arena arena;  // Holds all that the plan points to.
  Numerics numerics;
  KernelOptions options;
  Lineup lineup;
  int *device_numbers;  // The lineup's lists, if they are the plan's own.
  PlanSummary summary;
  int parameter_count;
  int result_count;
  PlannedInstruction *code;
  int code_length;
  int stretch;      // How many instructions that lead to the next have been added.
  Tensor *tensors;  // Only constants have their data.
  Address *addresses;
  int tensor_count;
  size_t manual_temporary_bytes;  // The most that a device needs in any one manual body.
  size_t scratch_bytes;
};

// code.c

// Fills in the plan's code and tensors. Afterwards a step's position is its place in the code.
MUST_USE Status *code_write(Plan *plan, Steps steps);

void code_add(Plan *plan, PlannedInstruction instruction);
Address address_of(const View *view);

// Hands over to the interpreter. The detail is a Command, or NULL at the end of the code.
InstructionCode code_stop;

// command.c

// Kernels may keep pointers to their tensors, which therefore get all their room at once.
void command_reserve_tensors(Plan *plan, Steps steps);
MUST_USE Status *command_add(Plan *plan, const Step *step);

// small_copy.c and small_fusion.c. Each says whether the step was small enough to need no kernel.

bool small_add_copy(Plan *plan, const Step *step);
MUST_USE Status *small_add_fusion(Plan *plan, const Step *step, bool *added);

// manual.c

// The plan in the state of manual_kernel, which owns it.
const Plan *manual_plan(const void *state);
