// Transfers to, from and between arrays. Any thread may call these, below the guard of `arena`.
#pragma once

#include "simulator/device/memory.h"

MUST_USE Status *array_upload(Memory *memory, Array *array, Bytes data, Arena *arena);

// The bytes live until `arena` is released. An array that was never written holds zeros.
Bytes array_download(Memory *memory, Array *array, Arena *arena);

MUST_USE Status *array_copy(Memory *memory, Array *source, Array *target, Arena *arena);
