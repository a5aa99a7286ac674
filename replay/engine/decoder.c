// Decodes rows, restores or makes up payloads, and adds the cues that the trace only implies.
#include "replay/engine/decoder.h"

#include <inttypes.h>
#include <string.h>

#include "recorder/chunk.h"
#include "replay/engine/checkpoint.h"
#include "replay/engine/course.h"
#include "replay/engine/inventory.h"
#include "replay/engine/made_up.h"
#include "replay/engine/probes.h"

// A decoded message takes up to this many times the bytes of its encoding.
enum { DECODED_GROWTH = 8 };

typedef enum Stage { BEFORE_RANGE, IN_RANGE, AFTER_RANGE } Stage;

typedef struct Decoder {
  Trace *trace;
  const ReplayOptions *options;
  Feed *feed;
  bool lacks_payloads;
  Course course;
  Inventory inventory;
  Lineage lineage;
  Probes probes;
  Map reply_types;  // By launch: the TypeInfo of the transfer from the host that it waits for.
  Stage stage;
  bool cut_short;  // Nothing that is left of the trace matters.
  int64_t last_client;
} Decoder;

static Status *put(Decoder *decoder, Flight *flight) {
  flight->horizon = decoder->course.horizon;
  flight->amid_gang = course_is_amid_gang(&decoder->course);
  return feed_put(decoder->feed, flight);
}

// `subject` is the cue's client or stream.
static Status *put_cue(Decoder *decoder, Cue cue, int64_t seq, int64_t subject) {
  Flight *flight = flight_create();
  if (!flight) return status_out_of_memory();
  flight->cue = cue;
  flight->seq = seq;
  flight->client = flight->stream_number = subject;
  if (cue == CUE_RESET) inventory_clear(&decoder->inventory);
  if (cue == CUE_RESET || cue == CUE_CLOSE) {
    course_follow_close(&decoder->course);
    decoder->last_client = NO_VALUE;
  }
  Status *status = cue == CUE_CLOSE ? inventory_close(&decoder->inventory, flight) : NULL;
  if (!status) return put(decoder, flight);
  flight_free(flight);
  return status;
}

// A trace may lack the Open of a client whose entries succeed.
static Status *open_client(Decoder *decoder, int64_t seq, int64_t client) {
  if (client == decoder->last_client) return NULL;
  decoder->last_client = client;
  TRY(inventory_open(&decoder->inventory, client));
  return put_cue(decoder, CUE_OPEN, seq, client);
}

static ElementType payload_type(const Decoder *decoder, const RequestEntry *request) {
  if (entry_kind(request) == ENTRY_TRANSFER_TO) {
    return inventory_type(&decoder->inventory, request->transfer_to->target_handle);
  }
  if (entry_kind(request) != ENTRY_HOST_EXCHANGE) return TYPE_INVALID;
  const TypeInfo *info =
      map_get_id(&decoder->reply_types, request->host_exchange->launch_operation_id);
  return info ? (ElementType)(info - type_table) : TYPE_INVALID;
}

static Status *decode_request(Decoder *decoder, const EntryRow *row, Flight *flight) {
  Bytes digest = row->request_payload;
  size_t size = digest_payload_size(digest);
  flight->size += DECODED_GROWTH * row->request.size + size;
  flight->made_up = trace_kept(decoder->trace, row, digest) != PAYLOADS_FULL;
  TRY(row_request(row, flight->made_up ? NULL : decoder->trace, &flight->arena, &flight->request));
  flight->request->has_waited_for_id = true;
  flight->request->waited_for_id = row->waited_for == NO_VALUE ? 0 : row->waited_for;
  if (!flight->made_up) return NULL;
  uint8_t *data = arena_try_alloc_raw(&flight->arena, size);
  if (!data) return status_out_of_memory();
  made_up_fill(payload_type(decoder, flight->request), made_up_seed(digest, row->id), data, size);
  *request_payload(flight->request) = field_from_bytes((Bytes){data, size});
  return NULL;
}

static Status *copy_bytes(Arena *arena, Bytes bytes, Bytes *copy) {
  uint8_t *data = arena_try_alloc(arena, bytes.size + 1, 1);
  if (!data) return status_out_of_memory();
  *copy = (Bytes){memcpy(data, bytes.data, bytes.size), bytes.size};
  return NULL;
}

static Status *note_reply_type(Decoder *decoder, const Flight *flight) {
  int64_t launch = flight->request->host_exchange->launch_operation_id;
  map_remove_id(&decoder->reply_types, launch);
  const ResponseEntry *response = flight->response;
  if (response->response_case != STREAM_RESPONSE__ENTRY__RESPONSE_HOST_EXCHANGE) return NULL;
  int type = response->host_exchange->shape->element_type;
  if (!type_is_valid(type)) return NULL;
  bool noted = map_put_id(&decoder->reply_types, launch, (void *)&type_table[type]);
  return noted ? NULL : status_out_of_memory();
}

