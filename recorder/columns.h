// Works out the plain columns of rows from their messages, following handles as they come and go.
//
// It sees requests, responses and calls in the order of their seq. Not thread-safe.
#pragma once

#include "recorder/handles.h"

// The fields are private.
typedef struct Columns {
  HandleTable objects;
  Map last_waits;  // By client.
} Columns;

void columns_init(Columns *columns);
void columns_destroy(Columns *columns);

// Sets kind, core, program and waited_for in a row that has its seq, and bytes for an entry that
// has no payload.
MUST_USE Status *columns_from_request(Columns *columns, const RequestEntry *request, EntryRow *row);

// Notes that an entry was answered.
MUST_USE Status *columns_note_response(Columns *columns, EntryKind kind, int64_t id);

// Sets the client.
MUST_USE Status *columns_from_call(Columns *columns, CallRow *row);

// NO_VALUE if its shape is not that of an array.
int64_t columns_allocated_bytes(const AllocateRequest *alloc);
