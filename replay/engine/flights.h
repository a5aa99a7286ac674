// The entries that a replay has submitted and that are not yet answered.
//
// A driver's threads only leave responses in an inbox. All else happens on the replaying thread,
// which alone may call these functions.
#pragma once

#include <pthread.h>

#include "replay/engine/flight.h"

// Takes a flight back. `response` is NULL if the replay has failed and will not wait for it.
typedef Status *Landing(void *context, Flight *flight, const ResponseEntry *response);

// Marks as `held` the flights that must not be waited for, and says whether there may be any.
typedef Status *Review(void *context, bool *any_held);

// The fields are private.
typedef struct Flights {
  Landing *land;
  Review *review;
  void *context;
  bool keeps_members;
  Map by_id;
  size_t awaited_count;
  pthread_mutex_t mutex;  // Guards the rest.
  pthread_cond_t arrived;
  struct Arrival *inbox;
  bool lost_arrival;
} Flights;

// Unless `keeps_members`, a response reaches `land` with only its id, status and host transfer.
void flights_init(Flights *flights, bool keeps_members, Landing *land, Review *review,
                  void *context);

// The streams are closed by now.
void flights_destroy(Flights *flights);

// For each stream that the flights go on.
Listener flights_listener(Flights *flights);

// Takes `flight` if it succeeds. No other has its request's id.
MUST_USE Status *flights_add(Flights *flights, Flight *flight);

Flight *flights_find(const Flights *flights, int64_t id);

// In the order in which they were added.
void flights_each(const Flights *flights, void (*visit)(void *context, void *flight),
                  void *context);

typedef bool Chooser(const Flight *flight, int64_t argument);

size_t flights_count(const Flights *flights, Chooser *chooses, int64_t argument);

// Lands what has been answered, without waiting.
MUST_USE Status *flights_poll(Flights *flights);

// Each lands flights until one, or all that `chooses` picks, have landed. They must be submitted.
// Those that the review finds held, at first or later, are let be.
MUST_USE Status *flights_await(Flights *flights, Flight *flight);
MUST_USE Status *flights_await_each(Flights *flights, Chooser *chooses, int64_t argument);
