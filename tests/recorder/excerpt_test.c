// Windows and the flight recorder give traces that replay alone.
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "tests/recorder/training.h"

TRACE_SUITE(excerpt);

#define KINDS_OF_PRELUDE \
  "SELECT kind FROM entries WHERE seq <= (SELECT value FROM meta WHERE key = 'prelude_end')"

Test(excerpt, a_window_verifies_alone) {
  Training job = training_start((CaptureOptions){.window = {"jit_axpy", 20, 3}});
  Session *session = job.session;
  ASSERT_OK(STATUS(0, entry_dealloc, upload_noise(session, 1 << 20, 1)));
  training_run(&job, 30);
  upload_noise(session, 1 << 20, 2);
  recording_end(session);
  ASSERT_SQL(KINDS_OF_PRELUDE, "compile alloc transfer_to alloc transfer_to alloc transfer_to");
  ASSERT_SQL("SELECT count(*), count(status) FROM entries", "16|16");
  ASSERT_SQL("SELECT sum(size) < 10000 FROM chunks", "1");
  cr_assert_str_eq(meta(TRACE, "excerpt"), "a window of launches 20 to 22 of jit_axpy");
  cr_assert_str_eq(meta(TRACE, "complete"), "1");
  ReplayResult result = replay_soundly(TRACE);
  cr_assert(result.compared == 3 && result.made_up == 0);
}

Test(excerpt, a_window_without_payloads_starts_with_shapes) {
  Training job = training_start((CaptureOptions){PAYLOADS_HASH, .window = {"jit_axpy", 5, 100}});
  training_run(&job, 8);
  recording_end(job.session);
  ASSERT_SQL("SELECT bytes, length(request_payload) FROM entries WHERE kind = 'transfer_to'",
             "4|8 16|8 16|8");
  ASSERT_SQL("SELECT count(*) FROM chunks", "1");
  ASSERT_SQL("SELECT count(*) FROM entries WHERE kind = 'launch'", "4");
  cr_assert_eq(replay_soundly(TRACE).made_up, 3);
}

Test(excerpt, a_window_keeps_handles_that_failed_or_were_never_written) {
  Training job = training_start((CaptureOptions){.window = {"jit_axpy", 2, 1}});
  Session *session = job.session;
  int64_t huge = SUBMIT(0, entry_alloc, 0, SHAPE(TYPE_U8, INT64_C(1) << 44));
  status_free(session_status(session, huge));
  int64_t blank = SUBMIT(0, entry_alloc, 0, SHAPE(TYPE_U8, 100));
  training_run(&job, 2);
  ASSERT_OK(STATUS(0, entry_dealloc, huge));
  ASSERT_OK(STATUS(0, entry_dealloc, blank));
  recording_end(session);
  ASSERT_SQL("SELECT bytes FROM entries WHERE kind = 'alloc'", "4 16 1 100 16");
  cr_assert_str_eq(meta(TRACE, "dropped_payloads"), "0");
  cr_assert_eq(replay_soundly(TRACE).compared, 1);
}

Test(excerpt, a_window_forgets_what_was_unloaded_and_keeps_views) {
  Training job = training_start((CaptureOptions){.window = {"jit_axpy", 1, 1}});
  Session *session = job.session;
  SUBMIT(0, entry_load, 0, job.program);
  SUBMIT(0, entry_blank, ENTRY_UNLOAD_ALL);
  RequestEntry *view = entry_blank(session, ENTRY_VIEW);
  view->view->size = sizeof training_x;
  int64_t shown = session_submit(session, 0, view);
  ASSERT_OK(STATUS(0, entry_upload, shown, training_x, sizeof training_x));
  training_run(&job, 1);
  ASSERT_OK(STATUS(0, entry_download, shown));
  recording_end(session);
  ASSERT_SQL("SELECT kind FROM entries WHERE kind IN ('load', 'view')", "view");
  cr_assert_eq(replay_soundly(TRACE).compared, 2);
}

enum { LOADER_ENTRIES = 2000 };

typedef struct Loader {
  Session *session;
  RequestEntry *entries[LOADER_ENTRIES];
} Loader;

