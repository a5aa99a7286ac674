// Traces that hold only what one entry needs. See docs/reference/diagnosis.md.
//
// A provenance serves for one of these calls. Neither needs a guard, or leaves a file if it fails.
#pragma once

#include "replay/answers/extract/provenance.h"

// The target, after the runs that lead to it from the nearest values whose bytes the trace has, and
// before downloads of what the trace has of its results.
MUST_USE Status *reproducer_write(Provenance *provenance, const char *path, bool overwrite,
                                  int64_t *entry_count);

// A trace that ends by downloading each of `wanted` whose bytes the source lacks. `ids` gets the id
// of each download, or 0. It replaces the file.
MUST_USE Status *reproducer_write_probes(Provenance *provenance, Versions wanted, const char *path,
                                         int64_t *ids);
