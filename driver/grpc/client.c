// Connects, and makes the unary calls.
#include "driver/grpc/client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/clock.h"
#include "driver/grpc/remote.h"
#include "driver/grpc/tls.h"

#define RESOLVER "dns:///"

enum { FIRST_RECONNECT_DELAY_MS = 50, LONGEST_RECONNECT_DELAY_MS = 1000 };

// In seconds.
typedef struct Timing {
  double connect_timeout;
  double timeout;
  double keepalive;
} Timing;

// A default gRPC server hangs up on a client that keeps pinging more often than every 300 s.
static const Timing default_timing = {.connect_timeout = 10, .timeout = 30, .keepalive = 310};

static gpr_timespec deadline_after(int64_t duration) {
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_nanos(duration, GPR_TIMESPAN));
}

// Uses a queue of its own, so that it also works on the poller's thread.
static Status *exchange(const Remote *remote, const Call *call, grpc_byte_buffer **response) {
  char path[64];
  snprintf(path, sizeof path, SERVICE_PATH "%s", method_table[call->method].name);
  grpc_slice method = grpc_slice_from_copied_string(path);
  grpc_completion_queue *queue = grpc_completion_queue_create_for_pluck(NULL);
  grpc_call *rpc = grpc_channel_create_call(remote->channel, NULL, 0, queue, method, NULL,
                                            deadline_after(remote->timeout), NULL);
  grpc_byte_buffer *request = buffer_from_message(call->request, call->request_wire);
  grpc_metadata_array headers = {0};
  grpc_metadata_array trailers = {0};
  grpc_status_code code = GRPC_STATUS_UNKNOWN;
  grpc_slice details = grpc_empty_slice();
  const grpc_op operations[] = {
      {.op = GRPC_OP_SEND_INITIAL_METADATA},
      {.op = GRPC_OP_SEND_MESSAGE, .data.send_message.send_message = request},
      {.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT},
      {.op = GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = {&headers}},
      {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message.recv_message = response},
      {.op = GRPC_OP_RECV_STATUS_ON_CLIENT,
       .data.recv_status_on_client = {&trailers, &code, &details}},
  };
  Callback tag = {0};
  batch_start(rpc, operations, COUNT_OF(operations), &tag);
  grpc_completion_queue_pluck(queue, &tag, gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
  grpc_metadata_array_destroy(&headers);
  grpc_metadata_array_destroy(&trailers);
  grpc_byte_buffer_destroy(request);
  grpc_call_unref(rpc);
  grpc_completion_queue_destroy(queue);
  grpc_slice_unref(method);
  return status_from_call(code, details);
}

static Status *call_server(const Remote *remote, Call *call) {
  const MethodInfo *method = &method_table[call->method];
  grpc_byte_buffer *buffer = NULL;
  Status *status = exchange(remote, call, &buffer);
  if (!status && !buffer) status = status_new(STATUS_DATA_LOSS, "the server sent no response");
  if (buffer) status = status_first(status, buffer_take(buffer, call->arena, &call->response_wire));
  if (!status) {
    status = message_unpack(call->arena, method->response, call->response_wire, &call->response);
  }
  return status_wrap(status, "%s on grpc://%s", method->name, remote->address);
}

static void drop_client(Remote *remote, uint32_t id) {
  Status *cause = status_new(STATUS_CANCELLED, "client %u was closed", id);
  remote_drop_client(remote, id, cause);
  status_free(cause);
}

static Status *add_client(Remote *remote, const OpenResponse *opened) {
  // A server that restarted may give out an id again.
  drop_client(remote, opened->client_id);
  RemoteClient *client = calloc(1, sizeof *client);
  if (!client) return status_out_of_memory();
  client->id = opened->client_id;
  client->ledger.extended = opened->extension_version > 0;
  pthread_mutex_lock(&remote->mutex);
  bool added = map_put_id(&remote->clients_by_id, client->id, client);
  if (added) DL_APPEND(remote->clients, client);
  pthread_mutex_unlock(&remote->mutex);
  if (added) return NULL;
  free(client);
  return status_out_of_memory();
}

static bool find_any_client(Remote *remote, uint32_t *id) {
  pthread_mutex_lock(&remote->mutex);
  bool found = remote->clients;
  if (found) *id = remote->clients->id;
  pthread_mutex_unlock(&remote->mutex);
  return found;
}

static Status *remote_call(Driver *driver, Call *call) {
  Remote *remote = (Remote *)driver;
  Status *status = call_server(remote, call);
  if (call->method == METHOD_OPEN && !status) {
    return add_client(remote, (const OpenResponse *)call->response);
  }
  // Even a Close that fails ends the client here, so that nothing waits on a frozen server.
  if (call->method == METHOD_CLOSE) {
    drop_client(remote, ((const CloseRequest *)call->request)->client_id);
  }
  for (uint32_t id = 0; call->method == METHOD_RESET && !status && find_any_client(remote, &id);) {
    drop_client(remote, id);
  }
  return status;
}

static void remote_destroy(Driver *driver) {
  Remote *remote = (Remote *)driver;
  for (uint32_t id = 0; find_any_client(remote, &id);) {
    status_free(driver_close_client(driver, id));
  }
  if (remote->channel) grpc_channel_destroy(remote->channel);
  poller_stop(&remote->poller);
  free(remote->target);
  free(remote);
}

static const DriverVtable remote_vtable = {
    .call = remote_call,
    .open_stream = remote_open_stream,
    .submit = remote_submit,
    .close_stream = remote_close_stream,
    .destroy = remote_destroy,
};

static Status *create_channel(Remote *remote, Timing timing, TlsFiles tls) {
  grpc_channel_credentials *credentials = NULL;
  TRY(tls_channel_credentials(tls, &credentials));
  grpc_arg arguments[] = {
      INTEGER_ARGUMENT(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, -1),
      INTEGER_ARGUMENT(GRPC_ARG_ENABLE_HTTP_PROXY, 0),
      INTEGER_ARGUMENT(GRPC_ARG_ENABLE_RETRIES, 0),
      INTEGER_ARGUMENT(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1),
      // A server ties clients to their connection, so it is this driver's alone and stays open.
      INTEGER_ARGUMENT(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1),
      INTEGER_ARGUMENT(GRPC_ARG_CLIENT_IDLE_TIMEOUT_MS, INT32_MAX),
      INTEGER_ARGUMENT(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, FIRST_RECONNECT_DELAY_MS),
      INTEGER_ARGUMENT(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, LONGEST_RECONNECT_DELAY_MS),
      INTEGER_ARGUMENT(GRPC_ARG_KEEPALIVE_TIME_MS, (int)(timing.keepalive * 1000)),
      INTEGER_ARGUMENT(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, (int)(timing.timeout * 1000)),
      INTEGER_ARGUMENT(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0),
  };
  remote->channel = grpc_channel_create(remote->target, credentials,
                                        &(grpc_channel_args){COUNT_OF(arguments), arguments});
  grpc_channel_credentials_release(credentials);
  return NULL;
}

static Status *connect_channel(Remote *remote, Timing timing, TlsFiles tls) {
  TRY(create_channel(remote, timing, tls));
  gpr_timespec deadline = deadline_after((int64_t)(timing.connect_timeout * SECOND));
  for (;;) {
    grpc_connectivity_state state = grpc_channel_check_connectivity_state(remote->channel, true);
    if (state == GRPC_CHANNEL_READY) return NULL;
    Completion changed;
    grpc_channel_watch_connectivity_state(remote->channel, state, deadline, remote->poller.queue,
                                          completion_prepare(&changed));
    if (!completion_wait(&changed)) break;
  }
  return status_new(STATUS_UNAVAILABLE,
                    "no server answered at %s within %g s; start one, or raise connect_timeout. %s",
                    remote->address, timing.connect_timeout,
                    tls_is_wanted(tls)
                        ? "One that is running must use TLS, accept this certificate, and show one "
                          "that tls_ca signed for that host"
                        : "One that uses TLS needs tls_ca, tls_cert and tls_key");
}

static Status *read_timing(const Uri *uri, Timing *timing) {
  const double least = 0.001;
  const double most = 1e6;  // gRPC counts milliseconds in an int.
  TRY(uri_number(uri, "connect_timeout", least, most, &timing->connect_timeout));
  TRY(uri_number(uri, "timeout", least, most, &timing->timeout));
  return uri_number(uri, "keepalive", least, most, &timing->keepalive);
}

// gRPC's name for `address`, which may end with a slash as URLs do. The caller frees it.
static Status *resolver_target(const char *address, char **target) {
  int length = (int)strlen(address);
  length -= length > 0 && address[length - 1] == '/';
  if (asprintf(target, RESOLVER "%.*s", length, address) < 0) return status_out_of_memory();
  Status *status = address_check(*target + strlen(RESOLVER));
  if (status) free(*target);
  return status;
}

Status *remote_driver_open(const Uri *uri, Driver **driver) {
  Timing timing = default_timing;
  TRY(uri_check_options(uri, (const char *[]){"connect_timeout", "timeout", "keepalive", "tls_ca",
                                              "tls_cert", "tls_key", NULL}));
  TRY(read_timing(uri, &timing));
  TlsFiles tls = {uri_option(uri, "tls_ca"), uri_option(uri, "tls_cert"),
                  uri_option(uri, "tls_key")};
  char *target = NULL;
  TRY(resolver_target(uri->target, &target));
  Remote *remote = malloc(sizeof *remote);
  if (!remote) {
    free(target);
    return status_out_of_memory();
  }
  *remote = (Remote){
      .driver = {&remote_vtable},
      .target = target,
      .address = target + strlen(RESOLVER),
      .timeout = (int64_t)(timing.timeout * SECOND),
      .mutex = PTHREAD_MUTEX_INITIALIZER,
  };
  Status *status = poller_start(&remote->poller);
  if (!status) status = connect_channel(remote, timing, tls);
  if (status) {
    remote_destroy(&remote->driver);
    return status;
  }
  *driver = &remote->driver;
  return NULL;
}
