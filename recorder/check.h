// Looks for damage in all of a trace.
#pragma once

#include "recorder/reader.h"

// Takes `damage`, which says what is wrong and where.
typedef void DamageReport(void *context, Status *damage);

// Checks SQLite's own structure, every row's checksum, that every message decodes, that every
// payload has its chunks, and every chunk's hash. Goes on past damage as far as it can. Fails only
// for other reasons, such as a read error.
MUST_USE Status *trace_check(Trace *trace, DamageReport *report, void *context);
