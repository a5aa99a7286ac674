// The server's end of one StreamExecute call.
#pragma once

#include "driver/grpc/roster.h"
#include "driver/grpc/transport.h"

// Passes the call's requests to a new stream of `driver` and sends the responses back, then ends
// the call. The clients that it carried are abandoned if it does not end well. Blocks throughout,
// so it needs a thread of its own. `account` is that of the call's connection, whose quota bounds
// what is unanswered and unread. Everything is borrowed.
void stream_serve(grpc_call *call, Account *account, Driver *driver, Roster *roster);
