// Finishing events, waiting for them and calling back.
#include "api/event.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "api/shape.h"
#include "base/clock.h"
#include "driver/entry.h"

typedef struct Watcher {
  tpurr_callback *callback;
  void *context;
  struct Watcher *prev;
  struct Watcher *next;
} Watcher;

Epoch *epoch_create(void) {
  static _Atomic int64_t last_serial;
  Epoch *epoch = malloc(sizeof *epoch);
  if (epoch) *epoch = (Epoch){.references = 1, .serial = ++last_serial};
  return epoch;
}

void epoch_release(Epoch *epoch) {
  if (epoch && --epoch->references == 0) free(epoch);
}

tpurr_event *event_create(Epoch *epoch) {
  tpurr_event *event = malloc(sizeof *event);
  if (!event) return NULL;
  epoch->references++;
  *event = (tpurr_event){
      .epoch = epoch,
      .entry = STREAM_REQUEST__ENTRY__INIT,
      .references = 1,
      .mutex = PTHREAD_MUTEX_INITIALIZER,
      .finished = PTHREAD_COND_INITIALIZER,
  };
  return event;
}

tpurr_event *event_retain(tpurr_event *event) {
  event->references++;
  return event;
}

void tpurr_event_free(tpurr_event *event) {
  if (!event || --event->references > 0) return;
  epoch_release(event->epoch);
  arena_release(&event->arena);
  tpurr_shape_free(event->result_shape);
  status_free(event->status);
  free(event);
}

static Status *take_download(const tpurr_event *event, const ResponseEntry *response) {
  const ProtobufCBinaryData *data = response_payload(response);
  if (!data || data->len != event->download_size) {
    return status_new(STATUS_DATA_LOSS, "transfer_from: got %zu bytes of a buffer of %zu",
                      data ? data->len : 0, event->download_size);
  }
  if (response_is_uncomputed(response)) {
    return status_new(STATUS_FAILED_PRECONDITION, "transfer_from: the values were never computed");
  }
  if (data->len > 0) memcpy(event->download, data->data, data->len);
  return NULL;
}

static Status *take_result_shape(tpurr_event *event, const ResponseEntry *response) {
  if (response->response_case != STREAM_RESPONSE__ENTRY__RESPONSE_COMPILE ||
      !response->compile->metadata->program_shape->result) {
    return status_new(STATUS_DATA_LOSS, "compile: the back end gave no result shape");
  }
  return shape_publish(response->compile->metadata->program_shape->result, &event->result_shape);
}

static Status *take_outcome(tpurr_event *event, const ResponseEntry *response) {
  TRY(status_from_message(response->status));
  switch (entry_kind(&event->entry)) {
    case ENTRY_TRANSFER_FROM: return take_download(event, response);
    case ENTRY_COMPILE: return take_result_shape(event, response);
    default: return NULL;
  }
}

void event_finish(tpurr_event *event, const ResponseEntry *response) {
  Status *status = take_outcome(event, response);
  pthread_mutex_lock(&event->mutex);
  event->status = status;
  event->done = true;
  Watcher *watchers = event->watchers;
  pthread_cond_broadcast(&event->finished);
  pthread_mutex_unlock(&event->mutex);
  Watcher *watcher = NULL;
  Watcher *next = NULL;
  DL_FOREACH_SAFE(watchers, watcher, next) {
    watcher->callback(watcher->context, error_from_status(status));
    free(watcher);
  }
  arena_release(&event->arena);
}

bool tpurr_event_wait_for(tpurr_event *event, int64_t nanoseconds) {
  if (!event) return false;
  int64_t deadline = 0;
  if (__builtin_add_overflow(clock_now(), nanoseconds, &deadline)) deadline = INT64_MAX;
  pthread_mutex_lock(&event->mutex);
  while (!event->done && nanoseconds > 0 &&
         clock_wait_until(&event->finished, &event->mutex, deadline)) {
  }
  bool done = event->done;
  pthread_mutex_unlock(&event->mutex);
  if (done) event->epoch->last_waited_for = event->entry.operation_id;
  return done;
}

tpurr_error *tpurr_event_wait(tpurr_event *event) {
  REQUIRE(event);
  tpurr_event_wait_for(event, INT64_MAX);
  return error_from_status(status_retain(event->status));
}

tpurr_error *tpurr_event_on_done(tpurr_event *event, tpurr_callback *callback, void *context) {
  REQUIRE(event);
  REQUIRE(callback);
  Watcher *watcher = malloc(sizeof *watcher);
  if (!watcher) return error_from_status(status_out_of_memory());
  *watcher = (Watcher){.callback = callback, .context = context};
  pthread_mutex_lock(&event->mutex);
  bool done = event->done;
  if (!done) DL_APPEND(event->watchers, watcher);
  pthread_mutex_unlock(&event->mutex);
  if (!done) return NULL;
  free(watcher);
  // The callback may free the event.
  Status *status = status_retain(event->status);
  callback(context, error_from_status(status));
  status_free(status);
  return NULL;
}
