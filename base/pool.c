// Two kinds of thread on one lock: runners take jobs, and a fixed few helpers join loops.
#include "base/pool.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/arithmetic.h"
#include "base/float_mode.h"
#include "base/thread.h"

typedef struct Loop {
  PoolPart *part;
  void *context;
  int64_t count;
  size_t scratch_size;
  FloatMode float_mode;
  atomic_int_fast64_t next_index;
  _Atomic(Status *) failure;
  int helpers;  // Threads inside the loop, beside its caller.
  struct Loop *next;
} Loop;

typedef struct Thread {
  pthread_t handle;
  struct Thread *next;
} Thread;

struct Pool {
  int helper_limit;
  unsigned forks;  // The value of `forks` when the threads were started.
  pthread_mutex_t mutex;
  pthread_cond_t job_posted;
  pthread_cond_t loop_posted;
  pthread_cond_t loop_left;
  PoolJob *jobs;
  Loop *loops;
  Thread *threads;
  int spare_runners;  // Idle runners less queued jobs.
  int helpers;
  bool stopping;
};

// Each thread keeps the largest scratch that it has needed.
typedef struct Scratch {
  size_t size;
  _Alignas(POOL_SCRATCH_ALIGNMENT) char data[];
} Scratch;

static pthread_once_t process_once = PTHREAD_ONCE_INIT;
static pthread_key_t scratch_key;
static unsigned forks;

static void count_fork(void) {
  forks++;
}

static void prepare_process(void) {
  pthread_key_create(&scratch_key, free);
  pthread_atfork(NULL, NULL, count_fork);
}

static void *thread_scratch(size_t size) {
  pthread_once(&process_once, prepare_process);
  Scratch *scratch = pthread_getspecific(scratch_key);
  if (!scratch || scratch->size < size) {
    free(scratch);
    size = align_up(size, POOL_SCRATCH_ALIGNMENT);
    scratch = aligned_alloc(POOL_SCRATCH_ALIGNMENT, sizeof *scratch + size);
    pthread_setspecific(scratch_key, scratch);
    if (!scratch) return NULL;
    scratch->size = size;
  }
  return scratch->data;
}

static void initialize(Pool *pool, int helper_limit) {
  *pool = (Pool){
      .helper_limit = helper_limit,
      .forks = forks,
      .mutex = PTHREAD_MUTEX_INITIALIZER,
      .job_posted = PTHREAD_COND_INITIALIZER,
      .loop_posted = PTHREAD_COND_INITIALIZER,
      .loop_left = PTHREAD_COND_INITIALIZER,
  };
}

// The child of a fork has none of the threads, and the lock in an unknown state: start afresh.
static void lock(Pool *pool) {
  if (pool->forks != forks) initialize(pool, pool->helper_limit);
  pthread_mutex_lock(&pool->mutex);
}

Status *pool_create(int threads, Pool **pool) {
  pthread_once(&process_once, prepare_process);
  *pool = malloc(sizeof **pool);
  if (!*pool) return status_out_of_memory();
  initialize(*pool, threads - 1);
  return NULL;
}

void pool_destroy(Pool *pool) {
  if (!pool) return;
  lock(pool);
  pool->stopping = true;
  pthread_cond_broadcast(&pool->job_posted);
  pthread_cond_broadcast(&pool->loop_posted);
  while (pool->threads) {
    Thread *thread = pool->threads;
    pool->threads = thread->next;
    pthread_mutex_unlock(&pool->mutex);
    pthread_join(thread->handle, NULL);
    free(thread);
    pthread_mutex_lock(&pool->mutex);
  }
  pthread_mutex_unlock(&pool->mutex);
  free(pool);
}

static Status *add_thread(Pool *pool, const char *name, void *(*run)(void *)) {
  Thread *thread = malloc(sizeof *thread);
  if (!thread) return status_out_of_memory();
  Status *status = thread_start(&thread->handle, name, run, pool);
  if (status) {
    free(thread);
    return status;
  }
  LL_PREPEND(pool->threads, thread);
  return NULL;
}

