// Turns a trace into the flights of one pass. All that needs no answer from the back end is worked
// out here, on the feed's thread.
#pragma once

#include "replay/engine/feed.h"
#include "replay/replayer.h"

// The trace is the feed's until that has stopped.
typedef struct DecoderInput {
  Trace *trace;
  const ReplayOptions *options;
} DecoderInput;

// A Producer for a DecoderInput. Unless it fails, it closes every client and ends the range.
MUST_USE Status *decoder_produce(void *input, Feed *feed);
