// Works out which program of one side is which of the other.
#pragma once

#include "replay/summary.h"
#include "replay/verdicts.h"

typedef struct ProgramPair {
  const ProgramSummary *base;  // NULL for a new program.
  const ProgramSummary *next;  // NULL for a missing one.
} ProgramPair;

typedef struct ProgramPairs {
  ProgramPair *at;
  size_t count;
} ProgramPairs;

// Both run below arena_guard(), and their results borrow from the summaries.

// Pairs by fingerprint, then by name and shapes, then by name. Every program is in one pair.
ProgramPairs pairing_make(Arena *arena, const Catalog *base, const Catalog *next);

// Fills in the comparison's recompiled, new and missing programs.
void pairing_list_changes(Arena *arena, const Summary *base, const Summary *next,
                          ProgramPairs pairs, Verdicts *comparison);
