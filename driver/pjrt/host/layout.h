// Changes a buffer's layout on its device.
#pragma once

#include "driver/pjrt/host/array.h"

// Makes a copy of `buffer`, which is on `core` and has the port's shape, in the port's layout.
// `*copy` is NULL if it has that layout already, or if the plugin does not say which it has. Runs
// below the job's guard.
MUST_USE Status *host_layout_convert(Job *job, PJRT_Buffer *buffer, int core, const Port *port,
                                     PJRT_Buffer **copy);

// Frees the programs that conversions have compiled.
void host_layout_forget(Host *host);
