// Turns the writer's records into rows, joining each request with its response. Not thread-safe.
#pragma once

#include "recorder/store.h"

typedef struct Joiner Joiner;

// Borrows `store` for life.
MUST_USE Status *joiner_create(Store *store, Joiner **joiner);

// Accepts NULL. Drops what is not committed.
void joiner_destroy(Joiner *joiner);

// Takes in one of the records of record.h. A RecordConsumer.
MUST_USE Status *joiner_add(void *joiner, const void *record);

// Makes everything so far durable, the entries that are not yet answered included.
MUST_USE Status *joiner_commit(Joiner *joiner);
