// A plugin's clients and executables, in the driver protocol's terms.
//
// Any thread may call these. They need no guard, and their results borrow nothing from the plugin.
#pragma once

#include "driver/pjrt/call.h"
#include "driver/pjrt/outline.h"

// Cores are numbered by their position among the addressable devices, and other processes' follow.
MUST_USE Status *pjrt_describe_client(const PJRT_Api *api, PJRT_Client *client, Arena *arena,
                                      SystemInfo **info);

// Reads the optimised program. If the plugin does not give it as HLO, `*outline` is zeroed.
MUST_USE Status *pjrt_outline_executable(const PJRT_Api *api, PJRT_LoadedExecutable *loaded,
                                         Arena *arena, Outline *outline);

// A response with an ExecutableInfo, which borrows from `outline`. Its shapes are those of one
// device's shards, row-major whatever the plugin chose. A zeroed outline leaves out the parameters.
MUST_USE Status *pjrt_describe_executable(const PJRT_Api *api, PJRT_LoadedExecutable *loaded,
                                          const Outline *outline, Arena *arena,
                                          CompileResponse **response);
