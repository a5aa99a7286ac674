// The callers' side of a recording, and the thread that drains it.
#include "recorder/writer.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "recorder/batch.h"
#include "recorder/joiner.h"
#include "recorder/queue.h"
#include "recorder/record.h"

// A crash loses what is queued and what is not committed, which together must stay below a second.
// A request or a response is one unit of work, about a microsecond.
enum { QUEUE_BYTES = 256 << 20, QUEUE_WORK = 1 << 17 };
#define COMMIT_INTERVAL (200 * MILLISECOND)

struct Writer {
  Queue queue;
  int64_t start;
  unsigned fork_count;
  atomic_bool stopped;
  atomic_uint stream_count;
  _Atomic(Status *) fault;  // The first.
  pthread_mutex_t finishing;
  bool joined;
  pthread_t thread;
  Store *store;  // With the joiner, the thread's alone.
  Joiner *joiner;
  char path[];
};

// How many forks lie between this process and the one that first recorded. It is read for every
// message, where getpid() would cost a system call.
static unsigned fork_count;

static void count_fork(void) {
  fork_count++;
}

static void watch_forks(void) {
  pthread_atfork(NULL, NULL, count_fork);
}

static bool is_inherited(const Writer *writer) {
  return writer->fork_count != fork_count;
}

bool writer_is_recording(Writer *writer) {
  return !is_inherited(writer) && !atomic_load_explicit(&writer->stopped, memory_order_relaxed);
}

static void stop(Writer *writer) {
  atomic_store(&writer->stopped, true);
  queue_close(&writer->queue);
}

void writer_fail(Writer *writer, Status *fault) {
  if (!fault) return;
  Status *none = NULL;
  if (atomic_compare_exchange_strong(&writer->fault, &none, fault)) {
    log_message("recording to %s stopped: %s", writer->path, status_message(fault));
  } else {
    status_free(fault);
  }
  stop(writer);
}

static Status *drain(Writer *writer) {
  for (bool ended = false; !ended;) {
    int64_t deadline = clock_now() + COMMIT_INTERVAL;
    do {
      TRY(queue_consume(&writer->queue, deadline, joiner_add, writer->joiner, &ended));
    } while (!ended && clock_now() < deadline);
    TRY(joiner_commit(writer->joiner));
  }
  return NULL;
}

static void *run_thread(void *argument) {
  Writer *writer = argument;
  writer_fail(writer, drain(writer));
  joiner_destroy(writer->joiner);
  writer_fail(writer, store_close(writer->store, atomic_load(&writer->fault)));
  return NULL;
}

static Status *start(Writer *writer, const TraceOptions *options) {
  writer->start = clock_now();
  TRY(store_create(options, clock_wall(), &writer->store));
  Status *status = joiner_create(writer->store, &writer->joiner);
  if (!status) status = thread_start(&writer->thread, "tpurr-writer", run_thread, writer);
  if (status) {
    joiner_destroy(writer->joiner);
    status_free(store_close(writer->store, status));
  }
  return status;
}

Status *writer_create(const TraceOptions *options, Writer **writer) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  size_t path_size = strlen(options->path) + 1;
  Writer *created = malloc(sizeof *created + path_size);
  if (!created) return status_out_of_memory();
  *created = (Writer){.fork_count = fork_count, .finishing = PTHREAD_MUTEX_INITIALIZER};
  memcpy(created->path, options->path, path_size);
  queue_init(&created->queue, QUEUE_BYTES, QUEUE_WORK);
  Status *status = start(created, options);
  if (status) {
    queue_destroy(&created->queue);
    free(created);
    return status_wrap(status, "record to %s", options->path);
  }
  *writer = created;
  return NULL;
}

