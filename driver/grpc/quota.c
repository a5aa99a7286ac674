// Keeps an account for each peer that holds anything.
#include "driver/grpc/quota.h"

#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"

// JAX 0.2 and the C API open a stream for each core, so four of their clients fit on any slice.
enum { LEAST_HOLDINGS = 4096, HOLDINGS_PER_CORE = 4 };
enum { MOST_CALLS = 4096 };
#define DEFAULT_UNANSWERED ((size_t)8 << 30)

static const char *const holding_names[HOLDING_COUNT] = {
    [HOLDING_CLIENT] = "clients",
    [HOLDING_STREAM] = "streams",
    [HOLDING_CALL] = "unary calls",
};

static size_t share_of(const Quota *quota, size_t whole) {
  return quota->for_proxy ? whole / 2 : whole;
}

void accounts_init(Accounts *accounts, Quota quota) {
  if (!quota.unanswered) quota.unanswered = share_of(&quota, DEFAULT_UNANSWERED);
  if (!quota.backlog) quota.backlog = (size_t)DEFAULT_BACKLOG_MIB << 20;
  *accounts = (Accounts){.quota = quota, .mutex = PTHREAD_MUTEX_INITIALIZER};
}

void accounts_note_slice(Accounts *accounts, const SystemInfo *slice) {
  size_t on_chips = 0;
  for (size_t i = 0; i < slice->n_tpu_chip; i++) {
    on_chips += slice->tpu_chip[i]->n_core;
  }
  pthread_mutex_lock(&accounts->mutex);
  accounts->core_count = max_i64((int64_t)on_chips, (int64_t)slice->n_local_core);
  pthread_mutex_unlock(&accounts->mutex);
}

// A call is counted until just after its peer has the response, so its limit must never be tight.
static size_t most_holdings(const Accounts *accounts, Holding holding) {
  if (holding == HOLDING_CALL) return MOST_CALLS;
  const Quota *quota = &accounts->quota;
  if (quota->holdings) return quota->holdings;
  return share_of(quota, LEAST_HOLDINGS + HOLDINGS_PER_CORE * accounts->core_count);
}

// NULL without memory.
static Account *find_or_open(Accounts *accounts, const char *peer) {
  size_t length = strlen(peer);
  Account *account = map_get(&accounts->by_peer, peer, length);
  if (account) return account;
  account = calloc(1, sizeof *account + length + 1);
  if (!account || !map_put(&accounts->by_peer, peer, length, account)) {
    free(account);
    return NULL;
  }
  account->accounts = accounts;
  memcpy(account->peer, peer, length + 1);
  return account;
}

Status *accounts_charge(Accounts *accounts, const char *peer, Holding holding, Account **account) {
  pthread_mutex_lock(&accounts->mutex);
  size_t most = most_holdings(accounts, holding);
  Account *found = find_or_open(accounts, peer);
  bool fits = found && found->holdings[holding] < most;
  if (fits) found->holdings[holding]++;
  pthread_mutex_unlock(&accounts->mutex);
  if (!found) return status_out_of_memory();
  if (!fits) {
    return status_new(STATUS_RESOURCE_EXHAUSTED,
                      "this connection has %zu %s open already; end some of them%s", most,
                      holding_names[holding],
                      holding == HOLDING_CALL ? "" : ", or raise the server's --quota");
  }
  *account = found;
  return NULL;
}

void account_give_back(Account *account, Holding holding) {
  if (!account) return;
  Accounts *accounts = account->accounts;
  pthread_mutex_lock(&accounts->mutex);
  account->holdings[holding]--;
  size_t left = 0;
  for (Holding kind = 0; kind < HOLDING_COUNT; kind++) {
    left += account->holdings[kind];
  }
  if (left == 0) free(map_remove(&accounts->by_peer, account->peer, strlen(account->peer)));
  pthread_mutex_unlock(&accounts->mutex);
}
