// Sweeps the list of clients a few times a second, and at once when one is abandoned.
#include "driver/grpc/roster.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "driver/entry.h"
#include "driver/grpc/connections.h"

#define SWEEP_INTERVAL (250 * MILLISECOND)

// How long a client outlasts its connection, so that the entries which it had sent are seen.
#define GRACE_TIME SECOND

typedef struct Member {
  uint32_t id;
  Account *account;
  int64_t added;
  int64_t max_idle;  // 0 for no limit.
  int64_t last_busy;
  int64_t last_connected;
  int64_t unanswered;
  bool active;  // Since the last sweep.
  bool abandoned;
  struct Member *prev;
  struct Member *next;
} Member;

struct Roster {
  Driver *driver;
  pthread_t sweeper;
  pthread_mutex_t mutex;
  pthread_cond_t woken;
  Member *members;
  Map by_id;
  uint8_t ever_added[CLIENT_ID_LIMIT / CHAR_BIT];  // A bit for each id.
  bool sweep_wanted;
  bool all_abandoned;
  bool stopping;
};

static bool belongs_to(const Member *member, const char *peer) {
  return strcmp(member->account->peer, peer) == 0;
}

static void forget(Roster *roster, Member *member) {
  if (!member) return;
  map_remove_id(&roster->by_id, member->id);
  DL_DELETE(roster->members, member);
  account_give_back(member->account, HOLDING_CLIENT);
  free(member);
}

// `connected` is NULL if the connections are not known.
static bool has_vanished(Member *member, const Map *connected, int64_t now) {
  const char *peer = member->account->peer;
  bool present = !connected || map_get(connected, peer, strlen(peer));
  if (member->active || present) member->last_connected = now;
  if (member->active || member->unanswered > 0) member->last_busy = now;
  member->active = false;
  return now - member->last_connected > GRACE_TIME ||
         (member->max_idle > 0 && now - member->last_busy > member->max_idle);
}

static bool find_abandoned(Roster *roster, uint32_t *id) {
  Member *member = NULL;
  pthread_mutex_lock(&roster->mutex);
  DL_SEARCH_SCALAR(roster->members, member, abandoned, true);
  if (member) *id = member->id;
  pthread_mutex_unlock(&roster->mutex);
  return member;
}

// A client stays on the roster until it is closed, lest another peer use it meanwhile. By then the
// driver may have given its id to a new one, which was added after the closing began.
static void forget_closed(Roster *roster, uint32_t id, int64_t began) {
  pthread_mutex_lock(&roster->mutex);
  Member *member = map_get_id(&roster->by_id, id);
  if (member && member->added <= began) forget(roster, member);
  pthread_mutex_unlock(&roster->mutex);
}

static void sweep(Roster *roster) {
  Map connected = {0};
  bool known = connections_list(&connected);
  pthread_mutex_lock(&roster->mutex);
  int64_t now = clock_now();
  for (Member *member = roster->members; member; member = member->next) {
    member->abandoned |=
        roster->all_abandoned || has_vanished(member, known ? &connected : NULL, now);
  }
  pthread_mutex_unlock(&roster->mutex);
  map_clear(&connected, NULL);
  for (uint32_t id = 0; find_abandoned(roster, &id);) {
    int64_t start = clock_now();
    log_failure(
        status_wrap(driver_close_client(roster->driver, id), "clean up after client %u", id));
    forget_closed(roster, id, start);
  }
}

static void *run_sweeps(void *argument) {
  Roster *roster = argument;
  for (bool last = false; !last;) {
    pthread_mutex_lock(&roster->mutex);
    if (!roster->sweep_wanted) {
      int64_t deadline = roster->members ? clock_now() + SWEEP_INTERVAL : INT64_MAX;
      clock_wait_until(&roster->woken, &roster->mutex, deadline);
    }
    roster->sweep_wanted = false;
    last = roster->stopping;
    pthread_mutex_unlock(&roster->mutex);
    sweep(roster);
  }
  return NULL;
}

static void request_sweep(Roster *roster) {
  roster->sweep_wanted = true;
  pthread_cond_signal(&roster->woken);
}

static void unlock_and_sweep(Roster *roster) {
  request_sweep(roster);
  pthread_mutex_unlock(&roster->mutex);
}

