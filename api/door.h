// A tpurr_driver is one client of a back end, with a stream for each core. Any thread may use it.
#pragma once

#include "api/event.h"

// What a tpurr_handle holds.
typedef struct Handle {
  int64_t epoch;  // Its serial.
  int64_t id;
  int64_t core;
  int64_t size;  // Of a buffer that is not a tuple; otherwise -1.
} Handle;

Handle handle_open(tpurr_handle handle);

// An entry in the making, as a Composer sees it.
typedef struct Draft {
  Arena *arena;  // Guarded, and alive until the entry is answered.
  RequestEntry *entry;
  tpurr_event *event;
  bool extended;  // The back end understands the fields from 1000.
  int64_t core;   // Whose stream takes the entry. At first, the first core.
  int64_t size;   // Of the buffer that the entry creates.
} Draft;

// Fills in the request of a draft. If it leaves none, nothing is submitted.
typedef Status *Composer(Draft *draft, const void *arguments);

// What every operation of the C API has.
typedef struct Operation {
  const char *name;
  Composer *compose;
  const void *arguments;
  tpurr_event *const *wait_for;
  size_t wait_count;
  tpurr_handle *created;  // NULL if it creates nothing.
  tpurr_event **event;    // May be NULL.
} Operation;

MUST_USE tpurr_error *door_submit(tpurr_driver *driver, Operation operation);

// The id of a handle, unless that is not of the draft's epoch.
MUST_USE Status *draft_resolve(const Draft *draft, tpurr_handle handle, int64_t *id);

// The same for several buffers, into a new array.
MUST_USE Status *draft_resolve_buffers(const Draft *draft, const tpurr_buffer *buffers,
                                       size_t count, int64_t **ids);

// Has the entry wait for the one with this id.
void draft_wait_for(Draft *draft, int64_t id);

// The event of a live program's compile, for the caller to free. `forget` ends the program's life.
MUST_USE Status *door_find_program(tpurr_driver *driver, tpurr_program program, bool forget,
                                   tpurr_event **compile);
