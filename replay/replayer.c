// Submits a trace's entries in their order, from one thread.
//
// The replayer only ever waits for an entry that had been answered by the same point of the
// recording. Such an entry needs nothing that comes later in the trace, so no wait can deadlock.
#include "replay/replayer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "recorder/chunk.h"
#include "recorder/slots.h"
#include "replay/flights.h"

enum {
  // After this much, the replayer waits for what came before it, which bounds what is in flight.
  STRETCH_ENTRIES = 1024,
  STRETCH_BYTES = 32 << 20,
  MAX_BATCH_SIZE = 4096,
  // Stands for every client that was not open in the recording, and is open in no replay either.
  STRANGER = CLIENT_ID_LIMIT - 1,
};

typedef struct ReplayStream {
  Stream *stream;
  int64_t number;
  size_t flight_count;
  bool closing;  // It closes once it has no flights.
} ReplayStream;

typedef struct Replayer {
  Trace *trace;
  Driver *driver;
  const ReplayOptions *options;
  ReplayResult *result;
  Flights flights;
  Verifier verifier;
  Map clients;  // The replay's client id, by the recorded one.
  Map streams;  // By recorded number.
  Map gangs;    // How many replicas of a run have been submitted, by program, until all have.
  int64_t stretch_start;
  int64_t stretch_entries;
  uint64_t stretch_bytes;
  ReplayStream *batch_stream;
  size_t batch_size;
  RequestEntry *batch[MAX_BATCH_SIZE];
} Replayer;

// Whether the recording shows how the entry ends. Otherwise it may need what was never recorded.
static bool has_outcome(const Flight *flight) {
  return flight->status != NO_VALUE && flight->status != STATUS_CANCELLED;
}

static bool was_done_before(const Flight *flight, int64_t seq) {
  return has_outcome(flight) && flight->done_seq < seq;
}

static bool belongs_to(const Flight *flight, int64_t client) {
  return client == NO_VALUE || id_client(flight->id) == client;
}

static bool has_outcome_for(const Flight *flight, int64_t client) {
  return has_outcome(flight) && belongs_to(flight, client);
}

static void note_finding(ReplayResult *result, const Flight *flight, Status *difference) {
  if (!difference) return;
  if (result->finding_count++ == 0 || flight->seq < result->first.seq) {
    status_free(result->first.difference);
    result->first = (Finding){flight->seq, flight->id, entry_kind(flight->request), difference};
  } else {
    status_free(difference);
  }
}

// An entry that raced with its client's closing may go either way.
static Status *judge_recovery(Replayer *replayer, const Flight *flight, Status **difference) {
  EntryRow row;
  bool closing = false;
  TRY(trace_row(replayer->trace, TABLE_ENTRIES, flight->seq, &row));
  TRY(trace_was_closing(replayer->trace, &row, &closing));
  replayer->result->unjudged += closing;
  if (!closing) {
    *difference =
        status_new(STATUS_FAILED_PRECONDITION, "it now succeeds, but had failed with %s: %s",
                   status_code_name((StatusCode)row.status), row.error ? row.error : "");
  }
  return NULL;
}

static Status *judge(Replayer *replayer, const Flight *flight, const ResponseEntry *response,
                     Status **difference) {
  const StatusMessage *status = response->status;
  if (!has_outcome(flight)) {
    replayer->result->unjudged++;
  } else if (flight->status != STATUS_OK) {
    if (status->code == STATUS_OK) return judge_recovery(replayer, flight, difference);
    replayer->result->failed_again++;
  } else if (status->code != STATUS_OK) {
    *difference = status_new(
        STATUS_FAILED_PRECONDITION, "it had succeeded, but now fails with %s: %s",
        status_code_name((StatusCode)status->code), status->message ? status->message : "");
  } else if (replayer->options->verify) {
    return verifier_check(&replayer->verifier, entry_kind(flight->request), flight->seq,
                          flight->subject, response, difference);
  }
  return NULL;
}

static void close_stream(void *value) {
  stream_close(((ReplayStream *)value)->stream);
  free(value);
}

// Closing a stream waits for its entries, which may need a Close that comes later in the trace.
static void close_if_drained(Replayer *replayer, ReplayStream *stream) {
  if (!stream->closing || stream->flight_count) return;
  close_stream(map_remove_id(&replayer->streams, stream->number));
}

static Status *land(void *context, Flight *flight, const ResponseEntry *response) {
  Replayer *replayer = context;
  Status *difference = NULL;
  Status *status = judge(replayer, flight, response, &difference);
  note_finding(replayer->result, flight, difference);
  flight->stream->flight_count--;
  close_if_drained(replayer, flight->stream);
  return status;
}

static Status *submit_batch(Replayer *replayer) {
  if (replayer->batch_size == 0) return NULL;
  stream_submit_entries(replayer->batch_stream->stream, replayer->batch, replayer->batch_size);
  replayer->batch_size = 0;
  return flights_poll(&replayer->flights);
}

