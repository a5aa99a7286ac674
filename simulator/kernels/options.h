// What the user adds to every program of a simulator: kernels of their own, and checks.
#pragma once

#include <stdbool.h>

typedef enum StopAt {
  STOP_NEVER,
  STOP_AT_NAN,
  STOP_AT_NONFINITE,  // A NaN or an infinity.
} StopAt;

// Zeroed, it adds nothing.
typedef struct KernelOptions {
  const struct CustomKernels *custom;  // May be NULL. Outlives the plan.
  StopAt stop;
  bool never_runs;  // The plan is only measured, so a custom call needs no kernel.
} KernelOptions;
