// Moves the contents of buffers to, from and between devices. Any thread may call these.
#pragma once

#include "driver/pjrt/plugin/buffer.h"

// A new buffer whose contents are undefined.
MUST_USE Status *transfer_allocate(Memory *memory, ArrayType type, PJRT_Buffer **buffer);

// pjrt_buffer_hold() for an entry that reads the buffer, which first brings the device up to date
// with the buffer's mirror.
MUST_USE Status *transfer_hold_for_reading(PJRT_Buffer *buffer);

// Starts to copy `size` bytes from `offset` in the buffer, as they lie there, to `target`. The
// caller releases `*done`.
MUST_USE Status *transfer_download_raw(PJRT_Buffer *buffer, size_t offset, size_t size,
                                       void *target, PJRT_Event **done);
