// A scheduler over a back end that only counts, and a session on it.
//
// A buffer is one integer. An upload sets it, or fails if it is empty. An execute gives each
// replica ten times the sum of all inputs, plus its number. A launch swaps its input for the host's
// reply. A compile of any text holds the thread that runs it until `long_compile` is posted.
#pragma once

#include <semaphore.h>

#include "driver/scheduler/scheduler.h"
#include "tests/support/assertions.h"
#include "tests/support/builder.h"
#include "tests/support/session.h"

extern Driver *driver;
extern Session *session;
extern atomic_int live_values;
extern bool asynchronous;  // Every task gets a thread, and not only launches.
extern sem_t long_compile;

// For a suite. The first has more patience than a test has time. The last checks for leaks.
void counter_start(void);
void counter_start_impatient(void);
void counter_stop(void);

// Each submits entries, on the core's stream if it has a core, and returns the id that matters.
int64_t buffer_of(int core, int value);
int64_t download_after(int stream, int64_t buffer, int64_t id);
// One of two replicas, which run on cores 3 and 1 in that order, from and into `buffer`.
int64_t submit_replica(int core, int64_t program, int64_t buffer);

// Waits for a download, which must succeed.
int downloaded(int64_t id);
