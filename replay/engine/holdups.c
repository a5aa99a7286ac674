// Counts the possible sources, and only if there are any follows them through streams and ids.
#include "replay/engine/holdups.h"

#include <inttypes.h>

void holdups_destroy(Holdups *holdups) {
  id_set_clear(&holdups->sent);
}

static bool is_unattended(const Flight *flight) {
  return flight->converses && flight->open_exchanges == 0;
}

static bool exchanges_with(const Flight *flight, int64_t launch) {
  const RequestEntry *request = flight->request;
  return entry_kind(request) == ENTRY_HOST_EXCHANGE &&
         request->host_exchange->launch_operation_id == launch;
}

// The launch that `flight` is a host exchange of, if that is in flight.
static Flight *launch_of(const Holdups *holdups, const Flight *flight) {
  if (entry_kind(flight->request) != ENTRY_HOST_EXCHANGE) return NULL;
  Flight *found =
      flights_find(holdups->flights, flight->request->host_exchange->launch_operation_id);
  return found && entry_kind(found->request) == ENTRY_LAUNCH ? found : NULL;
}

void holdups_add(Holdups *holdups, Flight *flight) {
  const RequestEntry *request = flight->request;
  if (holdups->early && entry_kind(request) == ENTRY_LAUNCH) {
    flight->open_exchanges = flights_count(holdups->flights, exchanges_with, request->operation_id);
  }
  holdups->unattended += is_unattended(flight);
  holdups->early += flight->ahead_count > 0;
  Flight *launch = launch_of(holdups, flight);
  if (!launch) return;
  holdups->unattended -= is_unattended(launch);
  launch->open_exchanges++;
}

void holdups_land(Holdups *holdups, const Flight *flight, bool ends) {
  holdups->unattended -= is_unattended(flight);
  if (flight->ahead_count && --holdups->early == 0) id_set_clear(&holdups->sent);
  Flight *launch = launch_of(holdups, flight);
  if (!launch || launch->open_exchanges == 0) return;
  launch->open_exchanges--;
  launch->converses = !ends;
  launch->last_question = flight->ids.first;
  holdups->unattended += is_unattended(launch);
  holdups->stale = true;
}

Status *holdups_pass(Holdups *holdups, IdRange ids) {
  holdups->stale = true;
  return holdups->early ? id_set_include(&holdups->sent, ids) : NULL;
}

static void cancel(void *client, void *value) {
  Flight *flight = value;
  flight->cancelled |= flight_belongs_to(flight, *(int64_t *)client);
}

void holdups_cancel(Holdups *holdups, int64_t client) {
  flights_each(holdups->flights, cancel, &client);
  holdups->stale = true;
}

// An id that the flight waits for and that has not been sent, or 0. A driver refuses at once those
// that its client cannot have.
static int64_t missing_id(const Holdups *holdups, const Flight *flight) {
  for (size_t i = 0; i < flight->ahead_count; i++) {
    int64_t id = flight->ahead[i];
    bool possible = id_client(id) == id_client(flight->ids.first) && id_counter(id) != 0;
    if (possible && !id_set_contains(&holdups->sent, id)) return id;
  }
  return 0;
}

typedef struct Search {
  const Holdups *holdups;
  int64_t seq;
  int64_t client;
  bool has_source;
  Map streams;  // Those that have a held flight, by number.
  IdSet ids;    // The replay's, of the held flights and their outputs.
  Status *status;
} Search;

// Short of a success, an entry may have lacked an id in the recording too. Its driver gives up.
static bool is_source(const Search *search, const Flight *flight) {
  if (flight->cancelled) return false;
  bool overdue = flight->status == STATUS_OK && flight->done_seq < search->seq;
  return is_unattended(flight) || (overdue && missing_id(search->holdups, flight));
}

static void find_source(void *context, void *flight) {
  Search *search = context;
  search->has_source |= is_source(search, flight);
}

static bool names_any(const RequestEntry *request, const IdSet *ids) {
  References fields[ENTRY_MAX_REFERENCES];
  for (size_t field = entry_references(request, fields); field-- > 0;) {
    for (size_t i = 0; i < fields[field].count; i++) {
      if (id_set_contains(ids, fields[field].ids[i])) return true;
    }
  }
  return false;
}

// A replica, or one that names a later flight, may depend on any that is held.
static bool may_wait_for_later(const Flight *flight) {
  return !flight->cancelled && (flight->ahead_count || request_replica_count(flight->request) > 1);
}

static void mark(void *context, void *value) {
  Search *search = context;
  Flight *flight = value;
  const RequestEntry *request = flight->request;
  bool in_order = entry_kind(request) != ENTRY_HOST_EXCHANGE;
  flight->held =
      search->has_source && (is_source(search, flight) || may_wait_for_later(flight) ||
                             (in_order && map_get_id(&search->streams, flight->stream_number)) ||
                             names_any(request, &search->ids));
  if (!flight->held || !in_order || search->status) return;
  search->status = map_put_id(&search->streams, flight->stream_number, flight)
                       ? id_set_include(&search->ids, request_ids(request))
                       : status_out_of_memory();
}

Status *holdups_find(Holdups *holdups, int64_t seq, bool *any_held) {
  Search search = {holdups, seq};
  if (holdups->stale) {
    if (holdups->unattended || holdups->early) flights_each(holdups->flights, find_source, &search);
    if (search.has_source || holdups->any_held) flights_each(holdups->flights, mark, &search);
    holdups->any_held = search.has_source;
    holdups->stale = false;
    map_clear(&search.streams, NULL);
    id_set_clear(&search.ids);
  }
  *any_held = holdups->any_held;
  return search.status;
}

static Status *describe_lack(const Holdups *holdups, const Flight *source) {
  int64_t missing = missing_id(holdups, source);
  if (missing) {
    return status_new(STATUS_DATA_LOSS, "the trace lacks entry %" PRId64 ", which it needs",
                      missing);
  }
  if (!source->last_question) {
    return status_new(STATUS_DATA_LOSS, "the trace lacks its exchanges with the host");
  }
  return status_new(STATUS_DATA_LOSS,
                    "the trace lacks the host's reply to its transfer in entry %" PRId64,
                    source->last_question);
}

static void check(void *context, void *value) {
  Search *search = context;
  const Flight *flight = value;
  if (search->status || flight->status != STATUS_OK || flight->done_seq >= search->seq ||
      !flight_belongs_to(flight, search->client) || !is_source(search, flight)) {
    return;
  }
  search->status = status_wrap(describe_lack(search->holdups, flight),
                               "damaged: entry %" PRId64 " (%s) cannot end as it did", flight->id,
                               entry_table[entry_kind(flight->request)].name);
}

Status *holdups_check(const Holdups *holdups, int64_t client, int64_t seq) {
  Search search = {holdups, seq, client};
  if (holdups->any_held) flights_each(holdups->flights, check, &search);
  return search.status;
}
