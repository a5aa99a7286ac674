// Follows the runs of a trace: where a replay may stop to wait, and where the range lies.
//
// A replay must never wait for an entry that needs one which it has yet to send. Few entries can:
// those that name a later one, those that talk to the host, and the replicas of a run. Once the
// recording has answered them, everything that has been sent can finish, if the trace is sound and
// whole. holdups.h sees to those that are not.
#pragma once

#include "driver/id_set.h"
#include "replay/engine/flight.h"
#include "replay/replayer.h"

// Zeroed, and with its range set, it is ready. Not thread-safe.
typedef struct Course {
  ReplayRange range;
  int64_t runs;     // That count for the range.
  int64_t horizon;  // See Flight.
  // Private:
  Map gangs;  // How many replicas of a run have been seen, by program, until all have.
  IdSet seen;
  IdSet talkers;  // The seqs of compiles whose programs talk to the host.
  IdSet counted;  // And of those that the range names.
} Course;

void course_destroy(Course *course);

// Sees each entry in order, and sets the flight's `ids`, `ahead`, `converses`, `open_ended` and
// `counts_as_run`.
MUST_USE Status *course_follow(Course *course, const EntryRow *row, Flight *flight);

// Says that a client has closed, so that no more replicas are to come.
void course_follow_close(Course *course);

static inline bool course_is_amid_gang(const Course *course) {
  return map_count(&course->gangs) > 0;
}

// Whether the entry exchanges data with the host or with other entries while it runs.
bool course_entry_converses(const Course *course, const EntryRow *row, const RequestEntry *request);
