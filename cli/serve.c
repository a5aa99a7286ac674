// tpurr serve: a CloudTpuDriver server in front of any back end, which may also record.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "api/schemes.h"
#include "api/share.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "cli/kernel_flags.h"
#include "cli/verb.h"
#include "driver/grpc/server.h"
#include "recorder/shim.h"

#define DEFAULT_ADDRESS "127.0.0.1:8470"

// How long a back end has to cancel its work once a signal has come.
#define SHUTDOWN_TIME (3 * SECOND)

static ServerOptions serving = {.address = DEFAULT_ADDRESS};
static int insecure;
static int backlog_mib = DEFAULT_BACKLOG_MIB;
static int quota;
static const char *uri = DEFAULT_URI;
static const char *trace_path;
static int force;

static const struct poptOption security_options[] = {
    {"tls-cert", 0, POPT_ARG_STRING, &serving.tls.cert, 0, "The server's certificate", "PEM"},
    {"tls-key", 0, POPT_ARG_STRING, &serving.tls.key, 0, "Its private key", "PEM"},
    {"tls-ca", 0, POPT_ARG_STRING, &serving.tls.ca, 0,
     "The authority that signs the clients' certificates", "PEM"},
    {"insecure", 0, POPT_ARG_NONE, &insecure, 0, "Without TLS, let anyone connect", NULL},
    POPT_TABLEEND,
};

static const struct poptOption options[] = {
    {"listen", 0, POPT_ARG_STRING, &serving.address, 0,
     "Where to listen; port 0 picks one (default: " DEFAULT_ADDRESS ")", "HOST:PORT"},
    {"on", 0, POPT_ARG_STRING, &uri, 0, "The back end (default: " DEFAULT_URI ")", "URI"},
    {"record", 0, POPT_ARG_STRING, &trace_path, 0, "Record all traffic to this trace", "TRACE"},
    {"force", 0, POPT_ARG_NONE, &force, 0, "Overwrite the trace if it exists", NULL},
    {"backlog", 0, POPT_ARG_INT | POPT_ARGFLAG_SHOW_DEFAULT, &backlog_mib, 0,
     "How much a stream may leave unread before its downloads fail", "MIB"},
    {"quota", 0, POPT_ARG_INT, &quota, 0,
     "How many clients, and how many streams, a connection may have open (default: 4096, and 4 for "
     "each core)",
     "N"},
    KERNEL_FLAGS,
    {NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)security_options, 0, "Beyond loopback:", NULL},
    POPT_TABLEEND,
};

static Status *create_server(Server **server) {
  if (backlog_mib < 1) return status_new(STATUS_INVALID_ARGUMENT, "--backlog must be at least 1");
  if (quota < 0) return status_new(STATUS_INVALID_ARGUMENT, "--quota must not be negative");
  serving.quota = (Quota){
      .holdings = quota,
      .backlog = (size_t)backlog_mib << 20,
      .for_proxy = share_is_served(uri),
  };
  serving.insecure = insecure;
  return server_create(&serving, server);
}

static Status *open_back_end(Driver **driver) {
  TRY(kernel_flags_apply(&uri, 1));
  TraceOptions shim = {.path = trace_path, .overwrite = force, .back_end = uri};
  TRY(driver_open(shim.back_end, driver));
  if (!trace_path) return NULL;
  Driver *recording = NULL;
  TRY(shim_create(*driver, &shim, &recording));
  *driver = recording;
  return NULL;
}

static Status *finish_trace(Driver *driver) {
  return trace_path ? shim_finish(driver) : NULL;
}

static void *destroy_server(void *server) {
  server_destroy(server);
  return NULL;
}

// A frozen remote host, or one long kernel, must not keep the process alive or the trace open.
static void stop_or_exit(Server *server, Driver *driver) {
  int64_t limit = clock_wall() + SHUTDOWN_TIME;
  struct timespec deadline = {.tv_sec = limit / SECOND, .tv_nsec = limit % SECOND};
  pthread_t thread;
  Status *status = thread_start(&thread, "tpurr-stop", destroy_server, server);
  if (!status && pthread_timedjoin_np(thread, NULL, &deadline) == 0) return;
  log_failure(status);
  log_message("serve: the back end is still busy; exiting without waiting for it");
  _exit(exit_for(finish_trace(driver)));
}

static int serve(UNUSED const char *const *operands) {
  // Blocked before any thread starts, so that only sigwait() sees them.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, NULL);
  // Whoever reads the first line may close the pipe.
  signal(SIGPIPE, SIG_IGN);

  Server *server = NULL;
  Driver *driver = NULL;
  Status *status = create_server(&server);
  if (!status) status = open_back_end(&driver);
  if (!status) status = server_start(server, driver);
  if (status) {
    server_destroy(server);
  } else {
    printf("listening on %s\n", server_address(server));
    fflush(stdout);
    clearerr(stdout);  // Serving does not depend on anyone reading that.
    sigwait(&signals, &(int){0});
    stop_or_exit(server, driver);
    status = finish_trace(driver);
  }
  driver_destroy(driver);
  return exit_for(status);
}

const Verb serve_verb = {
    .name = "serve",
    .summary = "Serves a back end over gRPC, and optionally records its clients",
    .example = "tpurr serve --listen 127.0.0.1:8470 --record served.trace",
    .operands = "",
    .options = options,
    .run = serve,
};
