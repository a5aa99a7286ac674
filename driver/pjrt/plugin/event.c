// Events and their slots.
#include "driver/pjrt/plugin/event.h"

#include <semaphore.h>
#include <stdlib.h>
#include <utlist.h>

#include "driver/pjrt/plugin/error.h"
#include "driver/pjrt/plugin/slots.h"

// Takes the place of the waiters in an event that has completed.
static Waiter completed;

Timeline *timeline_create(void) {
  Timeline *timeline = calloc(1, sizeof *timeline);
  if (timeline) atomic_init(&timeline->references, 1);
  return timeline;
}

void timeline_release(Timeline *timeline) {
  if (timeline && atomic_fetch_sub(&timeline->references, 1) == 1) free(timeline);
}

void timeline_note_wait(Timeline *timeline, int64_t id) {
  int64_t latest = timeline->waited_for_id;
  while (latest < id && !atomic_compare_exchange_weak(&timeline->waited_for_id, &latest, id)) {
  }
}

Status *status_inherited(void) {
  return status_new(STATUS_FAILED_PRECONDITION,
                    "the device was opened before fork() and belongs to the parent process; fork "
                    "before using it, or start children with multiprocessing's \"spawn\"");
}

PJRT_Event *pjrt_event_create(Timeline *timeline) {
  PJRT_Event *event = malloc(sizeof *event);
  if (!event) return NULL;
  *event = (PJRT_Event){.references = 1, .timeline = timeline};
  if (timeline) atomic_fetch_add(&timeline->references, 1);
  return event;
}

PJRT_Event *pjrt_event_retain(PJRT_Event *event) {
  atomic_fetch_add(&event->references, 1);
  return event;
}

void pjrt_event_release(PJRT_Event *event) {
  if (!event || atomic_fetch_sub(&event->references, 1) != 1) return;
  status_free(event->status);
  timeline_release(event->timeline);
  free(event);
}

static bool has_completed(PJRT_Event *event) {
  return event->waiters == &completed;
}

static bool is_inherited(const PJRT_Event *event) {
  return event->timeline && event->timeline->inherited;
}

static void note_wait(PJRT_Event *event) {
  if (event->timeline) timeline_note_wait(event->timeline, event->id);
}

void pjrt_event_complete(PJRT_Event *event, Status *status) {
  event->status = status;
  Waiter *newest_first = atomic_exchange(&event->waiters, &completed);
  if (event->watched) note_wait(event);
  Waiter *oldest_first = NULL;
  Waiter *waiter;
  Waiter *next;
  LL_FOREACH_SAFE(newest_first, waiter, next) {
    LL_PREPEND(oldest_first, waiter);
  }
  LL_FOREACH_SAFE(oldest_first, waiter, next) {
    waiter->run(waiter, status);
  }
}

bool pjrt_event_is_ready(PJRT_Event *event) {
  return has_completed(event) || is_inherited(event);
}

Status *pjrt_event_known_failure(PJRT_Event *event) {
  if (has_completed(event)) return status_retain(event->status);
  return is_inherited(event) ? status_inherited() : NULL;
}

void pjrt_event_add_waiter(PJRT_Event *event, Waiter *waiter) {
  waiter->next = event->waiters;
  while (waiter->next != &completed && !is_inherited(event)) {
    if (atomic_compare_exchange_weak(&event->waiters, &waiter->next, waiter)) return;
  }
  Status *status = pjrt_event_known_failure(event);
  waiter->run(waiter, status);
  status_free(status);
}

void pjrt_event_watch(PJRT_Event *event) {
  event->watched = true;
  if (has_completed(event)) note_wait(event);
}

typedef struct Sleeper {
  Waiter waiter;
  sem_t woken;
} Sleeper;

static void wake(Waiter *waiter, UNUSED Status *status) {
  sem_post(&((Sleeper *)waiter)->woken);
}

Status *pjrt_event_wait(PJRT_Event *event) {
  if (!pjrt_event_is_ready(event)) {
    Sleeper sleeper = {.waiter.run = wake};
    sem_init(&sleeper.woken, 0, 0);
    pjrt_event_add_waiter(event, &sleeper.waiter);
    while (sem_wait(&sleeper.woken) != 0) {  // A signal interrupted it.
    }
    sem_destroy(&sleeper.woken);
  }
  note_wait(event);
  return pjrt_event_known_failure(event);
}

Status *slot_event_create(PJRT_Event_Create_Args *args) {
  args->event = pjrt_event_create(NULL);
  if (!args->event) return status_out_of_memory();
  args->event->settable = true;
  return NULL;
}

Status *slot_event_set(PJRT_Event_Set_Args *args) {
  if (!atomic_exchange(&args->event->settable, false)) {
    return status_new(STATUS_FAILED_PRECONDITION,
                      "only an event from PJRT_Event_Create can be set, and only once");
  }
  PJRT_Event *event = pjrt_event_retain(args->event);
  pjrt_event_complete(
      event, status_from_host(args->error_code, args->error_message, args->error_message_size));
  pjrt_event_release(event);
  return NULL;
}

Status *slot_event_destroy(PJRT_Event_Destroy_Args *args) {
  pjrt_event_release(args->event);
  return NULL;
}

Status *slot_event_is_ready(PJRT_Event_IsReady_Args *args) {
  args->is_ready = pjrt_event_is_ready(args->event);
  return NULL;
}

Status *slot_event_error(PJRT_Event_Error_Args *args) {
  if (pjrt_event_is_ready(args->event)) return pjrt_event_wait(args->event);
  return status_new(STATUS_FAILED_PRECONDITION, "the event is not ready; use PJRT_Event_Await");
}

Status *slot_event_await(PJRT_Event_Await_Args *args) {
  return pjrt_event_wait(args->event);
}

typedef struct HostWaiter {
  Waiter waiter;
  PJRT_Event_OnReadyCallback callback;
  void *argument;
} HostWaiter;

static void call_host(Waiter *waiter, Status *status) {
  HostWaiter host = *(HostWaiter *)waiter;
  free(waiter);
  host.callback(error_from_status(status_retain(status)), host.argument);
}

Status *slot_event_on_ready(PJRT_Event_OnReady_Args *args) {
  if (!args->callback) return status_new(STATUS_INVALID_ARGUMENT, "the event's callback is NULL");
  HostWaiter *host = malloc(sizeof *host);
  if (!host) return status_out_of_memory();
  *host =
      (HostWaiter){.waiter.run = call_host, .callback = args->callback, .argument = args->user_arg};
  pjrt_event_add_waiter(args->event, &host->waiter);
  return NULL;
}
