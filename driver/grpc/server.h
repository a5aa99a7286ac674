// A CloudTpuDriver server in front of any driver. One thread at a time may use it.
#pragma once

#include "driver/driver.h"

typedef struct Server Server;

// Binds `address`, a HOST:PORT where port 0 picks a free one. Nothing is served yet, so the caller
// learns of a bad address before it opens a driver or creates a file.
MUST_USE Status *server_create(const char *address, Server **server);

// The HOST:PORT that was bound. Lives as long as the server.
const char *server_address(const Server *server);

// Serves `driver`, which it borrows, on threads of its own. At most once for a server.
MUST_USE Status *server_start(Server *server, Driver *driver);

// Cancels the calls in progress, closes the clients that were opened through the server, and waits
// for the driver to let go of their entries. Accepts NULL.
void server_destroy(Server *server);
