// What tpurr replay says, as text and as JSON.
#pragma once

#include "cli/report.h"
#include "replay/replayer.h"
#include "replay/variables.h"

typedef struct PassReport {
  const char *path;
  const TraceInfo *trace;
  const ReplayOptions *options;
  PassKind kind;
  const ReplayResult *result;
} PassReport;

void print_pass(const PassReport *pass);
json_t *describe_pass(const PassReport *pass);

void print_variables(const RestoredVariables *variables);
json_t *describe_variables(const RestoredVariables *variables);

// Appends the trace's gaps to the array `gaps`, and prints them unless `quiet`.
MUST_USE Status *report_gaps(const char *path, Trace *trace, bool quiet, json_t *gaps);
