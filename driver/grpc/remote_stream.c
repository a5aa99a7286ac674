// The client's end of a StreamExecute call. Every entry is answered, whatever the server does.
#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/clock.h"
#include "driver/grpc/outbox.h"
#include "driver/grpc/remote.h"

// The most that an entry's tag and length add to it in a StreamRequest.
enum { ENTRY_FRAMING = 7 };

typedef struct RemoteStream {
  Stream stream;
  Remote *remote;
  Listener listener;
  grpc_call *call;
  Outbox outbox;

  // Written by gRPC, and then used by the callbacks.
  grpc_metadata_array headers;
  grpc_metadata_array trailers;
  grpc_byte_buffer *received;
  grpc_status_code code;
  grpc_slice details;
  Completion started;
  Callback on_received;
  Callback on_ended;

  // Guarded by the remote's mutex.
  pthread_cond_t changed;
  size_t busy;  // Submissions in progress, and entries whose listener has not returned.
  Status *failure;
  bool ended;
} RemoteStream;

// An entry that was admitted and has no answer yet.
typedef struct Pending {
  int64_t id;
  RemoteStream *stream;
  RemoteClient *client;  // NULL once it is off the books, and on a list of failed entries.
  Expectation expectation;
  bool encoded;  // Until then only the thread that submits it may answer it, ending the borrow.
  Status *failure;
  struct Pending *prev;
  struct Pending *next;
} Pending;

// What becomes of one entry of a submission.
typedef struct Admission {
  int64_t id;
  Pending *pending;  // NULL if it was refused.
  Status *refusal;
} Admission;

static void finish_work(RemoteStream *stream, size_t count) {
  pthread_mutex_t *mutex = &stream->remote->mutex;
  pthread_mutex_lock(mutex);
  stream->busy -= count;
  if (stream->busy == 0) pthread_cond_signal(&stream->changed);
  pthread_mutex_unlock(mutex);
}

// Answers and frees a list of failed entries. Called without the lock.
static void answer_failed(Pending *failed) {
  Pending *pending = NULL;
  Pending *next = NULL;
  DL_FOREACH_SAFE(failed, pending, next) {
    listener_answer(pending->stream->listener, pending->id, pending->failure, NULL);
    finish_work(pending->stream, 1);
    status_free(pending->failure);
    free(pending);
  }
}

static void strike_off(Remote *remote, RemoteClient *client, Pending *pending) {
  map_remove_id(&remote->pending_by_id, pending->id);
  DL_DELETE(client->pending, pending);
  pending->client = NULL;
}

// Entries on any stream may depend on one that was lost, so all of the client's fail together.
static void fail_client(Remote *remote, RemoteClient *client, Status *cause, Pending **failed) {
  if (!client->failure) client->failure = status_retain(cause);
  while (client->pending) {
    Pending *pending = client->pending;
    strike_off(remote, client, pending);
    pending->failure = status_retain(cause);
    if (pending->encoded) DL_APPEND(*failed, pending);
  }
}

void remote_drop_client(Remote *remote, uint32_t client_id, Status *cause) {
  Pending *failed = NULL;
  pthread_mutex_lock(&remote->mutex);
  RemoteClient *client = map_remove_id(&remote->clients_by_id, client_id);
  if (client) {
    DL_DELETE(remote->clients, client);
    fail_client(remote, client, cause, &failed);
    ledger_clear(&client->ledger);
    status_free(client->failure);
    free(client);
  }
  pthread_mutex_unlock(&remote->mutex);
  answer_failed(failed);
}

// Consumes `cause`. Fails the clients that have an entry on the stream.
static void break_stream(RemoteStream *stream, Status *cause) {
  Remote *remote = stream->remote;
  Pending *failed = NULL;
  cause = status_wrap(cause, "stream to grpc://%s", remote->address);
  pthread_mutex_lock(&remote->mutex);
  stream->failure = status_first(stream->failure, cause);
  for (RemoteClient *client = remote->clients; client; client = client->next) {
    const Pending *pending = NULL;
    DL_SEARCH_SCALAR(client->pending, pending, stream, stream);
    if (pending) fail_client(remote, client, stream->failure, &failed);
  }
  pthread_mutex_unlock(&remote->mutex);
  answer_failed(failed);
}

