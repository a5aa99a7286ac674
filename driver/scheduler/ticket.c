// An entry's life: parked while it waits, then running, then answered.
#include <stdlib.h>
#include <utlist.h>

#include "driver/scheduler/state.h"

void ticket_fail(Ticket *ticket, Status *status) {
  ticket->task.status = status_first(ticket->task.status, status);
}

void ticket_inherit(Ticket *ticket, Status *cause) {
  if (cause && !ticket->task.status) ticket->inherited = true;
  ticket_fail(ticket, cause);
}

// A chain of dependants all name the first failure, so that messages do not grow.
Status *ticket_cause(const Ticket *ticket) {
  Status *status = status_retain(ticket->task.status);
  if (ticket->inherited) return status;
  return status_wrap(status, "depends on entry %" PRId64 ", which failed", ticket->ids.first);
}

void ticket_make_ready(Ticket *ticket, ReadyList *ready) {
  *(ready->first ? &ready->last->next_ready : &ready->first) = ticket;
  ready->last = ticket;
}

void ticket_unpark(Ticket *ticket) {
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the analyser loses track of the list.
  DL_DELETE(ticket->client->parked, ticket);
  DL_APPEND(ticket->client->running, ticket);
}

// Whether the ticket need wait no longer for `id`.
static bool is_past(Ticket *ticket, Role role, int64_t id) {
  const Client *client = ticket->client;
  const char *noun = role == ROLE_WAIT || role == ROLE_LAUNCH ? "entry" : "handle";
  if (id_set_contains(&client->finished, id)) {
    if (role == ROLE_WAIT) ticket_inherit(ticket, client_cause(client, id));
    return true;
  }
  if (role != ROLE_WAIT && role != ROLE_LAUNCH) {
    const Resource *resource = map_get_id(&client->resources, id);
    if (resource && resource->released) return true;
  }
  if (id_client(id) != client->id || id_counter(id) == 0) {
    ticket_fail(ticket, status_new(STATUS_NOT_FOUND,
                                   "unknown %s %" PRId64 ": client %" PRIu32 " has no such id",
                                   noun, id, client->id));
  } else if (id >= ticket->ids.first && id < ticket->ids.first + ticket->ids.count) {
    ticket_fail(ticket, status_new(STATUS_INVALID_ARGUMENT, "%s %" PRId64 " is its own", noun, id));
  } else {
    // An entry that has failed still follows those that are known, so as not to free their inputs.
    return ticket->task.status && !id_set_contains(&client->received, id);
  }
  return true;
}

static bool is_past_all(Ticket *ticket) {
  for (; ticket->field < ticket->field_count; ticket->field++, ticket->position = 0) {
    const References *field = &ticket->fields[ticket->field];
    for (; ticket->position < field->count; ticket->position++) {
      if (!is_past(ticket, field->role, field->ids[ticket->position])) return false;
      ticket->parked_tick = ticket_scheduler(ticket)->tick;
    }
  }
  return true;
}

// Takes a parked ticket as far as it can go. Returns whether it is parked no more.
static bool advance(Ticket *ticket, ReadyList *ready) {
  if (ticket->client->closed) {
    ticket->resolved = true;
    ticket->replica = -1;
    if (!entry_table[ticket->task.kind].only_frees) {
      ticket_fail(ticket, status_new(STATUS_CANCELLED, "its client has closed"));
    }
  }
  if (!ticket->resolved) {
    if (!is_past_all(ticket)) return false;
    ticket->resolved = true;
    resources_resolve(ticket);
    gang_identify(ticket);
  }
  if (ticket->replica >= 0) {
    ticket = gang_gather(ticket);
    if (!ticket) return false;
  } else {
    ticket_unpark(ticket);
    if (meeting_attend(ticket, ready)) return true;
  }
  ticket_make_ready(ticket, ready);
  return true;
}

void ticket_begin(Ticket *ticket, ReadyList *ready) {
  Scheduler *scheduler = ticket_scheduler(ticket);
  if (!ticket->client) {
    ticket_make_ready(ticket, ready);
    return;
  }
  DL_APPEND(ticket->client->parked, ticket);
  ticket->parked_tick = scheduler->tick;
  if (!advance(ticket, ready)) watchdog_arm(scheduler);
}

void tickets_wake(Client *client, ReadyList *ready) {
  // A gang takes several tickets off the list at once, so start again after each change.
  for (Ticket *ticket = client->parked; ticket;) {
    bool gathering = ticket->resolved && ticket->replica >= 0 && !client->closed;
    ticket = !gathering && advance(ticket, ready) ? client->parked : ticket->next;
  }
}

static void leave_queue(const Ticket *ticket, ReadyList *ready) {
  Queue *queue = ticket->queue;
  if (queue->first != ticket) return;
  queue->first = ticket->behind;
  if (queue->first) ticket_begin(queue->first, ready);
}

