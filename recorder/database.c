// Thin wrappers around SQLite.
#include "recorder/database.h"

#include <errno.h>
#include <string.h>

Status *database_last_error(sqlite3 *database) {
  const char *message = sqlite3_errmsg(database);
  switch (sqlite3_errcode(database)) {
    case SQLITE_NOMEM: return status_out_of_memory();
    case SQLITE_FULL: return status_new(STATUS_RESOURCE_EXHAUSTED, "the disk is full");
    case SQLITE_ERROR:  // The statements are fixed, so a table or a column is missing.
    case SQLITE_CORRUPT: return status_new(STATUS_DATA_LOSS, "damaged: %s", message);
    case SQLITE_NOTADB:
      return status_new(
          STATUS_INVALID_ARGUMENT,
          "not a tpurr trace; if it is compressed or a Git LFS pointer, unpack or fetch it first");
    case SQLITE_CANTOPEN:
    case SQLITE_IOERR:
      // SQLite does not keep the cause of a write that fails a commit, but errno still has it.
      if (sqlite3_extended_errcode(database) != SQLITE_IOERR_WRITE) {
        errno = sqlite3_system_errno(database);
      }
      if (errno) return status_from_errno("%s", message);
      break;
    default: break;
  }
  return status_new(STATUS_UNAVAILABLE, "%s", message);
}

Status *database_check_path(const char *path) {
  const sqlite3_vfs *files = sqlite3_vfs_find(NULL);
  if (!files) return status_out_of_memory();
  size_t most = files->mxPathname - strlen("-journal");
  if (strlen(path) <= most) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT,
                    "its full path is longer than the %zu bytes that SQLite takes; use a folder "
                    "with a shorter one",
                    most);
}

Status *database_run(sqlite3 *database, const char *sql) {
  if (sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK) return NULL;
  return database_error(database);
}

Status *database_prepare(sqlite3 *database, const char *sql, sqlite3_stmt **statement) {
  if (sqlite3_prepare_v2(database, sql, -1, statement, NULL) == SQLITE_OK) return NULL;
  return database_error(database);
}

Status *database_prepare_built(sqlite3 *database, sqlite3_str *sql, sqlite3_stmt **statement) {
  char *text = sqlite3_str_finish(sql);
  Status *status = text ? database_prepare(database, text, statement) : status_out_of_memory();
  sqlite3_free(text);
  return status;
}

Status *database_integer(sqlite3 *database, const char *sql, int64_t *value) {
  sqlite3_stmt *statement = NULL;
  TRY(database_prepare(database, sql, &statement));
  bool has_row = false;
  Status *status = statement_step(statement, &has_row);
  *value = has_row ? sqlite3_column_int64(statement, 0) : 0;
  sqlite3_finalize(statement);
  return status;
}

void database_close(sqlite3 *database) {
  if (!database) return;
  for (sqlite3_stmt *statement; (statement = sqlite3_next_stmt(database, NULL));) {
    sqlite3_finalize(statement);
  }
  sqlite3_close(database);
}

Status *statement_step(sqlite3_stmt *statement, bool *has_row) {
  int result = sqlite3_step(statement);
  *has_row = result == SQLITE_ROW;
  if (*has_row) return NULL;
  Status *status = result == SQLITE_DONE ? NULL : database_error(sqlite3_db_handle(statement));
  sqlite3_reset(statement);
  return status;
}

Status *statement_run(sqlite3_stmt *statement) {
  bool has_row = false;
  return statement_step(statement, &has_row);
}

static Bytes value_blob(sqlite3_value *value) {
  if (sqlite3_value_type(value) == SQLITE_NULL) return NO_BYTES;
  const uint8_t *data = sqlite3_value_blob(value);
  return data ? (Bytes){data, sqlite3_value_bytes(value)} : (Bytes){(const uint8_t *)"", 0};
}

Bytes statement_blob(sqlite3_stmt *statement, int column) {
  return value_blob(sqlite3_column_value(statement, column));
}

void statement_bind_row(sqlite3_stmt *statement, int first, const Table *table, const void *row) {
  for (int i = 0; i < table->column_count; i++) {
    const void *field = (const char *)row + table->columns[i].offset;
    ColumnType type = table->columns[i].type;
    if (type == COLUMN_BLOB) {
      const Bytes *blob = field;
      sqlite3_bind_blob64(statement, first + i, blob->data, blob->size, SQLITE_STATIC);
    } else if (type == COLUMN_TEXT) {
      sqlite3_bind_text(statement, first + i, *(const char *const *)field, -1, SQLITE_STATIC);
    } else if (*(const int64_t *)field == NO_VALUE) {
      sqlite3_bind_null(statement, first + i);
    } else {
      sqlite3_bind_int64(statement, first + i, *(const int64_t *)field);
    }
  }
  sqlite3_bind_int64(statement, first + table->column_count, row_checksum(table, row));
}

bool statement_read_row(sqlite3_stmt *statement, const Table *table, void *row) {
  for (int i = 0; i < table->column_count; i++) {
    void *field = (char *)row + table->columns[i].offset;
    sqlite3_value *value = sqlite3_column_value(statement, i);
    switch (table->columns[i].type) {
      case COLUMN_BLOB: *(Bytes *)field = value_blob(value); break;
      case COLUMN_TEXT: *(const char **)field = (const char *)sqlite3_value_text(value); break;
      case COLUMN_INTEGER:
        *(int64_t *)field =
            sqlite3_value_type(value) == SQLITE_NULL ? NO_VALUE : sqlite3_value_int64(value);
        break;
    }
  }
  return sqlite3_column_int64(statement, table->column_count) == row_checksum(table, row);
}
