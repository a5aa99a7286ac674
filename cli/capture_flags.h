// The flags that say what a recording keeps, for each verb that records.
#pragma once

#include <popt.h>

#include "recorder/capture.h"

extern const struct poptOption capture_flag_table[];

// A row of a verb's options.
#define CAPTURE_FLAGS \
  { NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)capture_flag_table, 0, "What is recorded:", NULL }

// Parses the flags that were given, with the variables of the others. Also exports them, so that
// capture_from_environment() gives the same in the processes that this one starts.
MUST_USE Status *capture_flags_apply(CaptureOptions *options);
