// A list of blocks of records, under one lock.
#include "recorder/queue.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/arithmetic.h"
#include "base/clock.h"

// A block holds four full chunks with their headers. A larger record gets a block of its own size.
enum { BLOCK_SIZE = (1 << 20) + 1024, MAX_SPARES = 8 };

// Each record follows a size_t that says how far the next one is.
typedef struct QueueBlock {
  struct QueueBlock *prev, *next;
  size_t capacity;
  size_t used;
  size_t work;
  uint8_t data[];
} QueueBlock;

void queue_init(Queue *queue, size_t byte_limit, size_t work_limit) {
  *queue = (Queue){
      .mutex = PTHREAD_MUTEX_INITIALIZER,
      .has_room = PTHREAD_COND_INITIALIZER,
      .has_block = PTHREAD_COND_INITIALIZER,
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

static QueueBlock *add_block(Queue *queue, size_t capacity) {
  QueueBlock *block = capacity == BLOCK_SIZE ? queue->spares : NULL;
  if (block) {
    queue->spares = block->next;
    queue->spare_count--;
  } else {
    block = malloc(sizeof *block + capacity);
    if (!block) return NULL;
  }
  *block = (QueueBlock){.capacity = capacity};
  DL_APPEND(queue->blocks, block);
  queue->bytes += capacity;
  return block;
}

// The block with room for `size` bytes, or NULL if the queue is closed or memory is short.
static QueueBlock *wait_for_room(Queue *queue, size_t size) {
  size_t capacity = max_i64(size, BLOCK_SIZE);
  while (!queue->closed) {
    if (!queue->blocks) return add_block(queue, capacity);
    QueueBlock *last = queue->blocks->prev;
    if (last->capacity - last->used >= size) return last;
    pthread_cond_signal(&queue->has_block);
    bool fits = queue->bytes + capacity <= queue->byte_limit && queue->work < queue->work_limit;
    // The consumer waits for a second block, so there is always room for two.
    if (fits || last == queue->blocks) return add_block(queue, capacity);
    pthread_cond_wait(&queue->has_room, &queue->mutex);
  }
  return NULL;
}

Status *queue_reserve(Queue *queue, size_t size, size_t work, void **record) {
  size_t stride = align_up(sizeof stride + size, sizeof stride);
  pthread_mutex_lock(&queue->mutex);
  QueueBlock *block = wait_for_room(queue, stride);
  if (!block) {
    bool closed = queue->closed;
    pthread_mutex_unlock(&queue->mutex);
    *record = NULL;
    return closed ? NULL : status_out_of_memory();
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

static QueueBlock *take_block(Queue *queue, int64_t deadline, bool *ended) {
  pthread_mutex_lock(&queue->mutex);
  while (!queue->closed && !(queue->blocks && queue->blocks->next) &&
         clock_wait_until(&queue->has_block, &queue->mutex, deadline)) {
  }
  QueueBlock *block = queue->blocks;
  if (block) DL_DELETE(queue->blocks, block);
  *ended = queue->closed && !queue->blocks;
  pthread_mutex_unlock(&queue->mutex);
  return block;
}

static void return_block(Queue *queue, QueueBlock *block) {
  pthread_mutex_lock(&queue->mutex);
  queue->bytes -= block->capacity;
  queue->work -= block->work;
  bool keep = block->capacity == BLOCK_SIZE && queue->spare_count < MAX_SPARES;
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
    status = consume(context, header + 1);
    offset += *header;
  }
  return_block(queue, block);
  return status;
}
