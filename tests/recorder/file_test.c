// A trace as a file: names, permissions, overwriting, crashes, forks and write faults.
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "recorder/check.h"
#include "recorder/folder.h"
#include "recorder/writer.h"
#include "tests/recorder/training.h"
#include "tests/support/random.h"
#include "tests/support/traces.h"

TRACE_SUITE(file);

// Checks the trace, and returns its number of entries.
static int64_t sound_entries(const char *path, bool complete) {
  Trace *trace = NULL;
  ASSERT_OK(trace_open(path, &trace));
  ASSERT_OK(trace_check(trace, fail_on_damage, NULL));
  cr_assert_eq(trace_info(trace)->complete, complete);
  int64_t entries = trace_info(trace)->row_count[TABLE_ENTRIES];
  trace_close(trace);
  return entries;
}

static size_t count_files(void) {
  glob_t found = {0};
  glob("*", 0, NULL, &found);
  size_t count = found.gl_pathc;
  globfree(&found);
  return count;
}

static Status *create_empty(const char *path, bool overwrite) {
  Writer *writer = NULL;
  Status *status = writer_create(&(TraceOptions){path, overwrite}, &writer);
  writer_destroy(writer);
  return status;
}

static void wait_for_commit(int64_t entries) {
  while (sound_entries(TRACE, false) < entries) {
    clock_sleep(20 * MILLISECOND);
  }
}

Test(file, any_name_makes_one_private_file) {
  static const char *const names[] = {":memory:", "file:a?mode=ro", "a b'\"#%41?.trace", "-\xff\n"};
  umask(0);
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    record_steps(names[i], &(Toy){0}, "text", 1);
    cr_assert_eq(sound_entries(names[i], true), 9);
    struct stat file;
    cr_assert(stat(names[i], &file) == 0 && (file.st_mode & 0777) == 0600);
    cr_assert_eq(count_files(), i + 1);
  }
}

Test(file, a_path_that_is_too_long_for_sqlite_is_named_as_the_cause) {
  const char *folder = arena_printf(test_arena(), "%0250d", 0);
  const char *inner = arena_printf(test_arena(), "%s/%s", folder, folder);
  const char *path = arena_printf(test_arena(), "%s/" TRACE, inner);
  cr_assert(mkdir(folder, 0700) == 0 && mkdir(inner, 0700) == 0);
  ASSERT_FAILS(create_empty(path, false), STATUS_INVALID_ARGUMENT, "full path is longer");
  ASSERT_OK(create_empty(TRACE, false));
  cr_assert_eq(rename(TRACE, path), 0);
  ASSERT_FAILS(trace_open(path, &(Trace *){NULL}), STATUS_INVALID_ARGUMENT, "full path is longer");
}

Test(file, a_reader_keeps_what_it_opened_while_the_recording_goes_on) {
  Session *session = recording_start(TRACE, &(Toy){0});
  int64_t loaded = submit_program(session, "text");
  run_step(session, loaded);
  wait_for_commit(9);
  Trace *early = NULL;
  ASSERT_OK(trace_open(TRACE, &early));
  run_step(session, loaded);
  wait_for_commit(16);
  recording_end(session);
  ASSERT_OK(trace_check(early, fail_on_damage, NULL));
  cr_assert_eq(trace_info(early)->row_count[TABLE_ENTRIES], 9);
  trace_close(early);
  cr_assert_eq(sound_entries(TRACE, true), 16);
}

Test(file, a_reader_waits_for_a_recorder_that_has_no_log_yet) {
  record_steps("later", &(Toy){0}, "text", 1);
  Bytes later = file_read("later");
  ASSERT_OK(create_empty(TRACE, false));
  int file = open(TRACE, O_WRONLY);
  cr_assert_eq(flock(file, LOCK_EX), 0);
  pid_t recorder = fork();
  if (recorder == 0) {
    clock_sleep(100 * MILLISECOND);
    _exit(write(file, later.data, later.size) < 0);
  }
  close(file);
  cr_assert_eq(sound_entries(TRACE, true), 9);
  waitpid(recorder, NULL, 0);
}

Test(file, overwrites_only_on_request) {
  file_write(TRACE, (Bytes){(const uint8_t *)"precious", 8});
  ASSERT_FAILS(create_empty(TRACE, false), STATUS_ALREADY_EXISTS, "--force");
  cr_assert_str_eq((const char *)file_read(TRACE).data, "precious");
  ASSERT_OK(create_empty(TRACE, true));
  cr_assert_eq(sound_entries(TRACE, true), 0);
}

