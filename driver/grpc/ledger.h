// What the grpc:// back end knows of one open client, in order to distrust the server.
//
// A ledger holds a line for each live buffer of known size, and for each id that was spoilt by an
// entry which never reached the server. One thread at a time may use it.
#pragma once

#include "base/map.h"
#include "driver/entry.h"

enum { UNKNOWN_SIZE = -1 };

typedef struct Ledger {
  bool extended;  // The server understands the fields from 1000.
  Map lines;      // Private.
} Ledger;

// What a successful response must hold.
typedef struct Expectation {
  EntryKind kind;
  int64_t size;  // Of a download, or UNKNOWN_SIZE.
} Expectation;

void ledger_clear(Ledger *ledger);

// Notes an entry that is about to be sent, or says why it must not be.
MUST_USE Status *ledger_admit(Ledger *ledger, const RequestEntry *entry, Expectation *expectation);

// Notes an entry that is not sent after all, so that its dependants are refused with `cause`
// (borrowed) instead of waiting for it at the server. Fails only without memory.
MUST_USE Status *ledger_refuse(Ledger *ledger, const RequestEntry *entry, Status *cause);

// Notes a response. Returns STATUS_DATA_LOSS if it claims success but falls short of that.
MUST_USE Status *ledger_settle(Ledger *ledger, Expectation expectation,
                               const ResponseEntry *response);
