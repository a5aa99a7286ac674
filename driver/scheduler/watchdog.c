// Fails entries whose wait cannot end: for an id that never comes, in a cycle, or for a peer.
#include "base/log.h"
#include "base/thread.h"
#include "driver/scheduler/state.h"

// In ticks. The later two let a missing entry take the blame before those that it holds up.
enum { BRIEF = 4, PATIENT = 30 * BRIEF, FOR_A_GANG = PATIENT + 1, FOR_A_CYCLE = PATIENT + 2 };

// Whether a sound client can have this reference overtake its entry, on another stream.
static bool may_be_on_its_way(const Ticket *ticket, Role role, int64_t id) {
  bool crosses_streams = role == ROLE_WAIT || role == ROLE_LAUNCH || role == ROLE_PROGRAM ||
                         ticket->task.kind == ENTRY_TRANSFER_FROM_TO;
  return crosses_streams && id < ticket->ids.first;
}

static Status *diagnose(const Ticket *ticket, int64_t tick) {
  const Client *client = ticket->client;
  int64_t quiet = client->running ? 0 : tick - client->active_tick;
  if (ticket->resolved) return quiet > FOR_A_GANG ? gang_describe_absence(ticket) : NULL;
  const References *field = &ticket->fields[ticket->field];
  int64_t id = field->ids[ticket->position];
  if (id_set_contains(&client->received, id)) {
    if (quiet <= (id > ticket->ids.first ? BRIEF + 1 : FOR_A_CYCLE)) return NULL;
    return status_new(STATUS_ABORTED,
                      "it waits for entry %" PRId64 ", which cannot start before it", id);
  }
  bool overdue = may_be_on_its_way(ticket, field->role, id) ? quiet > PATIENT
                                                            : tick - ticket->parked_tick > BRIEF;
  if (!overdue) return NULL;
  return status_new(STATUS_NOT_FOUND, "unknown %s %" PRId64 ": no entry with that id has arrived",
                    field->kinds ? "handle" : "entry", id);
}

typedef struct Round {
  int64_t tick;
  bool anything_parked;
  ReadyList ready;
} Round;

static void inspect(void *context, void *value) {
  Round *round = context;
  Client *client = value;
  if (!client->parked) return;
  round->anything_parked = true;
  for (Ticket *ticket = client->parked; ticket; ticket = ticket->next) {
    Status *status = diagnose(ticket, round->tick);
    if (!status) continue;
    ticket_fail(ticket, status);
    ticket->position++;
    ticket->replica = -1;
  }
  tickets_wake(client, &round->ready);
}

static void *watch(void *argument) {
  Scheduler *scheduler = argument;
  pthread_mutex_lock(&scheduler->mutex);
  while (scheduler->watchdog_state != WATCHDOG_STOPPING) {
    if (scheduler->watchdog_state == WATCHDOG_ASLEEP) {
      pthread_cond_wait(&scheduler->watchdog_needed, &scheduler->mutex);
      continue;
    }
    int64_t deadline = clock_now() + scheduler->patience / PATIENT;
    clock_wait_until(&scheduler->watchdog_needed, &scheduler->mutex, deadline);
    if (scheduler->watchdog_state == WATCHDOG_STOPPING) break;
    Round round = {.tick = ++scheduler->tick};
    map_each(&scheduler->clients, inspect, &round);
    bool any_part_waits = meetings_expire(scheduler, &round.ready);
    if (!round.anything_parked && !any_part_waits) scheduler->watchdog_state = WATCHDOG_ASLEEP;
    pthread_mutex_unlock(&scheduler->mutex);
    tickets_hand_off(&round.ready);
    pthread_mutex_lock(&scheduler->mutex);
  }
  pthread_mutex_unlock(&scheduler->mutex);
  return NULL;
}

void watchdog_arm(Scheduler *scheduler) {
  if (scheduler->watchdog_state == WATCHDOG_UNSTARTED) {
    Status *status = thread_start(&scheduler->watchdog, "tpurr-watchdog", watch, scheduler);
    if (!status) scheduler->watchdog_state = WATCHDOG_TICKING;
    log_failure(status);
  } else if (scheduler->watchdog_state == WATCHDOG_ASLEEP) {
    scheduler->watchdog_state = WATCHDOG_TICKING;
    pthread_cond_signal(&scheduler->watchdog_needed);
  }
}

void watchdog_stop(Scheduler *scheduler) {
  pthread_mutex_lock(&scheduler->mutex);
  bool started = scheduler->watchdog_state != WATCHDOG_UNSTARTED;
  scheduler->watchdog_state = WATCHDOG_STOPPING;
  pthread_cond_signal(&scheduler->watchdog_needed);
  pthread_mutex_unlock(&scheduler->mutex);
  if (started) pthread_join(scheduler->watchdog, NULL);
}
