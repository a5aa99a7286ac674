// Turns the writer's records into rows, joining each request with its response. Not thread-safe.
#pragma once

#include "recorder/store.h"

typedef struct Joiner Joiner;

// Borrows `store` for life.
MUST_USE Status *joiner_create(Store *store, PayloadMode payloads, Joiner **joiner);

// Accepts NULL. Drops what is not committed.
void joiner_destroy(Joiner *joiner);

// Takes in a chunk, a call, a batch or a checkpoint's contents (see record.h).
MUST_USE Status *joiner_add(Joiner *joiner, Bytes record);

// Whether it has a request of that stream and id that is not answered.
bool joiner_expects(const Joiner *joiner, uint32_t stream, int64_t id);

int64_t joiner_last_seq(const Joiner *joiner);

// Makes everything so far durable, the entries that are not yet answered included.
MUST_USE Status *joiner_commit(Joiner *joiner);
