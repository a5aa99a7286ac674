// The groups of instances that meet at a collective.
//
// A collective runs once, on one thread, with every instance's arrays in reach.
#pragma once

#include "simulator/kernels/elementwise/formula.h"
#include "simulator/kernels/kernel.h"

// The state of a collective's kernel. It lives in the arena of its setup.
typedef struct Team {
  Ints *groups;  // Of instances.
  int group_count;
  const Formula *combiner;  // Of a reduction.
} Team;

// The instances of one group, and which of the op's arrays they are working on.
typedef struct Round {
  const KernelCall *calls;
  Ints members;
  int array;
  const Collective *attributes;
} Round;

static inline const Tensor *round_operand(const Round *round, int member) {
  return &round->calls[round->members.at[member]].operands[round->array];
}

static inline const Tensor *round_result(const Round *round, int member) {
  return &round->calls[round->members.at[member]].results[round->array];
}

// Makes a team the kernel's state. If it must be `complete`, each instance has to be in a group.
MUST_USE Status *team_form(KernelSetup *setup, const Collective *collective, bool complete,
                           Team **formed);

// Calls `run` for each group with each operand.
void team_run(const KernelCall *calls, void (*run)(const Round *));
