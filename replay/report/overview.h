// What `tpurr info` says of one or more traces. docs/reference/diagnosis.md describes it.
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "replay/report/idle.h"
#include "replay/report/job.h"
#include "replay/report/spending.h"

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

typedef struct Overview {
  // Of all the traces.
  bool incomplete;
  int64_t entries;
  int64_t failed;
  int64_t unanswered;
  int64_t ops[ENTRY_KIND_COUNT];
  double uploaded_bytes;
  double downloaded_bytes;
  int64_t duration_ns;  // Of the longest.
  Spending spending;

  TraceOverview *traces;  // A job's processes come first, by index.
  size_t trace_count;
  Recompile **recompiles;  // The most compiled first.
  size_t recompile_count;
  Diagnosis job;  // It has no processes unless the traces are a job's.

  // The rest is private.
  Arena arena;
  TracePaths paths;
  TracePaths processes;
  Survey survey;
  Ledger ledger;
  IdleMeter meters[SURVEY_SLOTS];
} Overview;

// Reads the trace or the folder at `path`, which it borrows for life. The overview must not move,
// and the caller destroys it even after a failure.
MUST_USE Status *overview_make(const char *path, Progress progress, Overview *overview);
void overview_destroy(Overview *overview);

// The JSON is NULL without memory, and the caller checks the stream.
json_t *overview_json(const Overview *overview);
MUST_USE Status *overview_write(const Overview *overview, FILE *stream);