// Lets the entries after the ticket go ahead.
static void retire(Ticket *ticket, Status *cause, ReadyList *ready) {
  Queue *queue = ticket->queue;
  Client *client = ticket->client;
  if (client) {
    DL_DELETE(client->running, ticket);
    client_record_finish(client, ticket, cause);
    if (ticket->exchange) {
      DL_DELETE(client->running, ticket->exchange);
      DL_PREPEND(client->parked, ticket->exchange);
    }
    tickets_wake(client, ready);
    client->ticket_count--;
    client->exchange_count -= ticket->task.kind == ENTRY_HOST_EXCHANGE;
    client_retire(client);
  }
  leave_queue(ticket, ready);
  if (--queue->unanswered == 0) pthread_cond_broadcast(&ticket_scheduler(ticket)->changed);
}

// The order matters. Memory is given back before the client hears that it is free, and the
// listener is done with a download before a later entry can overwrite it.
static void finish_one(Ticket *ticket, ReadyList *ready) {
  Scheduler *scheduler = ticket_scheduler(ticket);
  Task *task = &ticket->task;
  const char *name = task->kind == ENTRY_UNKNOWN ? "malformed entry" : entry_table[task->kind].name;
  if (!ticket->inherited) task->status = status_wrap(task->status, "%s", name);
  Status *cause = ticket_cause(ticket);
  pthread_mutex_lock(&scheduler->mutex);
  resources_settle(ticket, cause);
  pthread_mutex_unlock(&scheduler->mutex);
  resources_release(ticket);

  listener_answer(ticket->queue->listener, ticket->ids.first, task->status, &task->response);
  arena_release(&task->arena);

  pthread_mutex_lock(&scheduler->mutex);
  retire(ticket, cause, ready);
  pthread_mutex_unlock(&scheduler->mutex);
  status_free(cause);
  status_free(task->status);
  free(ticket);
}

void ticket_finish(Ticket *ticket, ReadyList *ready) {
  if (ticket->parts) {
    for (Ticket *part = whole_dissolve(ticket), *next; part; part = next) {
      next = part->next_waiting;
      finish_one(part, ready);
    }
    return;
  }
  for (int i = 1; i < ticket->task.replica_count; i++) {
    Ticket *replica = (Ticket *)ticket->task.replicas[i];
    if (!replica->task.status) {
      replica->task.status = status_retain(ticket->task.status);
      replica->inherited = ticket->inherited;
    }
    finish_one(replica, ready);
  }
  finish_one(ticket, ready);
}

static bool needs_backend(const Task *task) {
  return !task->status && !entry_table[task->kind].only_frees && task->kind != ENTRY_ALLOC_TUPLE &&
         task->kind != ENTRY_HOST_EXCHANGE;
}

void tickets_run(ReadyList *ready) {
  while (ready->first) {
    Ticket *ticket = ready->first;
    ready->first = ticket->next_ready;
    ticket->runner = ready;
    Backend *backend = ticket_scheduler(ticket)->backend;
    if (!needs_backend(&ticket->task) || backend->vtable->run(backend, &ticket->task)) {
      ticket_finish(ticket, ready);
    }
  }
}

void task_finish(Task *task) {
  ReadyList ready = {0};
  ticket_finish((Ticket *)task, &ready);
  tickets_run(&ready);
}

void task_resume(Task *task) {
  Ticket *ticket = (Ticket *)task;
  ticket->next_ready = NULL;
  tickets_run(&(ReadyList){ticket, ticket});
}

static void resume_on_pool(void *task) {
  task_resume(task);
}

void tickets_hand_off(ReadyList *ready) {
  while (ready->first) {
    Ticket *ticket = ready->first;
    ready->first = ticket->next_ready;
    if (!needs_backend(&ticket->task)) {
      ticket_finish(ticket, ready);
      continue;
    }
    ticket->job = (PoolJob){resume_on_pool, &ticket->task};
    Status *status = pool_post(ticket_scheduler(ticket)->pool, &ticket->job);
    if (status) task_resume(&ticket->task);
    status_free(status);
  }
}

static void release_one(const Ticket *ticket, ReadyList *ready) {
  resources_settle(ticket, NULL);
  for (size_t i = 0; i < ticket->task.creates.count; i++) {
    ((Resource *)ticket->task.creates.at[i])->released = true;
  }
  leave_queue(ticket, ready);
}

void task_release(Task *task) {
  Ticket *leader = (Ticket *)task;
  Scheduler *scheduler = ticket_scheduler(leader);
  pthread_mutex_lock(&scheduler->mutex);
  for (const Ticket *part = leader->parts; part; part = part->next_waiting) {
    release_one(part, leader->runner);
    tickets_wake(part->client, leader->runner);
  }
  for (int i = 0; !leader->parts && (i == 0 || i < task->replica_count); i++) {
    release_one(i == 0 ? leader : (Ticket *)task->replicas[i], leader->runner);
  }
  tickets_wake(leader->client, leader->runner);
  pthread_mutex_unlock(&scheduler->mutex);
}
