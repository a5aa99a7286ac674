// Temporary folders, toy recordings and plain SQLite.
#include "tests/support/traces.h"

#include <ftw.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[] = P_tmpdir "/tpurr-test-XXXXXX";

void folder_enter(void) {
  cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static int remove_file(const char *path, UNUSED const struct stat *file, UNUSED int type,
                       UNUSED struct FTW *walk) {
  return remove(path);
}

void folder_remove(void) {
  nftw(folder, remove_file, 4, FTW_DEPTH | FTW_PHYS);
}

Session *recording_start(const char *path, Toy *toy) {
  Driver *shim = NULL;
  ASSERT_OK(shim_create(toy_open(toy), &(TraceOptions){path, .back_end = "toy://"}, &shim));
  return session_open(shim);
}

void recording_end(Session *session) {
  session_close(session);
  ASSERT_OK(shim_finish(session->driver));
  driver_destroy(session->driver);
}

const float toy_input[TOY_ELEMENTS] = {1, 2, 3, 4, 5, 6};

int64_t submit_program(Session *session, const char *text) {
  int64_t compiled = SUBMIT(0, entry_compile, (Bytes){(const uint8_t *)text, strlen(text)}, 1);
  return SUBMIT(0, entry_load, 0, compiled);
}

int64_t submit_input(Session *session) {
  int64_t input = SUBMIT(0, entry_alloc, 0, TOY_SHAPE);
  SUBMIT(0, entry_upload, input, toy_input, sizeof toy_input);
  return input;
}

int64_t run_step(Session *session, int64_t loaded) {
  int64_t input = submit_input(session);
  int64_t output = SUBMIT(0, entry_alloc, 0, TOY_SHAPE);
  ASSERT_OK(STATUS(0, entry_execute, loaded, HANDLES(input), HANDLES(output)));
  int64_t download = SUBMIT(0, entry_download, output);
  ASSERT_OK(session_status(session, download));
  SUBMIT(0, entry_dealloc, input);
  ASSERT_OK(STATUS(0, entry_dealloc, output));
  return download;
}

void record_steps(const char *path, Toy *toy, const char *text, int steps) {
  Session *session = recording_start(path, toy);
  int64_t loaded = submit_program(session, text);
  for (int i = 0; i < steps; i++) {
    run_step(session, loaded);
  }
  recording_end(session);
}

static int append_row(void *context, int count, char **values, UNUSED char **names) {
  const char **rows = context;
  for (int i = 0; i < count; i++) {
    const char *separator = i ? "|" : **rows ? " " : "";
    *rows = arena_printf(test_arena(), "%s%s%s", *rows, separator, values[i] ? values[i] : "-");
  }
  return 0;
}

const char *sql(const char *path, const char *statements) {
  sqlite3 *database = NULL;
  const char *rows = "";
  cr_assert_eq(sqlite3_open(path, &database), SQLITE_OK);
  sqlite3_busy_timeout(database, 10000);
  int result = sqlite3_exec(database, statements, append_row, &rows, NULL);
  cr_assert_eq(result, SQLITE_OK, "%s: %s", statements, sqlite3_errmsg(database));
  sqlite3_close(database);
  return rows;
}

const char *source_path(const char *name) {
  const char *root = getenv("TPURR_SOURCE");
  cr_assert(root, "set TPURR_SOURCE to the top of the repository");
  return arena_printf(test_arena(), "%s/%s", root, name);
}

Bytes file_read(const char *path) {
  struct stat file = {0};
  FILE *stream = fopen(path, "rb");
  cr_assert(stream && stat(path, &file) == 0, "cannot read %s", path);
  uint8_t *data = arena_alloc(test_arena(), file.st_size + 1, 1);
  Bytes contents = {data, fread(data, 1, file.st_size, stream)};
  fclose(stream);
  return contents;
}

void file_write(const char *path, Bytes contents) {
  FILE *stream = fopen(path, "wb");
  cr_assert(stream, "cannot write %s", path);
  if (contents.size) cr_assert_eq(fwrite(contents.data, 1, contents.size, stream), contents.size);
  fclose(stream);
}