Status *writer_finish(Writer *writer) {
  if (is_inherited(writer)) return NULL;
  stop(writer);
  pthread_mutex_lock(&writer->finishing);
  if (!writer->joined) pthread_join(writer->thread, NULL);
  writer->joined = true;
  pthread_mutex_unlock(&writer->finishing);
  return status_wrap(status_retain(atomic_load(&writer->fault)), "record to %s", writer->path);
}

void writer_destroy(Writer *writer) {
  // In a child, locks may be held for ever, and closing the database would damage the parent's.
  if (!writer || is_inherited(writer)) return;
  status_free(writer_finish(writer));
  status_free(atomic_load(&writer->fault));
  queue_destroy(&writer->queue);
  pthread_mutex_destroy(&writer->finishing);
  free(writer);
}

static uint8_t *append(uint8_t *target, Bytes bytes) {
  return bytes.size ? mempcpy(target, bytes.data, bytes.size) : target;
}

// A call that has just returned.
typedef struct Returned {
  const char *method;
  int64_t stream;
  int64_t start;
  const Status *result;
  Bytes request;
  Bytes response;
} Returned;

static Status *put_call(Writer *writer, const Returned *call) {
  const char *text = status_message(call->result);
  Bytes error = {(const uint8_t *)text, strlen(text) + 1};
  int64_t done = clock_now();
  CallRecord *record = NULL;
  size_t size = sizeof *record + call->request.size + call->response.size + error.size;
  TRY(queue_reserve(&writer->queue, size, 1, (void **)&record));
  if (!record) return NULL;
  *record = (CallRecord){
      .type = RECORD_CALL,
      .status = (int32_t)status_code(call->result),
      .method = call->method,
      .stream = call->stream,
      .submit_ns = call->start - writer->start,
      .done_ns = done - writer->start,
      .request_size = call->request.size,
      .response_size = call->response.size,
  };
  append(append(append(record->data, call->request), call->response), error);
  queue_publish(&writer->queue);
  return NULL;
}

static Status *encode(Arena *arena, const ProtobufCMessage *message, Bytes wire, Bytes *encoded) {
  *encoded = wire;
  return wire.data ? NULL : message_pack(arena, message, encoded);
}

void writer_call(Writer *writer, const Call *call, int64_t start, const Status *result) {
  if (!writer_is_recording(writer)) return;
  Arena arena = {0};
  Returned returned = {method_table[call->method].name, NO_VALUE, start, result};
  Status *status = encode(&arena, call->request, call->request_wire, &returned.request);
  if (!status && !result) {
    status = encode(&arena, call->response, call->response_wire, &returned.response);
  }
  writer_fail(writer, status ? status : put_call(writer, &returned));
  arena_release(&arena);
}

static void put_stream_call(Writer *writer, const char *method, uint32_t stream, int64_t start) {
  if (!writer_is_recording(writer)) return;
  writer_fail(writer, put_call(writer, &(Returned){method, stream, start}));
}

uint32_t writer_open_stream(Writer *writer, int64_t start) {
  uint32_t stream = atomic_fetch_add(&writer->stream_count, 1);
  put_stream_call(writer, OPEN_STREAM, stream, start);
  return stream;
}

void writer_close_stream(Writer *writer, uint32_t stream, int64_t start) {
  put_stream_call(writer, CLOSE_STREAM, stream, start);
}

void writer_mark(Writer *writer, const char *mark) {
  if (!writer_is_recording(writer)) return;
  writer_fail(writer, put_call(writer, &(Returned){mark, NO_VALUE, clock_now()}));
}

void writer_request(Writer *writer, uint32_t stream, const StreamRequest *request, Bytes wire) {
  if (!writer_is_recording(writer)) return;
  writer_fail(writer, batch_put_request(&writer->queue, writer->start, stream, request, wire));
}

void writer_response(Writer *writer, uint32_t stream, const StreamResponse *response, Bytes wire) {
  if (!writer_is_recording(writer)) return;
  writer_fail(writer, batch_put_response(&writer->queue, writer->start, stream, response, wire));
}
