// A small training loop on sim://, through the shim, for tests of what a recording keeps.
//
// Each step launches "jit_axpy", which replaces the weights y with 2x + y and consumes the old
// ones.
#pragma once

#include "recorder/reader.h"
#include "replay/replayer.h"
#include "tests/support/traces.h"

#define TRAINING_URI "sim://v5e-1?numerics=exact"

enum { TRAINING_ELEMENTS = 4 };
extern const float training_x[TRAINING_ELEMENTS];

typedef struct Training {
  Session *session;
  int64_t program, a, x, y;
  int64_t launch;  // The last.
  int steps;
} Training;

// A session that records sim:// into TRACE. recording_end() ends it.
Session *capture_start(CaptureOptions capture);

// Compiles, and uploads a, x and weights of zero.
Training training_start(CaptureOptions capture);
Training training_start_in(Session *session);

// Each step downloads the sum of the new weights, and asserts that it is right.
void training_run(Training *job, int steps);

// Allocates `size` seeded random bytes and waits for their upload. Returns the handle.
int64_t upload_noise(Session *session, size_t size, uint64_t seed);

// For trace_check().
void fail_on_damage(void *context, Status *damage);

// Opens a trace that trace_check() finds sound. It stays open to the end of the test.
Trace *open_sound(const char *path);

// Verifies the trace on sim://, and asserts that nothing differs.
ReplayResult replay_soundly(const char *path);

// The value of a meta key.
const char *meta(const char *path, const char *key);
