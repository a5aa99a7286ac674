// An endless loop, and a client that queues work behind one without end.
#include "tests/api/client.h"
#include "tests/support/traces.h"

// As docs/limits.md states it.
enum { MOST_QUEUED = 262144 };

static tpurr_buffer number;
static tpurr_event *loop;

static void end_test(void) {
  tpurr_event_free(loop);
  stop();
}

TestSuite(limits, .timeout = 200, .fini = end_test);

static void start_endless_loop(const char *uri) {
  Bytes code = file_read(source_path("tests/simulator/program/modules/endless.hlo"));
  tpurr_program program;
  tpurr_loaded_program loaded;
  tpurr_buffer result;
  OK(tpurr_open(uri, &tpu));
  OK(tpurr_compile(tpu, TPURR_HLO_MODULE, code.data, code.size, 1, NO_WAIT, &program, NULL));
  OK(tpurr_load(tpu, 0, program, NO_WAIT, &loaded, NULL));
  OK(tpurr_allocate(tpu, 0, sizeof(int32_t), NO_WAIT, &number, NULL));
  OK(tpurr_allocate(tpu, 0, sizeof(int32_t), NO_WAIT, &result, NULL));
  OK(tpurr_execute(tpu, loaded, &number, 1, result, NULL, 0, NO_WAIT, &loop));
}

static void assert_still_works(void) {
  int32_t sent = 7;
  int32_t received = 0;
  OK(download(upload(0, &sent, sizeof sent), &received, sizeof received));
  cr_assert_eq(received, sent);
}

static void time_out(const char *uri) {
  start_endless_loop(uri);
  FAILS(tpurr_event_wait(loop), STATUS_DEADLINE_EXCEEDED, "more than timeout=0.02 seconds");
  assert_still_works();
}

Test(limits, a_timeout_ends_a_loop) {
  time_out("sim://v5e-1?timeout=0.02");
}

Test(limits, a_timeout_ends_a_loop_on_the_callers_thread) {
  time_out("sim://v5e-1?timeout=0.02&executor=sync");
}

Test(limits, closing_ends_a_loop_long_before_its_timeout) {
  start_endless_loop("sim://v5e-1?timeout=100000");
  OK(tpurr_close(tpu));
  tpu = NULL;
  FAILS(tpurr_event_wait(loop), STATUS_CANCELLED, "cancelled");
}

// ThreadSanitizer would need several gigabytes.
Test(limits, a_full_queue_refuses_all_but_frees, .disabled = UNDER_THREAD_SANITIZER) {
  start_endless_loop("sim://v5e-1");
  int queued = 1;
  tpurr_error *refusal = NULL;
  while (queued <= MOST_QUEUED && !(refusal = tpurr_compact(tpu, 0, NO_WAIT, NULL))) {
    queued++;
  }
  cr_assert_eq(queued, MOST_QUEUED);
  FAILS(refusal, STATUS_RESOURCE_EXHAUSTED, "wait for some of them");
  OK(tpurr_free(tpu, number, NO_WAIT, NULL));
  OK(tpurr_reset(tpu));
  assert_still_works();
}
