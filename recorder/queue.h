// A bounded queue of records, from any number of threads to one.
//
// Producers write straight into the queue's memory. They wake the consumer only when a block fills
// up, so the usual record costs no system call.
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/bytes.h"
#include "base/status.h"

// The fields are private.
typedef struct Queue {
  pthread_mutex_t mutex;
  pthread_cond_t has_room;
  pthread_cond_t has_block;
  struct QueueBlock *blocks;  // Oldest first. Producers fill the last.
  struct QueueBlock *spares;
  size_t spare_count;
  size_t bytes;  // With `work`, counts the blocks and the one that is being consumed.
  size_t byte_limit;
  size_t work;
  size_t work_limit;
  bool closed;
} Queue;

// Producers wait while the queue holds `byte_limit` bytes, or records whose work adds up to
// `work_limit`. The second bounds how long a record can take to be consumed.
void queue_init(Queue *queue, size_t byte_limit, size_t work_limit);
void queue_destroy(Queue *queue);

// Finds room for a record, aligned to 8 bytes, which the caller fills in and then publishes. Until
// then it holds the queue's lock. `*record` is NULL, and there is nothing to publish, on failure or
// if the queue is closed.
MUST_USE Status *queue_reserve(Queue *queue, size_t size, size_t work, void **record);
void queue_publish(Queue *queue);

// Refuses further records, and wakes all who wait.
void queue_close(Queue *queue);

typedef Status *RecordConsumer(void *context, const void *record);

// Waits until a block is full, the queue is closed or clock_now() reaches `deadline`, then passes
// on the oldest block's records, if there are any. Sets `*ended` once none can come any more.
MUST_USE Status *queue_consume(Queue *queue, int64_t deadline, RecordConsumer *consume,
                               void *context, bool *ended);
