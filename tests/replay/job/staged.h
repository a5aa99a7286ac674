// Writes the traces of a job that never ran, from a script for each process.
//
// Each letter of a script is a step: some work on the host, an upload, a launch, a download that
// the host waits for, and a free. The launch is of "jit_step" for 's' and "jit_eval" for 'e', which
// all processes share; "jit_pair" for 'p', which the last two share; and "jit_local" for 'l'. A
// shared launch runs once each of its processes has got to it, and is never answered otherwise.
#pragma once

#include <stdint.h>

#include "base/clock.h"
#include "base/status.h"

enum { STAGED_STEP_ENTRIES = 5, STAGED_MOST_PROCESSES = 256 };

#define STAGED_RUN_TIME (5 * MILLISECOND)

typedef struct StagedProcess {
  const char *script;      // NULL for the job's.
  int64_t delay;           // Added to the host's work in each step,
  int64_t first_delay;     // and this to that in the first.
  int64_t clock_error;     // Of its wall clock.
  double drift;            // How much faster its clock runs: 1e-4 is 100 ppm.
  int64_t first_recorded;  // Its trace is an excerpt without this many steps.
  int64_t last_recorded;   // If not 0, its trace is cut short after this many steps.
} StagedProcess;

typedef struct StagedJob {
  const char *name;
  const char *script;
  int64_t jitter;  // The most by which a host's work varies, at random.
  int process_count;
  StagedProcess processes[STAGED_MOST_PROCESSES];
} StagedJob;

MUST_USE Status *staged_job_write(const StagedJob *job, int process, const char *path);
