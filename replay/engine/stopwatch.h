// Shares out the time of a pass, keeps its pace, and marks what is measured in the output trace.
#pragma once

#include "replay/replayer.h"

typedef enum Activity {
  ACTIVITY_UNMEASURED,
  ACTIVITY_MEASURED,
  ACTIVITY_COMPILING,
  ACTIVITY_CONVERTING,
  ACTIVITY_READING,
  ACTIVITY_COUNT,
} Activity;

// For one thread. The fields are private.
typedef struct Stopwatch {
  Driver *shim;
  Activity activity;
  int64_t since;
  int64_t spent[ACTIVITY_COUNT];
  int64_t recorded_start;  // Of the entry that began this span of measuring, or NO_VALUE.
} Stopwatch;

// `shim` may be NULL.
void stopwatch_start(Stopwatch *stopwatch, Driver *shim, PassKind kind);
ReplayTimes stopwatch_stop(Stopwatch *stopwatch);

// Costs next to nothing if the activity stays the same.
void stopwatch_switch(Stopwatch *stopwatch, Activity activity);

// While measuring: how long it is until an entry is as late in the span as it was in the recording.
int64_t stopwatch_time_until(Stopwatch *stopwatch, int64_t submit_ns);
