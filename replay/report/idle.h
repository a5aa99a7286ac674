// Finds the stretches between a trace's first and last runs in which no core ran a program.
#pragma once

#include "replay/catalog.h"

// What the client had outstanding. Where several overlap, the time goes to the first of these.
typedef enum IdleCause {
  IDLE_COMPILE,  // Or a load.
  IDLE_DOWNLOAD,
  IDLE_UPLOAD,
  IDLE_COPY,
  IDLE_HOST,  // Nothing: the client was at its own work.
  IDLE_CAUSE_COUNT,
} IdleCause;

extern const char *const idle_cause_names[IDLE_CAUSE_COUNT];

typedef struct IdleGap {
  int64_t start_ns;
  int64_t duration_ns;
  int64_t by_cause_ns[IDLE_CAUSE_COUNT];
  IdleCause cause;               // The one that took the longest.
  const char *previous_program;  // Names, or NULL.
  const char *next_program;
  int64_t next_id;  // Of the run that ended it.
} IdleGap;

enum { LONGEST_GAPS = 5 };

typedef struct Idleness {
  int64_t span_ns;  // From the first run's start to the last one's end.
  int64_t idle_ns;
  int64_t by_cause_ns[IDLE_CAUSE_COUNT];
  IdleGap longest[LONGEST_GAPS];  // The longest first.
  size_t longest_count;
} Idleness;

// Adds the trace's programs to `catalog`, which owns their names.
MUST_USE Status *idleness_measure(Trace *trace, Catalog *catalog, Idleness *idleness);
