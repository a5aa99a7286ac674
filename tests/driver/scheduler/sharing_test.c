// What one client cannot pile up in the scheduler, or make another wait for.
#include "driver/scheduler/state.h"
#include "tests/driver/scheduler/counter.h"

TestSuite(sharing, .init = counter_start, .fini = counter_stop, .timeout = 60);

Test(sharing, a_close_does_not_wait_for_the_work_that_it_lets_start) {
  Session *other = session_open(driver);
  other->counter = 100;  // So that the stream can tell the two clients' responses apart.
  session_submit(session, 0, entry_download(other, id_make(other->client_id, 999)));
  int64_t compile = SUBMIT(0, entry_compile, (Bytes){(const uint8_t *)"long", 4}, 1);
  session_close(other);
  sem_post(&long_compile);
  ASSERT_OK(session_status(session, compile));
}

Test(sharing, a_large_request_keeps_its_order) {
  enum { COUNT = 1000 };
  static RequestEntry *entries[2 * COUNT];
  int64_t buffer = buffer_of(0, 0);
  for (int i = 0, next = 0; i < COUNT; i++) {
    entries[next++] = entry_upload(session, buffer, &i, sizeof i);
    entries[next++] = entry_download(session, buffer);
  }
  stream_submit_entries(session->streams[0], entries, COUNT_OF(entries));
  for (int i = 0; i < COUNT; i++) {
    cr_assert_eq(downloaded(entries[2 * i + 1]->operation_id), i);
  }
}

// The real limit would take gigabytes to reach.
Test(sharing, a_client_may_have_only_so_many_handles) {
  ((Scheduler *)driver)->most_handles = 2;
  int64_t kept = buffer_of(0, 7);
  int64_t failed = SUBMIT(0, entry_alloc, 99, SHAPE(TYPE_S32));
  ASSERT_FAILS(STATUS(0, entry_download, buffer_of(0, 1)), STATUS_RESOURCE_EXHAUSTED, "2 handles");
  cr_assert_eq(downloaded(SUBMIT(0, entry_download, kept)), 7);
  Session *other = session_open(driver);
  ASSERT_OK(
      session_status(other, session_submit(other, 0, entry_alloc(other, 0, SHAPE(TYPE_S32)))));
  session_close(other);
  ASSERT_OK(STATUS(0, entry_dealloc, failed));
  cr_assert_eq(downloaded(SUBMIT(0, entry_download, buffer_of(0, 8))), 8);
}

static void count_refusals(void *count, const StreamResponse *response, UNUSED Bytes wire) {
  *(atomic_int *)count += response->entry[0]->status->code == STATUS_RESOURCE_EXHAUSTED;
}

// Sends exchanges for a launch that has yet to come, and then lets them all be answered.
static int count_refused_exchanges(int count) {
  atomic_int refusals = 0;
  Stream *stream = NULL;
  ASSERT_OK(driver_open_stream(driver, (Listener){count_refusals, &refusals}, &stream));
  static int64_t counter = SESSION_MAX_IDS;
  RequestEntry *launch = entry_empty(session);
  const RequestEntry *model = entry_exchange(session, launch->operation_id, NO_BYTES);
  for (int i = 0; i < count; i++) {
    RequestEntry *exchange = arena_copy(test_arena(), model, 1, sizeof *model);
    exchange->operation_id = id_make(session->client_id, ++counter);
    stream_submit_entries(stream, &exchange, 1);
  }
  stream_submit_entries(stream, &launch, 1);
  stream_close(stream);
  return refusals;
}

Test(sharing, a_client_may_have_only_so_many_host_exchanges_waiting) {
  cr_assert_eq(count_refused_exchanges(4096 + 5), 5);
  cr_assert_eq(count_refused_exchanges(5), 0);
}

// Joins as one of two processes, of a job that is to be kept for ever.
static uint32_t join(const char *job, int index) {
  JobProcess process = JOB_PROCESS__INIT;
  process.job = (char *)job;
  process.index = index;
  process.count = 2;
  process.timeout_ms = INT64_MAX;
  OpenRequest request = OPEN_REQUEST__INIT;
  request.join = &process;
  Call call = {METHOD_OPEN, &request.base, .arena = test_arena()};
  ASSERT_OK(driver_call(driver, &call));
  return ((const OpenResponse *)call.response)->client_id;
}

Test(sharing, deserted_jobs_do_not_pile_up) {
  join("alive", 0);
  for (int i = 0; i < 1100; i++) {
    ASSERT_OK(driver_close_client(driver, join(arena_printf(test_arena(), "%d", i), 0)));
  }
  join("alive", 1);
  int count = 0;
  for (const SharedJob *job = ((Scheduler *)driver)->jobs; job; job = job->next) {
    count++;
  }
  cr_assert_eq(count, 1 + 1024);
  cr_assert_str_eq(((Scheduler *)driver)->jobs->name, "alive");
}
