// Records calls and stream messages into a trace. Callers enqueue, and a thread of its own stores.
//
// Any thread may call it. It borrows what it is given only for the call. A fault is logged and
// stops the recording, after which the calls do nothing. So do they in the child of a fork.
//
// Only tensor contents that are to be kept, and the entries of a full-payload recording, ever wait
// for room in the queue, and not if the options say to drop. An entry that finds no room and may
// not wait ends the trace.
#pragma once

#include "driver/entry.h"
#include "recorder/source.h"
#include "recorder/store.h"

typedef struct Writer Writer;

// Keeps no reference to `options`. Errors name the file. Notes the command line and the
// kept_variables as they are now.
MUST_USE Status *writer_create(const TraceOptions *options, Writer **writer);

// Stores what is queued, marks the trace complete and closes it. Returns the fault that stopped the
// recording, if any did; the size cap is none. It may be called again, and other threads may still
// be recording.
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

// False once the trace or its window has ended, for good. The door may then stop making entries.
bool writer_is_recording(Writer *writer);

// Whether tensors that are recorded now are hashed or copied. If not, only a payload's `len` is
// read, and its `data` may be NULL. The answer may change at any launch, so a payload whose data is
// NULL is always accepted, and marked as missing.
bool writer_reads_payloads(Writer *writer);

// Sets a key of the meta table, such as "plugin" or "plugin_version".
void writer_note(Writer *writer, const char *key, const char *text);

// Marks that something happened here that the door could not follow. Each reason is logged once,
// and then counted.
void writer_gap(Writer *writer, const char *reason);

// Stops the recording for a fault of the door's own. Consumes `fault`, which may be success.
void writer_fail(Writer *writer, Status *fault);

// Whether the two functions below have anything to do in this recording.
bool writer_watches_runs(const Writer *writer);

// Windows and checkpoints hang on these two. The door calls the first for each launch or execute,
// with no lock held, before it records the entry and before the driver can consume its inputs. It
// returns the outputs that are wanted, usually none. If there are some, the door passes them to the
// second once the driver has the launch, and before the client can free them.
IdRange writer_before_run(Writer *writer, const RequestEntry *run, BufferSource source);
void writer_after_run(Writer *writer, IdRange outputs, BufferSource source);
