// The marks that a replay leaves in the trace of itself, as the methods of rows of `calls`.
//
// An entry is measured if its seq lies between a MARK_MEASURE and the next MARK_PAUSE, and a
// repetition's time is the sum of those spans. Compiles always lie outside them. A trace without
// marks is one repetition, all of it measured.
#pragma once

// Each starts a pass over the replayed trace. No part of a warm-up is measured.
#define MARK_WARM_UP "WarmUp"
#define MARK_REPETITION "Repetition"

#define MARK_MEASURE "Measure"
#define MARK_PAUSE "Pause"
