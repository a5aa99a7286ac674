// Waits that cannot end.
#include "tests/driver/scheduler/counter.h"

TestSuite(watchdog, .init = counter_start_impatient, .fini = counter_stop, .timeout = 60);

Test(watchdog, an_id_that_never_comes_is_named_and_the_stream_goes_on) {
  int64_t skipped = entry_empty(session)->operation_id;
  int64_t buffer = buffer_of(0, 8);
  int64_t dependant = download_after(1, buffer, download_after(0, buffer, skipped));
  ASSERT_FAILS(STATUS(2, entry_download, buffer + 999), STATUS_NOT_FOUND, "unknown handle");
  ASSERT_FAILS(session_status(session, dependant), STATUS_NOT_FOUND,
               "no entry with that id has arrived");
  cr_assert_eq(downloaded(SUBMIT(0, entry_download, buffer)), 8);
}

// The client is not quiet while its launch runs, however long the cycle takes to submit.
Test(watchdog, a_cycle_is_broken) {
  int64_t program = SUBMIT(2, entry_compile, NO_BYTES, 1);
  int64_t launch = SUBMIT(0, entry_launch, program, HANDLES(buffer_of(0, 1)), 1, NULL);
  SUBMIT(0, entry_exchange, launch, NO_BYTES);
  RequestEntry *first = entry_memory_stats(session, 0);
  RequestEntry *second = entry_after(entry_memory_stats(session, 0), HANDLES(first->operation_id));
  session_submit(session, 1, second);
  session_submit(session, 2, entry_after(first, HANDLES(second->operation_id)));
  SUBMIT(0, entry_exchange, launch, NO_BYTES);
  ASSERT_FAILS(session_status(session, second->operation_id), STATUS_ABORTED,
               "cannot start before");
}

Test(watchdog, a_replica_that_never_joins_is_named) {
  int64_t lonely = submit_replica(3, SUBMIT(0, entry_compile, NO_BYTES, 2), buffer_of(3, 1));
  ASSERT_FAILS(session_status(session, lonely), STATUS_DEADLINE_EXCEEDED,
               "replica 1 of 2, on core 1");
}

Test(watchdog, a_long_compile_behind_a_failed_wait_does_not_hold_it) {
  Session *other = session_open(driver);
  RequestEntry *batch[] = {entry_download(other, id_make(other->client_id, 999)),
                           entry_compile(other, (Bytes){(const uint8_t *)"long", 4}, 1)};
  stream_submit_entries(other->streams[0], batch, COUNT_OF(batch));
  ASSERT_FAILS(session_status(other, batch[0]->operation_id), STATUS_NOT_FOUND, "unknown handle");
  ASSERT_FAILS(STATUS(0, entry_download, id_make(session->client_id, 999)), STATUS_NOT_FOUND,
               "unknown handle");
  sem_post(&long_compile);
  session_close(other);
}
