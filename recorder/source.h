// How a recording gets the contents of live buffers from its door, for windows and checkpoints.
#pragma once

#include "base/arena.h"
#include "base/bytes.h"

typedef struct BufferRead {
  int64_t handle;
  // Entries that may still be writing the buffer, for a door that does not track that itself.
  const int64_t *after;
  size_t after_count;
} BufferRead;

typedef struct BufferSource {
  // Waits until the buffer is ready, and puts in `arena` what a transfer_from would give, without
  // recording anything. It fails if the buffer is gone, and the trace then marks the contents as
  // missing. It runs on the door's own thread, while the writer holds no lock.
  Status *(*read)(void *context, const BufferRead *buffer, Arena *arena, Bytes *contents);
  void *context;
} BufferSource;
