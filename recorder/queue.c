// A list of blocks of records, under one lock.
#include "recorder/queue.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/arithmetic.h"
#include "base/clock.h"

// A block holds four full chunks with their headers, unless the queue is small. A larger record
// gets a block of its own size.
enum { BLOCK_SIZE = (1 << 20) + 1024, LEAST_BLOCKS = 8, MAX_SPARES = 8 };

// Each record follows a size_t that says how far the next one is.
typedef struct QueueBlock {
  struct QueueBlock *prev, *next;
  size_t capacity;
  size_t charge;  // What it adds to the queue's bytes.
  size_t used;
  size_t work;
  uint8_t data[];
} QueueBlock;

void queue_init(Queue *queue, size_t byte_limit, size_t work_limit) {
  *queue = (Queue){
      .mutex = PTHREAD_MUTEX_INITIALIZER,
      .has_room = PTHREAD_COND_INITIALIZER,
      .has_block = PTHREAD_COND_INITIALIZER,
      .block_size = min_i64(BLOCK_SIZE, (int64_t)(byte_limit / LEAST_BLOCKS)),
      .byte_limit = byte_limit,
      .work_limit = work_limit,
  };
}

static void free_blocks(QueueBlock *block) {
  while (block) {
    QueueBlock *next = block->next;
    free(block);
    block = next;
  }
}

void queue_destroy(Queue *queue) {
  free_blocks(queue->blocks);
  free_blocks(queue->spares);
  pthread_cond_destroy(&queue->has_block);
  pthread_cond_destroy(&queue->has_room);
  pthread_mutex_destroy(&queue->mutex);
}

static Status *add_block(Queue *queue, size_t capacity, size_t charge, QueueBlock **added) {
  QueueBlock *block = capacity == queue->block_size ? queue->spares : NULL;
  if (block) {
    queue->spares = block->next;
    queue->spare_count--;
  } else {
    block = malloc(sizeof *block + capacity);
    if (!block) return status_out_of_memory();
  }
  *block = (QueueBlock){.capacity = capacity, .charge = charge};
  DL_APPEND(queue->blocks, block);
  queue->bytes += charge;
  queue->added++;
  *added = block;
  return NULL;
}

// Sets `*found` to a block with room for `size` bytes, unless the queue is closed.
static Status *find_room(Queue *queue, size_t size, Admission admission, QueueBlock **found) {
  size_t capacity = max_i64(size, queue->block_size);
  size_t limit = queue->byte_limit - (admission & ADMIT_YIELDING ? queue->byte_limit / 4 : 0);
  while (!queue->closed) {
    // The consumer waits for a second block, so there is always room for two.
    bool idle = queue->added - queue->taken < 2;
    bool yields = admission & ADMIT_YIELDING && queue->bytes > limit && !idle;
    if (queue->blocks) {
      QueueBlock *last = queue->blocks->prev;
      if (last->capacity - last->used >= size && !yields) {
        *found = last;
        break;
      }
      pthread_cond_signal(&queue->has_block);
    }
    if (admission & ADMIT_ALWAYS) return add_block(queue, capacity, 0, found);
    bool waits = admission & ADMIT_WAITING;
    bool fits = queue->bytes + capacity <= limit && (!waits || queue->work < queue->work_limit);
    if (fits || idle) return add_block(queue, capacity, capacity, found);
    if (!waits) {
      return status_new(QUEUE_FULL,
                        "the writer fell %zu KiB behind, so all later entries were dropped; raise "
                        "--queue-size or record to a faster disk",
                        queue->bytes >> 10);
    }
    pthread_cond_wait(&queue->has_room, &queue->mutex);
  }
  return NULL;
}

Status *queue_reserve(Queue *queue, size_t size, size_t work, Admission admission, void **record) {
  size_t stride = align_up(sizeof stride + size, sizeof stride);
  QueueBlock *block = NULL;
  pthread_mutex_lock(&queue->mutex);
  Status *status = find_room(queue, stride, admission, &block);
  if (!block) {
    pthread_mutex_unlock(&queue->mutex);
    *record = NULL;
    return status;
  }
  size_t *header = (size_t *)(block->data + block->used);
  *header = stride;
  *record = header + 1;
  block->used += stride;
  block->work += work;
  queue->work += work;
  return NULL;
}

void queue_publish(Queue *queue) {
  pthread_mutex_unlock(&queue->mutex);
}

void queue_close(Queue *queue) {
  pthread_mutex_lock(&queue->mutex);
  queue->closed = true;
  pthread_cond_broadcast(&queue->has_room);
  pthread_cond_signal(&queue->has_block);
  pthread_mutex_unlock(&queue->mutex);
}

bool queue_is_closed(Queue *queue) {
  pthread_mutex_lock(&queue->mutex);
  bool closed = queue->closed;
  pthread_mutex_unlock(&queue->mutex);
  return closed;
}

void queue_sync(Queue *queue) {
  pthread_mutex_lock(&queue->mutex);
  size_t wanted = queue->wanted = queue->added;
  pthread_cond_signal(&queue->has_block);
  while (!queue->closed && queue->returned < wanted) {
    pthread_cond_wait(&queue->has_room, &queue->mutex);
  }
  pthread_mutex_unlock(&queue->mutex);
}

size_t queue_backlog(Queue *queue) {
  pthread_mutex_lock(&queue->mutex);
  size_t backlog = queue->added - queue->taken;
  pthread_mutex_unlock(&queue->mutex);
  return backlog;
}

static QueueBlock *take_block(Queue *queue, int64_t deadline, bool *ended) {
  pthread_mutex_lock(&queue->mutex);
  while (!queue->closed && queue->added - queue->taken < 2 && queue->taken >= queue->wanted &&
         clock_wait_until(&queue->has_block, &queue->mutex, deadline)) {
  }
  QueueBlock *block = queue->blocks;
  if (block) {
    DL_DELETE(queue->blocks, block);
    queue->taken++;
  }
  *ended = queue->closed && !queue->blocks;
  pthread_mutex_unlock(&queue->mutex);
  return block;
}

static void return_block(Queue *queue, QueueBlock *block) {
  pthread_mutex_lock(&queue->mutex);
  queue->returned++;
  queue->bytes -= block->charge;
  queue->work -= block->work;
  bool keep = block->capacity == queue->block_size && queue->spare_count < MAX_SPARES;
  if (keep) {
    LL_PREPEND(queue->spares, block);
    queue->spare_count++;
  }
  pthread_cond_broadcast(&queue->has_room);
  pthread_mutex_unlock(&queue->mutex);
  if (!keep) free(block);
}

Status *queue_consume(Queue *queue, int64_t deadline, RecordConsumer *consume, void *context,
                      bool *ended) {
  QueueBlock *block = take_block(queue, deadline, ended);
  if (!block) return NULL;
  Status *status = NULL;
  for (size_t offset = 0; !status && offset < block->used;) {
    const size_t *header = (const size_t *)(block->data + offset);
    status = consume(context, (Bytes){(const uint8_t *)(header + 1), *header - sizeof *header});
    offset += *header;
  }
  return_block(queue, block);
  return status;
}
