// Notices a step that is unusually slow. Not thread-safe.
//
// A program's step is the time from the completion of one of its runs to that of the next, so it
// shows a stall of the host as well as of the device. A step is slow if it is longer than the third
// longest of that program's last 1,000, both by the factor and by the margin. So what has happened
// three times lately, such as jitter or a regular pause, is ordinary.
//
// It takes 30 steps to know a program. A step with far more runs of other programs than the one
// before it is a change of phase, and not slow. One stall is reported once.
#pragma once

#include "base/map.h"
#include "recorder/capture.h"
#include "recorder/record.h"

// A Pace with only `rule` set is ready.
typedef struct Pace {
  RingOptions rule;
  // The rest is private.
  Map rhythms;  // By program.
  Map running;  // The rhythm of each unanswered run, by id.
  int64_t completions;
  int64_t alarm_ns;
} Pace;

typedef struct SlowStep {
  int64_t id;  // Of the run that ended it.
  int64_t duration;
  int64_t median;  // Of the steps before it.
} SlowStep;

void pace_clear(Pace *pace);

// Sets `*slow` if the batch ends a slow step, and otherwise leaves it alone.
MUST_USE Status *pace_follow(Pace *pace, const BatchRecord *batch, SlowStep *slow);
