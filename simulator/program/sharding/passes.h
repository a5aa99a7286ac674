// The steps of sharding_prepare(). They run below the guards of both arenas, on an unchecked
// program.
#pragma once

#include "simulator/program/program.h"
#include "simulator/program/region_order.h"

typedef struct Pass {
  Program *program;
  Arena *scratch;
  const RegionOrder *order;
} Pass;

// Turns the calls that GSPMD's shape conversions surround into manual ops.
void manual_find_calls(const Pass *pass);

// Stacks the unreduced arrays that cross the boundary of `main` or of a manual body.
MUST_USE Status *unreduced_stack(const Pass *pass);

// Derives the attributes of each manual op from its axes and the tilings of its arrays.
void manual_complete(const Pass *pass);
