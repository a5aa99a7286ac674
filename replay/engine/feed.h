// Reads ahead: a bounded queue of flights, which a thread of its own makes and later frees.
#pragma once

#include "replay/engine/flight.h"

typedef struct Feed Feed;

// Runs on the feed's thread, and calls feed_put() for each flight.
typedef Status *Producer(void *context, Feed *feed);

// The producer is held up while flights of `capacity` bytes are queued.
MUST_USE Status *feed_start(Producer *produce, void *context, size_t capacity, Feed **feed);

// For the producer. Takes `flight`, and fails if no more are wanted.
MUST_USE Status *feed_put(Feed *feed, Flight *flight);

// The rest are for the one thread that replays.

// The next flight, or NULL if none is ready.
Flight *feed_take(Feed *feed);

// Takes back a flight. Each that is taken must come back.
void feed_return(Feed *feed, Flight *flight);

// Whether every flight has been taken.
bool feed_is_over(Feed *feed);

// Whether it is over, and the producer failed.
bool feed_has_failed(Feed *feed);

// Waits until the queue is full or the producer has returned.
void feed_fill(Feed *feed);

// Ends the thread and frees the feed. Returns the producer's failure, if it got that far.
MUST_USE Status *feed_stop(Feed *feed);
