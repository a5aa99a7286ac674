// Drives a driver with a trace: its calls, streams, batches, dependencies and waits.
#pragma once

#include "driver/entry.h"
#include "recorder/reader.h"
#include "replay/tolerance.h"

typedef struct ReplayOptions {
  // Asks for every download and transfer to the host to be checked against the recording.
  bool verify;
  Tolerances tolerances;
} ReplayOptions;

// An entry whose status or data is not as it was recorded.
typedef struct Finding {
  int64_t seq;
  int64_t id;  // As recorded.
  EntryKind kind;
  Status *difference;
} Finding;

typedef struct ReplayResult {
  int64_t entries;
  int64_t failed_again;
  int64_t unjudged;  // Never answered in the recording, or cut off there by their client's closing.
  int64_t compared;  // Downloads and transfers to the host.
  int64_t untyped;   // Those of them that were compared as bytes.
  int64_t finding_count;
  Finding first;  // In the trace's order. The caller frees its difference, even after a failure.
  int64_t duration;
} ReplayResult;

// Goes on past findings. It fails if the trace cannot be read or a call that succeeded now fails.
// Either way it closes the clients and streams that it opened.
MUST_USE Status *replay_trace(Trace *trace, Driver *driver, const ReplayOptions *options,
                              ReplayResult *result);
