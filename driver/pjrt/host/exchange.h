// Turns a running program's send and recv callbacks into host exchanges.
#pragma once

#include "driver/pjrt/host/program.h"

// Gives `options` a callback for each of the program's channels on each of `device_count` devices.
// They live as long as the job. Runs below its guard.
void host_exchange_connect(Job *job, const HostProgram *program, size_t device_count,
                           PJRT_ExecuteOptions *options);
