// The inside of a Trace, for the files of recorder/ that query it.
#pragma once

#include "recorder/database.h"
#include "recorder/reader.h"

struct Trace {
  sqlite3 *database;  // Owns the statements.
  sqlite3_stmt *scan[TABLE_COUNT];
  sqlite3_stmt *find[TABLE_COUNT];  // Both are NULL for an optional table without rows.
  sqlite3_stmt *find_checkpoint;
  sqlite3_stmt *find_chunk;
  TraceInfo info;
  Arena arena;
  ProgressReport *report;
  void *report_context;
};

static inline void trace_report_progress(const Trace *trace, int64_t done, int64_t total) {
  if (trace->report) trace->report(trace->report_context, done, total);
}

// Restores the chunk that has `hash` into `target`, and checks it.
MUST_USE Status *trace_read_chunk(Trace *trace, const uint8_t *hash, uint8_t *target, size_t size);

// Fails unless `digest` has a hash for each chunk.
MUST_USE Status *trace_check_digest(const Trace *trace, Bytes digest);