static void *run_jobs(void *argument) {
  Pool *pool = argument;
  pthread_mutex_lock(&pool->mutex);
  while (pool->jobs || !pool->stopping) {
    if (!pool->jobs) {
      pthread_cond_wait(&pool->job_posted, &pool->mutex);
      continue;
    }
    PoolJob job = *pool->jobs;
    pool->jobs = job.next;
    pthread_mutex_unlock(&pool->mutex);
    job.run(job.argument);
    pthread_mutex_lock(&pool->mutex);
    pool->spare_runners++;
  }
  pthread_mutex_unlock(&pool->mutex);
  return NULL;
}

Status *pool_post(Pool *pool, PoolJob *job) {
  Status *status = NULL;
  lock(pool);
  if (pool->spare_runners > 0) {
    pool->spare_runners--;
  } else {
    status = add_thread(pool, "tpurr-job", run_jobs);
  }
  if (!status) LL_APPEND(pool->jobs, job);
  pthread_cond_signal(&pool->job_posted);
  pthread_mutex_unlock(&pool->mutex);
  return status;
}

static void take_parts(Loop *loop) {
  void *scratch = thread_scratch(loop->scratch_size);
  for (int64_t index = loop->next_index++; index < loop->count; index = loop->next_index++) {
    Status *status = scratch ? loop->part(loop->context, index, scratch) : status_out_of_memory();
    if (status) {
      status_free(atomic_exchange(&loop->failure, status));
      loop->next_index = loop->count;
    }
  }
}

static Loop *find_unfinished_loop(const Pool *pool) {
  Loop *loop = pool->loops;
  while (loop && loop->next_index >= loop->count) {
    loop = loop->next;
  }
  return loop;
}

static void *help_loops(void *argument) {
  Pool *pool = argument;
  pthread_mutex_lock(&pool->mutex);
  while (!pool->stopping) {
    Loop *loop = find_unfinished_loop(pool);
    if (!loop) {
      pthread_cond_wait(&pool->loop_posted, &pool->mutex);
      continue;
    }
    loop->helpers++;
    pthread_mutex_unlock(&pool->mutex);
    float_mode_set(loop->float_mode);
    take_parts(loop);
    pthread_mutex_lock(&pool->mutex);
    if (--loop->helpers == 0) pthread_cond_broadcast(&pool->loop_left);
  }
  pthread_mutex_unlock(&pool->mutex);
  return NULL;
}

static void invite_helpers(Pool *pool, Loop *loop) {
  loop->float_mode = float_mode_get();
  int wanted = (int)min_i64(loop->count - 1, pool->helper_limit);
  lock(pool);
  // A helper that fails to start is not missed: the caller takes its parts.
  for (; pool->helpers < wanted; pool->helpers++) {
    status_free(add_thread(pool, "tpurr-loop", help_loops));
  }
  LL_PREPEND(pool->loops, loop);
  pthread_mutex_unlock(&pool->mutex);
  for (int i = 0; i < wanted; i++) {
    pthread_cond_signal(&pool->loop_posted);
  }
}

static void await_helpers(Pool *pool, Loop *loop) {
  pthread_mutex_lock(&pool->mutex);
  LL_DELETE(pool->loops, loop);
  while (loop->helpers > 0) {
    pthread_cond_wait(&pool->loop_left, &pool->mutex);
  }
  pthread_mutex_unlock(&pool->mutex);
}

Status *pool_for(Pool *pool, int64_t count, size_t scratch_size, PoolPart *part, void *context) {
  if (count == 1) {
    void *scratch = thread_scratch(scratch_size);
    return scratch ? part(context, 0, scratch) : status_out_of_memory();
  }
  Loop loop = {.part = part, .context = context, .count = count, .scratch_size = scratch_size};
  bool shared = pool && pool->helper_limit > 0 && count > 1;
  if (shared) invite_helpers(pool, &loop);
  take_parts(&loop);
  if (shared) await_helpers(pool, &loop);
  return loop.failure;
}
