// The synthetic calls and entries with which a trace recreates what was live at its start.
#pragma once

#include "recorder/joiner.h"
#include "recorder/live.h"

// The uploads of a prelude number their ids from here, far beyond any client's.
#define PRELUDE_COUNTER (INT64_C(2) << (ID_COUNTER_BITS - 2))

typedef struct Prelude {
  int64_t last_id;    // 0 if it has no entry. They share a stream, so this one ends last.
  int64_t shapeless;  // Buffers whose programs never said what they return. Each became one byte.
} Prelude;

// Objects keep their handles. Each buffer that had been written gets an upload, which gives only
// the size unless its contents have been read. Every row has the time `time_ns`.
MUST_USE Status *prelude_write(const Live *live, int64_t time_ns, Joiner *joiner, Prelude *prelude);
