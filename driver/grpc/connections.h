// Which peers are connected to this process's gRPC servers.
#pragma once

#include "base/map.h"

// Adds a key for each peer, spelled as by grpc_call_get_peer(). The values mean nothing. Returns
// false if the list is incomplete for lack of memory. Any thread may call it.
MUST_USE bool connections_list(Map *peers);
