// Runs the planner's passes, and owns the plans that they make.
#include <stdlib.h>

#include "base/float_mode.h"
#include "simulator/plan/code.h"
#include "simulator/program/size.h"

typedef struct Planning {
  Planner planner;
  const Region *function;
  const Port *parameters;
  Plan *plan;
} Planning;

static Status *run_passes(void *argument) {
  Planning *planning = argument;
  Planner *planner = &planning->planner;
  Plan *plan = planning->plan;
  Block *block = block_enter(planner, false);
  planner->known = map_in_arena(planner->arena);
  TRY(inline_entry_point(planner, planning->function, planning->parameters));
  Steps steps = lifetime_drop_dead(planner, block);
  steps = lifetime_share(planner, band_steps(planner, steps));
  plan->parameter_count = planning->function->parameter_count;
  plan->result_count = planning->function->result_count;
  place_temporaries(planner, steps, &plan->summary);
  plan->summary.constant_bytes = planner->constant_bytes;
  TRY(code_write(plan, steps));
  plan->summary.device_temporary_bytes += plan->manual_temporary_bytes;
  plan->summary.work *= plan->lineup.instance_count;
  return NULL;
}

Status *numerics_check_type(Numerics numerics, ElementType type) {
  if (type != TYPE_C128 || numerics != NUMERICS_TPU) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT, "Element type C128 is not supported on TPU.");
}

Status *plan_region(const Region *function, const Port *parameters, Numerics numerics,
                    KernelOptions options, const Lineup *lineup, Plan **plan) {
  *plan = malloc(sizeof **plan);
  if (!*plan) return status_out_of_memory();
  **plan = (Plan){.numerics = numerics, .options = options, .lineup = *lineup};
  Arena arena = {0};
  Planning planning = {
      .planner = {&arena, &(*plan)->arena, numerics, &(*plan)->lineup, options,
                  .rewrites = !options.stop},
      .function = function,
      .parameters = parameters,
      .plan = *plan,
  };
  // Constants are folded in the mode that the plan will run in.
  FloatMode callers_mode = float_mode_get();
  float_mode_set(float_mode_standard(numerics == NUMERICS_TPU));
  Status *status = arena_guard_both(&arena, &(*plan)->arena, run_passes, &planning);
  float_mode_set(callers_mode);
  arena_release(&arena);
  if (status) {
    plan_free(*plan);
    *plan = NULL;
  }
  return status;
}

Status *plan_create(const Program *program, PlanOptions options, Plan **plan) {
  *plan = NULL;
  TRY(size_check_inlined(program->main));
  bool sharded = program->partition_count > 1;
  if (sharded && options.replica_count > 1) {
    return status_new(STATUS_UNIMPLEMENTED, "it has both several replicas and several partitions");
  }
  int count = sharded ? program->partition_count : options.replica_count;
  int *numbers = calloc(count, sizeof *numbers);
  if (!numbers) return status_out_of_memory();
  for (int i = 0; !sharded && i < count; i++) {
    numbers[i] = i;
  }
  Lineup lineup = {sharded ? LINEUP_GLOBAL : LINEUP_REPLICAS, count, sharded ? 1 : count, numbers,
                   numbers};
  Status *status = plan_region(program->main, program->parameters, options.numerics,
                               options.kernels, &lineup, plan);
  if (status) {
    free(numbers);
    return status;
  }
  (*plan)->device_numbers = numbers;
  return NULL;
}

void plan_free(Plan *plan) {
  if (!plan) return;
  arena_release(&plan->arena);
  free(plan->device_numbers);
  free(plan);
}

const PlanSummary *plan_summary(const Plan *plan) {
  return &plan->summary;
}