Status *roster_create(Driver *driver, Roster **roster) {
  Roster *created = malloc(sizeof *created);
  if (!created) return status_out_of_memory();
  *created = (Roster){
      .driver = driver,
      .mutex = PTHREAD_MUTEX_INITIALIZER,
      .woken = PTHREAD_COND_INITIALIZER,
  };
  Status *status = thread_start(&created->sweeper, "tpurr-roster", run_sweeps, created);
  if (status) {
    free(created);
    return status;
  }
  *roster = created;
  return NULL;
}

void roster_abandon_all(Roster *roster) {
  pthread_mutex_lock(&roster->mutex);
  roster->all_abandoned = true;
  unlock_and_sweep(roster);
}

void roster_destroy(Roster *roster) {
  if (!roster) return;
  pthread_mutex_lock(&roster->mutex);
  roster->all_abandoned = roster->stopping = true;
  unlock_and_sweep(roster);
  pthread_join(roster->sweeper, NULL);
  free(roster);
}

Status *roster_add(Roster *roster, const OpenResponse *opened, Account *account) {
  Member *member = malloc(sizeof *member);
  if (!member) return status_out_of_memory();
  *member = (Member){
      .id = opened->client_id,
      .account = account,
      .added = clock_now(),
      .max_idle = opened->max_idle_time_seconds * SECOND,
      .active = true,
  };
  pthread_mutex_lock(&roster->mutex);
  forget(roster, map_get_id(&roster->by_id, member->id));
  bool added = map_put_id(&roster->by_id, member->id, member);
  if (added) DL_APPEND(roster->members, member);
  if (member->id < CLIENT_ID_LIMIT) {
    roster->ever_added[member->id / CHAR_BIT] |= 1 << member->id % CHAR_BIT;
  }
  if (roster->members == member || roster->all_abandoned) request_sweep(roster);
  pthread_mutex_unlock(&roster->mutex);
  if (added) return NULL;
  free(member);
  return status_out_of_memory();
}

Status *roster_check_owner(Roster *roster, uint32_t client_id, const char *peer) {
  pthread_mutex_lock(&roster->mutex);
  const Member *member = map_get_id(&roster->by_id, client_id);
  bool foreign = member && !belongs_to(member, peer);
  bool known = member || (client_id < CLIENT_ID_LIMIT &&
                          roster->ever_added[client_id / CHAR_BIT] >> client_id % CHAR_BIT & 1);
  pthread_mutex_unlock(&roster->mutex);
  if (!known) return status_new(STATUS_NOT_FOUND, "client %u was never opened", client_id);
  if (!foreign) return NULL;
  return status_new(STATUS_PERMISSION_DENIED,
                    "client %u belongs to another connection; use the one that opened it",
                    client_id);
}

bool roster_has_others(Roster *roster, const char *peer) {
  bool found = false;
  pthread_mutex_lock(&roster->mutex);
  for (const Member *member = roster->members; member; member = member->next) {
    found |= !belongs_to(member, peer);
  }
  pthread_mutex_unlock(&roster->mutex);
  return found;
}

void roster_count(Roster *roster, uint32_t client_id, int change) {
  pthread_mutex_lock(&roster->mutex);
  Member *member = map_get_id(&roster->by_id, client_id);
  if (member) {
    member->unanswered += change;
    member->active = true;
  }
  pthread_mutex_unlock(&roster->mutex);
}

void roster_abandon(Roster *roster, uint32_t client_id, const char *peer) {
  pthread_mutex_lock(&roster->mutex);
  Member *member = map_get_id(&roster->by_id, client_id);
  if (member && belongs_to(member, peer)) member->abandoned = true;
  unlock_and_sweep(roster);
}

Status *roster_close(Roster *roster, Call *close) {
  int64_t start = clock_now();
  Status *status = driver_call(roster->driver, close);
  forget_closed(roster, ((const CloseRequest *)close->request)->client_id, start);
  return status;
}

void roster_remove_before(Roster *roster, int64_t time) {
  Member *member = NULL;
  Member *next = NULL;
  pthread_mutex_lock(&roster->mutex);
  DL_FOREACH_SAFE(roster->members, member, next) {
    if (member->added < time) forget(roster, member);
  }
  pthread_mutex_unlock(&roster->mutex);
}
