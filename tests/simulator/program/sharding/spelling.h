// Shardings in XLA's notation, which is how these tests state and expect them.
#pragma once

#include "simulator/program/sharding/tiling.h"

MUST_USE Status *spelling_read(const char *text, int rank, int device_count, Tiling *tiling);

// For 8 devices. Fails the test on an error.
const Tiling *spelled(const char *text, int rank);

// "2x4:0,1,2,3,4,5,6,7": the tile counts, then the tile of each device. Or "replicated".
const char *spelling_of(Sharding sharding, int rank, int device_count);
