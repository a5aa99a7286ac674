// The regions of a program, in an order that lets a pass visit each of them once.
#pragma once

#include "base/map.h"
#include "simulator/program/ir.h"

typedef struct RegionOrder {
  Region **at;  // Each after those that its ops hold, so `main` is last.
  int count;
  Map *visits;  // Private.
} RegionOrder;

// Where a listed region is in `order->at`.
int region_position(const RegionOrder *order, const Region *region);

// Calls `pass` with the order of what `main` reaches, and a guarded arena that lasts for the call.
// Refuses recursion, regions deeper than REGION_MAX_DEPTH, and one that is not in its parent.
typedef Status *RegionPass(Arena *scratch, const RegionOrder *order, void *context);
MUST_USE Status *region_pass_run(const Region *main, RegionPass *pass, void *context);
