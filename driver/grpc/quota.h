// What each connection to a server holds, and how much it may. Any thread may call these functions.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "proto/tpu_driver.pb-c.h"

// What a connection may have only so many of at once.
typedef enum Holding { HOLDING_CLIENT, HOLDING_STREAM, HOLDING_CALL, HOLDING_COUNT } Holding;

// A zeroed one has the defaults.
typedef struct Quota {
  size_t holdings;    // Of clients, and of streams. The default grows with the slice.
  size_t unanswered;  // The bytes of requests that the streams may hold together.
  size_t backlog;  // The bytes that one stream may leave unread. Together they may leave twice it.
  // Halves the first two defaults. To the server behind it a proxy is one connection, whose quota
  // none of its own may use up.
  bool for_proxy;
} Quota;

enum { DEFAULT_BACKLOG_MIB = 8192 };

// The fields are private, but for `quota`, which may be read.
typedef struct Accounts {
  Quota quota;
  pthread_mutex_t mutex;  // Guards the rest.
  size_t core_count;
  Map by_peer;
} Accounts;

// One connection's. It lives for as long as it has any holding.
typedef struct Account {
  Accounts *accounts;
  size_t holdings[HOLDING_COUNT];  // Private.
  atomic_size_t unanswered;        // The streams keep these two, in bytes.
  atomic_size_t unread;
  char peer[];  // As grpc_call_get_peer() names it.
} Account;

// They need no clean-up once every holding has been given back.
void accounts_init(Accounts *accounts, Quota quota);

// Makes room for the clients that, having been told this, open a stream for each core.
void accounts_note_slice(Accounts *accounts, const SystemInfo *slice);

// Counts one more holding for `peer`, or fails with STATUS_RESOURCE_EXHAUSTED.
MUST_USE Status *accounts_charge(Accounts *accounts, const char *peer, Holding holding,
                                 Account **account);

// Accepts NULL.
void account_give_back(Account *account, Holding holding);
