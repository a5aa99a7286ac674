// Jobs and parallel loops.
#include "base/pool.h"

#include <semaphore.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/float_mode.h"
#include "tests/support/assertions.h"

TestSuite(pool, .timeout = 30);

enum { PARTS = 1000, SCRATCH_SIZE = 256 };

static Status *count_visit(void *context, int64_t index, void *scratch) {
  memset(scratch, 1, SCRATCH_SIZE);
  ((int *)context)[index] += (uintptr_t)scratch % POOL_SCRATCH_ALIGNMENT == 0;
  return NULL;
}

static bool visits_each_part_once(Pool *pool) {
  int visits[PARTS] = {0};
  Status *status = pool_for(pool, PARTS, SCRATCH_SIZE, count_visit, visits);
  bool once = !status;
  for (int i = 0; i < PARTS; i++) {
    once &= visits[i] == 1;
  }
  status_free(status);
  return once;
}

Test(pool, a_loop_visits_each_part_once) {
  Pool *pool = NULL;
  ASSERT_OK(pool_create(4, &pool));
  cr_assert(visits_each_part_once(pool));
  cr_assert(visits_each_part_once(NULL));
  pool_destroy(pool);
}

static Status *fail_at_seven(UNUSED void *context, int64_t index, UNUSED void *scratch) {
  return index == 7 ? status_new(STATUS_ABORTED, "seven") : NULL;
}

Test(pool, a_loop_returns_the_failure_of_a_part) {
  Pool *pool = NULL;
  ASSERT_OK(pool_create(4, &pool));
  ASSERT_FAILS(pool_for(pool, PARTS, 0, fail_at_seven, NULL), STATUS_ABORTED, "seven");
  pool_destroy(pool);
}

// Neither of two parts returns before the other has started, so they run on two threads.
static Status *halve_smallest_float(void *context, UNUSED int64_t index, UNUSED void *scratch) {
  int *started = context;
  __atomic_add_fetch(started, 1, __ATOMIC_SEQ_CST);
  while (__atomic_load_n(started, __ATOMIC_SEQ_CST) < 2) {
  }
  volatile float smallest = 0x1p-126F;
  return smallest / 2 == 0 ? NULL : status_new(STATUS_INTERNAL, "not flushed");
}

Test(pool, helpers_take_the_callers_float_mode) {
  Pool *pool = NULL;
  ASSERT_OK(pool_create(2, &pool));
  ASSERT_FAILS(pool_for(pool, 2, 0, halve_smallest_float, &(int){0}), STATUS_INTERNAL, "");
  float_mode_set(float_mode_standard(true));
  ASSERT_OK(pool_for(pool, 2, 0, halve_smallest_float, &(int){0}));
  pool_destroy(pool);
}

static void wait_for(void *semaphore) {
  sem_wait(semaphore);
}

static void post_twice(void *semaphore) {
  sem_post(semaphore);
  sem_post(semaphore);
}

Test(pool, a_blocked_job_holds_up_no_other) {
  Pool *pool = NULL;
  ASSERT_OK(pool_create(1, &pool));
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  PoolJob jobs[] = {{wait_for, &semaphore}, {post_twice, &semaphore}};
  ASSERT_OK(pool_post(pool, &jobs[0]));
  ASSERT_OK(pool_post(pool, &jobs[1]));
  pool_destroy(pool);
  int left = 0;
  sem_getvalue(&semaphore, &left);
  cr_assert_eq(left, 1);
}

Test(pool, threads_restart_after_fork, .disabled = UNDER_THREAD_SANITIZER) {
  Pool *pool = NULL;
  ASSERT_OK(pool_create(2, &pool));
  cr_assert(visits_each_part_once(pool));
  pid_t child = fork();
  if (child == 0) {
    float_mode_set(float_mode_standard(true));
    _exit(pool_for(pool, 2, 0, halve_smallest_float, &(int){0}) != NULL);
  }
  int status = -1;
  waitpid(child, &status, 0);
  cr_assert_eq(status, 0);
  pool_destroy(pool);
}
