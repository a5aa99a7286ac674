// Transfers to, from and between arrays. Any thread may call these, below the guard of `arena`.
#pragma once

#include "simulator/device/memory.h"

// More than `largest_kept` bytes are dropped, which leaves the array uncomputed.
MUST_USE Status *array_upload(Memory *memory, Array *array, Bytes data, size_t largest_kept,
                              Arena *arena);

// The bytes live until `arena` is released. An array that was never written holds zeros, and
// one that is uncomputed NaNs or zeros.
Bytes array_download(Memory *memory, Array *array, Arena *arena, bool *uncomputed);

MUST_USE Status *array_copy(Memory *memory, Array *source, Array *target, Arena *arena);
