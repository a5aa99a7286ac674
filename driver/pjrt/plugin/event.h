// Something that completes once, with a Status. Any thread may use an event, and none takes a lock.
#pragma once

#include <stdatomic.h>

#include "base/status.h"
#include "driver/pjrt/abi/core.h"

// What a client's events share. They may outlive the client, so it is counted.
typedef struct Timeline {
  atomic_int references;
  _Atomic int64_t waited_for_id;  // The latest entry that the host has waited for.
  bool inherited;                 // Through fork(), so that nothing more will complete.
} Timeline;

// NULL without memory.
Timeline *timeline_create(void);
void timeline_release(Timeline *timeline);
void timeline_note_wait(Timeline *timeline, int64_t id);

// The failure of any use of an inherited client.
MUST_USE Status *status_inherited(void);

// The caller owns a waiter, and keeps it alive until `run` is called. `run` borrows `status`.
typedef struct Waiter {
  void (*run)(struct Waiter *waiter, Status *status);
  struct Waiter *next;  // Private.
} Waiter;

struct PJRT_Event {
  int64_t id;  // Of the entry that it stands for. Its creator sets this before sharing the event.
  // The rest is private.
  atomic_int references;
  Waiter *_Atomic waiters;
  atomic_bool watched;
  atomic_bool settable;
  Status *status;
  Timeline *timeline;
};

// A pending event with one reference, or NULL without memory. `timeline` may be NULL.
PJRT_Event *pjrt_event_create(Timeline *timeline);

PJRT_Event *pjrt_event_retain(PJRT_Event *event);

// Accepts NULL.
void pjrt_event_release(PJRT_Event *event);

// Consumes `status` and runs the waiters on this thread. The caller holds a reference.
void pjrt_event_complete(PJRT_Event *event, Status *status);

bool pjrt_event_is_ready(PJRT_Event *event);

// The failure of an event that has already failed, else NULL.
MUST_USE Status *pjrt_event_known_failure(PJRT_Event *event);

// Runs `waiter` when the event completes, which may be at once.
void pjrt_event_add_waiter(PJRT_Event *event, Waiter *waiter);

// Counts the event's completion as something that the host waits for. Hosts wait through callbacks
// too, but attach those to every event, so only the purpose of an event tells.
void pjrt_event_watch(PJRT_Event *event);

// Blocks until the event completes, and returns its failure.
MUST_USE Status *pjrt_event_wait(PJRT_Event *event);
