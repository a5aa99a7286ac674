// The --threshold flag of the verbs that compare.
#pragma once

#include "base/status.h"

#define DEFAULT_THRESHOLD 0.05

// Parses a percentage, which "%" may follow, into a fraction. NULL leaves `*threshold` alone.
MUST_USE Status *threshold_parse(const char *text, double *threshold);
