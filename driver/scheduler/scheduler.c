// The driver's entry points: streams, and entries arriving on them.
#include <stdlib.h>

#include "base/arithmetic.h"
#include "driver/scheduler/state.h"

enum { ENTRIES_PER_TURN = 256, MOST_HANDLES = 4 * LAUNCH_MAX_OUTPUTS };

static Status *open_stream(Driver *driver, Listener listener, Stream **stream) {
  Queue *queue = malloc(sizeof *queue);
  if (!queue) return status_out_of_memory();
  *queue = (Queue){.stream = {driver}, .listener = listener};
  *stream = &queue->stream;
  return NULL;
}

static void close_stream(Stream *stream) {
  Scheduler *scheduler = (Scheduler *)stream->driver;
  Queue *queue = (Queue *)stream;
  pthread_mutex_lock(&scheduler->mutex);
  while (queue->unanswered > 0) {
    pthread_cond_wait(&scheduler->changed, &scheduler->mutex);
  }
  pthread_mutex_unlock(&scheduler->mutex);
  free(queue);
}

static Ticket *ticket_new(Queue *queue, const RequestEntry *entry) {
  Ticket *ticket = malloc(sizeof *ticket);
  if (!ticket) return NULL;
  IdRange created = entry_created_handles(entry);
  *ticket = (Ticket){
      .task = {.entry = entry, .kind = entry_kind(entry), .response = STREAM_RESPONSE__ENTRY__INIT},
      .queue = queue,
      .ids = {entry->operation_id, 1 + (created.first == entry->operation_id ? 0 : created.count)},
  };
  ticket->field_count = entry_references(entry, ticket->fields);
  return ticket;
}

static void enqueue(Scheduler *scheduler, Ticket *ticket, ReadyList *ready) {
  Queue *queue = ticket->queue;
  queue->unanswered++;
  if (ticket->task.kind == ENTRY_UNKNOWN) {
    const char *cause = ticket->task.entry->malformed;
    ticket_fail(ticket, status_new(STATUS_INVALID_ARGUMENT, "%s",
                                   cause ? cause : "it holds no request that this driver knows"));
  }
  client_admit(scheduler, ticket);
  if (ticket->task.kind == ENTRY_HOST_EXCHANGE) {
    ticket_begin(ticket, ready);
    pthread_cond_broadcast(&scheduler->changed);
  } else if (queue->first) {
    queue->last = queue->last->behind = ticket;
  } else {
    queue->first = queue->last = ticket;
    ticket_begin(ticket, ready);
  }
}

// Making the tickets without the mutex gives other clients their turn within a large request.
static void enqueue_some(Queue *queue, RequestEntry *const *entries, size_t count,
                         ReadyList *ready) {
  Scheduler *scheduler = (Scheduler *)queue->stream.driver;
  Ticket *tickets[ENTRIES_PER_TURN];
  for (size_t i = 0; i < count; i++) {
    int64_t id = entries[i]->operation_id;
    tickets[i] = ticket_new(queue, entries[i]);
    if (!tickets[i]) listener_answer(queue->listener, id, status_out_of_memory(), NULL);
  }
  pthread_mutex_lock(&scheduler->mutex);
  for (size_t i = 0; i < count; i++) {
    if (tickets[i]) enqueue(scheduler, tickets[i], ready);
  }
  pthread_mutex_unlock(&scheduler->mutex);
}

static void submit(Stream *stream, const StreamRequest *request, UNUSED Bytes wire) {
  ReadyList ready = {0};
  size_t count = request->n_entry;
  for (size_t first = 0; first < count; first += ENTRIES_PER_TURN) {
    enqueue_some((Queue *)stream, request->entry + first,
                 min_i64((int64_t)(count - first), ENTRIES_PER_TURN), &ready);
  }
  tickets_run(&ready);
}

static void destroy(Driver *driver) {
  Scheduler *scheduler = (Scheduler *)driver;
  watchdog_stop(scheduler);
  clients_close_all(scheduler);
  pool_destroy(scheduler->pool);
  jobs_forget(scheduler, INT64_MAX);
  scheduler->backend->vtable->destroy(scheduler->backend);
  free(scheduler);
}

Status *scheduler_create(Backend *backend, int64_t patience, Driver **driver) {
  static const DriverVtable vtable = {
      .call = scheduler_call,
      .open_stream = open_stream,
      .submit = submit,
      .close_stream = close_stream,
      .destroy = destroy,
  };
  Scheduler *scheduler = malloc(sizeof *scheduler);
  if (!scheduler) {
    backend->vtable->destroy(backend);
    return status_out_of_memory();
  }
  *scheduler = (Scheduler){
      .driver = {&vtable},
      .backend = backend,
      .mutex = PTHREAD_MUTEX_INITIALIZER,
      .changed = PTHREAD_COND_INITIALIZER,
      .most_handles = MOST_HANDLES,
      .patience = patience,
      .watchdog_needed = PTHREAD_COND_INITIALIZER,
  };
  Status *status = pool_create(1, &scheduler->pool);
  if (status) {
    destroy(&scheduler->driver);
    return status;
  }
  *driver = &scheduler->driver;
  return NULL;
}
