// POSIX clocks as integers.
#include "base/clock.h"

#include <errno.h>
#include <time.h>

static int64_t read_clock(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * SECOND + time.tv_nsec;
}

static struct timespec to_timespec(int64_t time) {
  return (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
}

int64_t clock_now(void) {
  return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_wall(void) {
  return read_clock(CLOCK_REALTIME);
}

void clock_sleep(int64_t duration) {
  struct timespec deadline = to_timespec(clock_now() + duration);
  while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) == EINTR) {
  }
}

bool clock_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline) {
  struct timespec time = to_timespec(deadline);
  return pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &time) == 0;
}