static Status *find_stream(Replayer *replayer, int64_t number, ReplayStream **found) {
  ReplayStream *stream = *found = map_slot(&replayer->streams, number, sizeof *stream);
  if (!stream) return status_out_of_memory();
  if (stream->stream) return NULL;
  stream->number = number;
  return status_wrap(
      driver_open_stream(replayer->driver, flights_listener(&replayer->flights), &stream->stream),
      "open a stream");
}

static Status *open_client(Replayer *replayer, int64_t recorded) {
  if (map_get_id(&replayer->clients, recorded)) return NULL;
  uint32_t opened = 0;
  TRY(status_wrap(driver_open_client(replayer->driver, &opened), "open a client"));
  int64_t *client = map_slot(&replayer->clients, recorded, sizeof *client);
  if (!client) {
    return status_first(status_out_of_memory(), driver_close_client(replayer->driver, opened));
  }
  *client = opened;
  return NULL;
}

static int64_t remap(const Replayer *replayer, int64_t id) {
  const int64_t *client = map_get_id(&replayer->clients, id_client(id));
  return id_make(client ? *client : STRANGER, id_counter(id));
}

static void remap_request(const Replayer *replayer, const EntryRow *row, RequestEntry *request) {
  References fields[ENTRY_MAX_REFERENCES];
  size_t field_count = entry_references(request, fields);
  for (const References *field = fields; field < fields + field_count; field++) {
    for (size_t i = 0; i < field->count; i++) {
      field->ids[i] = remap(replayer, field->ids[i]);
    }
  }
  request->operation_id = remap(replayer, request->operation_id);
  request->has_waited_for_id = true;
  request->waited_for_id = row->waited_for == NO_VALUE ? 0 : remap(replayer, row->waited_for);
}

// A driver may start the replicas of a run together although the recorded one did not, so nothing
// is waited for while some of them are still to come.
static Status *follow_gang(Replayer *replayer, const EntryRow *row, const RequestEntry *request) {
  if (entry_kind(request) != ENTRY_EXECUTE || row->status != STATUS_OK) return NULL;
  const Xla__DeviceAssignmentProto *assignment = request->execute->device_assignment;
  if (!assignment || assignment->replica_count <= 1) return NULL;
  int64_t *arrived = map_slot(&replayer->gangs, row->program, sizeof *arrived);
  if (!arrived) return status_out_of_memory();
  if (++*arrived >= assignment->replica_count) free(map_remove_id(&replayer->gangs, row->program));
  return NULL;
}

// Waits for the entry that has the replay's `id`, if it was answered before `seq`.
static Status *await_entry(Replayer *replayer, int64_t id, int64_t seq) {
  Flight *flight = flights_find(&replayer->flights, id);
  if (!flight || !was_done_before(flight, seq) || map_count(&replayer->gangs)) return NULL;
  TRY(submit_batch(replayer));
  flight = flights_find(&replayer->flights, id);
  return flight ? flights_await(&replayer->flights, flight) : NULL;
}

// A host exchange replies to the one before it, whatever else its client was waiting for.
static Status *await_chain(Replayer *replayer, const RequestEntry *request, int64_t seq) {
  if (entry_kind(request) != ENTRY_HOST_EXCHANGE) return NULL;
  Flight *launch = flights_find(&replayer->flights, request->host_exchange->launch_operation_id);
  if (!launch) return NULL;
  int64_t previous = launch->last_exchange;
  launch->last_exchange = request->operation_id;
  return previous ? await_entry(replayer, previous, seq) : NULL;
}

static Status *bound_flights(Replayer *replayer, const EntryRow *row) {
  replayer->stretch_entries++;
  replayer->stretch_bytes +=
      digest_payload_size(row->request_payload) + digest_payload_size(row->response_payload);
  bool full =
      replayer->stretch_entries > STRETCH_ENTRIES || replayer->stretch_bytes > STRETCH_BYTES;
  if (!full || map_count(&replayer->gangs)) return NULL;
  // Only a batch's first entry ends a stretch, unless the batch alone is large.
  if (row->batch_index && replayer->stretch_bytes <= 2 * (uint64_t)STRETCH_BYTES) return NULL;
  TRY(submit_batch(replayer));
  TRY(flights_await_each(&replayer->flights, was_done_before, replayer->stretch_start));
  replayer->stretch_start = row->seq;
  replayer->stretch_entries = 0;
  replayer->stretch_bytes = 0;
  return NULL;
}

// Makes the flight's request, and waits as its client did.
static Status *prepare(Replayer *replayer, const EntryRow *row, Flight *flight) {
  flight->seq = row->seq;
  flight->id = row->id;
  flight->done_seq = row->done_seq;
  flight->status = row->status;
  TRY(row_request(row, replayer->trace, &flight->arena, &flight->request));
  RequestEntry *request = flight->request;
  if (replayer->options->verify) {
    TRY(verifier_follow(&replayer->verifier, row, request, &flight->arena, &flight->subject));
  }
  if (row->status == STATUS_OK) TRY(open_client(replayer, row->client));
  remap_request(replayer, row, request);
  if (request->waited_for_id) TRY(await_entry(replayer, request->waited_for_id, row->seq));
  TRY(await_chain(replayer, request, row->seq));
  TRY(await_entry(replayer, request->operation_id, row->seq));
  TRY(follow_gang(replayer, row, request));
  return find_stream(replayer, row->stream, &flight->stream);
}

