// Finds the traces that a path stands for.
#pragma once

#include "base/arena.h"

typedef struct TracePaths {
  const char **paths;
  size_t count;  // At least 1.
} TracePaths;

// For a folder, its files that are traces or are named *.trace, in the natural order of their
// names. For anything else, the path itself. Allocates in `arena`, and needs no guard.
MUST_USE Status *trace_paths(Arena *arena, const char *path, TracePaths *traces);

// Names a trace that goes with another: "run.dump-2.trace" for "run.trace", "dump" and 2. The
// caller frees `*path`, which is NULL on failure.
MUST_USE Status *trace_sibling_path(const char *trace, const char *kind, int number, char **path);