static void *run_loader(void *argument) {
  Loader *loader = argument;
  for (int i = 0; i < LOADER_ENTRIES; i++) {
    session_response(loader->session, session_submit(loader->session, 0, loader->entries[i]));
  }
  return NULL;
}

Test(excerpt, a_window_opens_and_closes_while_another_thread_works) {
  for (int first = 2; first < 32; first *= 2) {
    Training job = training_start((CaptureOptions){.window = {"jit_axpy", first, 5}});
    Session *session = session_open(job.session->driver);
    Loader loader = {session};
    for (RequestEntry **next = loader.entries; next < loader.entries + LOADER_ENTRIES; next += 4) {
      next[0] = entry_alloc(session, 0, SHAPE(TYPE_S64));
      int64_t buffer = next[0]->operation_id;
      next[1] = entry_upload(session, buffer, &buffer, sizeof buffer);
      next[2] = entry_download(session, buffer);
      next[3] = entry_dealloc(session, buffer);
    }
    pthread_t thread;
    ASSERT_OK(thread_start(&thread, "loader", run_loader, &loader));
    session_response(session, loader.entries[0]->operation_id);
    training_run(&job, 30);
    pthread_join(thread, NULL);
    session_close(session);
    recording_end(job.session);
    ASSERT_SQL("SELECT count(status) FROM entries WHERE kind = 'launch'", "5");
    cr_assert_geq(replay_soundly(TRACE).compared, 5);
  }
}

Test(excerpt, a_window_that_never_opens_says_why) {
  Training job = training_start((CaptureOptions){.window = {"axpy", 2, 1}});
  training_run(&job, 3);
  recording_end(job.session);
  const TraceInfo *info = trace_info(open_sound(TRACE));
  cr_assert(!info->complete && info->row_count[TABLE_ENTRIES] == 0);
  cr_assert(strstr(info->end_reason,
                   "launch 2 of axpy, and there were 0; the most launched was jit_axpy"),
            "%s", info->end_reason);
}

static Session *toy_capture_start(Toy *toy, CaptureOptions capture) {
  Driver *shim = NULL;
  ASSERT_OK(shim_create(toy_open(toy), &(TraceOptions){TRACE, .capture = capture}, &shim));
  return session_open(shim);
}

static ReplayResult replay_on_toy(void) {
  Driver *driver = toy_open(&(Toy){0});
  ReplayOptions options = {.verify = true, .tolerances = tolerances_default()};
  ReplayResult result;
  ASSERT_OK(replay_trace(open_sound(TRACE), driver, &options, &result));
  ASSERT_OK(result.first.difference);
  driver_destroy(driver);
  return result;
}

Test(excerpt, a_window_of_executes_recreates_loads_and_tuples) {
  Toy toy = {.run_time = 5 * MILLISECOND};
  Session *session = toy_capture_start(&toy, (CaptureOptions){.window = {"", 2, 1}});
  int64_t loaded = submit_program(session, "text");
  int64_t input = submit_input(session);
  int64_t doubled = SUBMIT(0, entry_alloc, 0, TOY_SHAPE);
  int64_t tuple = SUBMIT(0, entry_tuple, 0, HANDLES(doubled));
  int64_t first = SUBMIT(0, entry_execute, loaded, HANDLES(input), HANDLES(tuple));
  // On another stream, while the first is still running.
  RequestEntry *second = entry_execute(session, loaded, HANDLES(doubled), HANDLES(input));
  session_submit(session, 1, entry_after(second, HANDLES(first)));
  int64_t download = SUBMIT(1, entry_download, input);
  // This closes the window before its entries are answered.
  ASSERT_OK(STATUS(1, entry_execute, loaded, HANDLES(input), HANDLES(doubled)));
  ASSERT_OK(session_status(session, download));
  recording_end(session);
  ASSERT_SQL(KINDS_OF_PRELUDE, "compile load alloc transfer_to alloc transfer_to alloc_tuple");
  ASSERT_SQL("SELECT count(*), count(status) FROM entries", "9|9");
  cr_assert_eq(replay_on_toy().compared, 1);
}

