// This machine's processors and memory, as SystemInfo reports them.
#pragma once

#include "driver/driver.h"

// Runs below arena_guard().
CpuInfo *cpu_info_read(Arena *arena);
