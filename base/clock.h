// Time, in nanoseconds.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

// Monotonic time since an arbitrary start.
int64_t clock_now(void);

// Time since the Unix epoch.
int64_t clock_wall(void);

void clock_sleep(int64_t duration);

// pthread_cond_wait() until clock_now() reaches `deadline`. Returns false if it has.
bool clock_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline);
