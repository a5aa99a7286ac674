// How `tpurr run` and `tpurr record` talk to the plugin in the processes that they start.
#pragma once

#include "base/status.h"

#define URI_VARIABLE "TPURR_ON"
#define TRACE_VARIABLE "TPURR_TRACE"

// Names a file to which processes append these marks as they get that far.
#define USAGE_VARIABLE "TPURR_USAGE_FILE"
enum { MARK_OPENED = 'o', MARK_LAUNCHED = 'l' };

// The path of the trace that process `number` records: `trace` itself for 0, and for the others
// "run.child-1.trace" beside "run.trace". The caller frees it.
MUST_USE Status *child_trace_path(const char *trace, int number, char **path);
