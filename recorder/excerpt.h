// Makes a trace that stands alone of a later part of a job's records. Not thread-safe.
//
// After the prelude, entries lose their waits for what came before it, and the first waits for the
// prelude instead. Responses and host exchanges that belong to earlier entries are left out.
#pragma once

#include "recorder/notes.h"
#include "recorder/prelude.h"

// The owner sets the first four, which it lends for life. `live` must not change meanwhile.
typedef struct Excerpt {
  const Live *live;
  Notes *notes;
  Store *store;
  Joiner *joiner;
  Prelude prelude;  // These two are private.
  bool has_entry;
} Excerpt;

// Writes the prelude at `time_ns`, and notes `description`: which part of the job this is.
MUST_USE Status *excerpt_start(Excerpt *excerpt, const char *description, int64_t time_ns);

// Takes in the next record that a joiner would.
MUST_USE Status *excerpt_add(Excerpt *excerpt, Bytes record);
