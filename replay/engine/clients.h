// The replay's clients, and what the recording's ids have become. For the replaying thread.
//
// Handles belong to a client, so a client whose programs are to be run again stays open from one
// pass to the next. Each time, its ids start at another place in their range.
#pragma once

#include "replay/engine/errands.h"
#include "replay/engine/flight.h"
#include "replay/engine/placement.h"

typedef struct CompiledProgram {
  Arena arena;
  int64_t seq;     // Of the recorded compile.
  int64_t handle;  // The replay's.
  ResponseEntry *response;
  Mismatch mismatch;
  Status *refusal;  // Why it cannot be launched as it was recorded.
  bool spared;      // The recording frees it.
} CompiledProgram;

typedef struct ReplayClient ReplayClient;

typedef struct Clients {
  Errands errands;
  // Private:
  Driver *driver;
  bool keeps_programs;
  uint64_t seed;
  Map by_recorded_id;
  ReplayClient *latest;
} Clients;

// `seed` differs from trace to trace, so that a replay's own ids stay clear of those that the
// replay before it left in the trace.
void clients_init(Clients *clients, Driver *driver, bool keeps_programs, uint64_t seed);

// Closes all clients. Failures are passed over.
void clients_abandon(Clients *clients);
void clients_destroy(Clients *clients);

// Does nothing if the client is open.
MUST_USE Status *clients_open(Clients *clients, int64_t recorded);

// Whether clients_recycle() would save compiling.
bool clients_would_keep(Clients *clients, int64_t recorded);

// Each replays a CUE_CLOSE. The first frees all but the client's programs, and needs all of its
// entries to have been answered.
void clients_recycle(Clients *clients, const Flight *close);
MUST_USE Status *clients_close(Clients *clients, int64_t recorded);

MUST_USE Status *clients_reset(Clients *clients);

// The replay's id for a recorded entry.
int64_t clients_entry_id(Clients *clients, int64_t recorded);

// A new id of the client that has the `recorded` id.
int64_t clients_own_id(Clients *clients, int64_t recorded);

// Rewrites all ids in `request` but its own. Programs that are kept are taken out of a free.
void clients_translate(Clients *clients, RequestEntry *request);

// From now on, the buffer `replayed` stands for the `recorded` one.
MUST_USE Status *clients_substitute(Clients *clients, int64_t recorded, int64_t replayed);

// Frees one of the replay's objects by an errand. `recorded` is any id of its client.
MUST_USE Status *clients_free(Clients *clients, int64_t recorded, ObjectKind kind, int64_t handle);

// The program that has the `recorded` handle, or NULL.
CompiledProgram *clients_program(Clients *clients, int64_t recorded);

// An empty program for the `recorded` handle of an open client, in place of any other.
MUST_USE Status *clients_add_program(Clients *clients, int64_t recorded, CompiledProgram **program);
