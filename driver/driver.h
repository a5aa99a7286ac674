// The interface between doors and back ends: four unary calls, and streams of entries.
//
// Any thread may make any call. What entries mean is in proto/tpu_driver.proto; how they are
// ordered is in driver/scheduler/scheduler.h.
#pragma once

#include "proto/message.h"
#include "proto/tpu_driver.pb-c.h"

typedef StreamRequest__Entry RequestEntry;
typedef StreamResponse__Entry ResponseEntry;

typedef struct Driver Driver;
typedef struct Stream Stream;

// OpenResponse.extension_version of a driver that understands every field of today's schema.
enum { EXTENSION_VERSION = 1 };

typedef enum Method {
  METHOD_OPEN,
  METHOD_CLOSE,
  METHOD_RESET,
  METHOD_QUERY_SYSTEM_INFO,
  METHOD_COUNT,
} Method;

typedef struct MethodInfo {
  const char *name;  // As in the service: "QuerySystemInfo".
  const ProtobufCMessageDescriptor *request;
  const ProtobufCMessageDescriptor *response;
} MethodInfo;

extern const MethodInfo method_table[METHOD_COUNT];

// Beside each message goes its `wire` form if it was decoded from one, else NO_BYTES. With it a
// proxy and a recorder can keep an encoding that protobuf-c would not reproduce.
typedef struct Call {
  Method method;
  const ProtobufCMessage *request;
  Bytes request_wire;
  Arena *arena;  // Receives the response.
  ProtobufCMessage *response;
  Bytes response_wire;
} Call;

// Receives a stream's responses, which it borrows until it returns. It is called on any thread, on
// several at once, and possibly before submit() returns. It may submit entries, but must not wait
// for them, close a stream or destroy the driver.
typedef struct Listener {
  void (*on_response)(void *context, const StreamResponse *response, Bytes wire);
  void *context;
} Listener;

typedef struct DriverVtable {
  // Close and Reset cancel the client's unanswered entries and free all that it holds.
  Status *(*call)(Driver *driver, Call *call);

  // A stream belongs to no client or core: each entry's id names its client.
  Status *(*open_stream)(Driver *driver, Listener listener, Stream **stream);

  // Every entry is answered exactly once, on this stream, whatever goes wrong. The driver borrows
  // `request` and `wire` for the call, and each entry with all that it points to until the
  // listener is called with that entry's response. Calls from several threads are ordered as they
  // happen to arrive. The call may run entries before it returns, but never waits for one that
  // depends on a later submission.
  void (*submit)(Stream *stream, const StreamRequest *request, Bytes wire);

  // Waits until every entry is answered and the listener has returned, then frees the stream.
  void (*close_stream)(Stream *stream);

  // All streams are closed by now. Closes the clients that are left.
  void (*destroy)(Driver *driver);
} DriverVtable;

// Implementations start with these.
struct Driver {
  const DriverVtable *vtable;
};

struct Stream {
  Driver *driver;
};

MUST_USE static inline Status *driver_call(Driver *driver, Call *call) {
  return driver->vtable->call(driver, call);
}

MUST_USE static inline Status *driver_open_stream(Driver *driver, Listener listener,
                                                  Stream **stream) {
  return driver->vtable->open_stream(driver, listener, stream);
}

static inline void stream_submit(Stream *stream, const StreamRequest *request, Bytes wire) {
  stream->driver->vtable->submit(stream, request, wire);
}

// Accepts NULL.
static inline void stream_close(Stream *stream) {
  if (stream) stream->driver->vtable->close_stream(stream);
}

// Accepts NULL.
static inline void driver_destroy(Driver *driver) {
  if (driver) driver->vtable->destroy(driver);
}

// The unary calls, typed.
MUST_USE Status *driver_open_client(Driver *driver, uint32_t *client_id);
MUST_USE Status *driver_close_client(Driver *driver, uint32_t client_id);
MUST_USE Status *driver_reset(Driver *driver);
MUST_USE Status *driver_system_info(Driver *driver, Arena *arena, SystemInfo **info);

// Submits a batch of entries that have no wire form.
void stream_submit_entries(Stream *stream, RequestEntry **entries, size_t count);

// Answers one entry with `status` (borrowed; NULL for success). `response` may be NULL; otherwise
// it supplies the response member, which is left out of a failure.
void listener_answer(Listener listener, int64_t id, const Status *status,
                     const ResponseEntry *response);

// The failure that a message holds, or NULL.
MUST_USE Status *status_from_message(const StatusMessage *message);

// A message that borrows the text of `status`.
StatusMessage status_to_message(const Status *status);
