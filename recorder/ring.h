// The flight recorder's memory: the newest records, and what was live before them. Not thread-safe.
#pragma once

#include "recorder/excerpt.h"

// A Ring with only `limit` set is empty and ready.
typedef struct Ring {
  size_t limit;  // Of the records, in bytes.
  // The rest is private.
  size_t size;
  struct RingItem *oldest;
  struct RingItem *newest;
  Live live;
} Ring;

void ring_clear(Ring *ring);

// Copies a record that live_follow() would take, and forgets the oldest as need be.
MUST_USE Status *ring_add(Ring *ring, Bytes record);

// Writes all that it holds as an excerpt, and keeps it.
MUST_USE Status *ring_write(const Ring *ring, const char *description, Notes *notes, Store *store,
                            Joiner *joiner);
