// What a recording keeps, as the user sets it with flags or variables.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

// What is kept of tensors. Programs, with their constants, are kept in every mode.
typedef enum PayloadMode { PAYLOADS_FULL, PAYLOADS_HASH, PAYLOADS_NONE } PayloadMode;

// "full", "hash", "none" and NULL.
extern const char *const payload_mode_names[];

enum { PROGRAM_NAME_SIZE = 256 };

// A stretch of a job, in launches of one program. The replicas of an execute are one launch.
typedef struct CaptureWindow {
  char program[PROGRAM_NAME_SIZE];  // As in ExecutableInfo. Empty counts every program's launches.
  int64_t first;                    // Counting from 1.
  int64_t launches;                 // 0 for no window: the whole job is recorded.
} CaptureWindow;

// The flight recorder keeps the newest entries in memory. It writes them to NAME.dump-N.EXTENSION
// on a signal or after a slow step (see pace.h), and to the trace itself at the end.
typedef struct RingOptions {
  int64_t size;        // In bytes. 0 for no flight recorder.
  int signal;          // 0 for none.
  double slow_factor;  // 0 if no step counts as slow.
  int64_t slow_margin;
} RingOptions;

// All zeros records everything.
typedef struct CaptureOptions {
  PayloadMode payloads;
  int64_t max_size;     // Of the file, in bytes. 0 for no cap.
  int64_t queue_size;   // In bytes. 0 for DEFAULT_QUEUE_SIZE.
  bool drops_payloads;  // When the queue is full, rather than making the caller wait.
  CaptureWindow window;
  RingOptions ring;             // Goes with neither full payloads, a window nor checkpoints.
  int64_t checkpoint_interval;  // In launches of each program. 0 for no checkpoints.
} CaptureOptions;

enum { DEFAULT_QUEUE_SIZE = 256 << 20 };

typedef enum CaptureSetting {
  CAPTURE_PAYLOADS,
  CAPTURE_MAX_SIZE,
  CAPTURE_QUEUE_SIZE,
  CAPTURE_WHEN_FULL,
  CAPTURE_WINDOW,
  CAPTURE_CHECKPOINT_EVERY,
  CAPTURE_FLIGHT_RECORDER,
  CAPTURE_DUMP_SIGNAL,
  CAPTURE_SLOW_FACTOR,
  CAPTURE_SLOW_MARGIN,
  CAPTURE_SETTING_COUNT,
} CaptureSetting;

// The value of each setting as the user wrote it, or NULL. They are borrowed.
typedef struct CaptureTexts {
  const char *of[CAPTURE_SETTING_COUNT];
} CaptureTexts;

// Errors name the flag. cli/capture_flags.h has the flags and their help.
MUST_USE Status *capture_parse(const CaptureTexts *texts, CaptureOptions *options);

// Each setting has a variable: --max-size is TPURR_MAX_SIZE. Fills in from them the texts that are
// NULL.
void capture_import(CaptureTexts *texts);

// Sets the variables of the texts that are not NULL, for the processes that this one starts.
MUST_USE Status *capture_export(const CaptureTexts *texts);

// Imports and parses.
MUST_USE Status *capture_from_environment(CaptureOptions *options);

// The variables that a trace notes, as meta keys with VARIABLE_PREFIX, and that a replay restores.
enum { KEPT_VARIABLE_COUNT = 2 };
extern const char *const kept_variables[KEPT_VARIABLE_COUNT];
#define VARIABLE_PREFIX "env."
