// Chooses what the checks for NaN and infinity look at: the ops as the user wrote them.
#pragma once

#include "simulator/program/ir.h"

// For each op of `region`, the op to check once it has run, or NULL. That op takes the blame, and
// has the location `caller` if it lacks its own. Runs below arena_guard().
const Op *const *check_subjects(Arena *arena, const Region *region, Location caller);
