// Records entries and their answers. Any thread may call these, but not with the tap's mutex.
//
// A client's entries go on its main stream, in the order of the calls. A replay keeps that order,
// so an entry that has to overtake goes aside, on a stream of its own: a compile, the late filling
// of a buffer, and whatever a host callback does while its launch is running.
#pragma once

#include "driver/shape.h"
#include "recorder/tap/client.h"

// An entry from its numbering to its answer.
typedef struct TapEntry {
  TappedClient *client;
  int64_t id;
  uint32_t stream;
  bool aside;
} TapEntry;

// Records the client's frees, and takes an id and `output_count` more. The entry goes aside if this
// thread is in a host callback, or if the caller sets that before it records the request.
TapEntry record_number(TappedClient *client, int64_t output_count);

// Marks the start and the end of a host callback on this thread.
void record_enter_callback(void);
void record_leave_callback(void);

// Whether `entry` must name the buffer's writer in wait_for_id, as no stream orders the two.
static inline bool record_must_wait(const TapEntry *entry, const TappedBuffer *buffer) {
  return entry->aside || buffer->aside;
}

// Fills in the ids of `request`, and borrows it for the call.
void record_request(TapEntry *entry, RequestEntry *request);

// Borrows `status`, and `response`, which may be NULL.
void record_answer(const TapEntry *entry, const Status *status, const ResponseEntry *response);

// Answers once the buffer is ready.
void record_answer_when_ready(const TapEntry *entry, PJRT_Buffer *buffer);

// Calls `callback`, which owns the error that it gets, once the event is ready. Returns false, and
// marks a gap, if the plugin will not say when that is.
bool record_on_ready(Tap *tap, PJRT_Event *event, PJRT_Event_OnReadyCallback callback,
                     void *argument);

// A message that borrows from `shape`. It has no layout, which means row-major.
Xla__ShapeProto record_shape(Shape shape);

// Each records one request. The first also answers it.
void record_frees(TappedClient *client, FreeRequest *request);
TapEntry record_alloc(const Place *place, Shape shape);
void record_upload(TapEntry *entry, int64_t target, Bytes contents);
void record_copy(TapEntry *entry, const TappedBuffer *source, int64_t target);
void record_download(TapEntry *entry, const TappedBuffer *source);
