// A program turned into a flat list of instructions. It never changes, so any thread may run it.
#pragma once

#include <stdatomic.h>

#include "simulator/kernels/kernel.h"
#include "simulator/program/program.h"

typedef struct Plan Plan;

typedef struct PlanOptions {
  Numerics numerics;
  int replica_count;
  KernelOptions kernels;
} PlanOptions;

// Refuses a type that a TPU refuses, unless the numerics are exact.
MUST_USE Status *numerics_check_type(Numerics numerics, ElementType type);

// The plan borrows `program`. Refuses ops that cannot be run.
MUST_USE Status *plan_create(const Program *program, PlanOptions options, Plan **plan);

// Accepts NULL.
void plan_free(Plan *plan);

typedef struct PlanSummary {
  size_t temporary_bytes;         // For each replica. Those of a sharded program are whole arrays.
  size_t device_temporary_bytes;  // An estimate of what one core of a TPU would hold at most.
  size_t constant_bytes;
  int command_count;  // Of the steps that are left: kernels, copies, branches and jumps.
  double work;        // The elements that a run reads and writes; infinite with a loop.
  bool has_host_transfers;
} PlanSummary;

// Lives as long as the plan.
const PlanSummary *plan_summary(const Plan *plan);

typedef struct PlanRun {
  // Whole, dense arrays, aligned for their types: all of replica 0's, then all of replica 1's. No
  // result overlaps anything else. A result that a parameter is aliased with must already hold that
  // parameter's value, and the argument itself is not read.
  const void *const *arguments;
  void *const *results;
  Pool *pool;  // NULL runs everything on the calling thread.
  uint64_t seed;
  const Host *host;              // May be NULL.
  const atomic_bool *cancelled;  // May be NULL. The run then fails soon, even within a large op.
} PlanRun;

// Borrows all of `run` until it returns. Runs all replicas, and leaves the calling thread's
// floating-point mode as it was.
MUST_USE Status *plan_run(const Plan *plan, const PlanRun *run);
