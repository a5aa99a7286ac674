// The C API's events: an entry while the driver borrows it, and then its outcome.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "api/error.h"
#include "driver/driver.h"

// The time from an open or a reset to the next reset or the close. Events keep it alive.
typedef struct Epoch {
  atomic_int references;
  int64_t serial;  // Unique in the process, and not 0.
  _Atomic int64_t last_waited_for;
} Epoch;

// NULL without memory.
Epoch *epoch_create(void);

// Accepts NULL.
void epoch_release(Epoch *epoch);

struct tpurr_event {
  // These are set before the entry is submitted. The arena holds what the entry points to.
  Epoch *epoch;
  Arena arena;
  RequestEntry entry;
  void *download;
  size_t download_size;

  // Of a compile that succeeded.
  tpurr_shape *result_shape;

  // Private.
  atomic_int references;
  pthread_mutex_t mutex;
  pthread_cond_t finished;
  bool done;
  Status *status;
  struct Watcher *watchers;
};

// An event with an empty entry, or NULL without memory. tpurr_event_free() drops a reference.
tpurr_event *event_create(Epoch *epoch);

tpurr_event *event_retain(tpurr_event *event);

// Takes what it needs from the response, wakes the waiters and runs the callbacks.
void event_finish(tpurr_event *event, const ResponseEntry *response);
