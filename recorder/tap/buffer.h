// The buffers that the tap follows. Any thread may call these, but not with the tap's mutex.
#pragma once

#include "recorder/tap/record.h"

// Starts to follow `address`, which has `handle` and gets its contents from `writer`.
void tapped_buffer_add(PJRT_Buffer *address, int64_t handle, const TapEntry *writer);

// Copies out what is known of a buffer. One that was made unseen is adopted, and marked as a gap.
// Returns false if the buffer is deleted or is not being recorded.
bool tapped_buffer_find(Tap *tap, PJRT_Buffer *address, TappedBuffer *found);

// Records a buffer as if the host had just uploaded its present contents, and marks a gap that
// starts with `reason`. Contents that are not ready are left missing: waiting could hang the job.
void tapped_buffer_adopt(Tap *tap, PJRT_Buffer *address, const char *reason);

// Frees the buffer in the trace, if it is there, and stops following it.
void tapped_buffer_free(Tap *tap, PJRT_Buffer *address);

bool tapped_buffer_is_deleted(Tap *tap, PJRT_Buffer *address);

// NULL if its client is not being recorded.
const Place *tapped_buffer_place(Tap *tap, PJRT_Buffer *address);
