// Keeps each request alive until its entries are answered, and reads no faster than that happens.
#include "driver/grpc/served_stream.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/map.h"
#include "driver/entry.h"
#include "driver/grpc/outbox.h"
#include "driver/grpc/salvage.h"

// Reading pauses while unanswered requests, or unsent responses, take more than WINDOW bytes.
// Requests may be waiting for entries that are not read yet, so each STALL_TIME without an answer
// widens the window for them, up to a limit. That is higher for a stream whose launches talk to the
// host, since they cannot end until a reply has been read.
#define MOST_WIDENING ((size_t)224 << 20)
#define MOST_WIDENING_FOR_REPLIES ((size_t)4 << 30)
enum { WINDOW = 32 << 20, ENTRY_OVERHEAD = 1 << 10 };
#define STALL_TIME (250 * MILLISECOND)

// One message from the client. It lives in its own arena.
typedef struct Batch {
  Arena arena;
  Bytes wire;
  StreamRequest *request;
  struct Loan *loans;  // One for each entry.
  bool thinned;        // Entries were taken out, so `wire` no longer encodes it.
  size_t holders;      // Its loans, and the thread that submits it.
} Batch;

// An entry that the driver borrows. A response names only an id, so entries that wrongly share one
// are chained, and are all kept until the last is answered.
typedef struct Loan {
  Batch *batch;
  size_t unanswered;  // Of the chain; kept in its first loan.
  struct Loan *next;
} Loan;

typedef struct ServedStream {
  grpc_call *call;
  Account *account;
  const Quota *quota;
  Roster *roster;
  Outbox outbox;
  int cancelled;  // Written by gRPC, before on_ended().

  pthread_mutex_t mutex;
  pthread_cond_t changed;
  Map loans;    // By entry id.
  Map clients;  // Those that the stream has carried. Each value is a copy of its id.
  size_t held;  // The cost of the live batches.
  size_t widening;
  uint64_t answers;
  bool converses;  // It has carried a host exchange.
  bool ended;
  bool lost;  // Entries may have been dropped, so their dependants could wait for ever.
} ServedStream;

static size_t cost(const Batch *batch) {
  return batch->wire.size + batch->request->n_entry * ENTRY_OVERHEAD;
}

static void free_batch(Batch *batch) {
  Arena arena = batch->arena;
  arena_release(&arena);
}

// The functions from here to return_entry() are called with the lock held.

static void release_batch(ServedStream *stream, Batch *batch) {
  if (--batch->holders > 0) return;
  stream->held -= cost(batch);
  stream->account->unanswered -= cost(batch);
  if (stream->held <= WINDOW) stream->widening = 0;
  free_batch(batch);
  pthread_cond_signal(&stream->changed);
}

static void abandon_client(void *context, void *id) {
  const ServedStream *stream = context;
  roster_abandon(stream->roster, *(uint32_t *)id, stream->account->peer);
}

static void lose(ServedStream *stream) {
  stream->lost = true;
  map_each(&stream->clients, abandon_client, stream);
}

static Status *carry_client(ServedStream *stream, uint32_t id) {
  if (map_get_id(&stream->clients, id)) return NULL;
  uint32_t *copy = malloc(sizeof *copy);
  if (!copy || !map_put_id(&stream->clients, id, copy)) {
    free(copy);
    return status_out_of_memory();
  }
  *copy = id;
  if (stream->lost) abandon_client(stream, copy);
  return NULL;
}

static Status *lend_entry(ServedStream *stream, Batch *batch, size_t index) {
  int64_t id = batch->request->entry[index]->operation_id;
  TRY(carry_client(stream, id_client(id)));
  Loan *loan = &batch->loans[index];
  Loan *chain = map_get_id(&stream->loans, id);
  *loan = (Loan){batch, chain ? chain->unanswered + 1 : 1, chain};
  if (!map_put_id(&stream->loans, id, loan)) return status_out_of_memory();
  batch->holders++;
  stream->converses |= entry_kind(batch->request->entry[index]) == ENTRY_HOST_EXCHANGE;
  roster_count(stream->roster, id_client(id), 1);
  return NULL;
}

