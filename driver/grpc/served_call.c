// Reads the request, checks that the connection may make it, and sends the driver's response.
#include "driver/grpc/served_call.h"

#include <stdio.h>

#include "base/clock.h"

// A back end keeps parts of a request, such as the name of a job.
enum { MOST_REQUEST_KIB = 256 };

typedef struct ServedCall {
  Call call;
  Account *account;
  Driver *driver;
  Roster *roster;
  bool authenticates;
} ServedCall;

static Status *find_method(grpc_slice path, Method *method) {
  for (*method = 0; *method < METHOD_COUNT; ++*method) {
    char known[64];
    snprintf(known, sizeof known, SERVICE_PATH "%s", method_table[*method].name);
    if (grpc_slice_str_cmp(path, known) == 0) return NULL;
  }
  return status_new(STATUS_UNIMPLEMENTED, "%.*s is not a method of " SERVICE_PATH,
                    (int)GRPC_SLICE_LENGTH(path), GRPC_SLICE_START_PTR(path));
}

static Status *receive_request(grpc_call *rpc, grpc_slice path, Call *call) {
  TRY(find_method(path, &call->method));
  const MethodInfo *method = &method_table[call->method];
  grpc_byte_buffer *buffer = NULL;
  grpc_op receive = {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message.recv_message = &buffer};
  batch_run(rpc, &receive, 1);
  if (!buffer) return status_new(STATUS_INVALID_ARGUMENT, "%s has no request", method->name);
  if (grpc_byte_buffer_length(buffer) > MOST_REQUEST_KIB << 10) {
    grpc_byte_buffer_destroy(buffer);
    return status_new(STATUS_RESOURCE_EXHAUSTED, "the request of %s is past the limit of %d KiB",
                      method->name, MOST_REQUEST_KIB);
  }
  TRY(buffer_take(buffer, call->arena, &call->request_wire));
  return message_unpack(call->arena, method->request, call->request_wire, &call->request);
}

static Status *open_client(ServedCall *served) {
  const OpenRequest *request = (const OpenRequest *)served->call.request;
  const char *peer = served->account->peer;
  if (request->has_beside_client_id) {
    TRY(roster_check_owner(served->roster, request->beside_client_id, peer));
  }
  Account *charged = NULL;
  TRY(accounts_charge(served->account->accounts, peer, HOLDING_CLIENT, &charged));
  Status *status = driver_call(served->driver, &served->call);
  if (!status) {
    const OpenResponse *opened = (const OpenResponse *)served->call.response;
    status = roster_add(served->roster, opened, charged);
    if (status) status_free(driver_close_client(served->driver, opened->client_id));
  }
  if (status) account_give_back(charged, HOLDING_CLIENT);
  return status;
}

static Status *close_client(ServedCall *served) {
  uint32_t client_id = ((const CloseRequest *)served->call.request)->client_id;
  TRY(roster_check_owner(served->roster, client_id, served->account->peer));
  return roster_close(served->roster, &served->call);
}

// A reset ends everyone's clients. Peers that need certificates may be strangers to each other.
static Status *reset(ServedCall *served) {
  if (served->authenticates && roster_has_others(served->roster, served->account->peer)) {
    return status_new(STATUS_PERMISSION_DENIED,
                      "a reset would end the clients of other connections; close your own instead");
  }
  int64_t start = clock_now();
  TRY(driver_call(served->driver, &served->call));
  roster_remove_before(served->roster, start);
  return NULL;
}

static Status *query_system_info(ServedCall *served) {
  TRY(driver_call(served->driver, &served->call));
  accounts_note_slice(served->account->accounts,
                      ((const QuerySystemInfoResponse *)served->call.response)->system_info);
  return NULL;
}

static Status *(*const handlers[METHOD_COUNT])(ServedCall *) = {
    [METHOD_OPEN] = open_client,
    [METHOD_CLOSE] = close_client,
    [METHOD_RESET] = reset,
    [METHOD_QUERY_SYSTEM_INFO] = query_system_info,
};

void unary_serve(grpc_call *call, grpc_slice path, Account *account, Driver *driver, Roster *roster,
                 bool authenticates) {
  int cancelled = 0;
  Completion ended;
  grpc_op watch = {.op = GRPC_OP_RECV_CLOSE_ON_SERVER,
                   .data.recv_close_on_server.cancelled = &cancelled};
  batch_start(call, &watch, 1, completion_prepare(&ended));

  Arena arena = {0};
  ServedCall served = {{.arena = &arena}, account, driver, roster, authenticates};
  Status *status = receive_request(call, path, &served.call);
  if (!status) status = handlers[served.call.method](&served);
  if (!status) {
    grpc_byte_buffer *buffer = buffer_from_message(served.call.response, served.call.response_wire);
    grpc_op send = {.op = GRPC_OP_SEND_MESSAGE, .data.send_message.send_message = buffer};
    batch_run(call, &send, 1);
    grpc_byte_buffer_destroy(buffer);
  }
  call_finish(call, status);
  completion_wait(&ended);
  status_free(status);
  arena_release(&arena);
}
