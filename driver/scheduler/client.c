// Clients: opening and closing them, and what has become of each one's ids.
#include <stdlib.h>

#include "driver/scheduler/state.h"

// Below this, entry ids are positive.
enum { CLIENT_ID_END = CLIENT_ID_LIMIT / 2 };

// Each entry that finishes has its client's waiting exchanges looked at, under the one mutex. A
// sound client has one for each launch that it has queued.
enum { MOST_EXCHANGES = 4096 };

void client_retire(Client *client) {
  if (!client->closed || client->ticket_count > 0) return;
  job_dismiss(client);
  id_set_clear(&client->received);
  id_set_clear(&client->finished);
  id_set_clear(&client->failed);
  for (size_t i = 0; i < REMEMBERED_CAUSES; i++) {
    status_free(client->causes[i].cause);
  }
  free(client);
}

static Status *check_arrival(Client *client, const Ticket *ticket) {
  IdRange ids = ticket->ids;
  if (id_set_overlaps(&client->received, ids)) {
    return status_new(STATUS_ALREADY_EXISTS, "id %" PRId64 " has been used before", ids.first);
  }
  if (ticket->task.kind == ENTRY_HOST_EXCHANGE && client->exchange_count == MOST_EXCHANGES) {
    return status_new(STATUS_RESOURCE_EXHAUSTED,
                      "its client has %d of them unanswered; send each once the one before it has "
                      "been answered",
                      MOST_EXCHANGES);
  }
  // Finishing cannot fail, so its memory is set aside now.
  bool room = id_set_reserve(&client->received, 1) &&
              id_set_reserve(&client->finished, client->ticket_count + 1) &&
              id_set_reserve(&client->failed, client->ticket_count + 1);
  return room ? NULL : status_out_of_memory();
}

void client_admit(Scheduler *scheduler, Ticket *ticket) {
  uint32_t id = id_client(ticket->ids.first);
  Client *client = map_get_id(&scheduler->clients, id);
  if (!client) {
    // The legacy client's last frees can arrive after its Close, which has done their work.
    bool closed = id > 0 && id <= scheduler->last_client_id;
    if (closed && entry_table[ticket->task.kind].only_frees) return;
    ticket_fail(ticket,
                status_new(closed ? STATUS_CANCELLED : STATUS_NOT_FOUND,
                           "id %" PRId64 " belongs to client %" PRIu32 ", which %s",
                           ticket->ids.first, id, closed ? "is closed" : "was never opened"));
    return;
  }
  Status *refusal = check_arrival(client, ticket);
  if (refusal) {
    ticket_fail(ticket, refusal);
    return;
  }
  id_set_add(&client->received, ticket->ids);
  client->ticket_count++;
  client->exchange_count += ticket->task.kind == ENTRY_HOST_EXCHANGE;
  client->active_tick = scheduler->tick;
  ticket->client = client;
}

void client_record_finish(Client *client, const Ticket *ticket, Status *cause) {
  id_set_add(&client->finished, ticket->ids);
  client->active_tick = ticket_scheduler(ticket)->tick;
  if (!cause) return;
  id_set_add(&client->failed, ticket->ids);
  size_t slot = client->failure_count++ % REMEMBERED_CAUSES;
  status_free(client->causes[slot].cause);
  client->causes[slot].ids = ticket->ids;
  client->causes[slot].cause = status_retain(cause);
}

Status *client_cause(const Client *client, int64_t id) {
  if (!id_set_contains(&client->failed, id)) return NULL;
  for (size_t i = 0; i < REMEMBERED_CAUSES; i++) {
    IdRange ids = client->causes[i].ids;
    if (id >= ids.first && id < ids.first + ids.count)
      return status_retain(client->causes[i].cause);
  }
  return status_new(STATUS_FAILED_PRECONDITION, "depends on entry %" PRId64 ", which failed", id);
}