static Status *decode_success(Decoder *decoder, const EntryRow *row, Flight *flight) {
  EntryKind kind = entry_kind(flight->request);
  bool exchanges = kind == ENTRY_HOST_EXCHANGE;
  bool checked = decoder->options->verify && (exchanges || entry_table[kind].lane == LANE_DOWNLOAD);
  if (!checked && !exchanges && kind != ENTRY_COMPILE) return NULL;
  Bytes digest = row->response_payload;
  bool restored = checked && trace_kept(decoder->trace, row, digest) == PAYLOADS_FULL;
  flight->size += DECODED_GROWTH * row->response.size;
  TRY(row_response(row, restored ? decoder->trace : NULL, &flight->arena, &flight->response));
  if (checked && !restored) TRY(copy_bytes(&flight->arena, digest, &flight->missing_payload));
  return exchanges ? note_reply_type(decoder, flight) : NULL;
}

static Status *decode_failure(Decoder *decoder, const EntryRow *row, Flight *flight) {
  const char *text = row->error ? row->error : "";
  Bytes error = NO_BYTES;
  TRY(copy_bytes(&flight->arena, (Bytes){(const uint8_t *)text, strlen(text)}, &error));
  flight->error = (const char *)error.data;
  return trace_was_closing(decoder->trace, row, &flight->raced_close);
}

static Status *decode(Decoder *decoder, const EntryRow *row, Flight *flight) {
  flight->seq = row->seq;
  flight->id = row->id;
  flight->client = row->client;
  flight->stream_number = row->stream;
  flight->submit_ns = row->submit_ns;
  flight->done_seq = row->done_seq;
  flight->status = row->status;
  flight->starts_batch = row->batch_index == 0;
  flight->size += digest_payload_size(row->response_payload);
  TRY(decode_request(decoder, row, flight));
  if (row->status == STATUS_OK) return decode_success(decoder, row, flight);
  return flight_has_outcome(flight) ? decode_failure(decoder, row, flight) : NULL;
}

static bool is_past_stop(const Decoder *decoder, int64_t seq) {
  return decoder->options->stop_seq && seq >= decoder->options->stop_seq;
}

// Starts or ends the range before `flight`. The cue has the course as it was before the flight.
static Status *follow_course(Decoder *decoder, const EntryRow *row, Flight *flight) {
  Course *course = &decoder->course;
  int64_t horizon = course->horizon;
  bool amid_gang = course_is_amid_gang(course);
  TRY(course_follow(course, row, flight));
  if (flight->open_ended && is_past_stop(decoder, row->done_seq)) flight->status = NO_VALUE;
  if (row->seq <= trace_info(decoder->trace)->prelude_end) return NULL;
  bool starts = decoder->stage == BEFORE_RANGE && course->runs >= course->range.first;
  bool ends = decoder->stage == IN_RANGE && course->range.last && course->runs > course->range.last;
  if (!starts && !ends) return NULL;
  Flight *cue = flight_create();
  if (!cue) return status_out_of_memory();
  cue->cue = starts ? CUE_RANGE_START : CUE_RANGE_END;
  cue->seq = row->seq;
  cue->horizon = horizon;
  cue->amid_gang = amid_gang;
  decoder->stage++;
  // Other processes may count their runs otherwise, and need this one's later launches.
  decoder->cut_short = ends && !decoder->options->verify && !decoder->options->in_job &&
                       horizon < row->seq && !amid_gang;
  TRY(feed_put(decoder->feed, cue));
  return decoder->cut_short ? status_new(STATUS_CANCELLED, "the range has ended") : NULL;
}

// Puts the transfers for the rows that are outputs, or for those that are not.
static Status *put_transfers(Decoder *decoder, const Flight *launch, const CheckpointRow *rows,
                             size_t count, bool outputs) {
  Trace *trace = decoder->options->observer.see ? NULL : decoder->trace;
  for (const CheckpointRow *row = rows; row < rows + count; row++) {
    Flight *flight = NULL;
    if (!row->is_output == !outputs) TRY(checkpoint_flight(trace, launch, row, &flight));
    if (!flight) continue;
    Status *status = lineage_follow(&decoder->lineage, flight, false);
    TRY(status_first(status, put(decoder, flight)));
  }
  return NULL;
}

static Status *follow_data(Decoder *decoder, const EntryRow *row, Flight *flight) {
  if (decoder->options->repeats || decoder->lacks_payloads) {
    TRY(inventory_follow(&decoder->inventory, flight));
  }
  if (!decoder->options->verify) return NULL;
  bool shares_data = entry_kind(flight->request) == ENTRY_VIEW ||
                     course_entry_converses(&decoder->course, row, flight->request);
  return lineage_follow(&decoder->lineage, flight, shares_data && decoder->lacks_payloads);
}

typedef struct Checkpoint {
  Arena arena;
  CheckpointRow *rows;
  size_t count;
} Checkpoint;

