// What the recorder needs to know of launches and executes.
#pragma once

#include "driver/entry.h"

// The handle of the program that the entry runs, or 0 if it is no run.
static inline int64_t run_program(const RequestEntry *entry) {
  switch (entry_kind(entry)) {
    case ENTRY_LAUNCH: return entry->launch->compiled_program_handle;
    case ENTRY_EXECUTE: return entry->execute->loaded_program_handle;
    default: return 0;
  }
}

// How many entries make up the run that this one is part of.
static inline int run_entry_count(const RequestEntry *run) {
  if (entry_kind(run) != ENTRY_EXECUTE || !run->execute->device_assignment) return 1;
  int replicas = run->execute->device_assignment->replica_count;
  return replicas > 1 ? replicas : 1;
}
