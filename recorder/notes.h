// The meta keys and the gaps that a door has noted, for each trace of a recording. Not thread-safe.
#pragma once

#include "base/map.h"
#include "recorder/record.h"
#include "recorder/store.h"

// A zeroed Notes is empty and ready.
typedef struct Notes {
  bool changed;  // For the owner to clear.
  Map texts;     // These two are private.
  Map gaps;
} Notes;

void notes_clear(Notes *notes);

// Each copies what it is given. A gap is logged the first time, and then counted.
MUST_USE Status *notes_set(Notes *notes, const char *key, const char *text);
MUST_USE Status *notes_add_gap(Notes *notes, const char *reason, int64_t time_ns);

// Notes this process's command line and its kept_variables.
MUST_USE Status *notes_describe_process(Notes *notes);

MUST_USE Status *notes_store(const Notes *notes, Store *store);
