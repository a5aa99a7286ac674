// The server's end of one unary call.
#pragma once

#include "driver/grpc/roster.h"
#include "driver/grpc/transport.h"

// Has `driver` answer the call to `path`, keeps the roster in step, and ends the call. Blocks
// throughout, so it needs a thread of its own. `account` is that of the call's connection. If the
// server `authenticates` its peers, none may reset the others' clients. Everything is borrowed.
void unary_serve(grpc_call *call, grpc_slice path, Account *account, Driver *driver, Roster *roster,
                 bool authenticates);
