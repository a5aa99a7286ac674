// Moves a launch's arrays between the recording's placements and the back end's, through the host.
//
// Between launches, a recorded handle always stands for the shard that it was in the recording.
// Every entry that was sent before must have finished.
#pragma once

#include "replay/engine/clients.h"

// One launch. The first three fields are for the caller to set, and the rest to zero.
typedef struct Conversion {
  Clients *clients;
  const Mismatch *mismatch;
  int64_t launch;  // Its recorded id.
  int64_t moved;   // How many arrays have been.
  bool moved_placeholders;
  // Private:
  Arena arena;
  const int32_t *cores;
  size_t core_count;
  int64_t *temporaries;
  size_t temporary_count;
} Conversion;

// Gives `launch`, which has the replay's ids, inputs as the back end wants them.
MUST_USE Status *conversion_begin(Conversion *conversion, LaunchRequest *launch);

// Once the launch has been answered, replaces its outputs with those that the recording had.
MUST_USE Status *conversion_finish(Conversion *conversion);

// Frees the inputs that it made.
void conversion_destroy(Conversion *conversion);
