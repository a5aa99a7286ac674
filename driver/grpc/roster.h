// A server's open clients, and the thread that closes those that will never do so themselves.
//
// A client is closed when it is abandoned, when every connection that it used has ended, or when it
// has had no unanswered entry for its idle time. Any thread may call these functions, and ids that
// are not on the roster are ignored.
#pragma once

#include "driver/driver.h"

typedef struct Roster Roster;

// Borrows `driver`.
MUST_USE Status *roster_create(Driver *driver, Roster **roster);

// Abandons every client, and those that are added from now on.
void roster_abandon_all(Roster *roster);

// Waits until the abandoned clients are closed. Accepts NULL.
void roster_destroy(Roster *roster);

// Adds a client that was opened from `peer`, as grpc_call_get_peer() spells it.
MUST_USE Status *roster_add(Roster *roster, const OpenResponse *opened, const char *peer);

// Notes that the client also uses the connection from `peer`.
MUST_USE Status *roster_add_peer(Roster *roster, uint32_t client_id, const char *peer);

// Adds `change` to the client's count of unanswered entries.
void roster_count(Roster *roster, uint32_t client_id, int change);

// Has the client closed soon. Never blocks.
void roster_abandon(Roster *roster, uint32_t client_id);

// Forgets a client that was closed.
void roster_remove(Roster *roster, uint32_t client_id);

// Forgets the clients that were added before `time`, when a reset began.
void roster_remove_before(Roster *roster, int64_t time);
