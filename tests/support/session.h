// A client of any driver, for tests that speak in entries. It keeps every response.
#pragma once

#include <pthread.h>

#include "driver/entry.h"
#include "driver/shape.h"

enum { SESSION_STREAMS = 4, SESSION_MAX_IDS = 4096 };

typedef struct Session {
  Driver *driver;
  uint32_t client_id;
  int64_t counter;
  Stream *streams[SESSION_STREAMS];
  pthread_mutex_t mutex;
  pthread_cond_t answered;
  Arena arena;
  ResponseEntry *responses[SESSION_MAX_IDS];  // By counter.
} Session;

// The driver stays the caller's. Closing a session closes its client, and waits for its entries.
Session *session_open(Driver *driver);
void session_close(Session *session);

// Each makes an entry with the session's next id, in test_arena(). Lists of handles end with 0.
#define HANDLES(...) ((const int64_t[]){__VA_ARGS__, 0})
RequestEntry *entry_empty(Session *session);  // Without a request.
RequestEntry *entry_blank(Session *session, EntryKind kind);
RequestEntry *entry_alloc(Session *session, int core, Shape shape);
RequestEntry *entry_tuple(Session *session, int core, const int64_t *children);
RequestEntry *entry_dealloc(Session *session, int64_t handle);
RequestEntry *entry_free(Session *session, const int64_t *handles);
RequestEntry *entry_upload(Session *session, int64_t handle, const void *data, size_t size);
RequestEntry *entry_download(Session *session, int64_t handle);
RequestEntry *entry_copy(Session *session, int64_t source, int64_t target);
RequestEntry *entry_compile(Session *session, Bytes hlo, int replicas);
RequestEntry *entry_load(Session *session, int core, int64_t program);
RequestEntry *entry_execute(Session *session, int64_t loaded, const int64_t *inputs,
                            const int64_t *outputs);
// On core 0.
RequestEntry *entry_launch(Session *session, int64_t program, const int64_t *inputs,
                           int output_count, const int64_t *donated);
RequestEntry *entry_exchange(Session *session, int64_t launch, Bytes reply);
RequestEntry *entry_memory_stats(Session *session, int core);

// Returns `entry`, which now waits for `ids`.
RequestEntry *entry_after(RequestEntry *entry, const int64_t *ids);

// Returns the entry's id.
int64_t session_submit(Session *session, int stream, RequestEntry *entry);

bool session_has_answer(Session *session, int64_t id);

// These wait for the entry's response.
const ResponseEntry *session_response(Session *session, int64_t id);
MUST_USE Status *session_status(Session *session, int64_t id);

// Makes an entry and submits it, on the `session` that is in scope. The second also waits.
#define SUBMIT(stream, maker, ...) session_submit(session, stream, maker(session, __VA_ARGS__))
#define STATUS(stream, maker, ...) session_status(session, SUBMIT(stream, maker, __VA_ARGS__))