static Status *on_entry(void *context, const EntryRow *row) {
  Replayer *replayer = context;
  if (!row->request.data) return NULL;
  bool continues = row->batch_index && replayer->batch_size &&
                   replayer->batch_size < MAX_BATCH_SIZE &&
                   replayer->batch_stream->number == row->stream;
  if (!continues) TRY(submit_batch(replayer));
  TRY(bound_flights(replayer, row));
  Flight *flight = flight_create();
  if (!flight) return status_out_of_memory();
  Status *status = prepare(replayer, row, flight);
  replayer->result->entries++;
  // The responses to two entries of one id could not be told apart, so the second is left out.
  if (status || flights_find(&replayer->flights, flight->request->operation_id)) {
    replayer->result->unjudged += !status;
    flight_free(flight);
    return status;
  }
  TRY(flights_add(&replayer->flights, flight));
  flight->stream->flight_count++;
  replayer->batch_stream = flight->stream;
  replayer->batch[replayer->batch_size++] = flight->request;
  return NULL;
}

// Replays a Close of the recorded `client`, or a Reset if that is NO_VALUE. Closing cancels, so
// the entries that got to their end in the recording get there first.
static Status *close_client(Replayer *replayer, int64_t client) {
  TRY(flights_await_each(&replayer->flights, has_outcome_for, client));
  map_clear(&replayer->gangs, free);
  if (client == NO_VALUE) {
    TRY(status_wrap(driver_reset(replayer->driver), "reset"));
    map_clear(&replayer->clients, free);
  } else {
    int64_t *replayed = map_remove_id(&replayer->clients, client);
    Status *status = replayed ? driver_close_client(replayer->driver, *replayed) : NULL;
    free(replayed);
    TRY(status_wrap(status, "close a client"));
  }
  return flights_await_each(&replayer->flights, belongs_to, client);
}

static Status *query_system_info(Replayer *replayer) {
  Arena arena = {0};
  SystemInfo *info = NULL;
  Status *status = driver_system_info(replayer->driver, &arena, &info);
  arena_release(&arena);
  return status_wrap(status, "query the system");
}

// A call that failed had no effect, and is left out.
static Status *on_call(void *context, const CallRow *row) {
  Replayer *replayer = context;
  TRY(submit_batch(replayer));
  verifier_follow_call(&replayer->verifier, row);
  if (call_succeeded(row, METHOD_OPEN)) return open_client(replayer, row->client);
  if (call_succeeded(row, METHOD_CLOSE)) return close_client(replayer, row->client);
  if (call_succeeded(row, METHOD_RESET)) return close_client(replayer, NO_VALUE);
  if (call_succeeded(row, METHOD_QUERY_SYSTEM_INFO)) return query_system_info(replayer);
  ReplayStream *stream = map_get_id(&replayer->streams, row->stream);
  if (strcmp(row->method, OPEN_STREAM) == 0) return find_stream(replayer, row->stream, &stream);
  if (strcmp(row->method, CLOSE_STREAM) == 0 && stream) {
    stream->closing = true;
    close_if_drained(replayer, stream);
  }
  return NULL;
}

static Status *run(Replayer *replayer) {
  TRY(trace_scan(replayer->trace, &(TraceVisitor){on_entry, on_call, .context = replayer}));
  TRY(submit_batch(replayer));
  return flights_await_each(&replayer->flights, has_outcome_for, NO_VALUE);
}

// Every outcome is in by now, or the replay has failed already, so a failure here adds nothing.
static void abandon_client(void *driver, void *client) {
  status_free(driver_close_client(driver, *(int64_t *)client));
}

Status *replay_trace(Trace *trace, Driver *driver, const ReplayOptions *options,
                     ReplayResult *result) {
  *result = (ReplayResult){0};
  Replayer *replayer = malloc(sizeof *replayer);
  if (!replayer) return status_out_of_memory();
  *replayer = (Replayer){.trace = trace, .driver = driver, .options = options, .result = result};
  flights_init(&replayer->flights, options->verify, land, replayer);
  verifier_init(&replayer->verifier, trace, &options->tolerances);
  int64_t start = clock_now();
  Status *status = run(replayer);
  result->times.total = clock_now() - start;
  map_each(&replayer->clients, abandon_client, driver);
  if (!status) status = flights_await_each(&replayer->flights, belongs_to, NO_VALUE);
  result->compared = replayer->verifier.compared;
  result->untyped = replayer->verifier.untyped;
  map_clear(&replayer->streams, close_stream);
  map_clear(&replayer->clients, free);
  map_clear(&replayer->gangs, free);
  flights_destroy(&replayer->flights);
  verifier_destroy(&replayer->verifier);
  free(replayer);
  return status;
}
