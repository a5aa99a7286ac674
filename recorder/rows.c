// Reads a trace's rows, and checks each.
#include <inttypes.h>
#include <stdio.h>

#include "recorder/reader_private.h"

// What those who use a row may assume of it. A checksum is no proof, since anyone can compute it.
static bool is_plausible(TableId table, const void *row) {
  if (table == TABLE_CALLS) return ((const CallRow *)row)->method;
  if (table == TABLE_GAPS) return ((const GapRow *)row)->reason;
  if (table != TABLE_ENTRIES) return true;
  const EntryRow *entry = row;
  bool answered = entry->done_seq != NO_VALUE;
  return entry->kind && entry->seq > 0 &&
         (!entry->request.data || (entry->submit_ns >= 0 && entry->batch_index >= 0)) &&
         answered == (entry->response.data != NULL) && answered == (entry->status != NO_VALUE) &&
         (!answered ||
          (entry->done_ns >= 0 && entry->done_seq >= entry->seq && entry->done_index >= 0));
}

static Status *check_row(TableId table, const void *row, bool is_sound) {
  if (is_sound && is_plausible(table, row)) return NULL;
  return status_new(STATUS_DATA_LOSS, "damaged: row %" PRId64 " of %s fails its checksum",
                    *(const int64_t *)row, trace_tables[table].name);
}

Status *trace_read_row(sqlite3_stmt *statement, TableId table, void *row) {
  return check_row(table, row, statement_read_row(statement, &trace_tables[table], row));
}

Status *trace_row(Trace *trace, TableId table, int64_t seq, void *row) {
  sqlite3_stmt *find = trace->find[table];
  bool found = false;
  if (find) {
    sqlite3_reset(find);
    sqlite3_bind_int64(find, 1, seq);
    TRY(statement_step(find, &found));
  }
  if (found) return trace_read_row(find, table, row);
  return status_new(STATUS_DATA_LOSS, "damaged: row %" PRId64 " of %s is missing", seq,
                    trace_tables[table].name);
}

typedef struct Gathering {
  sqlite3_stmt *find;
  Arena *arena;
  CheckpointRow *rows;
  size_t count;
} Gathering;

static Status *gather_checkpoint(void *argument) {
  Gathering *gathering = argument;
  for (;;) {
    bool found = false;
    TRY(statement_step(gathering->find, &found));
    if (!found) return NULL;
    CheckpointRow row;
    TRY(trace_read_row(gathering->find, TABLE_CHECKPOINTS, &row));
    Bytes *digest = &row.payload;
    if (digest->data) digest->data = arena_copy(gathering->arena, digest->data, digest->size, 1);
    ARENA_APPEND(gathering->arena, gathering->rows, gathering->count, row);
  }
}

Status *trace_checkpoint(Trace *trace, int64_t id, Arena *arena, CheckpointRow **rows,
                         size_t *count) {
  Gathering gathering = {trace->find_checkpoint, arena};
  if (gathering.find) {
    TRY(trace_check_table(trace, TABLE_CHECKPOINTS));
    sqlite3_reset(gathering.find);
    sqlite3_bind_int64(gathering.find, 1, id);
    TRY(arena_guard(arena, gather_checkpoint, &gathering));
  }
  *rows = gathering.rows;
  *count = gathering.count;
  return NULL;
}

Status *trace_was_closing(Trace *trace, const EntryRow *row, bool *closing) {
  char sql[256];
  snprintf(sql, sizeof sql,
           "SELECT 1 FROM calls WHERE seq > %" PRId64 " AND submit_ns <= %" PRId64
           " AND (method = 'Reset' OR method = 'Close' AND client = %" PRId64 ")",
           row->seq, row->done_ns, row->client);
  int64_t found = 0;
  TRY(database_integer(trace->database, sql, &found));
  *closing = found;
  return NULL;
}

Status *trace_tolerate(const TraceVisitor *visitor, Status *status) {
  if (!visitor->on_damage || status_code(status) != STATUS_DATA_LOSS) return status;
  visitor->on_damage(visitor->context, status);
  return NULL;
}

