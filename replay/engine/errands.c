// Waits for a response on a condition variable.
#include "replay/engine/errands.h"

typedef struct Errand {
  Arena *arena;
  Bytes response;
  Status *status;
  bool done;
} Errand;

void errands_init(Errands *errands, Driver *driver) {
  *errands = (Errands){
      .driver = driver,
      .mutex = PTHREAD_MUTEX_INITIALIZER,
      .answered = PTHREAD_COND_INITIALIZER,
  };
}

void errands_destroy(Errands *errands) {
  stream_close(errands->stream);
  pthread_cond_destroy(&errands->answered);
  pthread_mutex_destroy(&errands->mutex);
}

static void on_response(void *context, const StreamResponse *response, UNUSED Bytes wire) {
  Errands *errands = context;
  pthread_mutex_lock(&errands->mutex);
  Errand *errand = errands->errand;
  if (errand && response->n_entry) {
    errand->status = message_pack(errand->arena, response->entry[0], &errand->response);
    errand->done = true;
    errands->errand = NULL;
    pthread_cond_signal(&errands->answered);
  }
  pthread_mutex_unlock(&errands->mutex);
}

Status *errand_ask(Errands *errands, RequestEntry *request, Arena *arena,
                   ResponseEntry **response) {
  if (!errands->stream) {
    TRY(status_wrap(
        driver_open_stream(errands->driver, (Listener){on_response, errands}, &errands->stream),
        "open a stream"));
  }
  Errand errand = {arena};
  pthread_mutex_lock(&errands->mutex);
  errands->errand = &errand;
  pthread_mutex_unlock(&errands->mutex);
  errands->last_id = request->operation_id;
  stream_submit_entries(errands->stream, &request, 1);
  pthread_mutex_lock(&errands->mutex);
  while (!errand.done) {
    pthread_cond_wait(&errands->answered, &errands->mutex);
  }
  errands->errand = NULL;
  pthread_mutex_unlock(&errands->mutex);
  TRY(errand.status);
  return message_unpack(arena, &stream_response__entry__descriptor, errand.response, response);
}

Status *errand_do(Errands *errands, RequestEntry *request) {
  Arena arena = {0};
  ResponseEntry *response = NULL;
  Status *status = errand_ask(errands, request, &arena, &response);
  if (!status) status = status_from_message(response->status);
  arena_release(&arena);
  return status;
}
