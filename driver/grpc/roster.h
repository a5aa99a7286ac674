// A server's open clients, and the thread that closes those that will never do so themselves.
//
// A client belongs to the connection that opened it, which grpc_call_get_peer() names. It is closed
// when it is abandoned, when that connection has ended, or when it has had no unanswered entry for
// its idle time. Any thread may call these functions, and those that return nothing ignore an id
// that is not on the roster.
#pragma once

#include "driver/driver.h"
#include "driver/grpc/quota.h"

typedef struct Roster Roster;

// Borrows `driver`.
MUST_USE Status *roster_create(Driver *driver, Roster **roster);

// Abandons every client, and those that are added from now on.
void roster_abandon_all(Roster *roster);

// Waits until the abandoned clients are closed. Accepts NULL.
void roster_destroy(Roster *roster);

// If it succeeds, it takes over a HOLDING_CLIENT of `account`, which is the connection's.
MUST_USE Status *roster_add(Roster *roster, const OpenResponse *opened, Account *account);

// Refuses a client that is another peer's, or was never added. One that has since been closed holds
// nothing, so the driver may answer for it.
MUST_USE Status *roster_check_owner(Roster *roster, uint32_t client_id, const char *peer);

// Whether any client is not `peer`'s.
bool roster_has_others(Roster *roster, const char *peer);

// Adds `change` to the client's count of unanswered entries.
void roster_count(Roster *roster, uint32_t client_id, int change);

// Has the client closed soon, unless its id has since gone to another peer. Never blocks.
void roster_abandon(Roster *roster, uint32_t client_id, const char *peer);

// Has the driver close a client, and forgets it even if that fails. `close` is the call to make.
MUST_USE Status *roster_close(Roster *roster, Call *close);

// Forgets the clients that were added before `time`, when a reset began.
void roster_remove_before(Roster *roster, int64_t time);
