// The files that reports and timelines go to. Errors name the file.
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/status.h"

// Whether `path` could be written. Only with `replace` may it exist, and it is never a trace.
MUST_USE Status *output_check(const char *path, bool replace);

typedef Status *OutputWrite(void *context, FILE *stream);

// Checks, and has `write` fill the file. On failure no part of a file is left.
MUST_USE Status *output_write(const char *path, bool replace, OutputWrite *write, void *context);

// Fails if anything that was written to `stream` has been lost.
MUST_USE Status *output_flush(FILE *stream);