// Takes a response's entry off the books. Returns false if nobody waits for it. `fault` is set if
// the entry cannot be believed.
static bool settle(RemoteStream *stream, const ResponseEntry *entry, Status **fault) {
  Pending *pending = map_get_id(&stream->remote->pending_by_id, entry->operation_id);
  if (!pending || pending->stream != stream || !pending->encoded) return false;
  *fault = ledger_settle(&pending->client->ledger, pending->expectation, entry);
  strike_off(stream->remote, pending->client, pending);
  free(pending);
  return true;
}

// Passes on the response as it came, unless some of it had to be dropped or replaced.
static Status *deliver(RemoteStream *stream, Arena *arena, StreamResponse *response, Bytes wire) {
  Status **faults = arena_try_alloc(arena, response->n_entry, sizeof *faults);
  if (!faults) return status_out_of_memory();
  size_t kept = 0;
  pthread_mutex_lock(&stream->remote->mutex);
  for (size_t i = 0; i < response->n_entry; i++) {
    ResponseEntry *entry = response->entry[i];
    if (!settle(stream, entry, &faults[kept])) continue;
    if (faults[kept]) {
      *entry->status = status_to_message(faults[kept]);
      entry->response_case = STREAM_RESPONSE__ENTRY__RESPONSE__NOT_SET;
      wire = NO_BYTES;
    }
    response->entry[kept++] = entry;
  }
  pthread_mutex_unlock(&stream->remote->mutex);
  if (kept < response->n_entry) wire = NO_BYTES;
  response->n_entry = kept;
  if (kept > 0) stream->listener.on_response(stream->listener.context, response, wire);
  for (size_t i = 0; i < kept; i++) {
    status_free(faults[i]);
  }
  finish_work(stream, kept);
  return NULL;
}

static Status *take_response(RemoteStream *stream, Arena *arena) {
  Bytes wire;
  StreamResponse *response = NULL;
  TRY(buffer_take(stream->received, arena, &wire));
  Status *status = message_unpack(arena, &stream_response__descriptor, wire, &response);
  if (!status) return deliver(stream, arena, response, wire);
  Status *loss = status_new(STATUS_DATA_LOSS, "%s", status_message(status));
  status_free(status);
  return loss;
}

static void receive_next(RemoteStream *stream) {
  stream->received = NULL;
  grpc_op receive = {.op = GRPC_OP_RECV_MESSAGE,
                     .data.recv_message.recv_message = &stream->received};
  batch_start(stream->call, &receive, 1, &stream->on_received);
}

static void on_received(void *context, UNUSED bool ok) {
  RemoteStream *stream = context;
  if (!stream->received) {
    // The status is asked for only now, so that it cannot overtake a response.
    grpc_op receive = {
        .op = GRPC_OP_RECV_STATUS_ON_CLIENT,
        .data.recv_status_on_client = {&stream->trailers, &stream->code, &stream->details},
    };
    batch_start(stream->call, &receive, 1, &stream->on_ended);
    return;
  }
  Arena arena = {0};
  Status *status = take_response(stream, &arena);
  arena_release(&arena);
  if (status) {
    grpc_call_cancel(stream->call, NULL);
    break_stream(stream, status);
  }
  receive_next(stream);
}

static void on_ended(void *context, UNUSED bool ok) {
  RemoteStream *stream = context;
  Status *status = status_from_call(stream->code, stream->details);
  break_stream(stream, status ? status : status_new(STATUS_UNAVAILABLE, "the server ended it"));
  pthread_mutex_t *mutex = &stream->remote->mutex;
  pthread_mutex_lock(mutex);
  stream->ended = true;
  pthread_cond_signal(&stream->changed);
  pthread_mutex_unlock(mutex);
}

