// Lays a trace's work out in time: when each entry was being served, and which entries fed it.
//
// Memory is in proportion to the live buffers, and to what happens while one entry is in flight.
#pragma once

#include "driver/entry.h"
#include "replay/catalog.h"

// A run, transfer, compile or load, or any entry that failed. Those of an excerpt's prelude are
// left out.
typedef struct Span {
  int64_t id;
  EntryKind kind;
  const char *program;  // The name of the one that it compiles, loads or runs, or NULL.
  int64_t bytes;        // Or NO_VALUE.
  int64_t status;       // NO_VALUE if it was never answered, and then it takes no time.
  const char *error;
  int64_t submit_ns;
  int64_t start_ns;  // Of its service, as in service_time.h.
  int64_t end_ns;
  int32_t *cores;  // Those whose lane it holds.
  size_t core_count;
  // Those that wrote what it reads and recent ones that it lists as dependencies, each once.
  struct Span **sources;
  size_t source_count;
  // The visitor's own, zero at first. They last for as long as the span can be a source.
  int64_t track;
  int64_t arrows;
} Span;

// Borrows the span and its sources. A source's own sources are gone.
typedef Status *SpanVisit(void *context, Span *span);

// Visits the spans in the order of their starts, until a visit fails. Adds the trace's programs to
// `catalog`, which owns their names.
MUST_USE Status *timeline_scan(Trace *trace, Catalog *catalog, SpanVisit *visit, void *context);
