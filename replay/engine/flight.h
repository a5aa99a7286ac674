// One step of a replay, decoded and ready: an entry to submit, or something to do between entries.
#pragma once

#include "replay/engine/lineage.h"

typedef enum Cue {
  CUE_ENTRY,
  CUE_OPEN,
  CUE_CLOSE,
  CUE_RESET,
  CUE_QUERY,
  CUE_OPEN_STREAM,
  CUE_CLOSE_STREAM,
  CUE_RANGE_START,
  CUE_RANGE_END,
  CUE_CHECKPOINT_END,
} Cue;

// An object that is still live when its client closes.
typedef struct Leftover {
  int64_t handle;
  ObjectKind kind;
} Leftover;

// The feed's thread makes and frees it. In between it is the replaying thread's.
typedef struct Flight {
  struct Flight *next;    // In the feed.
  Arena arena;            // Holds the flight and all that it points to.
  size_t size;            // Roughly, of the arena.
  RequestEntry *request;  // Its ids are the recorded ones until it is submitted.
  Cue cue;
  bool starts_batch;
  bool made_up;        // The request's payload is not the recorded one.
  bool raced_close;    // It failed in the recording, at a time when its client was closing.
  bool counts_as_run;  // For ReplayRange.
  bool in_checkpoint;  // A transfer that is not in the trace, and has no id yet.
  bool open_ended;     // It may need an entry that comes later in the trace.
  bool converses;      // A launch that talks to the host.
  // Of the trace up to and including this flight: whether some replicas of a run are still to come,
  // and the last done_seq of an open-ended entry.
  bool amid_gang;
  int64_t horizon;

  // As recorded. A checkpoint's transfers have their launch's.
  int64_t seq;
  int64_t id;
  int64_t client;
  int64_t stream_number;
  int64_t submit_ns;
  int64_t done_seq;
  int64_t status;
  const char *error;        // Of a failure.
  ResponseEntry *response;  // Of a compile or a host exchange; and, to verify, of a download.
  Bytes missing_payload;    // The digest of the response's, if the trace lacks the contents.

  IdRange ids;     // Its request_ids(), as recorded. None in a checkpoint.
  int64_t *ahead;  // The recorded ids that it names, and that no earlier entry has.
  size_t ahead_count;

  size_t checkpoint_item;  // Which output it downloads.
  Subject subject;         // To verify.
  Leftover *leftovers;     // Of CUE_CLOSE, if there are to be several passes.
  size_t leftover_count;

  // The replaying thread's notes:
  struct ReplayStream *stream;
  int64_t last_exchange;  // Of a launch: the id of its latest host exchange, or 0.
  int64_t last_question;  // And the recorded id of the latest that has landed, or 0.
  size_t open_exchanges;  // And how many are in flight.
  bool awaited;
  bool held;       // It cannot land until more is sent, as holdups_find() last saw it.
  bool cancelled;  // Its client has closed.
} Flight;

static inline int request_replica_count(const RequestEntry *request) {
  if (entry_kind(request) != ENTRY_EXECUTE || !request->execute->device_assignment) return 1;
  return request->execute->device_assignment->replica_count;
}

// The entry's own id, and those of its outputs.
static inline IdRange request_ids(const RequestEntry *request) {
  int64_t outputs = entry_kind(request) == ENTRY_LAUNCH ? entry_created_handles(request).count : 0;
  return (IdRange){request->operation_id, 1 + outputs};
}

// Every flight belongs to NO_VALUE.
static inline bool flight_belongs_to(const Flight *flight, int64_t client) {
  return client == NO_VALUE || flight->client == client;
}

// Whether the recording shows how the entry ends. Otherwise it may need what was never recorded.
static inline bool flight_has_outcome(const Flight *flight) {
  return flight->status != NO_VALUE && flight->status != STATUS_CANCELLED;
}

// Whether the entry may create or write something when it is replayed.
static inline bool flight_takes_effect(const Flight *flight) {
  return flight->status == STATUS_OK || !flight_has_outcome(flight);
}

// An empty flight, or NULL without memory.
static inline Flight *flight_create(void) {
  enum { TYPICAL_SIZE = 1024 };
  Arena arena = {0};
  Flight *flight = arena_try_alloc_raw(&arena, sizeof *flight);
  if (flight) *flight = (Flight){.arena = arena, .size = TYPICAL_SIZE};
  return flight;
}

static inline void flight_free(Flight *flight) {
  Arena arena = flight->arena;
  arena_release(&arena);
}
