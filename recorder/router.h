// The far end of the writer's queue. It sends each record to the trace, to the live state before a
// window, or to the flight recorder.
//
// One thread uses it, except that any may call router_list_unread().
#pragma once

#include "base/arena.h"
#include "recorder/store.h"

typedef struct Router Router;

// Creates the trace. Keeps no reference to `options`.
MUST_USE Status *router_create(const TraceOptions *options, int64_t start_wall, Router **router);

// Takes in one of the records of record.h. A RecordConsumer.
MUST_USE Status *router_add(void *router, Bytes record);

// Makes durable what has gone to the trace.
MUST_USE Status *router_commit(Router *router);

// Has the flight recorder write another file, for a signal. A failure is only logged.
void router_dump(Router *router);

// After the last record: writes what the flight recorder holds to the trace, and commits.
MUST_USE Status *router_flush(Router *router);

// As store_close(). Only the two functions below may follow.
MUST_USE Status *router_close(Router *router, const Status *fault);

// Accepts NULL.
void router_destroy(Router *router);

typedef struct UnreadBuffer {
  int64_t handle;
  int64_t writer;  // The id of the last entry that wrote it.
} UnreadBuffer;

// Before a window opens: lists in `arena` the live buffers whose contents it does not have.
MUST_USE Status *router_list_unread(Router *router, Arena *arena, UnreadBuffer **buffers,
                                    size_t *count);
