// The entries that a replay has submitted and that are not yet answered.
//
// A driver's threads only leave responses in an inbox. All else happens on the replaying thread,
// which alone may call these functions.
#pragma once

#include <pthread.h>

#include "base/map.h"
#include "replay/verifier.h"

typedef struct Flight {
  Arena arena;            // Holds the flight and its request.
  RequestEntry *request;  // With the replay's ids.
  struct ReplayStream *stream;
  Subject subject;
  int64_t last_exchange;  // Of a launch: the id of its latest host exchange, or 0.
  // As recorded:
  int64_t seq;
  int64_t id;
  int64_t done_seq;
  int64_t status;
  bool awaited;  // Private.
} Flight;

// Judges a response. The flight is freed afterwards.
typedef Status *Landing(void *context, Flight *flight, const ResponseEntry *response);

// The fields are private.
typedef struct Flights {
  Landing *land;
  void *context;
  bool keeps_members;
  Map by_id;
  size_t awaited_count;
  pthread_mutex_t mutex;  // Guards the rest.
  pthread_cond_t arrived;
  struct Arrival *inbox;
  bool lost_arrival;
} Flights;

// Unless `keeps_members`, a response reaches `land` with only its id and status.
void flights_init(Flights *flights, bool keeps_members, Landing *land, void *context);

// The streams are closed by now.
void flights_destroy(Flights *flights);

// For each stream that the flights go on.
Listener flights_listener(Flights *flights);

// An empty flight, or NULL without memory.
Flight *flight_create(void);
void flight_free(Flight *flight);

// Takes `flight`, even on failure. No other has its request's id.
MUST_USE Status *flights_add(Flights *flights, Flight *flight);

Flight *flights_find(const Flights *flights, int64_t id);

// Lands what has been answered, without waiting.
MUST_USE Status *flights_poll(Flights *flights);

// Each lands flights until one, or all that `chooses` picks, have landed. They must be submitted.
MUST_USE Status *flights_await(Flights *flights, Flight *flight);
MUST_USE Status *flights_await_each(Flights *flights,
                                    bool (*chooses)(const Flight *flight, int64_t argument),
                                    int64_t argument);
