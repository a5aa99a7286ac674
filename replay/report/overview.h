// What `tpurr info` says of one or more traces. docs/reports.md describes it.
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "replay/report/idle.h"
#include "replay/summary.h"

// A text of the meta table.
typedef struct TraceNote {
  const char *key;    // For JSON.
  const char *label;  // For people, or NULL if the table of notes leaves it out.
  const char *text;   // Empty if the trace does not have it.
} TraceNote;

typedef struct TraceOverview {
  const char *path;
  bool complete;
  int64_t process_index;
  int64_t process_count;
  int64_t start_wall_ns;
  int64_t entries;
  int64_t dropped_payloads;
  TraceNote *notes;
  size_t note_count;
  const char *variables[KEPT_VARIABLE_COUNT];
  GapRow *gaps;
  size_t gap_count;
  Idleness idleness;
} TraceOverview;

// A name that was compiled in several forms, or more often than there are traces.
typedef struct Recompile {
  const ProgramSummary *latest;
  int64_t compiles;
  const char **changes;  // How each form differs from the one before it.
  size_t change_count;
} Recompile;

// A zeroed Overview is empty and ready. It must not move once it is in use.
typedef struct Overview {
  Summary summary;
  TraceOverview *traces;
  size_t trace_count;
  Recompile **recompiles;  // From overview_finish(), the most compiled first.
  size_t recompile_count;
  Arena arena;
} Overview;

// Borrows `path` for life.
MUST_USE Status *overview_add_trace(Overview *overview, const char *path, Trace *trace);
MUST_USE Status *overview_finish(Overview *overview);
void overview_destroy(Overview *overview);

// Of a finished overview. The JSON is NULL without memory, and the caller checks the stream.
json_t *overview_json(const Overview *overview);
MUST_USE Status *overview_write(const Overview *overview, FILE *stream);
