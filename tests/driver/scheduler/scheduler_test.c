// Ordering, handles and failures.
#include "tests/driver/scheduler/counter.h"
#include "tests/support/random.h"

TestSuite(scheduler, .init = counter_start, .fini = counter_stop, .timeout = 60);

Test(scheduler, a_copy_waits_for_a_target_that_has_not_arrived) {
  int64_t source = buffer_of(0, 7);
  RequestEntry *target = entry_alloc(session, 1, SHAPE(TYPE_S32));
  int64_t copy = SUBMIT(0, entry_copy, source, target->operation_id);
  int64_t behind = SUBMIT(0, entry_dealloc, source);
  cr_assert(!session_has_answer(session, copy) && !session_has_answer(session, behind));
  session_submit(session, 1, target);
  cr_assert_eq(downloaded(download_after(1, target->operation_id, copy)), 7);
  ASSERT_OK(session_status(session, behind));
}

Test(scheduler, a_failed_write_spoils_its_buffer_until_the_next) {
  int64_t spoiled = buffer_of(0, 1);
  int64_t other = buffer_of(0, 2);
  int64_t failed = SUBMIT(0, entry_upload, spoiled, NULL, 0);
  ASSERT_FAILS(session_status(session, failed), STATUS_DATA_LOSS, "transfer_to: empty upload");
  cr_assert_eq(downloaded(SUBMIT(0, entry_download, other)), 2);
  ASSERT_FAILS(STATUS(0, entry_copy, spoiled, other), STATUS_DATA_LOSS, "empty upload");
  const char *expected = arena_printf(
      test_arena(), "depends on entry %ld, which failed: transfer_to: empty upload", failed);
  int64_t download = SUBMIT(0, entry_download, other);
  cr_assert_str_eq(session_response(session, download)->status->message, expected);
  SUBMIT(0, entry_upload, spoiled, &(int){3}, sizeof(int));
  cr_assert_eq(downloaded(SUBMIT(0, entry_download, spoiled)), 3);

  // A free fails with what it waited for, but still frees.
  RequestEntry *dealloc = entry_after(entry_dealloc(session, other), HANDLES(failed));
  ASSERT_FAILS(session_status(session, session_submit(session, 1, dealloc)), STATUS_DATA_LOSS,
               expected);
  cr_assert_eq(live_values, 1);
}

Test(scheduler, a_failure_is_remembered_after_its_text_is_gone) {
  int64_t buffer = buffer_of(0, 1);
  int64_t failed = SUBMIT(0, entry_upload, buffer, NULL, 0);
  for (int i = 0; i < 200; i++) {
    SUBMIT(0, entry_upload, buffer, NULL, 0);
  }
  ASSERT_FAILS(session_status(session, download_after(0, buffer_of(0, 1), failed)),
               STATUS_FAILED_PRECONDITION, "which failed");
}

Test(scheduler, bad_entries_name_their_cause) {
  int64_t buffer = buffer_of(0, 1);
  int64_t program = SUBMIT(0, entry_compile, NO_BYTES, 1);
  int64_t loaded = SUBMIT(0, entry_load, 1, program);
  int64_t nowhere = SUBMIT(0, entry_alloc, 4, SHAPE(TYPE_S32));
  ASSERT_FAILS(STATUS(0, entry_download, nowhere), STATUS_NOT_FOUND, "there is no core 4");
  ASSERT_OK(STATUS(0, entry_dealloc, nowhere));
  ASSERT_FAILS(STATUS(0, entry_download, 12345), STATUS_NOT_FOUND, "unknown handle 12345");
  ASSERT_FAILS(STATUS(0, entry_download, program), STATUS_INVALID_ARGUMENT,
               "is a compiled program, not a buffer");
  ASSERT_FAILS(STATUS(0, entry_execute, loaded, HANDLES(buffer), HANDLES(buffer)),
               STATUS_INVALID_ARGUMENT, "is on core 0, not on core 1");
  ASSERT_OK(STATUS(0, entry_dealloc, buffer));
  ASSERT_FAILS(STATUS(0, entry_dealloc, buffer), STATUS_NOT_FOUND, "has been freed");

  RequestEntry *malformed = entry_empty(session);
  malformed->malformed = "it lacks its data";
  session_submit(session, 0, malformed);
  ASSERT_FAILS(STATUS(0, entry_download, malformed->operation_id), STATUS_INVALID_ARGUMENT,
               "malformed entry: it lacks its data");
  RequestEntry *twice = entry_memory_stats(session, 0);
  session_submit(session, 0, twice);
  ASSERT_FAILS(session_status(session, session_submit(session, 0, twice)), STATUS_ALREADY_EXISTS,
               "used before");
}

Test(scheduler, a_tuple_neither_frees_nor_keeps_its_leaves) {
  int64_t program = SUBMIT(0, entry_compile, NO_BYTES, 1);
  int64_t loaded = SUBMIT(0, entry_load, 0, program);
  int64_t input = buffer_of(0, 4);
  int64_t output = buffer_of(0, 0);
  int64_t inner = SUBMIT(0, entry_tuple, 0, HANDLES(input));
  int64_t inputs = SUBMIT(0, entry_tuple, 0, HANDLES(inner));
  int64_t outputs = SUBMIT(0, entry_tuple, 0, HANDLES(output));
  SUBMIT(0, entry_execute, loaded, HANDLES(inputs), HANDLES(outputs));
  SUBMIT(0, entry_dealloc, outputs);
  cr_assert_eq(downloaded(SUBMIT(0, entry_download, output)), 40);
  SUBMIT(0, entry_dealloc, input);
  ASSERT_FAILS(STATUS(0, entry_execute, loaded, HANDLES(inputs), HANDLES(output)), STATUS_NOT_FOUND,
               "freed");
}

