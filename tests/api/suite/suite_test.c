// Scopes below one client, on the simulator and on their own traces.
#include "api/suite/suite.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/traces.h"

TRACE_SUITE(suite);

static const float two = 2;
static const float ramp[4] = {1, 2, 3, 4};

#define UNTIL_DONE(call)                                            \
  do {                                                              \
    SuiteResult result_;                                            \
    while ((result_ = (call)) == SUITE_BUSY) {                      \
    }                                                               \
    cr_assert_eq(result_, SUITE_DONE, "%s", tpurr_suite_failure()); \
  } while (0)

static Session *start(void) {
  setenv("TPURR_ON", "sim://v5e-1", true);
  UNTIL_DONE(tpurr_suite_start(NULL));
  Driver *driver;
  ASSERT_OK(suite_process_driver("", &driver));
  return session_open(driver);
}

static SuiteCounts counts(void) {
  SuiteCounts counts;
  tpurr_suite_count(&counts);
  return counts;
}

static int64_t compile_axpy(Session *session) {
  const char *path = source_path("examples/axpy.mlirbc");
  RequestEntry *entry = entry_compile(session, file_read(path), 1);
  entry->compile->has_format = entry->compile->has_describe = entry->compile->describe = true;
  entry->compile->format = PROGRAM_FORMAT__MLIR;
  ASSERT_OK(session_status(session, session_submit(session, 1, entry)));
  return entry->operation_id;
}

static int64_t upload(Session *session, Shape shape, const float *values) {
  int64_t buffer = SUBMIT(0, entry_alloc, 0, shape);
  SUBMIT(0, entry_upload, buffer, values, shape_bytes(shape));
  return buffer;
}

// Returns the handle of 2 * x + ramp.
static int64_t run_axpy(Session *session, int64_t program, int64_t x) {
  int64_t a = upload(session, SHAPE(TYPE_F32), &two);
  int64_t y = upload(session, SHAPE(TYPE_F32, 4), ramp);
  return 1 + SUBMIT(0, entry_launch, program, HANDLES(a, x, y), 2, HANDLES(0));
}

static void assert_multiple_of_ramp(Session *session, int64_t buffer, float factor) {
  int64_t download = SUBMIT(0, entry_download, buffer);
  ASSERT_OK(session_status(session, download));
  float values[4];
  memcpy(values, session_response(session, download)->transfer_from->data.data, sizeof values);
  for (int i = 0; i < 4; i++) {
    cr_assert_eq(values[i], factor * ramp[i]);
  }
}

static int64_t bytes_in_use(Session *session) {
  return session_response(session, SUBMIT(0, entry_memory_stats, 0))->memory_stats->bytes_in_use;
}

Test(suite, a_trace_has_what_its_scope_used_of_others) {
  Session *session = start();
  int64_t program = compile_axpy(session);
  UNTIL_DONE(tpurr_suite_enter(NULL, "fixture.trace", true));
  int64_t shared = run_axpy(session, program, upload(session, SHAPE(TYPE_F32, 4), ramp));
  UNTIL_DONE(tpurr_suite_leave());

  UNTIL_DONE(tpurr_suite_enter(NULL, TRACE, false));
  assert_multiple_of_ramp(session, shared, 3);
  cr_assert_neq(access(TRACE, F_OK), 0, "reading another scope's array opened the trace");
  assert_multiple_of_ramp(session, run_axpy(session, program, shared), 7);
  UNTIL_DONE(tpurr_suite_leave());

  UNTIL_DONE(tpurr_suite_enter("trace://" TRACE, NULL, false));
  const float tripled[4] = {3, 6, 9, 12};
  int64_t again = upload(session, SHAPE(TYPE_F32, 4), tripled);
  int64_t result = run_axpy(session, compile_axpy(session), again);
  assert_multiple_of_ramp(session, result, 7);
  int64_t missing = run_axpy(session, program, result);
  UNTIL_DONE(tpurr_suite_leave());

  ASSERT_FAILS(STATUS(0, entry_download, run_axpy(session, program, missing)), STATUS_NOT_FOUND,
               "not in the trace");
  cr_assert_eq(counts().misses, 1);
  cr_assert_eq(counts().borrowed, 0);
  assert_multiple_of_ramp(session, run_axpy(session, program, result), 15);
  cr_assert_eq(counts().borrowed, 1);
  session_close(session);
}

Test(suite, an_array_is_freed_in_the_scope_that_has_it) {
  Session *session = start();
  int64_t buffer = upload(session, SHAPE(TYPE_F32, 4), ramp);
  cr_assert_gt(bytes_in_use(session), 0);
  UNTIL_DONE(tpurr_suite_enter(NULL, TRACE, false));
  ASSERT_OK(STATUS(0, entry_free, HANDLES(buffer)));
  UNTIL_DONE(tpurr_suite_leave());
  cr_assert_eq(bytes_in_use(session), 0);
  cr_assert_neq(access(TRACE, F_OK), 0);
  session_close(session);
}

Test(suite, a_client_may_close_within_a_scope) {
  Session *session = start();
  Driver *driver = session->driver;
  int64_t buffer = upload(session, SHAPE(TYPE_F32, 4), ramp);
  UNTIL_DONE(tpurr_suite_enter(NULL, TRACE, false));
  run_axpy(session, compile_axpy(session), buffer);
  session_close(session);
  UNTIL_DONE(tpurr_suite_leave());
  session = session_open(driver);
  cr_assert_eq(bytes_in_use(session), 0);
  session_close(session);
}

Test(suite, a_back_end_that_cannot_open_fails_only_its_scope) {
  Session *session = start();
  UNTIL_DONE(tpurr_suite_enter("trace://absent.trace", NULL, false));
  int64_t buffer = upload(session, SHAPE(TYPE_F32, 4), ramp);
  UNTIL_DONE(tpurr_suite_leave());
  ASSERT_FAILS(STATUS(0, entry_download, buffer), STATUS_NOT_FOUND, "absent.trace");
  assert_multiple_of_ramp(session, upload(session, SHAPE(TYPE_F32, 4), ramp), 1);
  cr_assert_eq(tpurr_suite_leave(), SUITE_FAILED);
  session_close(session);
}

Test(suite, it_cannot_start_once_the_device_is_open) {
  Driver *driver;
  ASSERT_OK(suite_process_driver("sim://v5e-1", &driver));
  cr_assert_eq(tpurr_suite_start(NULL), SUITE_FAILED);
  cr_assert(strstr(tpurr_suite_failure(), "before pytest started"));
  driver_destroy(driver);
}
