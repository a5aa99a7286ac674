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
  size_t block_size;
  size_t added, taken, returned;  // Counts of blocks.
  size_t wanted;                  // The consumer does not wait until it has taken this many.
  size_t bytes;  // With `work`, counts the blocks and the one that is being consumed.
  size_t byte_limit;
  size_t work;
  size_t work_limit;
  bool closed;
} Queue;

// The queue is full while it holds `byte_limit` bytes. Producers that wait also do so while it
// holds records whose work adds up to `work_limit`, which bounds how long one can take to be
// consumed.
void queue_init(Queue *queue, size_t byte_limit, size_t work_limit);
void queue_destroy(Queue *queue);

// Bits that say what happens to a record when the queue is full. With none, it fails as QUEUE_FULL.
typedef unsigned Admission;
enum {
  ADMIT_WAITING = 1,
  ADMIT_YIELDING = 2,  // It leaves the last quarter of the queue to others.
  ADMIT_ALWAYS = 4,    // It goes in regardless, and is not counted.
};
#define QUEUE_FULL STATUS_UNAVAILABLE

// Finds room for a record, aligned to 8 bytes, which the caller fills in and then publishes. Until
// then it holds the queue's lock. `*record` is NULL, and there is nothing to publish, on failure or
// if the queue is closed.
MUST_USE Status *queue_reserve(Queue *queue, size_t size, size_t work, Admission admission,
                               void **record);
void queue_publish(Queue *queue);

// Refuses further records, and wakes all who wait.
void queue_close(Queue *queue);
bool queue_is_closed(Queue *queue);

// Waits until what is queued now has been consumed, or the queue is closed.
void queue_sync(Queue *queue);

// How many calls of queue_consume() it takes to pass on what is queued now.
size_t queue_backlog(Queue *queue);

// Borrows `record`, whose size includes its padding.
typedef Status *RecordConsumer(void *context, Bytes record);

// Waits until a block is full, the queue is closed or clock_now() reaches `deadline`, then passes
// on the oldest block's records, if there are any. Sets `*ended` once none can come any more.
MUST_USE Status *queue_consume(Queue *queue, int64_t deadline, RecordConsumer *consume,
                               void *context, bool *ended);