static void return_entry(ServedStream *stream, int64_t id) {
  Loan *chain = map_get_id(&stream->loans, id);
  if (!chain) return;
  stream->answers++;
  roster_count(stream->roster, id_client(id), -1);
  if (--chain->unanswered > 0) return;
  map_remove_id(&stream->loans, id);
  for (Loan *loan = chain, *next = NULL; loan; loan = next) {
    next = loan->next;
    release_batch(stream, loan->batch);
  }
}

// The listener for what replaces a response that could not be sent.
static void send_or_cancel(void *context, const StreamResponse *response, Bytes wire) {
  ServedStream *stream = context;
  Parcel *parcel = NULL;
  Status *status = parcel_create(response, wire, &parcel);
  if (status) grpc_call_cancel(stream->call, NULL);
  outbox_send(&stream->outbox, parcel);
  status_free(status);
}

// A few small requests can ask for any amount of data.
static Status *check_backlog(ServedStream *stream, const StreamResponse *response) {
  bool has_data = false;
  for (size_t i = 0; i < response->n_entry; i++) {
    has_data |= response->entry[i]->response_case == STREAM_RESPONSE__ENTRY__RESPONSE_TRANSFER_FROM;
  }
  if (!has_data) return NULL;
  size_t most = stream->quota->backlog;
  bool stream_fits = outbox_wait(&stream->outbox, most, 0);
  if (stream_fits) most *= 2;
  if (stream_fits && stream->account->unread <= most) return NULL;
  return status_new(STATUS_RESOURCE_EXHAUSTED,
                    "its %s has left over %zu MiB of responses unread; ask again once they are "
                    "read, or raise the server's --backlog",
                    stream_fits ? "connection" : "stream", most >> 20);
}

static void on_response(void *context, const StreamResponse *response, Bytes wire) {
  ServedStream *stream = context;
  Parcel *parcel = NULL;
  Status *status = check_backlog(stream, response);
  if (!status) status = parcel_create(response, wire, &parcel);
  outbox_send(&stream->outbox, parcel);
  for (size_t i = 0; status && i < response->n_entry; i++) {
    Listener sender = {send_or_cancel, stream};
    listener_answer(sender, response->entry[i]->operation_id, status, NULL);
  }
  status_free(status);
  pthread_mutex_lock(&stream->mutex);
  for (size_t i = 0; i < response->n_entry; i++) {
    return_entry(stream, response->entry[i]->operation_id);
  }
  pthread_mutex_unlock(&stream->mutex);
}

static void on_ended(void *context, UNUSED bool ok) {
  ServedStream *stream = context;
  pthread_mutex_lock(&stream->mutex);
  if (stream->cancelled) lose(stream);
  stream->ended = true;
  pthread_cond_signal(&stream->changed);
  pthread_mutex_unlock(&stream->mutex);
}

// Consumes `buffer`.
static Status *decode_batch(grpc_byte_buffer *buffer, Batch **batch) {
  Batch decoded = {.holders = 1};
  Arena *arena = &decoded.arena;
  Status *status = buffer_take(buffer, arena, &decoded.wire);
  if (!status) status = request_salvage(arena, decoded.wire, &decoded.request);
  if (!status) {
    decoded.loans = arena_try_alloc(arena, decoded.request->n_entry, sizeof(Loan));
    *batch = arena_try_alloc(arena, 1, sizeof(Batch));
    if (!decoded.loans || !*batch) status = status_out_of_memory();
  }
  if (status) {
    arena_release(arena);
    return status;
  }
  **batch = decoded;
  return NULL;
}

// Answers and takes out the entries that name a client of another connection. The driver must not
// see them, since even a refused entry would use up that client's id.
static void refuse_foreign_entries(ServedStream *stream, Batch *batch) {
  StreamRequest *request = batch->request;
  size_t kept = 0;
  for (size_t i = 0; i < request->n_entry; i++) {
    RequestEntry *entry = request->entry[i];
    int64_t id = entry->operation_id;
    bool nameless = id == 0 && entry->malformed && entry_kind(entry) == ENTRY_UNKNOWN;
    Status *status =
        nameless ? NULL : roster_check_owner(stream->roster, id_client(id), stream->account->peer);
    if (status) listener_answer((Listener){send_or_cancel, stream}, id, status, NULL);
    if (!status) request->entry[kept++] = entry;
    status_free(status);
  }
  batch->thinned = kept < request->n_entry;
  request->n_entry = kept;
}

