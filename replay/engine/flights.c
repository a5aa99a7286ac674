// A map of flights by id, and the inbox through which their responses change threads.
#include "replay/engine/flights.h"

#include <stdlib.h>
#include <utlist.h>

typedef struct Arrival {
  struct Arrival *prev, *next;
  int64_t id;
  size_t size;  // Of the encoded response; 0 for a plain success.
  uint8_t encoded[];
} Arrival;

void flights_init(Flights *flights, bool keeps_members, Landing *land, Review *review,
                  void *context) {
  *flights = (Flights){
      .land = land,
      .review = review,
      .context = context,
      .keeps_members = keeps_members,
      .mutex = PTHREAD_MUTEX_INITIALIZER,
      .arrived = PTHREAD_COND_INITIALIZER,
  };
}

static void abandon(void *context, void *flight) {
  const Flights *flights = context;
  status_free(flights->land(flights->context, flight, NULL));
}

void flights_destroy(Flights *flights) {
  for (Arrival *arrival = flights->inbox, *next; arrival; arrival = next) {
    next = arrival->next;
    free(arrival);
  }
  map_each(&flights->by_id, abandon, flights);
  map_clear(&flights->by_id, NULL);
  pthread_cond_destroy(&flights->arrived);
  pthread_mutex_destroy(&flights->mutex);
}

static Arrival *copy_response(const Flights *flights, const ResponseEntry *response) {
  bool needed = response->status->code != STATUS_OK ||
                (flights->keeps_members && response->response_case) ||
                response->response_case == STREAM_RESPONSE__ENTRY__RESPONSE_HOST_EXCHANGE;
  size_t size = needed ? protobuf_c_message_get_packed_size(&response->base) : 0;
  Arrival *arrival = malloc(sizeof *arrival + size);
  if (!arrival) return NULL;
  *arrival = (Arrival){.id = response->operation_id, .size = size};
  if (needed) protobuf_c_message_pack(&response->base, arrival->encoded);
  return arrival;
}

static void on_response(void *context, const StreamResponse *response, UNUSED Bytes wire) {
  Flights *flights = context;
  for (size_t i = 0; i < response->n_entry; i++) {
    Arrival *arrival = copy_response(flights, response->entry[i]);
    pthread_mutex_lock(&flights->mutex);
    if (arrival) DL_APPEND(flights->inbox, arrival);
    flights->lost_arrival |= !arrival;
    pthread_mutex_unlock(&flights->mutex);
  }
  pthread_cond_signal(&flights->arrived);
}

Listener flights_listener(Flights *flights) {
  return (Listener){on_response, flights};
}

Status *flights_add(Flights *flights, Flight *flight) {
  if (map_put_id(&flights->by_id, flight->request->operation_id, flight)) return NULL;
  return status_out_of_memory();
}

Flight *flights_find(const Flights *flights, int64_t id) {
  return map_get_id(&flights->by_id, id);
}

void flights_each(const Flights *flights, void (*visit)(void *context, void *flight),
                  void *context) {
  map_each(&flights->by_id, visit, context);
}

static void excuse_if_held(void *context, void *value) {
  Flight *flight = value;
  if (!flight->held || !flight->awaited) return;
  flight->awaited = false;
  ((Flights *)context)->awaited_count--;
}

static Status *excuse_held(Flights *flights) {
  bool any_held = false;
  if (flights->awaited_count) TRY(flights->review(flights->context, &any_held));
  if (any_held) flights_each(flights, excuse_if_held, flights);
  return NULL;
}

static Status *land(Flights *flights, const Arrival *arrival) {
  Flight *flight = map_remove_id(&flights->by_id, arrival->id);
  if (!flight) return NULL;
  flights->awaited_count -= flight->awaited;
  StatusMessage success = STATUS_MESSAGE__INIT;
  ResponseEntry *response = &(ResponseEntry)STREAM_RESPONSE__ENTRY__INIT;
  response->status = &success;
  Status *status = NULL;
  if (arrival->size) {
    status = message_unpack(&flight->arena, &stream_response__entry__descriptor,
                            (Bytes){arrival->encoded, arrival->size}, &response);
  }
  return status_first(status, flights->land(flights->context, flight, status ? NULL : response));
}

// Empties the inbox, and goes on until no flight is awaited.
static Status *land_arrivals(Flights *flights) {
  Status *status = NULL;
  do {
    TRY(excuse_held(flights));
    pthread_mutex_lock(&flights->mutex);
    while (flights->awaited_count && !flights->inbox && !flights->lost_arrival) {
      pthread_cond_wait(&flights->arrived, &flights->mutex);
    }
    Arrival *arrival = flights->inbox;
    flights->inbox = NULL;
    if (flights->lost_arrival) status = status_out_of_memory();
    pthread_mutex_unlock(&flights->mutex);
    for (Arrival *next; arrival; arrival = next) {
      next = arrival->next;
      if (!status) status = land(flights, arrival);
      free(arrival);
    }
  } while (!status && flights->awaited_count);
  return status;
}

Status *flights_poll(Flights *flights) {
  return land_arrivals(flights);
}

Status *flights_await(Flights *flights, Flight *flight) {
  flight->awaited = true;
  flights->awaited_count = 1;
  return land_arrivals(flights);
}

typedef struct Choice {
  Chooser *chooses;
  int64_t argument;
  bool awaits;
  size_t count;
} Choice;

static void choose(void *context, void *value) {
  Choice *choice = context;
  Flight *flight = value;
  if (!choice->chooses(flight, choice->argument)) return;
  flight->awaited |= choice->awaits;
  choice->count++;
}

size_t flights_count(const Flights *flights, Chooser *chooses, int64_t argument) {
  Choice choice = {chooses, argument};
  map_each(&flights->by_id, choose, &choice);
  return choice.count;
}

Status *flights_await_each(Flights *flights, Chooser *chooses, int64_t argument) {
  Choice choice = {chooses, argument, .awaits = true};
  map_each(&flights->by_id, choose, &choice);
  flights->awaited_count = choice.count;
  return land_arrivals(flights);
}
