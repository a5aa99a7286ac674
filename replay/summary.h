// What one or more traces add up to: their entries by kind, and their programs with their times.
#pragma once

#include "base/map.h"
#include "driver/entry.h"
#include "recorder/reader.h"
#include "simulator/program/program.h"

// All the compiles, in all the traces, that have one name and one fingerprint.
typedef struct ProgramSummary {
  const char *name;
  // Of a program that could not be read, the hash of its bytes.
  char fingerprint[FINGERPRINT_TEXT_SIZE];
  const char *unreadable;  // Why it could not be read, or NULL.
  int64_t compiles;
  int64_t executions;  // Launches, and executes of each replica.
  int64_t *samples;    // The service times of those that succeeded, in nanoseconds.
  size_t sample_count;
  double total_ns;
  struct Summary *summary;  // Private.
} ProgramSummary;

// A zeroed Summary is empty and ready. It must not move once it is in use.
typedef struct Summary {
  bool incomplete;
  int64_t entries;
  int64_t failed;
  int64_t unanswered;
  int64_t ops[ENTRY_KIND_COUNT];
  double uploaded_bytes;
  double downloaded_bytes;
  int64_t duration_ns;  // Of the longest trace, from its first submission to its last response.
  ProgramSummary **programs;  // In the order of their first compiles.
  size_t program_count;
  Arena arena;      // Holds the programs.
  Map by_identity;  // Private.
} Summary;

// Afterwards, each program's samples are in ascending order.
MUST_USE Status *summary_add_trace(Summary *summary, Trace *trace);

void summary_destroy(Summary *summary);

// Of a program that has samples.
double program_median_ns(const ProgramSummary *program);