Test(scheduler, replicas_run_together_in_each_cores_order) {
  int64_t program = SUBMIT(0, entry_compile, NO_BYTES, 2);
  int64_t first = buffer_of(3, 1);
  int64_t second = buffer_of(1, 2);
  int64_t early = submit_replica(1, program, second);
  submit_replica(1, program, second);
  cr_assert(!session_has_answer(session, early));
  submit_replica(3, program, first);
  submit_replica(3, program, first);
  cr_assert_eq(downloaded(SUBMIT(3, entry_download, first)), 610);
  cr_assert_eq(downloaded(SUBMIT(1, entry_download, second)), 611);
  ASSERT_FAILS(session_status(session, submit_replica(2, program, buffer_of(2, 0))),
               STATUS_INVALID_ARGUMENT, "core 2 is not in the device assignment");
}

Test(scheduler, one_failed_replica_fails_them_all) {
  int64_t program = SUBMIT(0, entry_compile, NO_BYTES, 2);
  int64_t spoiled = buffer_of(1, 2);
  SUBMIT(1, entry_upload, spoiled, NULL, 0);
  int64_t sound = submit_replica(3, program, buffer_of(3, 1));
  submit_replica(1, program, spoiled);
  ASSERT_FAILS(session_status(session, sound), STATUS_DATA_LOSS, "empty upload");
}

Test(scheduler, a_launch_talks_to_the_host_and_consumes_its_donation) {
  int64_t program = SUBMIT(0, entry_compile, NO_BYTES, 1);
  int64_t input = buffer_of(0, 5);
  int64_t launch = SUBMIT(0, entry_launch, program, HANDLES(input), 2, HANDLES(input));
  int64_t download = SUBMIT(0, entry_download, launch + 1);
  int64_t first = SUBMIT(0, entry_exchange, launch, NO_BYTES);
  cr_assert_eq(session_response(session, first)->host_exchange->channel_id, 5);
  const int reply = 6;
  int64_t last =
      SUBMIT(0, entry_exchange, launch, ((Bytes){(const uint8_t *)&reply, sizeof reply}));
  cr_assert_null(session_response(session, last)->host_exchange);
  cr_assert_eq(downloaded(download), 6);
  ASSERT_FAILS(STATUS(0, entry_download, input), STATUS_NOT_FOUND, "freed");

  launch = SUBMIT(0, entry_launch, program, HANDLES(launch + 2), 1, NULL);
  SUBMIT(0, entry_exchange, launch, NO_BYTES);
  SUBMIT(0, entry_exchange, launch, NO_BYTES);
  ASSERT_FAILS(STATUS(0, entry_download, launch + 1), STATUS_INVALID_ARGUMENT, "sent 0 bytes");
}

Test(scheduler, closing_cancels_what_waits_and_spares_other_clients) {
  Session *other = session_open(driver);
  int64_t others = session_submit(other, 0, entry_alloc(other, 0, SHAPE(TYPE_S32)));
  ASSERT_FAILS(STATUS(0, entry_download, others), STATUS_NOT_FOUND, "unknown handle");
  int64_t buffer = buffer_of(0, 1);
  int64_t program = SUBMIT(0, entry_compile, NO_BYTES, 2);
  int64_t waiting[4];
  waiting[0] = SUBMIT(0, entry_launch, program, HANDLES(buffer), 1, NULL);
  waiting[1] = SUBMIT(0, entry_download, buffer);
  waiting[2] = submit_replica(1, program, buffer_of(1, 1));
  waiting[3] = SUBMIT(2, entry_download, buffer + 1000);
  ASSERT_OK(driver_close_client(driver, session->client_id));
  for (size_t i = 0; i < COUNT_OF(waiting); i++) {
    ASSERT_FAILS(session_status(session, waiting[i]), STATUS_CANCELLED, "closed");
  }
  ASSERT_FAILS(STATUS(0, entry_download, buffer), STATUS_CANCELLED, "is closed");
  ASSERT_OK(STATUS(0, entry_dealloc, buffer));
  cr_assert_eq(live_values, 1);
  ASSERT_OK(driver_reset(driver));
  cr_assert_eq(live_values, 0);
  session_close(other);
}

// A number is handed from buffer to buffer across streams that are fed in a random order.
Test(scheduler, dependencies_hold_under_any_arrival_order) {
  enum { HOPS = 600 };
  asynchronous = true;
  Random random = {4};
  static RequestEntry *queues[SESSION_STREAMS][2 * HOPS];
  int lengths[SESSION_STREAMS] = {0};
  int64_t buffer = buffer_of(0, 42);
  int64_t written = buffer + 1;
  for (int hop = 0; hop < HOPS; hop++) {
    RequestEntry *entries[2] = {entry_alloc(session, 0, SHAPE(TYPE_S32))};
    entries[1] =
        entry_after(entry_copy(session, buffer, entries[0]->operation_id), HANDLES(written));
    buffer = entries[0]->operation_id;
    written = entries[1]->operation_id;
    for (int i = 0; i < 2; i++) {
      int64_t stream = random_between(&random, 0, SESSION_STREAMS - 1);
      queues[stream][lengths[stream]++] = entries[i];
    }
  }
  int sent[SESSION_STREAMS] = {0};
  for (int left = 2 * HOPS; left > 0;) {
    int stream = (int)random_between(&random, 0, SESSION_STREAMS - 1);
    for (int64_t n = random_between(&random, 1, 50); n > 0 && sent[stream] < lengths[stream];
         n--, left--) {
      session_submit(session, stream, queues[stream][sent[stream]++]);
    }
  }
  cr_assert_eq(downloaded(download_after(0, buffer, written)), 42);
}