static Status *open_client(Scheduler *scheduler, const OpenRequest *request,
                           OpenResponse *response) {
  Client *client = calloc(1, sizeof *client);
  if (!client) return status_out_of_memory();
  Status *status = NULL;
  pthread_mutex_lock(&scheduler->mutex);
  if (map_count(&scheduler->clients) == CLIENT_ID_END - 1) {
    status =
        status_new(STATUS_RESOURCE_EXHAUSTED, "all %d client ids are in use", CLIENT_ID_END - 1);
  } else {
    do {
      client->id = scheduler->last_client_id = scheduler->last_client_id % (CLIENT_ID_END - 1) + 1;
    } while (map_get_id(&scheduler->clients, client->id));
    response->client_id = client->id;
    if (!map_put_id(&scheduler->clients, client->id, client)) status = status_out_of_memory();
    if (!status) status = job_admit(scheduler, request, client);
    if (status) map_remove_id(&scheduler->clients, client->id);
  }
  response->has_in_job = response->in_job = client->seat != NULL;
  pthread_mutex_unlock(&scheduler->mutex);
  if (status) free(client);
  // A process may rest for any time, and the client with which it joined never sends anything.
  response->has_max_idle_time_seconds = response->in_job;
  if (response->in_job) response->max_idle_time_seconds = 0;
  response->has_extension_version = true;
  response->extension_version = EXTENSION_VERSION;
  return status;
}

static void release_handle(void *backend, void *resource) {
  resource_release(backend, resource);
}

// Returns whether the client was open.
static bool close_client(Scheduler *scheduler, uint32_t id) {
  ReadyList ready = {0};
  Map resources = {0};
  pthread_mutex_lock(&scheduler->mutex);
  Client *client = map_remove_id(&scheduler->clients, id);
  bool was_open = client;
  if (client) {
    client->closed = true;
    resources = client->resources;
    client->resources = (Map){0};
    for (Ticket *ticket = client->running; ticket; ticket = ticket->next) {
      ticket->task.cancelled = true;
      if (ticket->whole) ticket->whole->task.cancelled = true;
    }
    job_note_close(client, &ready);
    tickets_wake(client, &ready);
    client_retire(client);
    pthread_cond_broadcast(&scheduler->changed);
  }
  pthread_mutex_unlock(&scheduler->mutex);
  map_each(&resources, release_handle, scheduler->backend);
  map_clear(&resources, NULL);
  tickets_hand_off(&ready);
  return was_open;
}

void clients_close_all(Scheduler *scheduler) {
  for (;;) {
    pthread_mutex_lock(&scheduler->mutex);
    const Client *client = map_first(&scheduler->clients);
    uint32_t id = client ? client->id : 0;
    pthread_mutex_unlock(&scheduler->mutex);
    if (!id) return;
    close_client(scheduler, id);
  }
}

typedef struct Answering {
  Scheduler *scheduler;
  Call *call;
} Answering;

static Status *answer_call(void *argument) {
  Scheduler *scheduler = ((Answering *)argument)->scheduler;
  Call *call = ((Answering *)argument)->call;
  call->response = message_new(call->arena, method_table[call->method].response);
  switch (call->method) {
    case METHOD_OPEN:
      return open_client(scheduler, (const OpenRequest *)call->request,
                         (OpenResponse *)call->response);
    case METHOD_CLOSE: {
      uint32_t id = ((const CloseRequest *)call->request)->client_id;
      if (close_client(scheduler, id)) return NULL;
      return status_new(STATUS_NOT_FOUND, "close: client %" PRIu32 " is not open", id);
    }
    case METHOD_RESET: clients_close_all(scheduler); return NULL;
    default:
      ((QuerySystemInfoResponse *)call->response)->system_info =
          scheduler->backend->vtable->describe(scheduler->backend, call->arena);
      return NULL;
  }
}

Status *scheduler_call(Driver *driver, Call *call) {
  return arena_guard(call->arena, answer_call, &(Answering){(Scheduler *)driver, call});
}
