// Batches, streams and waits.
#include "replay/engine/traffic.h"

#include "recorder/slots.h"
#include "replay/engine/verifier.h"

// After this much, the replay waits for what came before it.
enum { STRETCH_ENTRIES = 1024, STRETCH_BYTES = 32 << 20 };

typedef struct ReplayStream {
  Stream *stream;
  int64_t number;
  size_t flight_count;
  bool closing;  // It closes once it has no flights.
} ReplayStream;

static void close_stream(void *value) {
  stream_close(((ReplayStream *)value)->stream);
  free(value);
}

// Closing a stream waits for its entries, which may need a Close that comes later in the trace.
static void close_if_drained(Traffic *traffic, ReplayStream *stream) {
  if (!stream->closing || stream->flight_count) return;
  if (traffic->batch_stream == stream) traffic->batch_stream = NULL;
  close_stream(map_remove_id(&traffic->streams, stream->number));
}

static bool has_transfer(const ResponseEntry *response) {
  return response && response->response_case == STREAM_RESPONSE__ENTRY__RESPONSE_HOST_EXCHANGE;
}

static bool was_last_exchange(const Flight *flight) {
  return entry_kind(flight->request) == ENTRY_HOST_EXCHANGE && flight->status == STATUS_OK &&
         !has_transfer(flight->response);
}

// A launch that makes more transfers than it did would wait for ever for a reply that the trace
// does not have. It gets a failure instead.
static Status *refuse_extra_transfer(Clients *clients, const Flight *flight,
                                     const ResponseEntry *response) {
  if (!was_last_exchange(flight) || !has_transfer(response)) return NULL;
  StatusMessage failure = STATUS_MESSAGE__INIT;
  failure.code = STATUS_FAILED_PRECONDITION;
  failure.message = "it makes more host transfers than were recorded";
  HostExchangeRequest reply = HOST_EXCHANGE_REQUEST__INIT;
  reply.launch_operation_id = flight->request->host_exchange->launch_operation_id;
  reply.status = &failure;
  RequestEntry entry = STREAM_REQUEST__ENTRY__INIT;
  entry.operation_id = clients_own_id(clients, flight->id);
  entry.request_case = STREAM_REQUEST__ENTRY__REQUEST_HOST_EXCHANGE;
  entry.host_exchange = &reply;
  Arena arena = {0};
  Status *status = errand_ask(&clients->errands, &entry, &arena, &(ResponseEntry *){NULL});
  arena_release(&arena);
  return status;
}

static Status *land(void *context, Flight *flight, const ResponseEntry *response) {
  Traffic *traffic = context;
  Status *status = NULL;
  if (response) {
    status = verifier_judge(traffic->options, flight, response, traffic->result);
    if (!status) status = refuse_extra_transfer(traffic->clients, flight, response);
    bool ends =
        has_transfer(response) ? was_last_exchange(flight) : response->status->code == STATUS_OK;
    holdups_land(&traffic->holdups, flight, ends);
    flight->stream->flight_count--;
    close_if_drained(traffic, flight->stream);
  }
  feed_return(traffic->feed, flight);
  return status;
}

static Status *review(void *context, bool *any_held) {
  Traffic *traffic = context;
  return holdups_find(&traffic->holdups, traffic->seq, any_held);
}

void traffic_init(Traffic *traffic, Clients *clients, const ReplayOptions *options, Feed *feed,
                  ReplayResult *result, bool trace_is_whole) {
  *traffic = (Traffic){
      .holdups = {&traffic->flights},
      .clients = clients,
      .options = options,
      .feed = feed,
      .result = result,
      .trace_is_whole = trace_is_whole,
  };
  flights_init(&traffic->flights, options->verify, land, review, traffic);
}

void traffic_destroy(Traffic *traffic) {
  map_clear(&traffic->streams, close_stream);
  flights_destroy(&traffic->flights);
  holdups_destroy(&traffic->holdups);
}

static Status *find_stream(Traffic *traffic, int64_t number, ReplayStream **found) {
  *found = traffic->batch_stream;
  if (*found && (*found)->number == number) return NULL;
  ReplayStream *stream = *found = map_slot(&traffic->streams, number, sizeof *stream);
  if (!stream) return status_out_of_memory();
  if (stream->stream) return NULL;
  stream->number = number;
  return status_wrap(driver_open_stream(traffic->clients->driver,
                                        flights_listener(&traffic->flights), &stream->stream),
                     "open a stream");
}

Status *traffic_open_stream(Traffic *traffic, int64_t number) {
  ReplayStream *stream = NULL;
  return find_stream(traffic, number, &stream);
}

void traffic_close_stream(Traffic *traffic, int64_t number) {
  ReplayStream *stream = map_get_id(&traffic->streams, number);
  if (!stream) return;
  stream->closing = true;
  close_if_drained(traffic, stream);
}

