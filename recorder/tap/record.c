// Builds entries on the stack and hands them to the writer.
#include "recorder/tap/record.h"

#include <stdlib.h>

#include "base/clock.h"

static _Thread_local int callback_depth;

void record_enter_callback(void) {
  callback_depth++;
}

void record_leave_callback(void) {
  callback_depth--;
}

static TapEntry number(TappedClient *client, int64_t output_count) {
  int64_t counter = atomic_fetch_add(&client->last_counter, 1 + output_count) + 1;
  return (TapEntry){.client = client, .id = id_make(client->id, counter)};
}

TapEntry record_number(TappedClient *client, int64_t output_count) {
  tapped_client_flush(client);
  TapEntry entry = number(client, output_count);
  entry.aside = callback_depth > 0;
  return entry;
}

void record_request(TapEntry *entry, RequestEntry *request) {
  TappedClient *client = entry->client;
  Writer *writer = client->tap->writer;
  entry->stream = entry->aside ? writer_open_stream(writer, clock_now()) : client->stream;
  request->operation_id = entry->id;
  request->has_waited_for_id = true;
  request->waited_for_id = client->waited_for_id;
  StreamRequest batch = STREAM_REQUEST__INIT;
  batch.n_entry = 1;
  batch.entry = &request;
  writer_request(writer, entry->stream, &batch, NO_BYTES);
}

static void on_response(void *context, const StreamResponse *response, Bytes wire) {
  const TapEntry *entry = context;
  writer_response(entry->client->tap->writer, entry->stream, response, wire);
}

void record_answer(const TapEntry *entry, const Status *status, const ResponseEntry *response) {
  listener_answer((Listener){on_response, (void *)entry}, entry->id, status, response);
  if (entry->aside) writer_close_stream(entry->client->tap->writer, entry->stream, clock_now());
}

bool record_on_ready(Tap *tap, PJRT_Event *event, PJRT_Event_OnReadyCallback callback,
                     void *argument) {
  // Asking is much cheaper than a callback, and a small operation has often finished already.
  PJRT_Event_IsReady_Args state = {.event = event};
  if (pjrt_answered(PJRT_CALL(tap->api, Event_IsReady, &state)) && state.is_ready) {
    PJRT_Event_Error_Args outcome = {PJRT_Event_Error_Args_STRUCT_SIZE, .event = event};
    callback(tap->api->PJRT_Event_Error(&outcome), argument);
    return true;
  }
  PJRT_Event_OnReady_Args args = {.event = event, .callback = callback, .user_arg = argument};
  return tap_check(tap, status_wrap(PJRT_CALL(tap->api, Event_OnReady, &args),
                                    "the end of an operation went unseen"));
}

static void answer_and_free(PJRT_Error *error, void *argument) {
  TapEntry *entry = argument;
  Status *status = pjrt_status(entry->client->tap->api, error);
  record_answer(entry, status, NULL);
  status_free(status);
  free(entry);
}

void record_answer_when_ready(const TapEntry *entry, PJRT_Buffer *buffer) {
  Tap *tap = entry->client->tap;
  TapEntry *copy = malloc(sizeof *copy);
  if (copy) *copy = *entry;
  PJRT_Buffer_ReadyEvent_Args ready = {.buffer = buffer};
  Status *status = copy ? PJRT_CALL(tap->api, Buffer_ReadyEvent, &ready) : status_out_of_memory();
  if (!tap_check(tap, status) || !record_on_ready(tap, ready.event, answer_and_free, copy)) {
    record_answer(entry, NULL, NULL);
    free(copy);
  }
  pjrt_discard_event(tap->api, ready.event);
}

void record_frees(TappedClient *client, FreeRequest *request) {
  RequestEntry frees = STREAM_REQUEST__ENTRY__INIT;
  frees.request_case = STREAM_REQUEST__ENTRY__REQUEST_FREE;
  frees.free = request;
  TapEntry entry = number(client, 0);
  record_request(&entry, &frees);
  record_answer(&entry, NULL, NULL);
}

Xla__ShapeProto record_shape(Shape shape) {
  Xla__ShapeProto proto = XLA__SHAPE_PROTO__INIT;
  proto.element_type = shape.type;
  proto.n_dimensions = shape.rank;
  proto.dimensions = (int64_t *)shape.dims;
  return proto;
}

TapEntry record_alloc(const Place *place, Shape shape) {
  Xla__ShapeProto proto = record_shape(shape);
  AllocateRequest alloc = ALLOCATE_REQUEST__INIT;
  alloc.core_id = place->core;
  alloc.memory_kind = place->memory_kind;
  alloc.size_case = ALLOCATE_REQUEST__SIZE_SHAPE;
  alloc.shape = &proto;
  RequestEntry request = STREAM_REQUEST__ENTRY__INIT;
  request.request_case = STREAM_REQUEST__ENTRY__REQUEST_ALLOC;
  request.alloc = &alloc;
  TapEntry entry = record_number(place->client, 0);
  record_request(&entry, &request);
  return entry;
}

void record_upload(TapEntry *entry, int64_t target, Bytes contents) {
  TransferToDeviceRequest upload = TRANSFER_TO_DEVICE_REQUEST__INIT;
  upload.target_handle = target;
  upload.data = field_from_bytes(contents);
  RequestEntry request = STREAM_REQUEST__ENTRY__INIT;
  request.request_case = STREAM_REQUEST__ENTRY__REQUEST_TRANSFER_TO;
  request.transfer_to = &upload;
  record_request(entry, &request);
}

static void record_reading(TapEntry *entry, const TappedBuffer *source, RequestEntry request) {
  int64_t writer_id = source->writer_id;
  request.n_wait_for_id = record_must_wait(entry, source);
  request.wait_for_id = &writer_id;
  record_request(entry, &request);
}

void record_copy(TapEntry *entry, const TappedBuffer *source, int64_t target) {
  TransferFromDeviceToDeviceRequest copy = TRANSFER_FROM_DEVICE_TO_DEVICE_REQUEST__INIT;
  copy.source_handle = source->handle;
  copy.target_handle = target;
  RequestEntry request = STREAM_REQUEST__ENTRY__INIT;
  request.request_case = STREAM_REQUEST__ENTRY__REQUEST_TRANSFER_FROM_TO;
  request.transfer_from_to = &copy;
  record_reading(entry, source, request);
}

void record_download(TapEntry *entry, const TappedBuffer *source) {
  TransferFromDeviceRequest download = TRANSFER_FROM_DEVICE_REQUEST__INIT;
  download.source_handle = source->handle;
  RequestEntry request = STREAM_REQUEST__ENTRY__INIT;
  request.request_case = STREAM_REQUEST__ENTRY__REQUEST_TRANSFER_FROM;
  request.transfer_from = &download;
  record_reading(entry, source, request);
}