Test(file, refuses_what_it_must_not_replace) {
  cr_assert(mkfifo("pipe", 0600) == 0 && mkdir("folder", 0700) == 0);
  ASSERT_FAILS(create_empty("pipe", true), STATUS_INVALID_ARGUMENT, "not a regular file");
  ASSERT_FAILS(create_empty("folder", true), STATUS_INVALID_ARGUMENT, "not a regular file");
  ASSERT_FAILS(create_empty("absent/a", true), STATUS_NOT_FOUND, "absent/a");
  Session *session = recording_start(TRACE, &(Toy){0});
  ASSERT_FAILS(create_empty(TRACE, true), STATUS_FAILED_PRECONDITION, "another recording");
  recording_end(session);
  cr_assert_eq(count_files(), 3);
}

Test(file, ignores_the_log_of_an_earlier_trace) {
  Session *session = recording_start(TRACE, &(Toy){0});
  run_step(session, submit_program(session, "text"));
  wait_for_commit(9);
  Bytes log = file_read(TRACE "-wal");
  recording_end(session);
  file_write(TRACE "-wal", log);
  ASSERT_OK(create_empty(TRACE, true));
  cr_assert_eq(sound_entries(TRACE, true), 0);
  cr_assert_eq(count_files(), 1);
}

// Permissions do not bind root, so it reads as someone else.
static int64_t entries_read_only(const char *path, bool complete) {
  bool root = geteuid() == 0;
  cr_assert(chmod(path, 0444) == 0 && chmod(".", 0555) == 0 && (!root || seteuid(65534) == 0));
  int64_t entries = sound_entries(path, complete);
  cr_assert((!root || seteuid(0) == 0) && chmod(".", 0700) == 0);
  return entries;
}

Test(file, opens_from_a_read_only_folder) {
  Session *session = recording_start(TRACE, &(Toy){0});
  run_step(session, submit_program(session, "text"));
  wait_for_commit(9);
  file_write("crashed", file_read(TRACE));
  file_write("crashed-wal", file_read(TRACE "-wal"));
  cr_assert_eq(chmod("crashed-wal", 0444), 0);
  recording_end(session);
  cr_assert_eq(entries_read_only(TRACE, true), 9);
  cr_assert_eq(entries_read_only("crashed", false), 9);
}

Test(file, a_forked_child_leaves_the_trace_alone) {
  Writer *writer = NULL;
  ASSERT_OK(writer_create(&(TraceOptions){TRACE}, &writer));
  writer_open_stream(writer, clock_now());
  pid_t child = fork();
  if (child == 0) {
    writer_open_stream(writer, clock_now());
    Status *status = writer_finish(writer);
    writer_destroy(writer);
    _exit(status != NULL);
  }
  int status = -1;
  cr_assert(waitpid(child, &status, 0) == child && status == 0);
  sound_entries(TRACE, false);
  writer_close_stream(writer, 0, clock_now());
  writer_destroy(writer);
  sound_entries(TRACE, true);
  ASSERT_SQL("SELECT method FROM calls", "OpenStream CloseStream");
}

Test(file, a_write_fault_stops_the_recording_and_not_the_driver) {
  enum { SIZE = 1 << 20 };
  Session *session = recording_start(TRACE, &(Toy){0});
  int64_t loaded = submit_program(session, "text");
  wait_for_commit(2);
  cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){SIZE / 2, RLIM_INFINITY}), 0);
  uint64_t *words = ARENA_ARRAY(test_arena(), uint64_t, SIZE / 8);
  Random random = {1};
  for (size_t i = 0; i < SIZE / 8; i++) {
    words[i] = random_bits(&random);
  }
  int64_t buffer = SUBMIT(0, entry_alloc, 0, SHAPE(TYPE_U8, SIZE));
  ASSERT_OK(STATUS(0, entry_upload, buffer, words, SIZE));
  Status *fault = shim_finish(session->driver);
  cr_assert(strstr(status_message(fault), TRACE), "%s", status_message(fault));
  status_free(fault);
  run_step(session, loaded);
  session_close(session);
  driver_destroy(session->driver);
  cr_assert_leq(sound_entries(TRACE, false), 3);
  ASSERT_SQL("SELECT value LIKE '%too large%' FROM meta WHERE key = 'end_reason'", "1");
}

Test(file, a_folder_stands_for_its_traces) {
  TracePaths traces;
  ASSERT_FAILS(trace_paths(test_arena(), ".", &traces), STATUS_NOT_FOUND, "no traces");
  ASSERT_OK(create_empty("run.trace.10", false));
  ASSERT_OK(create_empty("run.trace.9", false));
  file_write("notes.txt", (Bytes){(const uint8_t *)"notes", 5});
  file_write("broken.trace", NO_BYTES);
  ASSERT_OK(trace_paths(test_arena(), "./", &traces));
  cr_assert_eq(traces.count, 3);
  cr_assert_str_eq(traces.paths[0], "./broken.trace");
  cr_assert_str_eq(traces.paths[1], "./run.trace.9");
  cr_assert_str_eq(traces.paths[2], "./run.trace.10");
}
