// Reads a trace, finished or not, as it was when it was opened. One thread at a time may use it.
//
// All that it returns has passed its checksum or hash. Damage is STATUS_DATA_LOSS. Errors do not
// name the file: the caller adds that.
#pragma once

#include "driver/driver.h"
#include "recorder/capture.h"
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
  const char *plugin;  // The library that the tap recorded.
  const char *plugin_version;
  const char *plugin_api;  // The PJRT version that it implements.
  const char *platform;
  const char *command;
  const char *variables[KEPT_VARIABLE_COUNT];  // The values of kept_variables.
  // Of a window or a flight recorder's trace: in words, which part of the job it holds.
  const char *excerpt;
  // Rows up to this seq are synthetic: they recreate what was live, and their times mean nothing.
  int64_t prelude_end;
  int64_t dropped_payloads;  // Contents that should have been kept, and are marked as missing.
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

// Each is optional, and borrows its row until it returns. It may call the functions below
// trace_scan(). Rows that nothing visits are still checked.
typedef struct TraceVisitor {
  Status *(*on_entry)(void *context, const EntryRow *row);
  Status *(*on_call)(void *context, const CallRow *row);
  // Takes the failure of a damaged row, and the scan goes on. Without it, the scan fails.
  void (*on_damage)(void *context, Status *damage);
  void *context;
} TraceVisitor;

// Visits the entries and calls in the order of their seq, until a visit fails.
MUST_USE Status *trace_scan(Trace *trace, const TraceVisitor *visitor);

// Fills in the table's row that has `seq`, valid until the table's next look-up. The gaps are the
// GapRows from 1 to row_count[TABLE_GAPS].
MUST_USE Status *trace_row(Trace *trace, TableId table, int64_t seq, void *row);

// Whether the entry's client had begun to close by the time that the entry was answered.
MUST_USE Status *trace_was_closing(Trace *trace, const EntryRow *row, bool *closing);

// The CheckpointRows of the launch that has `id`, in `arena`: its inputs in order, then its
// outputs. There are none unless it is a checkpoint. trace_payload() gives their contents.
MUST_USE Status *trace_checkpoint(Trace *trace, int64_t id, Arena *arena, CheckpointRow **rows,
                                  size_t *count);

// What the trace has of the payload whose `digest` is one of the row's: its contents (also if there
// is no digest), its size and hashes (see digest_matches), or its size alone. Without contents,
// decode the message with a NULL trace, which leaves the payload empty. For a wire, `row` is NULL.
PayloadMode trace_kept(const Trace *trace, const EntryRow *row, Bytes digest);

// The contents of the payload that `digest` describes, in `arena`.
MUST_USE Status *trace_payload(Trace *trace, Bytes digest, Arena *arena, Bytes *payload);

// Each decodes a message of a row into `arena`, and puts back the payload if `trace` is not NULL.
// The row must have that message. None needs a guard.
MUST_USE Status *row_request(const EntryRow *row, Trace *trace, Arena *arena,
                             RequestEntry **request);
MUST_USE Status *row_response(const EntryRow *row, Trace *trace, Arena *arena,
                              ResponseEntry **response);
