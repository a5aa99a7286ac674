// Flights change threads in bundles, and the producer is woken rarely, so that the replaying thread
// seldom takes the lock and hardly ever makes a system call.
#include "replay/engine/feed.h"

#include <stdlib.h>

#include "base/thread.h"

enum {
  BUNDLE_FLIGHTS = 64,
  BUNDLE_BYTES = 1 << 20,
  MOST_FLIGHTS = 1 << 15,
  WAKES_PER_FILL = 8,  // The producer is woken once this fraction of a full queue has been taken.
};

typedef struct Bundle {
  Flight *first;
  Flight *last;
  size_t count;
  size_t size;
} Bundle;

struct Feed {
  Producer *produce;
  void *context;
  size_t capacity;
  pthread_t thread;
  Bundle made;  // The producer's, as is its result until it has `ended`.
  Status *result;
  Bundle taken;  // These two are the replaying thread's.
  Bundle returned;

  pthread_mutex_t mutex;  // Guards the rest.
  pthread_cond_t producer_needed;
  pthread_cond_t filled;
  Bundle queue;
  Bundle spent;
  bool ended;
  bool stopping;
};

// Moves all of `from` to the end of `to`.
static void bundle_move(Bundle *to, Bundle *from) {
  if (!from->first) return;
  *(to->first ? &to->last->next : &to->first) = from->first;
  to->last = from->last;
  to->count += from->count;
  to->size += from->size;
  *from = (Bundle){0};
}

static void bundle_push(Bundle *bundle, Flight *flight) {
  flight->next = NULL;
  bundle_move(bundle, &(Bundle){flight, flight, 1, flight->size});
}

static Flight *bundle_pop(Bundle *bundle) {
  Flight *flight = bundle->first;
  if (!flight) return NULL;
  bundle->first = flight->next;
  bundle->count--;
  bundle->size -= flight->size;
  return flight;
}

static void bundle_free(Bundle *bundle) {
  for (Flight *flight; (flight = bundle_pop(bundle));) {
    flight_free(flight);
  }
}

static bool bundle_is_ready(const Bundle *bundle) {
  return bundle->count >= BUNDLE_FLIGHTS || bundle->size >= BUNDLE_BYTES;
}

// Whether the bundle has at least the `divisor`th part of what the queue may hold.
static bool reaches(const Feed *feed, const Bundle *bundle, size_t divisor) {
  return bundle->count &&
         (bundle->count >= MOST_FLIGHTS / divisor || bundle->size >= feed->capacity / divisor);
}

// Queues what has been made, and frees what is spent until more is wanted. Returns false if nothing
// more will be.
static bool publish(Feed *feed, bool ended) {
  pthread_mutex_lock(&feed->mutex);
  bundle_move(&feed->queue, &feed->made);
  feed->ended = ended;
  while (!feed->stopping) {
    if (feed->spent.first) {
      Bundle spent = {0};
      bundle_move(&spent, &feed->spent);
      pthread_mutex_unlock(&feed->mutex);
      bundle_free(&spent);
      pthread_mutex_lock(&feed->mutex);
    } else if (ended || reaches(feed, &feed->queue, 1)) {
      pthread_cond_signal(&feed->filled);
      pthread_cond_wait(&feed->producer_needed, &feed->mutex);
    } else {
      break;
    }
  }
  bool wanted = !feed->stopping;
  pthread_mutex_unlock(&feed->mutex);
  return wanted;
}

Status *feed_put(Feed *feed, Flight *flight) {
  bundle_push(&feed->made, flight);
  if (!bundle_is_ready(&feed->made) || publish(feed, false)) return NULL;
  return status_new(STATUS_CANCELLED, "the replay has stopped");
}

static void *run_thread(void *argument) {
  Feed *feed = argument;
  feed->result = feed->produce(feed->context, feed);
  publish(feed, true);
  return NULL;
}

static void release(Feed *feed) {
  Bundle *bundles[] = {&feed->taken, &feed->returned, &feed->queue, &feed->spent};
  for (size_t i = 0; i < COUNT_OF(bundles); i++) {
    bundle_free(bundles[i]);
  }
  pthread_cond_destroy(&feed->filled);
  pthread_cond_destroy(&feed->producer_needed);
  pthread_mutex_destroy(&feed->mutex);
  free(feed);
}

Status *feed_start(Producer *produce, void *context, size_t capacity, Feed **feed) {
  Feed *started = malloc(sizeof *started);
  if (!started) return status_out_of_memory();
  *started = (Feed){
      .produce = produce,
      .context = context,
      .capacity = capacity,
      .mutex = PTHREAD_MUTEX_INITIALIZER,
      .producer_needed = PTHREAD_COND_INITIALIZER,
      .filled = PTHREAD_COND_INITIALIZER,
  };
  Status *status = thread_start(&started->thread, "tpurr-feed", run_thread, started);
  if (status) release(started);
  *feed = status ? NULL : started;
  return status;
}

Flight *feed_take(Feed *feed) {
  if (feed->taken.first) return bundle_pop(&feed->taken);
  pthread_mutex_lock(&feed->mutex);
  while (feed->queue.first && !bundle_is_ready(&feed->taken)) {
    bundle_push(&feed->taken, bundle_pop(&feed->queue));
  }
  bundle_move(&feed->spent, &feed->returned);
  bool wakes = reaches(feed, &feed->spent, WAKES_PER_FILL);
  pthread_mutex_unlock(&feed->mutex);
  if (wakes) pthread_cond_signal(&feed->producer_needed);
  return bundle_pop(&feed->taken);
}

void feed_return(Feed *feed, Flight *flight) {
  bundle_push(&feed->returned, flight);
}

bool feed_is_over(Feed *feed) {
  pthread_mutex_lock(&feed->mutex);
  bool over = feed->ended && !feed->queue.first && !feed->taken.first;
  pthread_mutex_unlock(&feed->mutex);
  return over;
}

bool feed_has_failed(Feed *feed) {
  return feed_is_over(feed) && feed->result;
}

void feed_fill(Feed *feed) {
  pthread_mutex_lock(&feed->mutex);
  bundle_move(&feed->spent, &feed->returned);
  pthread_cond_signal(&feed->producer_needed);
  while (!feed->ended && !reaches(feed, &feed->queue, 1)) {
    pthread_cond_wait(&feed->filled, &feed->mutex);
  }
  pthread_mutex_unlock(&feed->mutex);
}

Status *feed_stop(Feed *feed) {
  bool over = feed_is_over(feed);
  pthread_mutex_lock(&feed->mutex);
  feed->stopping = true;
  pthread_cond_signal(&feed->producer_needed);
  pthread_mutex_unlock(&feed->mutex);
  pthread_join(feed->thread, NULL);
  Status *status = feed->result;
  release(feed);
  if (over) return status;
  status_free(status);
  return NULL;
}
