// The queue keeps each producer's order, and its bounds.
#include "recorder/queue.h"

#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/thread.h"
#include "tests/support/assertions.h"

TestSuite(queue, .timeout = 120);

enum { PRODUCERS = 3, RECORDS = 200, RECORD_SIZE = 100 << 10, BYTE_LIMIT = 4 << 20 };

typedef struct Traffic {
  Queue queue;
  size_t record_size;
  atomic_int producers;
  atomic_int produced;
  int consumed;
  int most_queued;
  int next[PRODUCERS];
  bool disordered;
} Traffic;

static void *produce(void *argument) {
  Traffic *traffic = argument;
  int producer = traffic->producers++;
  for (int i = 0; i < RECORDS; i++) {
    int *record = NULL;
    status_free(
        queue_reserve(&traffic->queue, traffic->record_size, 1, ADMIT_WAITING, (void **)&record));
    if (!record) break;
    memset(record, 0, traffic->record_size);
    record[0] = producer;
    record[1] = i;
    traffic->produced++;
    queue_publish(&traffic->queue);
  }
  return NULL;
}

static Status *consume(void *context, Bytes record) {
  Traffic *traffic = context;
  const int *words = (const int *)record.data;
  traffic->disordered |= words[1] != traffic->next[words[0]]++;
  int queued = traffic->produced - traffic->consumed++;
  if (queued > traffic->most_queued) traffic->most_queued = queued;
  return NULL;
}

// Returns the most records that were ever queued.
static int run(size_t record_size, size_t byte_limit, size_t work_limit) {
  Traffic traffic = {.record_size = record_size};
  queue_init(&traffic.queue, byte_limit, work_limit);
  pthread_t threads[PRODUCERS];
  for (int i = 0; i < PRODUCERS; i++) {
    ASSERT_OK(thread_start(&threads[i], "producer", produce, &traffic));
  }
  clock_sleep(50 * MILLISECOND);
  bool ended = false;
  while (traffic.consumed < PRODUCERS * RECORDS) {
    ASSERT_OK(queue_consume(&traffic.queue, clock_now() + MILLISECOND, consume, &traffic, &ended));
    cr_assert_not(ended);
  }
  for (int i = 0; i < PRODUCERS; i++) {
    pthread_join(threads[i], NULL);
  }
  queue_destroy(&traffic.queue);
  cr_assert_not(traffic.disordered);
  return traffic.most_queued;
}

Test(queue, holds_no_more_than_its_bytes) {
  cr_assert_leq(run(RECORD_SIZE, BYTE_LIMIT, SIZE_MAX), BYTE_LIMIT / RECORD_SIZE);
}

Test(queue, holds_little_more_than_its_work) {
  // The limit applies between blocks, which hold ten of these records.
  cr_assert_leq(run(RECORD_SIZE, SIZE_MAX, 40), 50);
}

Test(queue, passes_records_that_are_larger_than_its_limit) {
  cr_assert_leq(run(1100 << 10, 1 << 20, SIZE_MAX), 3);
}

Test(queue, closing_releases_a_waiting_producer) {
  Traffic traffic = {.record_size = RECORD_SIZE};
  queue_init(&traffic.queue, BYTE_LIMIT, SIZE_MAX);
  pthread_t thread;
  ASSERT_OK(thread_start(&thread, "producer", produce, &traffic));
  clock_sleep(20 * MILLISECOND);
  queue_close(&traffic.queue);
  pthread_join(thread, NULL);
  for (bool ended = false; !ended;) {
    ASSERT_OK(queue_consume(&traffic.queue, INT64_MAX, consume, &traffic, &ended));
  }
  cr_assert_lt(traffic.produced, RECORDS);
  cr_assert_eq(traffic.consumed, traffic.produced);
  queue_destroy(&traffic.queue);
}
