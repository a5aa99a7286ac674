// Entries that a replay sends on its own account, one at a time, on a stream of their own.
#pragma once

#include <pthread.h>

#include "driver/entry.h"

// For one thread.
typedef struct Errands {
  int64_t last_id;  // Of the latest errand. The user may clear it.
  // Private:
  Driver *driver;
  Stream *stream;
  pthread_mutex_t mutex;
  pthread_cond_t answered;
  struct Errand *errand;
} Errands;

void errands_init(Errands *errands, Driver *driver);
void errands_destroy(Errands *errands);

// Sends `request` and waits for its response, which it copies to `arena` even if it is a failure.
MUST_USE Status *errand_ask(Errands *errands, RequestEntry *request, Arena *arena,
                            ResponseEntry **response);

// The same for an entry whose response has only a status, which it returns.
MUST_USE Status *errand_do(Errands *errands, RequestEntry *request);