// Consumes `batch`.
static Status *submit_batch(ServedStream *stream, Stream *target, Batch *batch) {
  Status *status = NULL;
  size_t lent = 0;
  pthread_mutex_lock(&stream->mutex);
  stream->held += cost(batch);
  stream->account->unanswered += cost(batch);
  while (!status && lent < batch->request->n_entry) {
    status = lend_entry(stream, batch, lent);
    if (!status) lent++;
  }
  pthread_mutex_unlock(&stream->mutex);
  if (!status && !batch->thinned) {
    stream_submit(target, batch->request, batch->wire);
  } else if (lent > 0) {
    stream_submit_entries(target, batch->request->entry, lent);
  }
  pthread_mutex_lock(&stream->mutex);
  release_batch(stream, batch);
  pthread_mutex_unlock(&stream->mutex);
  return status;
}

// A stream that holds nothing always reads, since the others may be waiting for its next entry.
static bool is_full(const ServedStream *stream) {
  return stream->held > WINDOW + stream->widening ||
         (stream->held > 0 && stream->account->unanswered > stream->quota->unanswered);
}

static void wait_for_room(ServedStream *stream) {
  pthread_mutex_lock(&stream->mutex);
  while (!stream->ended && is_full(stream)) {
    uint64_t answers = stream->answers;
    bool woken = clock_wait_until(&stream->changed, &stream->mutex, clock_now() + STALL_TIME);
    size_t most = stream->converses ? MOST_WIDENING_FOR_REPLIES : MOST_WIDENING;
    if (!woken && stream->answers == answers && stream->widening < most) stream->widening += WINDOW;
  }
  pthread_mutex_unlock(&stream->mutex);
  outbox_wait(&stream->outbox, WINDOW, INT64_MAX);
}

static Status *forward_requests(ServedStream *stream, Stream *target) {
  for (;;) {
    wait_for_room(stream);
    grpc_byte_buffer *buffer = NULL;
    grpc_op receive = {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message.recv_message = &buffer};
    batch_run(stream->call, &receive, 1);
    if (!buffer) return NULL;
    Batch *batch = NULL;
    TRY(decode_batch(buffer, &batch));
    refuse_foreign_entries(stream, batch);
    TRY(submit_batch(stream, target, batch));
  }
}

void stream_serve(grpc_call *call, Account *account, Driver *driver, Roster *roster) {
  ServedStream stream = {
      .call = call,
      .account = account,
      .quota = &account->accounts->quota,
      .roster = roster,
      .mutex = PTHREAD_MUTEX_INITIALIZER,
      .changed = PTHREAD_COND_INITIALIZER,
  };
  outbox_init(&stream.outbox, call, &account->unread);
  Callback ended = {on_ended, &stream};
  grpc_op watch = {.op = GRPC_OP_RECV_CLOSE_ON_SERVER,
                   .data.recv_close_on_server.cancelled = &stream.cancelled};
  batch_start(call, &watch, 1, &ended);

  Stream *target = NULL;
  Status *status = driver_open_stream(driver, (Listener){on_response, &stream}, &target);
  if (!status) status = forward_requests(&stream, target);
  pthread_mutex_lock(&stream.mutex);
  if (status) lose(&stream);
  pthread_mutex_unlock(&stream.mutex);
  stream_close(target);
  outbox_wait(&stream.outbox, 0, INT64_MAX);
  call_finish(call, status);
  status_free(status);

  pthread_mutex_lock(&stream.mutex);
  while (!stream.ended) {
    pthread_cond_wait(&stream.changed, &stream.mutex);
  }
  pthread_mutex_unlock(&stream.mutex);
  map_clear(&stream.clients, free);
}
