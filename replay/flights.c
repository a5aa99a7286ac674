// A map of flights by id, and the inbox through which their responses change threads.
#include "replay/flights.h"

#include <stdlib.h>
#include <utlist.h>

typedef struct Arrival {
  struct Arrival *prev, *next;
  int64_t id;
  size_t size;  // Of the encoded response; 0 for a plain success.
  uint8_t encoded[];
} Arrival;

void flights_init(Flights *flights, bool keeps_members, Landing *land, void *context) {
  *flights = (Flights){
      .land = land,
      .context = context,
      .keeps_members = keeps_members,
      .mutex = PTHREAD_MUTEX_INITIALIZER,
      .arrived = PTHREAD_COND_INITIALIZER,
  };
}

Flight *flight_create(void) {
  Arena arena = {0};
  Flight *flight = arena_try_alloc(&arena, 1, sizeof *flight);
  if (flight) flight->arena = arena;
  return flight;
}

void flight_free(Flight *flight) {
  Arena arena = flight->arena;
  arena_release(&arena);
}

static void release_flight(void *flight) {
  flight_free(flight);
}

void flights_destroy(Flights *flights) {
  for (Arrival *arrival = flights->inbox, *next; arrival; arrival = next) {
    next = arrival->next;
    free(arrival);
  }
  map_clear(&flights->by_id, release_flight);
  pthread_cond_destroy(&flights->arrived);
  pthread_mutex_destroy(&flights->mutex);
}

static Arrival *copy_response(const Flights *flights, const ResponseEntry *response) {
  bool needed =
      response->status->code != STATUS_OK || (flights->keeps_members && response->response_case);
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
  flight_free(flight);
  return status_out_of_memory();
}

Flight *flights_find(const Flights *flights, int64_t id) {
  return map_get_id(&flights->by_id, id);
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
  if (!status) status = flights->land(flights->context, flight, response);
  flight_free(flight);
  return status;
}

// Empties the inbox, and goes on until no flight is awaited.
static Status *land_arrivals(Flights *flights) {
  Status *status = NULL;
  do {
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

static void mark_awaited(Flights *flights, Flight *flight) {
  flight->awaited = true;
  flights->awaited_count++;
}

Status *flights_await(Flights *flights, Flight *flight) {
  mark_awaited(flights, flight);
  return land_arrivals(flights);
}

typedef struct Choice {
  Flights *flights;
  bool (*chooses)(const Flight *flight, int64_t argument);
  int64_t argument;
} Choice;

static void mark_if_chosen(void *context, void *flight) {
  const Choice *choice = context;
  if (choice->chooses(flight, choice->argument)) mark_awaited(choice->flights, flight);
}

Status *flights_await_each(Flights *flights,
                           bool (*chooses)(const Flight *flight, int64_t argument),
                           int64_t argument) {
  map_each(&flights->by_id, mark_if_chosen, &(Choice){flights, chooses, argument});
  return land_arrivals(flights);
}