// Does all that comes before the flight is put.
static Status *prepare(Decoder *decoder, const EntryRow *row, Flight *flight,
                       Checkpoint *checkpoint) {
  if (row->status == STATUS_OK) TRY(open_client(decoder, row->seq, row->client));
  TRY(decode(decoder, row, flight));
  TRY(follow_course(decoder, row, flight));
  if (decoder->options->observer.see) {
    TRY(probes_follow(&decoder->probes, flight, &checkpoint->arena, &checkpoint->rows,
                      &checkpoint->count));
  } else if (decoder->options->verify && row->status == STATUS_OK &&
             entry_kind(flight->request) == ENTRY_LAUNCH) {
    TRY(trace_checkpoint(decoder->trace, row->id, &checkpoint->arena, &checkpoint->rows,
                         &checkpoint->count));
  }
  if (checkpoint->count) {
    TRY(put_transfers(decoder, flight, checkpoint->rows, checkpoint->count, false));
  }
  return follow_data(decoder, row, flight);
}

static Status *put_launch_and_checks(Decoder *decoder, Flight *flight,
                                     const Checkpoint *checkpoint) {
  Flight launch = *flight;  // Whose pointers die once it is put.
  TRY(put(decoder, flight));
  TRY(put_transfers(decoder, &launch, checkpoint->rows, checkpoint->count, true));
  return put_cue(decoder, CUE_CHECKPOINT_END, launch.seq, NO_VALUE);
}

// A free that came after its client's Close had nothing left to do, and would now lack its handles.
static bool is_late_free(const Decoder *decoder, const EntryRow *row) {
  return row->client != decoder->last_client && row->status == STATUS_OK &&
         !inventory_is_open(&decoder->inventory, row->client) &&
         entry_table[entry_kind_from_name(row->kind)].only_frees;
}

static Status *on_entry(void *context, const EntryRow *row) {
  Decoder *decoder = context;
  decoder->cut_short = is_past_stop(decoder, row->seq);
  if (decoder->cut_short) return status_new(STATUS_CANCELLED, "the other processes stop here");
  if (!row->request.data || is_late_free(decoder, row)) return NULL;
  Flight *flight = flight_create();
  if (!flight) return status_out_of_memory();
  Checkpoint checkpoint = {0};
  Status *status = prepare(decoder, row, flight, &checkpoint);
  if (status) {
    flight_free(flight);
  } else if (checkpoint.count) {
    status = put_launch_and_checks(decoder, flight, &checkpoint);
  } else {
    status = put(decoder, flight);
  }
  arena_release(&checkpoint.arena);
  return status;
}

// A call that failed had no effect, and is left out.
static Status *on_call(void *context, const CallRow *row) {
  Decoder *decoder = context;
  lineage_follow_call(&decoder->lineage, row);
  int64_t seq = row->seq;
  if (call_succeeded(row, METHOD_OPEN)) return open_client(decoder, seq, row->client);
  if (call_succeeded(row, METHOD_CLOSE)) return put_cue(decoder, CUE_CLOSE, seq, row->client);
  if (call_succeeded(row, METHOD_RESET)) return put_cue(decoder, CUE_RESET, seq, NO_VALUE);
  if (call_succeeded(row, METHOD_QUERY_SYSTEM_INFO)) {
    return put_cue(decoder, CUE_QUERY, seq, NO_VALUE);
  }
  bool opens = strcmp(row->method, OPEN_STREAM) == 0;
  if (!opens && strcmp(row->method, CLOSE_STREAM) != 0) return NULL;
  return put_cue(decoder, opens ? CUE_OPEN_STREAM : CUE_CLOSE_STREAM, seq, row->stream);
}

static Status *check_range(const Course *course) {
  const ReplayRange *range = &course->range;
  if (course->runs >= range->first && course->runs >= range->last) return NULL;
  return status_new(STATUS_OUT_OF_RANGE,
                    "the range goes past the trace's %" PRId64
                    " runs of %s; tpurr info lists its programs",
                    course->runs, range->program ? range->program : "any program");
}

static Status *produce(Decoder *decoder) {
  Status *status =
      trace_scan(decoder->trace, &(TraceVisitor){on_entry, on_call, .context = decoder});
  if (status && !decoder->cut_short) return status;
  status_free(status);
  TRY(check_range(&decoder->course));
  course_follow_close(&decoder->course);
  TRY(put_cue(decoder, CUE_RANGE_END, INT64_MAX, NO_VALUE));
  for (int64_t client; (client = inventory_any_client(&decoder->inventory)) != NO_VALUE;) {
    TRY(put_cue(decoder, CUE_CLOSE, INT64_MAX, client));
  }
  return NULL;
}

Status *decoder_produce(void *input, Feed *feed) {
  const DecoderInput *given = input;
  const TraceInfo *info = trace_info(given->trace);
  Decoder decoder = {
      .trace = given->trace,
      .options = given->options,
      .feed = feed,
      .lacks_payloads =
          info->dropped_payloads || strcmp(info->payloads, payload_mode_names[PAYLOADS_FULL]) != 0,
      .course = {given->options->range},
      .last_client = NO_VALUE,
  };
  lineage_init(&decoder.lineage);
  probes_init(&decoder.probes);
  Status *status = produce(&decoder);
  probes_destroy(&decoder.probes);
  lineage_destroy(&decoder.lineage);
  course_destroy(&decoder.course);
  inventory_clear(&decoder.inventory);
  map_clear(&decoder.reply_types, NULL);
  return status;
}
