// The grpc:// back end: a driver on the other end of a CloudTpuDriver connection.
//
// Listeners run on the connection's one thread, or on a thread that submits or closes a client.
#pragma once

#include "driver/driver.h"
#include "driver/uri.h"

// Connects to grpc://HOST:PORT. The options, all in seconds, are `connect_timeout`, `timeout` (of
// unary calls and pings) and `keepalive` (between pings). Keeps no reference to `uri`.
MUST_USE Status *remote_driver_open(const Uri *uri, Driver **driver);