Status *remote_open_stream(Driver *driver, Listener listener, Stream **stream) {
  Remote *remote = (Remote *)driver;
  RemoteStream *opened = malloc(sizeof *opened);
  if (!opened) return status_out_of_memory();
  *opened = (RemoteStream){
      .stream = {driver},
      .remote = remote,
      .listener = listener,
      .call = grpc_channel_create_call(remote->channel, NULL, 0, remote->poller.queue,
                                       grpc_slice_from_static_string(STREAM_PATH), NULL,
                                       gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL),
      .on_received = {on_received, opened},
      .on_ended = {on_ended, opened},
      .changed = PTHREAD_COND_INITIALIZER,
  };
  outbox_init(&opened->outbox, opened->call, NULL);
  const grpc_op start[] = {
      {.op = GRPC_OP_SEND_INITIAL_METADATA},
      {.op = GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = {&opened->headers}},
  };
  batch_start(opened->call, start, COUNT_OF(start), completion_prepare(&opened->started));
  receive_next(opened);
  *stream = &opened->stream;
  return NULL;
}

static Status *add_pending(RemoteStream *stream, RemoteClient *client, const RequestEntry *entry,
                           Pending **pending) {
  Pending added = {.id = entry->operation_id, .stream = stream, .client = client};
  TRY(parcel_check_size(protobuf_c_message_get_packed_size(&entry->base) + ENTRY_FRAMING));
  TRY(ledger_admit(&client->ledger, entry, &added.expectation));
  Pending *copy = malloc(sizeof *copy);
  if (!copy || !map_put_id(&stream->remote->pending_by_id, added.id, copy)) {
    free(copy);
    return status_out_of_memory();
  }
  *copy = added;
  DL_APPEND(client->pending, copy);
  *pending = copy;
  return NULL;
}

// Sees to it that nothing waits at the server for an entry that will not be sent.
static void withhold(Remote *remote, RemoteClient *client, const RequestEntry *entry, Status *cause,
                     Pending **failed) {
  Status *status = ledger_refuse(&client->ledger, entry, cause);
  if (status) fail_client(remote, client, status, failed);
  status_free(status);
}

// Puts an entry on the books, or says why it must not be sent.
static Status *admit(RemoteStream *stream, const RequestEntry *entry, Pending **pending,
                     Pending **failed) {
  Remote *remote = stream->remote;
  int64_t id = entry->operation_id;
  RemoteClient *client = map_get_id(&remote->clients_by_id, id_client(id));
  if (!client && entry->malformed) {
    return status_new(STATUS_INVALID_ARGUMENT, "%s", entry->malformed);
  }
  if (!client) {
    return status_new(STATUS_FAILED_PRECONDITION,
                      "id %" PRId64 " is stale: client %u was closed, reset or never opened", id,
                      id_client(id));
  }
  if (stream->failure) fail_client(remote, client, stream->failure, failed);
  if (client->failure) return status_retain(client->failure);
  if (map_get_id(&remote->pending_by_id, id)) {
    return status_new(STATUS_INVALID_ARGUMENT, "id %" PRId64 " is already in use", id);
  }
  Status *status = add_pending(stream, client, entry, pending);
  if (status) withhold(remote, client, entry, status, failed);
  return status;
}

// Encodes the admitted entries. A wire form goes out as it is, if they are all that it holds.
static Parcel *encode(const StreamRequest *request, Bytes wire, Admission *admissions) {
  Parcel *parcels = NULL;
  for (size_t i = 0; i < request->n_entry; i++) {
    if (admissions[i].refusal) wire = NO_BYTES;
  }
  if (wire.data) status_free(parcel_create(request, wire, &parcels));
  if (parcels) return parcels;
  for (size_t i = 0; i < request->n_entry; i++) {
    if (admissions[i].refusal) continue;
    StreamRequest single = STREAM_REQUEST__INIT;
    single.n_entry = 1;
    single.entry = &request->entry[i];
    Parcel *parcel = NULL;
    admissions[i].refusal = parcel_create(&single, NO_BYTES, &parcel);
    if (!parcel) continue;
    parcel->merges = true;
    DL_APPEND(parcels, parcel);
  }
  return parcels;
}

