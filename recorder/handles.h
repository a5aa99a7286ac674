// A value for each live handle, for code that follows objects through a trace. Not thread-safe.
#pragma once

#include "base/map.h"
#include "driver/entry.h"
#include "recorder/format.h"

// A table with only `release` set is empty and ready.
typedef struct HandleTable {
  void (*release)(void *value);
  Map clients;  // Private.
} HandleTable;

// The value, which the table still owns, or NULL.
void *handles_get(const HandleTable *table, int64_t handle);

// Takes `value`, even on failure, and releases the one that it replaces. NULL is out of memory.
MUST_USE Status *handles_put(HandleTable *table, int64_t handle, void *value);

// Forgets the handles that `entry` frees.
void handles_follow_frees(HandleTable *table, const RequestEntry *entry);

// Forgets the handles of the clients that `call` closed.
void handles_follow_call(HandleTable *table, const CallRow *call);

void handles_clear(HandleTable *table);

// Whether `call` is a unary call of `method` that succeeded.
bool call_succeeded(const CallRow *call, Method method);
