// The flags that say how a comparison is reported, for each verb that makes one.
#pragma once

#include "cli/verb.h"
#include "replay/verdicts.h"

extern const struct poptOption report_flag_table[];

// A row of a verb's options.
#define REPORT_FLAGS \
  { NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)report_flag_table, 0, "Reports:", NULL }

// Finds what would stop the reports, so call it before the long work. It changes no file.
MUST_USE Status *report_flags_check(void);

// Prints and writes the reports. Returns the verdict's exit status, unless that fails.
ExitStatus report_flags_deliver(const Verdicts *comparison);
