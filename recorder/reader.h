// Reads a trace, finished or not, as it was when it was opened. One thread at a time may use it.
//
// All that it returns has passed its checksum or hash. Damage is STATUS_DATA_LOSS. Errors do not
// name the file: the caller adds that.
#pragma once

#include "driver/driver.h"
#include "recorder/format.h"

typedef struct Trace Trace;

// From the meta table. Text that the trace does not have is empty.
typedef struct TraceInfo {
  bool complete;
  const char *end_reason;
  const char *tpurr_version;
  const char *back_end;
  const char *device_kind;
  const char *payloads;
  const char *job;
  int64_t process_index;
  int64_t process_count;
  int64_t start_wall_ns;
  int64_t row_count[TABLE_COUNT];
} TraceInfo;

// Refuses a file that is not a trace, or is from a newer format.
MUST_USE Status *trace_open(const char *path, Trace **trace);

// Accepts NULL.
void trace_close(Trace *trace);

// Lives as long as the trace.
const TraceInfo *trace_info(const Trace *trace);

// Has `report` called as each pass over the trace advances.
typedef void ProgressReport(void *context, int64_t done, int64_t total);
void trace_on_progress(Trace *trace, ProgressReport *report, void *context);

// Each borrows its row until it returns. It may call the functions below trace_scan().
typedef struct TraceVisitor {
  Status *(*on_entry)(void *context, const EntryRow *row);
  Status *(*on_call)(void *context, const CallRow *row);
  // Optional. Takes the failure of a damaged row, and the scan goes on. Otherwise the scan fails.
  void (*on_damage)(void *context, Status *damage);
  void *context;
} TraceVisitor;

// Visits the entries and calls in the order of their seq, until a visit fails.
MUST_USE Status *trace_scan(Trace *trace, const TraceVisitor *visitor);

// Fills in the EntryRow, CallRow or WireRow that has `seq`, valid until the table's next look-up.
MUST_USE Status *trace_row(Trace *trace, TableId table, int64_t seq, void *row);

// Whether the entry's client had begun to close by the time that the entry was answered.
MUST_USE Status *trace_was_closing(Trace *trace, const EntryRow *row, bool *closing);

// The contents of the payload that `digest` describes, in `arena`.
MUST_USE Status *trace_payload(Trace *trace, Bytes digest, Arena *arena, Bytes *payload);

// Each decodes a message of a row into `arena`, and puts back the payload if `trace` is not NULL.
// The row must have that message. None needs a guard.
MUST_USE Status *row_request(const EntryRow *row, Trace *trace, Arena *arena,
                             RequestEntry **request);
MUST_USE Status *row_response(const EntryRow *row, Trace *trace, Arena *arena,
                              ResponseEntry **response);
