// Finds the flights that cannot land until the replay sends something more, which it cannot do
// while it waits for them. For the replaying thread.
//
// The source of a holdup is a launch that needs its next host exchange, or an entry that names one
// which has not been sent. A sound recording of a back end that keeps each stream's order never has
// the replay wait on either. One that was cut short, edited or made on another kind may.
#pragma once

#include "driver/id_set.h"
#include "replay/engine/flights.h"

// Zeroed, and with `flights` set, it is ready. The other fields are private.
typedef struct Holdups {
  const Flights *flights;
  size_t unattended;  // The launches in flight that converse, and have no exchange in flight.
  size_t early;       // The flights that name later entries.
  IdSet sent;         // The recorded ids that have been sent while there were any.
  bool stale;         // The flights' marks may be out of date.
  bool any_held;
} Holdups;

void holdups_destroy(Holdups *holdups);

// Sees each flight that has just been added.
void holdups_add(Holdups *holdups, Flight *flight);

// Sees each flight that lands. Of a host exchange, `ends` says that its launch needs no other.
void holdups_land(Holdups *holdups, const Flight *flight, bool ends);

// Sees the `ids` of each step once it has been dealt with, whether or not it went into flight.
MUST_USE Status *holdups_pass(Holdups *holdups, IdRange ids);

// Says that `client` has closed, which ends what its flights were waiting for. NO_VALUE is all.
void holdups_cancel(Holdups *holdups, int64_t client);

// A Review, for a replay that has come to row `seq`. It may mark a few more flights than it must.
MUST_USE Status *holdups_find(Holdups *holdups, int64_t seq, bool *any_held);

// Fails with STATUS_DATA_LOSS if a source of `client`'s that was found had succeeded before row
// `seq`.
MUST_USE Status *holdups_check(const Holdups *holdups, int64_t client, int64_t seq);