Status *traffic_flush(Traffic *traffic) {
  if (traffic->batch_size == 0) return NULL;
  stream_submit_entries(traffic->batch_stream->stream, traffic->batch, traffic->batch_size);
  traffic->batch_size = 0;
  return flights_poll(&traffic->flights);
}

static bool was_done_before(const Flight *flight, int64_t seq) {
  return flight_has_outcome(flight) && flight->done_seq < seq;
}

Status *traffic_settle(Traffic *traffic, int64_t seq) {
  TRY(traffic_flush(traffic));
  if (traffic->amid_gang) return NULL;
  return flights_await_each(&traffic->flights, was_done_before,
                            traffic_can_settle(traffic, seq) ? INT64_MAX : seq);
}

// A free succeeds once its client has closed.
static void disown_if_held(void *client, void *value) {
  Flight *flight = value;
  bool frees = entry_table[entry_kind(flight->request)].only_frees;
  if (flight->held && !frees && flight_belongs_to(flight, *(int64_t *)client)) {
    flight->status = NO_VALUE;
  }
}

Status *traffic_give_up(Traffic *traffic, int64_t client) {
  if (traffic->trace_is_whole) TRY(holdups_check(&traffic->holdups, client, INT64_MAX));
  flights_each(&traffic->flights, disown_if_held, &client);
  traffic->held_up = false;
  return NULL;
}

// Waits for the entry that has the replay's `id`, if it was answered before `seq`.
static Status *await_entry(Traffic *traffic, int64_t id, int64_t seq) {
  Flight *flight = flights_find(&traffic->flights, id);
  if (!flight || !was_done_before(flight, seq) || traffic->amid_gang || traffic->held_up)
    return NULL;
  TRY(traffic_flush(traffic));
  flight = flights_find(&traffic->flights, id);
  if (flight) TRY(flights_await(&traffic->flights, flight));
  traffic->held_up = flights_find(&traffic->flights, id);
  return NULL;
}

// A host exchange replies to the one before it, whatever else its client was waiting for.
static Status *await_chain(Traffic *traffic, const RequestEntry *request, int64_t seq) {
  if (entry_kind(request) != ENTRY_HOST_EXCHANGE) return NULL;
  Flight *launch = flights_find(&traffic->flights, request->host_exchange->launch_operation_id);
  if (!launch) return NULL;
  int64_t previous = launch->last_exchange;
  launch->last_exchange = request->operation_id;
  return previous ? await_entry(traffic, previous, seq) : NULL;
}

static Status *bound_flights(Traffic *traffic, const Flight *flight) {
  traffic->stretch_entries++;
  traffic->stretch_bytes += flight->size;
  bool full = traffic->stretch_entries > STRETCH_ENTRIES || traffic->stretch_bytes > STRETCH_BYTES;
  if (!full || traffic->amid_gang) return NULL;
  // Only a batch's first entry ends a stretch, unless the batch alone is large.
  if (!flight->starts_batch && traffic->stretch_bytes <= 2 * (size_t)STRETCH_BYTES) return NULL;
  TRY(traffic_flush(traffic));
  TRY(flights_await_each(&traffic->flights, was_done_before, traffic->stretch_start));
  // A stretch late, since a tap may record a launch's last reply just after its end.
  if (traffic->trace_is_whole) {
    TRY(holdups_check(&traffic->holdups, NO_VALUE, traffic->stretch_start));
  }
  traffic->held_up = false;
  traffic->stretch_start = flight->seq;
  traffic->stretch_entries = 0;
  traffic->stretch_bytes = 0;
  return NULL;
}

Status *traffic_wait_turn(Traffic *traffic, Flight *flight) {
  const RequestEntry *request = flight->request;
  bool continues = !flight->starts_batch && traffic->batch_size &&
                   traffic->batch_size < MAX_BATCH_SIZE &&
                   traffic->batch_stream->number == flight->stream_number;
  if (!continues) TRY(traffic_flush(traffic));
  TRY(bound_flights(traffic, flight));
  if (request->waited_for_id) TRY(await_entry(traffic, request->waited_for_id, flight->seq));
  TRY(await_chain(traffic, request, flight->seq));
  return await_entry(traffic, request->operation_id, flight->seq);
}

Status *traffic_add(Traffic *traffic, Flight *flight) {
  // The responses to two entries of one id could not be told apart, so the second is left out.
  bool is_twin = flights_find(&traffic->flights, flight->request->operation_id);
  traffic->result->unjudged += is_twin;
  Status *status = find_stream(traffic, flight->stream_number, &flight->stream);
  if (!status && !is_twin) status = flights_add(&traffic->flights, flight);
  if (status || is_twin) {
    feed_return(traffic->feed, flight);
    return status;
  }
  holdups_add(&traffic->holdups, flight);
  traffic->held_up &= entry_kind(flight->request) != ENTRY_HOST_EXCHANGE;
  flight->stream->flight_count++;
  traffic->batch_stream = flight->stream;
  traffic->batch[traffic->batch_size++] = flight->request;
  return NULL;
}
