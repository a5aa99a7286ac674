// A user of tpurr.h, with one driver and the example program.
#pragma once

#include "api/tpurr.h"
#include "tests/support/assertions.h"

#define OK(call) ASSERT_OK((Status *)(call))
#define FAILS(call, code, words) ASSERT_FAILS((Status *)(call), (StatusCode)(code), words)
#define NO_WAIT NULL, 0

#define SIMULATOR "sim://v5e-4?hbm=1M"

extern tpurr_driver *tpu;

// Opens `tpu` on SIMULATOR, directly or through a server on loopback.
void start(bool remote);

// Closes `tpu`, however it was opened, and any server.
void stop(void);

// A test that runs twice, with `tpu` open.
#define ON_BOTH(suite, name)         \
  static void name(void);            \
  Test(suite, name##_in_process) {   \
    start(false);                    \
    name();                          \
  }                                  \
  Test(suite, name##_through_grpc) { \
    start(true);                     \
    name();                          \
  }                                  \
  static void name(void)

// Waits for an event, and frees it.
tpurr_error *finish(tpurr_event *event);

// Borrows `data` until the transfer is done, and does not wait for that.
tpurr_buffer upload(int core, const void *data, size_t size);
tpurr_error *download(tpurr_buffer buffer, void *data, size_t size);

tpurr_program compile_axpy(tpurr_format format, int replicas);

typedef struct Replica {
  tpurr_loaded_program loaded;
  tpurr_buffer sum;
  tpurr_event *done;
} Replica;

// Starts computing the sum of a * x + x, which is 10 * (a + 1). The second returns that sum.
Replica start_axpy(tpurr_program program, int core, const float *a, const int *cores, size_t count);
float finish_axpy(Replica replica);
