// The plugin's calls on single buffers. Any thread may use them.
#pragma once

#include "driver/pjrt/host/array.h"

// Accepts NULL.
void host_buffer_destroy(const PJRT_Api *api, PJRT_Buffer *buffer);

// The shape borrows from the buffer.
MUST_USE Status *host_buffer_shape(const PJRT_Api *api, PJRT_Buffer *buffer, Shape *shape);

// Its minor-to-major order, which it lends; or NULL if the plugin does not say or `rank` is
// below 2.
const int64_t *host_buffer_order(const PJRT_Api *api, PJRT_Buffer *buffer, int rank);

// Has the job wait until the buffer has its contents.
MUST_USE Status *host_buffer_watch(Job *job, PJRT_Buffer *buffer);

// Both make a buffer from dense data. The first copies row-major data before it returns. The second
// makes the job last for as long as the plugin needs `data`, which has the array's wire layout.
MUST_USE Status *host_buffer_from_copy(const Host *host, PJRT_Memory *memory, Shape shape,
                                       const void *data, PJRT_Buffer **buffer);
MUST_USE Status *host_buffer_from_loan(Job *job, const Array *array, const void *data,
                                       PJRT_Buffer **buffer);

// Both read a buffer of `shape` into the job's arena. The first concludes the job with that, in
// `wire_strides` unless they are NULL. The second waits, and gives row-major data.
MUST_USE Status *host_buffer_read(Job *job, PJRT_Buffer *buffer, Shape shape,
                                  const int64_t *wire_strides, void **data);
MUST_USE Status *host_buffer_read_now(Job *job, PJRT_Buffer *buffer, Shape shape, void **data);
