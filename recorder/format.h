// The trace format: its tables and their rows. docs/reference/schema.md describes it for users.
//
// Every later release must open a trace of this version. Adding a table, a meta key or a kind of
// call needs no new version, since readers pass over those that they do not know.
#pragma once

#include <stdbool.h>

#include "base/bytes.h"

enum {
  TRACE_APPLICATION_ID = 0x54505252,  // "TPRR"
  TRACE_VERSION = 1,
  TRACE_PAGE_SIZE = 16384,
};

// The statements that create the tables.
extern const char trace_schema[];

// SQL's NULL in an integer column. In a text or blob column, it is a NULL pointer.
#define NO_VALUE INT64_MIN

// Requests, responses and calls share one sequence, in the order in which the recorder saw them.
// Times are nanoseconds since the trace began.
typedef struct EntryRow {
  int64_t seq;
  int64_t id;
  const char *kind;
  int64_t client;
  int64_t stream;
  int64_t core;
  int64_t program;  // The seq of the compile entry.
  int64_t bytes;
  int64_t waited_for;  // An id.
  int64_t submit_ns;
  int64_t batch_index;  // The position in its StreamRequest.
  Bytes request;        // NULL for a response that matched no request.
  Bytes request_payload;
  // These are NULL for an entry that was never answered.
  int64_t done_ns;
  int64_t done_seq;
  int64_t done_index;  // The position in its StreamResponse.
  int64_t status;
  const char *error;
  Bytes response;
  Bytes response_payload;
} EntryRow;

// A unary call, or the opening or closing of a stream. Its seq is that of its return.
typedef struct CallRow {
  int64_t seq;
  const char *method;
  int64_t client;
  int64_t stream;
  int64_t submit_ns;
  int64_t done_ns;
  int64_t status;
  const char *error;
  Bytes request;
  Bytes response;
} CallRow;

// The methods of a CallRow, beside those of the service.
#define OPEN_STREAM "OpenStream"
#define CLOSE_STREAM "CloseStream"

// A stream message that encoding its entries would not reproduce.
typedef struct WireRow {
  int64_t seq;  // That of its first entry, if it has one.
  int64_t stream;
  int64_t is_response;
  int64_t time_ns;
  Bytes payload;
} WireRow;

// Something that the recording could not follow. Gaps have a sequence of their own, from 1.
typedef struct GapRow {
  int64_t seq;
  int64_t time_ns;  // Of the first time.
  int64_t count;
  const char *reason;
} GapRow;

// An input of a launch as it was before the launch, or an output. These too count from 1.
typedef struct CheckpointRow {
  int64_t seq;
  int64_t launch;  // An id.
  int64_t handle;
  int64_t is_output;
  Bytes payload;  // Of what a download would have given. NULL if it could not be read or kept.
} CheckpointRow;

typedef enum ColumnType { COLUMN_INTEGER, COLUMN_TEXT, COLUMN_BLOB } ColumnType;

typedef struct Column {
  const char *name;
  ColumnType type;
  size_t offset;  // In the row's struct.
} Column;

// A table of rows that start with `seq`. In the file, a `checksum` column follows these.
typedef struct Table {
  const char *name;
  const Column *columns;
  int column_count;
  bool optional;  // A trace may lack it.
} Table;

typedef enum TableId {
  TABLE_ENTRIES,
  TABLE_CALLS,
  TABLE_WIRES,
  TABLE_GAPS,
  TABLE_CHECKPOINTS,
  TABLE_COUNT,
} TableId;

extern const Table trace_tables[TABLE_COUNT];

int64_t row_checksum(const Table *table, const void *row);