// Lets responses, and failures, reach the entries that were admitted.
static void release_admitted(Remote *remote, Admission *admission, Pending **failed) {
  Pending *pending = admission->pending;
  // It could not be encoded, and its dependants may be on their way already.
  if (admission->refusal && pending->client) {
    fail_client(remote, pending->client, admission->refusal, failed);
  }
  pending->encoded = true;
  if (!pending->client) DL_APPEND(*failed, pending);
}

// Encoding a large entry takes long, so it happens between two holds of the lock.
static void submit_entries(RemoteStream *stream, const StreamRequest *request, Bytes wire,
                           Admission *admissions) {
  Remote *remote = stream->remote;
  Pending *failed = NULL;
  size_t count = request->n_entry;
  size_t finished = 1;  // The submission itself, and then each refused entry.
  pthread_mutex_lock(&remote->mutex);
  stream->busy += 1 + count;
  for (size_t i = 0; i < count; i++) {
    admissions[i].id = request->entry[i]->operation_id;
    admissions[i].refusal = admit(stream, request->entry[i], &admissions[i].pending, &failed);
  }
  pthread_mutex_unlock(&remote->mutex);

  Parcel *parcels = encode(request, wire, admissions);

  pthread_mutex_lock(&remote->mutex);
  for (size_t i = 0; i < count; i++) {
    if (admissions[i].pending) release_admitted(remote, &admissions[i], &failed);
  }
  pthread_mutex_unlock(&remote->mutex);
  outbox_send(&stream->outbox, parcels);

  answer_failed(failed);
  for (size_t i = 0; i < count; i++) {
    if (!admissions[i].pending) {
      listener_answer(stream->listener, admissions[i].id, admissions[i].refusal, NULL);
      finished++;
    }
    status_free(admissions[i].refusal);
  }
  finish_work(stream, finished);
}

void remote_submit(Stream *stream, const StreamRequest *request, Bytes wire) {
  RemoteStream *remote_stream = (RemoteStream *)stream;
  Admission *admissions = calloc(request->n_entry + 1, sizeof *admissions);
  if (admissions) submit_entries(remote_stream, request, wire, admissions);
  // Without memory for a batch, its entries go one at a time.
  for (size_t i = 0; !admissions && i < request->n_entry; i++) {
    StreamRequest single = STREAM_REQUEST__INIT;
    single.n_entry = 1;
    single.entry = &request->entry[i];
    submit_entries(remote_stream, &single, NO_BYTES, &(Admission){0});
  }
  free(admissions);
}

// Returns false if clock_now() reaches `deadline` first.
static bool wait_until_ended(RemoteStream *stream, int64_t deadline) {
  pthread_mutex_t *mutex = &stream->remote->mutex;
  pthread_mutex_lock(mutex);
  while (!stream->ended && clock_wait_until(&stream->changed, mutex, deadline)) {
  }
  bool ended = stream->ended;
  pthread_mutex_unlock(mutex);
  return ended;
}

// A server takes a cancelled stream for a vanished client, so cancelling is the last resort.
static void end_call(RemoteStream *stream) {
  int64_t deadline = clock_now() + stream->remote->timeout;
  if (!outbox_wait(&stream->outbox, 0, deadline)) grpc_call_cancel(stream->call, NULL);
  outbox_wait(&stream->outbox, 0, INT64_MAX);
  Completion half_closed;
  batch_start(stream->call, &(grpc_op){.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT}, 1,
              completion_prepare(&half_closed));
  if (!wait_until_ended(stream, deadline)) grpc_call_cancel(stream->call, NULL);
  wait_until_ended(stream, INT64_MAX);
  completion_wait(&half_closed);
  completion_wait(&stream->started);
}

void remote_close_stream(Stream *stream) {
  RemoteStream *closing = (RemoteStream *)stream;
  pthread_mutex_t *mutex = &closing->remote->mutex;
  pthread_mutex_lock(mutex);
  while (closing->busy > 0) {
    pthread_cond_wait(&closing->changed, mutex);
  }
  pthread_mutex_unlock(mutex);
  end_call(closing);
  grpc_metadata_array_destroy(&closing->headers);
  grpc_metadata_array_destroy(&closing->trailers);
  grpc_call_unref(closing->call);
  status_free(closing->failure);
  free(closing);
}
