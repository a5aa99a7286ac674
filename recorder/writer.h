// Records calls and stream messages into a trace. Callers enqueue, and a thread of its own stores.
//
// Any thread may call it. It borrows what it is given only for the call, and makes the caller wait
// while its queue is full. A fault is logged and stops the recording, after which the calls do
// nothing. So do they in the child of a fork.
#pragma once

#include "driver/driver.h"
#include "recorder/store.h"

typedef struct Writer Writer;

// Keeps no reference to `options`. Errors name the file.
MUST_USE Status *writer_create(const TraceOptions *options, Writer **writer);

// Stores what is queued, marks the trace complete and closes it. Returns the fault that stopped the
// recording, if any did. It may be called again, and other threads may still be recording.
MUST_USE Status *writer_finish(Writer *writer);

// Finishes the trace if need be. Accepts NULL.
void writer_destroy(Writer *writer);

// Records a call that began at clock_now() `start` and has just returned `result`.
void writer_call(Writer *writer, const Call *call, int64_t start, const Status *result);

// Records that a stream has opened, and returns its number.
uint32_t writer_open_stream(Writer *writer, int64_t start);
void writer_close_stream(Writer *writer, uint32_t stream, int64_t start);

// Records one of marks.h.
void writer_mark(Writer *writer, const char *mark);

// A request is recorded just before the driver sees it, and a response before the client does.
void writer_request(Writer *writer, uint32_t stream, const StreamRequest *request, Bytes wire);
void writer_response(Writer *writer, uint32_t stream, const StreamResponse *response, Bytes wire);
