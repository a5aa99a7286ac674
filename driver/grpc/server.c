// Accepts calls, and gives a thread to each that its connection has the quota for.
#include "driver/grpc/server.h"

#include <grpc/support/alloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/pool.h"
#include "base/thread.h"
#include "driver/grpc/served_call.h"
#include "driver/grpc/served_stream.h"

// Pings find a client whose machine went away without closing the connection.
enum { PING_INTERVAL_MS = 300 * 1000, PING_TIMEOUT_MS = 300 * 1000 };

struct Server {
  char *address;
  bool authenticates;
  Accounts accounts;
  Poller poller;
  grpc_server *grpc;
  Pool *pool;
  Driver *driver;
  Roster *roster;
  pthread_t acceptor;
  bool accepting;
};

typedef struct Incoming {
  Server *server;
  grpc_call *call;
  grpc_call_details details;
  grpc_metadata_array metadata;
  Holding holding;
  Account *account;  // NULL until the call is charged to it.
  PoolJob job;
} Incoming;

static void free_incoming(Incoming *incoming) {
  grpc_metadata_array_destroy(&incoming->metadata);
  grpc_call_details_destroy(&incoming->details);
  if (incoming->call) grpc_call_unref(incoming->call);
  account_give_back(incoming->account, incoming->holding);
  free(incoming);
}

static void serve_call(void *argument) {
  Incoming *incoming = argument;
  const Server *server = incoming->server;
  batch_run(incoming->call, &(grpc_op){.op = GRPC_OP_SEND_INITIAL_METADATA}, 1);
  if (incoming->holding == HOLDING_STREAM) {
    stream_serve(incoming->call, incoming->account, server->driver, server->roster);
  } else {
    unary_serve(incoming->call, incoming->details.method, incoming->account, server->driver,
                server->roster, server->authenticates);
  }
  free_incoming(incoming);
}

static Status *start_serving(Server *server, Incoming *incoming) {
  bool streams = grpc_slice_str_cmp(incoming->details.method, STREAM_PATH) == 0;
  incoming->holding = streams ? HOLDING_STREAM : HOLDING_CALL;
  char *peer = grpc_call_get_peer(incoming->call);
  Status *status = accounts_charge(&server->accounts, peer, incoming->holding, &incoming->account);
  gpr_free(peer);
  if (status) return status;
  return status_wrap(pool_post(server->pool, &incoming->job), "the server cannot take a call");
}

// Waits for the next call and starts its thread. Returns false once the server has shut down.
static bool accept_call(Server *server) {
  Incoming *incoming = malloc(sizeof *incoming);
  if (!incoming) {
    clock_sleep(10 * MILLISECOND);
    return true;
  }
  *incoming = (Incoming){.server = server, .job = {serve_call, incoming}};
  grpc_call_details_init(&incoming->details);
  grpc_metadata_array_init(&incoming->metadata);
  Completion arrived;
  grpc_server_request_call(server->grpc, &incoming->call, &incoming->details, &incoming->metadata,
                           server->poller.queue, server->poller.queue,
                           completion_prepare(&arrived));
  bool accepted = completion_wait(&arrived);
  Status *status = accepted ? start_serving(server, incoming) : NULL;
  if (status) {
    // Unlike a status that is sent, this takes no thread and does not wait for the peer.
    grpc_call_cancel_with_status(incoming->call, (grpc_status_code)status_code(status),
                                 status_message(status), NULL);
  }
  if (!accepted || status) free_incoming(incoming);
  status_free(status);
  return accepted;
}

static void *accept_calls(void *server) {
  while (accept_call(server)) {
  }
  return NULL;
}

static Status *bind_address(Server *server, const char *address, TlsFiles tls) {
  grpc_server_credentials *credentials = NULL;
  TRY(tls_server_credentials(tls, &credentials));
  grpc_arg arguments[] = {
      INTEGER_ARGUMENT(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, INT32_MAX),
      INTEGER_ARGUMENT(GRPC_ARG_ALLOW_REUSEPORT, 0),
      INTEGER_ARGUMENT(GRPC_ARG_ENABLE_CHANNELZ, 1),
      INTEGER_ARGUMENT(GRPC_ARG_KEEPALIVE_TIME_MS, PING_INTERVAL_MS),
      INTEGER_ARGUMENT(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, PING_TIMEOUT_MS),
      INTEGER_ARGUMENT(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0),  // Clients may ping at any rate.
  };
  server->grpc = grpc_server_create(&(grpc_channel_args){COUNT_OF(arguments), arguments}, NULL);
  grpc_server_register_completion_queue(server->grpc, server->poller.queue, NULL);
  int port = grpc_server_add_http2_port(server->grpc, address, credentials);
  grpc_server_credentials_release(credentials);
  // This also makes gRPC release the port when the server is destroyed.
  grpc_server_start(server->grpc);
  if (port == 0) {
    return status_new(STATUS_UNAVAILABLE,
                      "cannot listen on %s: the port is in use or reserved, or the host is not "
                      "this machine; port 0 picks a free one",
                      address);
  }
  int host_length = (int)(strrchr(address, ':') - address);
  if (asprintf(&server->address, "%.*s:%d", host_length, address, port) >= 0) return NULL;
  server->address = NULL;
  return status_out_of_memory();
}

Status *server_check_options(const ServerOptions *options) {
  TRY(address_check(options->address));
  bool tls = tls_is_wanted(options->tls);
  if (tls && options->insecure) {
    return status_new(STATUS_INVALID_ARGUMENT, "choose either TLS or --insecure");
  }
  if (tls || options->insecure || address_is_loopback(options->address)) return NULL;
  return status_new(STATUS_PERMISSION_DENIED,
                    "%s is not a loopback address, and whoever reaches it could run programs and "
                    "reset the device; give --tls-ca, --tls-cert and --tls-key, or --insecure",
                    options->address);
}

Status *server_create(const ServerOptions *options, Server **server) {
  TRY(server_check_options(options));
  Server *created = calloc(1, sizeof *created);
  if (!created) return status_out_of_memory();
  created->authenticates = tls_is_wanted(options->tls);
  accounts_init(&created->accounts, options->quota);
  Status *status = poller_start(&created->poller);
  if (!status) status = pool_create(1, &created->pool);
  if (!status) status = bind_address(created, options->address, options->tls);
  if (status) {
    server_destroy(created);
    return status;
  }
  *server = created;
  return NULL;
}

const char *server_address(const Server *server) {
  return server->address;
}

Status *server_start(Server *server, Driver *driver) {
  server->driver = driver;
  TRY(roster_create(driver, &server->roster));
  TRY(thread_start(&server->acceptor, "tpurr-accept", accept_calls, server));
  server->accepting = true;
  return NULL;
}

static void shut_down(Server *server) {
  Completion stopped;
  grpc_server_shutdown_and_notify(server->grpc, server->poller.queue, completion_prepare(&stopped));
  grpc_server_cancel_all_calls(server->grpc);
  if (server->roster) roster_abandon_all(server->roster);
  if (server->accepting) pthread_join(server->acceptor, NULL);
  completion_wait(&stopped);
}

void server_destroy(Server *server) {
  if (!server) return;
  if (server->grpc) shut_down(server);
  pool_destroy(server->pool);
  roster_destroy(server->roster);
  if (server->grpc) grpc_server_destroy(server->grpc);
  poller_stop(&server->poller);
  free(server->address);
  free(server);
}
