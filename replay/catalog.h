// The distinct programs of one or more traces: what they are, and how long they took.
#pragma once

#include "base/map.h"
#include "recorder/reader.h"
#include "replay/series.h"

typedef struct ArraySummary {
  const char *shape;  // "f32[2,3]"
  int64_t bytes;
} ArraySummary;

// With tuples flattened.
typedef struct Arrays {
  ArraySummary *at;
  size_t count;
} Arrays;

// All the compiles that have one name and one fingerprint.
typedef struct ProgramSummary {
  const char *name;
  const char *fingerprint;  // Of a program that could not be read, the hash of its bytes.
  const char *unreadable;   // Why it could not be read, or NULL.
  Arrays parameters;        // Whole if it could be read, else one core's shards.
  Arrays results;           // One core's.
  // Of one core's part of a run. The first two are 0 unless it `has_cost`.
  double flops;
  double bytes_accessed;
  int64_t temporary_bytes;
  bool has_cost;

  // The rest is filled in by a summary.
  int64_t compiles;
  int64_t executions;  // Launches, and executes of each replica.
  Series service;      // Of those that were measured and succeeded.
  int64_t core_runs;   // The same, with a launch counting once for each of its cores.
  int64_t whole_runs;  // The same, with the replicas of a run counting once.
  Series steps;        // From the end of one run to that of the next, if no compile lies between.
  // Where its latest step began. Private to the summary.
  int64_t step_stretch;
  int64_t step_core;
  int64_t step_start_ns;
} ProgramSummary;

// A zeroed Catalog is empty and ready.
typedef struct Catalog {
  ProgramSummary **programs;  // In the order of their first compiles.
  size_t count;
  // The rest is private.
  Arena arena;
  Map by_identity;
  Map by_request;
} Catalog;

// Finds or adds the program of `row`, a compile. One that cannot be read is no error.
MUST_USE Status *catalog_add(Catalog *catalog, Trace *trace, const EntryRow *row,
                             ProgramSummary **program);

void catalog_destroy(Catalog *catalog);

// How the shapes of `after` differ from those of `before`, in words; NULL if they do not. Runs
// below arena_guard().
const char *program_difference(Arena *arena, const ProgramSummary *before,
                               const ProgramSummary *after);
