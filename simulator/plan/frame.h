// The memory of one run of a plan. Any thread may call these.
#pragma once

#include <stddef.h>

// Uninitialised, and aligned for kernels' scratch. NULL without memory.
void *frame_take(size_t size);

void frame_give_back(void *frame);
