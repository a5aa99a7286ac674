// Sweeps the list of clients a few times a second, and at once when one is abandoned.
#include "driver/grpc/roster.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "driver/grpc/connections.h"

#define SWEEP_INTERVAL (250 * MILLISECOND)

// How long a client without a connection has to come back on a new one.
#define RECONNECT_TIME SECOND

typedef struct Member {
  uint32_t id;
  int64_t added;
  int64_t max_idle;  // 0 for no limit.
  int64_t last_busy;
  int64_t last_connected;
  int64_t unanswered;
  bool active;  // Since the last sweep.
  bool abandoned;
  Map peers;  // Each value is a copy of its key.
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
  bool sweep_wanted;
  bool all_abandoned;
  bool stopping;
};

static void free_member(Member *member) {
  map_clear(&member->peers, free);
  free(member);
}

static void detach(Roster *roster, Member *member) {
  map_remove_id(&roster->by_id, member->id);
  DL_DELETE(roster->members, member);
}

static void forget(Roster *roster, Member *member) {
  if (!member) return;
  detach(roster, member);
  free_member(member);
}

typedef struct PeerSearch {
  const Map *connected;
  bool found;
} PeerSearch;

static void look_for_peer(void *context, void *peer) {
  PeerSearch *search = context;
  search->found |= map_get(search->connected, peer, strlen(peer)) != NULL;
}

// `connected` is NULL if the connections are not known.
static bool has_vanished(Member *member, const Map *connected, int64_t now) {
  PeerSearch search = {.connected = connected, .found = !connected};
  if (connected) map_each(&member->peers, look_for_peer, &search);
  if (member->active || search.found) member->last_connected = now;
  if (member->active || member->unanswered > 0) member->last_busy = now;
  member->active = false;
  return member->abandoned || now - member->last_connected > RECONNECT_TIME ||
         (member->max_idle > 0 && now - member->last_busy > member->max_idle);
}

static void sweep(Roster *roster) {
  Map connected = {0};
  bool known = connections_list(&connected);
  Member *vanished = NULL;
  Member *member = NULL;
  Member *next = NULL;
  pthread_mutex_lock(&roster->mutex);
  int64_t now = clock_now();
  DL_FOREACH_SAFE(roster->members, member, next) {
    if (!roster->all_abandoned && !has_vanished(member, known ? &connected : NULL, now)) continue;
    detach(roster, member);
    DL_APPEND(vanished, member);
  }
  pthread_mutex_unlock(&roster->mutex);
  map_clear(&connected, NULL);
  DL_FOREACH_SAFE(vanished, member, next) {
    Status *status = driver_close_client(roster->driver, member->id);
    log_failure(status_wrap(status, "clean up after client %u", member->id));
    free_member(member);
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

static void unlock_and_sweep(Roster *roster) {
  roster->sweep_wanted = true;
  pthread_cond_signal(&roster->woken);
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

static bool add_peer(Member *member, const char *peer) {
  member->active = true;
  if (map_get(&member->peers, peer, strlen(peer))) return true;
  char *copy = strdup(peer);
  if (copy && map_put(&member->peers, peer, strlen(peer), copy)) return true;
  free(copy);
  return false;
}

Status *roster_add(Roster *roster, const OpenResponse *opened, const char *peer) {
  Member *member = malloc(sizeof *member);
  if (!member) return status_out_of_memory();
  *member = (Member){
      .id = opened->client_id,
      .added = clock_now(),
      .max_idle = opened->max_idle_time_seconds * SECOND,
  };
  pthread_mutex_lock(&roster->mutex);
  forget(roster, map_get_id(&roster->by_id, member->id));
  bool added = add_peer(member, peer) && map_put_id(&roster->by_id, member->id, member);
  if (added) DL_APPEND(roster->members, member);
  unlock_and_sweep(roster);
  if (added) return NULL;
  free_member(member);
  return status_out_of_memory();
}

Status *roster_add_peer(Roster *roster, uint32_t client_id, const char *peer) {
  pthread_mutex_lock(&roster->mutex);
  Member *member = map_get_id(&roster->by_id, client_id);
  bool added = !member || add_peer(member, peer);
  pthread_mutex_unlock(&roster->mutex);
  return added ? NULL : status_out_of_memory();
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

void roster_abandon(Roster *roster, uint32_t client_id) {
  pthread_mutex_lock(&roster->mutex);
  Member *member = map_get_id(&roster->by_id, client_id);
  if (member) member->abandoned = true;
  unlock_and_sweep(roster);
}

void roster_remove(Roster *roster, uint32_t client_id) {
  pthread_mutex_lock(&roster->mutex);
  forget(roster, map_get_id(&roster->by_id, client_id));
  pthread_mutex_unlock(&roster->mutex);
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