Test(excerpt, a_window_has_the_host_exchanges_of_its_own_launches) {
  Session *session =
      toy_capture_start(&(Toy){0}, (CaptureOptions){PAYLOADS_HASH, .window = {"", 2, 1}});
  int64_t program = SUBMIT(0, entry_compile, (Bytes){(const uint8_t *)"host", 4}, 1);
  int64_t input = submit_input(session);
  int64_t launches[3];
  for (int i = 0; i < 3; i++) {
    launches[i] = SUBMIT(0, entry_launch, program, HANDLES(input), 1, HANDLES(0));
  }
  for (int i = 0; i < 3; i++) {
    ASSERT_OK(STATUS(1, entry_exchange, launches[i], NO_BYTES));
    ASSERT_OK(STATUS(1, entry_exchange, launches[i], NO_BYTES));
  }
  recording_end(session);
  ASSERT_SQL("SELECT kind, status FROM entries WHERE kind IN ('launch', 'host_exchange')",
             "launch|0 host_exchange|0 host_exchange|0");
  cr_assert_eq(replay_on_toy().unjudged, 0);
}

static void wait_for_dump(const char *path) {
  for (bool complete = false; !complete; clock_sleep(10 * MILLISECOND)) {
    Trace *trace = NULL;
    status_free(trace_open(path, &trace));
    complete = trace && trace_info(trace)->complete;
    trace_close(trace);
  }
}

static int64_t last_launch(const char *path) {
  return strtoll(sql(path, "SELECT max(id) FROM entries WHERE kind = 'launch'"), NULL, 10);
}

Test(excerpt, each_signal_gives_a_new_dump_that_replays) {
  file_write("test.dump-1.trace", (Bytes){(const uint8_t *)"precious", 8});
  Training job = training_start((CaptureOptions){PAYLOADS_NONE, .ring = {16 << 10, SIGUSR2}});
  const char *const paths[] = {"test.dump-2.trace", "test.dump-3.trace", TRACE};
  int64_t launches[3];
  for (int i = 0; i < 3; i++) {
    training_run(&job, 60);
    launches[i] = job.launch;
    if (i == 2) break;
    raise(SIGUSR2);
    wait_for_dump(paths[i]);
  }
  recording_end(job.session);
  cr_assert_str_eq((const char *)file_read("test.dump-1.trace").data, "precious");
  for (int i = 0; i < 3; i++) {
    cr_assert_eq(last_launch(paths[i]), launches[i]);
    cr_assert_str_eq(
        sql(paths[i], "SELECT count(*) BETWEEN 10 AND 50 FROM entries WHERE kind = 'launch'"), "1");
    cr_assert_geq(replay_soundly(paths[i]).made_up, 3);
  }
}

Test(excerpt, a_ring_replays_wherever_it_starts) {
  for (int extra = 0; extra < 8; extra++) {
    Training job =
        training_start((CaptureOptions){PAYLOADS_NONE, .ring = {(4 << 10) + 100 * extra}});
    training_run(&job, 20);
    recording_end(job.session);
    ReplayResult result = replay_soundly(TRACE);
    cr_assert(result.entries < 60 && result.unjudged == 0);
  }
}

Test(excerpt, a_slow_step_gives_a_dump_that_ends_with_it) {
  RingOptions ring = {1 << 20, .slow_factor = 2, .slow_margin = 200 * MILLISECOND};
  Training job = training_start((CaptureOptions){PAYLOADS_NONE, .ring = ring});
  training_run(&job, 40);
  clock_sleep(600 * MILLISECOND);
  training_run(&job, 1);
  int64_t slow = job.launch;
  training_run(&job, 5);
  recording_end(job.session);
  // A busy machine may have stalled an earlier step too.
  const char *path = "test.dump-1.trace";
  for (int number = 2; access(path, F_OK) == 0 && last_launch(path) < slow; number++) {
    path = arena_printf(test_arena(), "test.dump-%d.trace", number);
  }
  cr_assert_eq(last_launch(path), slow);
  cr_assert(strstr(meta(path, "excerpt"), "after a step of"));
  replay_soundly(path);
}
