// Sends flights on their recorded streams and in their recorded batches, and waits for them.
//
// It only ever waits for an entry that needs nothing more from the trace (see course.h and
// holdups.h), so no wait can deadlock. For the replaying thread.
#pragma once

#include "replay/engine/clients.h"
#include "replay/engine/feed.h"
#include "replay/engine/holdups.h"
#include "replay/replayer.h"

enum { MAX_BATCH_SIZE = 4096 };

typedef struct Traffic {
  Flights flights;
  Holdups holdups;
  int64_t seq;  // Of the flight that is being dealt with. For the user to set.
  // Of the last flight that has been dealt with. For the user to set.
  int64_t horizon;
  bool amid_gang;
  // Private:
  Clients *clients;
  const ReplayOptions *options;
  Feed *feed;
  ReplayResult *result;
  bool trace_is_whole;
  bool held_up;  // The last wait for one entry was in vain, and so would the next few be.
  Map streams;   // By recorded number.
  int64_t stretch_start;
  int64_t stretch_entries;
  size_t stretch_bytes;
  struct ReplayStream *batch_stream;
  size_t batch_size;
  RequestEntry *batch[MAX_BATCH_SIZE];
} Traffic;

// Flights that have been answered are judged into `result`, and go back to `feed`. Unless
// `trace_is_whole`, what an entry needs may have been cut off.
void traffic_init(Traffic *traffic, Clients *clients, const ReplayOptions *options, Feed *feed,
                  ReplayResult *result, bool trace_is_whole);

// Closes the streams, which waits for their entries.
void traffic_destroy(Traffic *traffic);

MUST_USE Status *traffic_open_stream(Traffic *traffic, int64_t number);
void traffic_close_stream(Traffic *traffic, int64_t number);

// Waits as the client of `flight`, which has the replay's ids, did before sending it; and now and
// then for earlier entries, so that few are in flight.
MUST_USE Status *traffic_wait_turn(Traffic *traffic, Flight *flight);

// Takes `flight`, even on failure, into a batch that is sent later.
MUST_USE Status *traffic_add(Traffic *traffic, Flight *flight);

// Sends the batch.
MUST_USE Status *traffic_flush(Traffic *traffic);

// Whether all that has been sent can finish without the entries from `seq` on.
static inline bool traffic_can_settle(const Traffic *traffic, int64_t seq) {
  return traffic->horizon < seq && !traffic->amid_gang;
}

// Waits for all that has been sent if it can, and otherwise for as much as is safe.
MUST_USE Status *traffic_settle(Traffic *traffic, int64_t seq);

// Follows the last wait before `client` closes. What is still held up counts as never answered,
// unless the trace should have had what it needs, which is STATUS_DATA_LOSS.
MUST_USE Status *traffic_give_up(Traffic *traffic, int64_t client);
