// Records a launch's host callbacks as a chain of host_exchange entries.
#pragma once

#include "recorder/tap/program.h"
#include "recorder/tap/record.h"

typedef struct Dialogue Dialogue;

// Starts the chain of a launch that has just been recorded. If the launch has callbacks, points
// `args->options` to a copy whose callbacks record and then call the host's; the caller puts the
// original back. Returns NULL if there is no chain.
Dialogue *dialogue_start(const TapEntry *launch, const TappedProgram *program,
                         PJRT_LoadedExecutable_Execute_Args *args);

// Ends the chain once the launch has been answered. Any thread may call it. Accepts NULL.
void dialogue_end(Dialogue *dialogue);
