// Makes, edits and inspects trace files, in a temporary folder that is the test's current one.
#pragma once

#include "recorder/shim.h"
#include "tests/support/assertions.h"
#include "tests/support/builder.h"
#include "tests/support/session.h"
#include "tests/support/toy.h"

#define TRACE "test.trace"

// Declares a suite whose tests each have a folder of their own.
#define TRACE_SUITE(name) \
  TestSuite(name, .init = folder_enter, .fini = folder_remove, .timeout = 120)
void folder_enter(void);
void folder_remove(void);

// A session that records a toy into `path`, and the end of all three.
Session *recording_start(const char *path, Toy *toy);
void recording_end(Session *session);

extern const float toy_input[TOY_ELEMENTS];

// Each submits entries on stream 0. The first returns a program that is loaded on core 0, and the
// second a buffer that holds toy_input.
int64_t submit_program(Session *session, const char *text);
int64_t submit_input(Session *session);

// Runs a program on toy_input as the legacy client does, and waits. Returns the download's id.
int64_t run_step(Session *session, int64_t loaded);

// Records `steps` steps of the program `text`.
void record_steps(const char *path, Toy *toy, const char *text, int steps);

// Runs statements with SQLite itself. Returns their rows as "a|b c|d", in test_arena().
const char *sql(const char *path, const char *statements);

#define ASSERT_SQL(statements, rows)                             \
  do {                                                           \
    const char *rows_ = sql(TRACE, statements);                  \
    cr_assert_str_eq(rows_, rows, "the rows are \"%s\"", rows_); \
  } while (0)

// The full path of a file in the repository, in test_arena().
const char *source_path(const char *name);

// A file's contents, with a terminator after them, in test_arena().
Bytes file_read(const char *path);
void file_write(const char *path, Bytes contents);