Status *trace_check_count(const Trace *trace, TableId table, int64_t count) {
  if (count == trace->info.row_count[table]) return NULL;
  return status_new(STATUS_DATA_LOSS,
                    "damaged: %s has %" PRId64 " rows, but %" PRId64 " were recorded",
                    trace_tables[table].name, count, trace->info.row_count[table]);
}

Status *trace_count_rows(Trace *trace, TableId table) {
  char sql[64];
  int64_t count = 0;
  snprintf(sql, sizeof sql, "SELECT count(*) FROM %s", trace_tables[table].name);
  TRY(database_integer(trace->database, sql, &count));
  return trace_check_count(trace, table, count);
}

Status *trace_check_table(Trace *trace, TableId table) {
  sqlite3_stmt *scan = trace->scan[table];
  if (!scan || trace->is_checked[table]) return NULL;
  union {
    EntryRow entry;
    CallRow call;
    WireRow wire;
    GapRow gap;
    CheckpointRow checkpoint;
  } row;
  sqlite3_stmt *own = NULL;  // A scan may be under way.
  Status *status = database_prepare(trace->database, sqlite3_sql(scan), &own);
  int64_t count = 0;
  for (bool has_row = true; !status && has_row; count += has_row) {
    status = statement_step(own, &has_row);
    if (has_row) status = trace_read_row(own, table, &row);
  }
  sqlite3_finalize(own);
  if (!status) status = trace_check_count(trace, table, count);
  trace->is_checked[table] = !status;
  return status;
}

Status *trace_query(Trace *trace, const TraceVisitor *visitor, const char *query,
                    Status *(*visit)(void *context, sqlite3_stmt *row)) {
  sqlite3_stmt *statement = NULL;
  Status *status = database_prepare(trace->database, query, &statement);
  for (bool has_row = true; !status && has_row;) {
    status = statement_step(statement, &has_row);
    if (has_row) status = trace_tolerate(visitor, visit(visitor->context, statement));
  }
  sqlite3_finalize(statement);
  return trace_tolerate(visitor, status);
}

static Status *visit_entry(const EntryScan *entries, const TraceVisitor *visitor) {
  TRY(check_row(TABLE_ENTRIES, &entries->row, entries->is_sound));
  return visitor->on_entry ? visitor->on_entry(visitor->context, &entries->row) : NULL;
}

static Status *visit_call(sqlite3_stmt *statement, const TraceVisitor *visitor) {
  CallRow row;
  TRY(trace_read_row(statement, TABLE_CALLS, &row));
  return visitor->on_call ? visitor->on_call(visitor->context, &row) : NULL;
}

Status *trace_check_order(int64_t seq, int64_t *last_seq) {
  int64_t before = *last_seq;
  *last_seq = seq;
  if (seq > before) return NULL;
  return status_new(STATUS_DATA_LOSS, "damaged: row %" PRId64 " comes after row %" PRId64, seq,
                    before);
}

Status *trace_visit_rows(Trace *trace, const TraceVisitor *visitor) {
  sqlite3_stmt *entries = trace->entries.statement;
  sqlite3_stmt *calls = trace->scan[TABLE_CALLS];
  sqlite3_reset(entries);
  sqlite3_reset(calls);
  bool has_entry = false;
  bool has_call = false;
  TRY(statement_step(entries, &has_entry));
  TRY(statement_step(calls, &has_call));
  for (int64_t done = 0, last_seq = INT64_MIN; has_entry || has_call;) {
    if (has_call && (!has_entry || sqlite3_column_int64(calls, 0) < trace->entries.row.seq)) {
      TRY(trace_tolerate(visitor, visit_call(calls, visitor)));
      TRY(statement_step(calls, &has_call));
    } else {
      TRY(trace_tolerate(visitor, trace_check_order(trace->entries.row.seq, &last_seq)));
      TRY(trace_tolerate(visitor, visit_entry(&trace->entries, visitor)));
      TRY(statement_step(entries, &has_entry));
      trace_report_progress(trace, ++done, trace->info.row_count[TABLE_ENTRIES]);
    }
  }
  return NULL;
}

Status *trace_scan(Trace *trace, const TraceVisitor *visitor) {
  for (TableId table = 0; table < TABLE_COUNT; table++) {
    if (trace->scan[table]) TRY(trace_tolerate(visitor, trace_count_rows(trace, table)));
  }
  return trace_visit_rows(trace, visitor);
}
