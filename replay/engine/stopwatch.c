// Reads the clock only when the activity changes.
#include "replay/engine/stopwatch.h"

#include "base/clock.h"
#include "recorder/marks.h"
#include "recorder/shim.h"

static void mark(const Stopwatch *stopwatch, const char *text) {
  if (stopwatch->shim) shim_mark(stopwatch->shim, text);
}

void stopwatch_start(Stopwatch *stopwatch, Driver *shim, PassKind kind) {
  *stopwatch = (Stopwatch){shim, .since = clock_now()};
  mark(stopwatch, kind == PASS_WARM_UP ? MARK_WARM_UP : MARK_REPETITION);
}

static void change(Stopwatch *stopwatch, Activity activity) {
  if (activity == ACTIVITY_MEASURED) mark(stopwatch, MARK_MEASURE);
  int64_t now = clock_now();
  if (stopwatch->activity == ACTIVITY_MEASURED) mark(stopwatch, MARK_PAUSE);
  stopwatch->spent[stopwatch->activity] += now - stopwatch->since;
  stopwatch->activity = activity;
  stopwatch->since = now;
  stopwatch->recorded_start = NO_VALUE;
}

void stopwatch_switch(Stopwatch *stopwatch, Activity activity) {
  if (activity != stopwatch->activity) change(stopwatch, activity);
}

ReplayTimes stopwatch_stop(Stopwatch *stopwatch) {
  change(stopwatch, ACTIVITY_UNMEASURED);
  const int64_t *spent = stopwatch->spent;
  ReplayTimes times = {
      .measured = spent[ACTIVITY_MEASURED],
      .compiling = spent[ACTIVITY_COMPILING],
      .converting = spent[ACTIVITY_CONVERTING],
      .reading = spent[ACTIVITY_READING],
  };
  for (Activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
    times.total += spent[activity];
  }
  return times;
}

int64_t stopwatch_time_until(Stopwatch *stopwatch, int64_t submit_ns) {
  if (stopwatch->activity != ACTIVITY_MEASURED) return 0;
  if (stopwatch->recorded_start == NO_VALUE) stopwatch->recorded_start = submit_ns;
  return submit_ns - stopwatch->recorded_start - (clock_now() - stopwatch->since);
}
