// How `tpurr run` and `tpurr record` talk to the doors in the processes that they start.
#pragma once

#include "driver/driver.h"
#include "recorder/store.h"

// Our own plugin reads the first two, and the tap the third. A trace's path is absolute.
#define URI_VARIABLE "TPURR_ON"
#define TRACE_VARIABLE "TPURR_TRACE"
#define TAP_VARIABLE "TPURR_TAP"
#define JOB_VARIABLE "TPURR_JOB"

// Names a file to which processes append these marks as they get that far.
#define USAGE_VARIABLE "TPURR_USAGE_FILE"
enum { MARK_LOADED = 'p', MARK_OPENED = 'o', MARK_LAUNCHED = 'l', MARK_FAILED = 'f' };

// NULL if the variable is missing or empty.
const char *process_variable(const char *name);

void process_leave_mark(char mark);

// Fails with STATUS_ALREADY_EXISTS, atomically, if the options' path is taken.
typedef Status *TraceCreator(void *context, const TraceOptions *options);

// Has `create` start this process's trace at `trace`, or at the first child's path that is free.
// The job and what to keep come from the environment, and the place in the job from `slice`.
MUST_USE Status *process_create_trace(const char *trace, const char *back_end,
                                      const SystemInfo *slice, TraceCreator *create, void *context);
