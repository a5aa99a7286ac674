// Small HLO programs over f32[2,3], and the calls that compile and launch them.
#pragma once

#include "tests/driver/pjrt/host.h"

enum { SEND_CHANNEL = 7, RECV_CHANNEL = 8 };

// These live until the next call of either.
//   "pair": (x, y) -> (x + y, x * y), where the sum may take the place of x.
//   "talk": (x) -> x + what the host answers on RECV_CHANNEL after getting x on SEND_CHANNEL.
const PJRT_Program *pair_program(void);
const PJRT_Program *talk_program(void);

// Compile options, which live until the next call. No `device_ids` leaves the devices open.
Bytes compile_options(int replica_count, const int64_t *device_ids, bool portable);

PJRT_LoadedExecutable *compile(const PJRT_Program *program, Bytes options);

// Launches on one device, and returns the event. `device` and `options` may be NULL.
PJRT_Event *launch(PJRT_LoadedExecutable *executable, PJRT_Device *device,
                   PJRT_ExecuteOptions *options, PJRT_Buffer *const *arguments, size_t count,
                   PJRT_Buffer **outputs);

// Launches "pair" on `device` and checks what it computes.
void assert_pair_runs(PJRT_LoadedExecutable *executable, PJRT_Device *device);
