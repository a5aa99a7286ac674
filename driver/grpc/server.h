// A CloudTpuDriver server in front of any driver. One thread at a time may use it.
#pragma once

#include "driver/driver.h"
#include "driver/grpc/quota.h"
#include "driver/grpc/tls.h"

typedef struct Server Server;

typedef struct ServerOptions {
  const char *address;  // HOST:PORT, where port 0 picks a free one.
  TlsFiles tls;
  bool insecure;  // Allows plain text beyond loopback.
  Quota quota;    // Of each connection.
} ServerOptions;

// Refuses a malformed address, and one beyond loopback with neither TLS nor `insecure`.
MUST_USE Status *server_check_options(const ServerOptions *options);

// Checks the options and binds the address. Nothing is served yet, so the caller learns of bad
// options before it opens a driver or creates a file.
MUST_USE Status *server_create(const ServerOptions *options, Server **server);

// The HOST:PORT that was bound. Lives as long as the server.
const char *server_address(const Server *server);

// Serves `driver`, which it borrows, on threads of its own. At most once for a server.
MUST_USE Status *server_start(Server *server, Driver *driver);

// Cancels the calls in progress, closes the clients that were opened through the server, and waits
// for the driver to let go of their entries. Accepts NULL.
void server_destroy(Server *server);
