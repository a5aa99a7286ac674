// Typed forms of the driver's calls.
#include "driver/driver.h"

const MethodInfo method_table[METHOD_COUNT] = {
    [METHOD_OPEN] = {"Open", &open_request__descriptor, &open_response__descriptor},
    [METHOD_CLOSE] = {"Close", &close_request__descriptor, &close_response__descriptor},
    [METHOD_RESET] = {"Reset", &reset_request__descriptor, &reset_response__descriptor},
    [METHOD_QUERY_SYSTEM_INFO] = {"QuerySystemInfo", &query_system_info_request__descriptor,
                                  &query_system_info_response__descriptor},
};

Status *driver_open_client(Driver *driver, uint32_t *client_id) {
  Arena arena = {0};
  OpenRequest request = OPEN_REQUEST__INIT;
  Call call = {.method = METHOD_OPEN, .request = &request.base, .arena = &arena};
  Status *status = driver_call(driver, &call);
  if (!status) *client_id = ((OpenResponse *)call.response)->client_id;
  arena_release(&arena);
  return status;
}

static Status *call_for_effect(Driver *driver, Method method, const ProtobufCMessage *request) {
  Arena arena = {0};
  Call call = {.method = method, .request = request, .arena = &arena};
  Status *status = driver_call(driver, &call);
  arena_release(&arena);
  return status;
}

Status *driver_close_client(Driver *driver, uint32_t client_id) {
  CloseRequest request = CLOSE_REQUEST__INIT;
  request.client_id = client_id;
  return call_for_effect(driver, METHOD_CLOSE, &request.base);
}

Status *driver_reset(Driver *driver) {
  ResetRequest request = RESET_REQUEST__INIT;
  return call_for_effect(driver, METHOD_RESET, &request.base);
}

Status *driver_system_info(Driver *driver, Arena *arena, SystemInfo **info) {
  QuerySystemInfoRequest request = QUERY_SYSTEM_INFO_REQUEST__INIT;
  Call call = {.method = METHOD_QUERY_SYSTEM_INFO, .request = &request.base, .arena = arena};
  TRY(driver_call(driver, &call));
  *info = ((QuerySystemInfoResponse *)call.response)->system_info;
  return NULL;
}

void stream_submit_entries(Stream *stream, RequestEntry **entries, size_t count) {
  StreamRequest request = STREAM_REQUEST__INIT;
  request.n_entry = count;
  request.entry = entries;
  stream_submit(stream, &request, NO_BYTES);
}

void listener_answer(Listener listener, int64_t id, const Status *status,
                     const ResponseEntry *response) {
  StatusMessage message = status_to_message(status);
  ResponseEntry entry = STREAM_RESPONSE__ENTRY__INIT;
  if (response && !status) entry = *response;
  entry.status = &message;
  entry.operation_id = id;
  StreamResponse batch = STREAM_RESPONSE__INIT;
  batch.n_entry = 1;
  batch.entry = &(ResponseEntry *){&entry};
  listener.on_response(listener.context, &batch, NO_BYTES);
}

Status *status_from_message(const StatusMessage *message) {
  if (!message || message->code == STATUS_OK) return NULL;
  bool known = message->code > 0 && message->code <= STATUS_UNAUTHENTICATED;
  return status_new(known ? (StatusCode)message->code : STATUS_UNKNOWN, "%s",
                    message->message ? message->message : "");
}

StatusMessage status_to_message(const Status *status) {
  StatusMessage message = STATUS_MESSAGE__INIT;
  message.code = (int32_t)status_code(status);
  if (status) message.message = (char *)status_message(status);
  return message;
}
