// A list of records, whose oldest fall into the live state.
#include "recorder/ring.h"

#include <stdlib.h>
#include <string.h>

typedef struct RingItem {
  struct RingItem *next;
  size_t size;
  uint8_t record[];
} RingItem;

// The caller frees it.
static RingItem *take_oldest(Ring *ring) {
  RingItem *item = ring->oldest;
  ring->oldest = item->next;
  ring->size -= sizeof *item + item->size;
  return item;
}

void ring_clear(Ring *ring) {
  while (ring->oldest) {
    free(take_oldest(ring));
  }
  live_clear(&ring->live);
}

// A replica cannot run without the others, so the ring does not start among them if it can help it.
static bool holds_too_much(const Ring *ring) {
  return ring->size > (ring->live.partial_runs ? ring->limit / 2 : ring->limit);
}

Status *ring_add(Ring *ring, Bytes record) {
  RingItem *item = malloc(sizeof *item + record.size);
  if (!item) return status_out_of_memory();
  *item = (RingItem){.size = record.size};
  memcpy(item->record, record.data, record.size);
  *(ring->oldest ? &ring->newest->next : &ring->oldest) = item;
  ring->newest = item;
  ring->size += sizeof *item + record.size;
  Status *status = NULL;
  while (!status && ring->oldest && holds_too_much(ring)) {
    item = take_oldest(ring);
    status = live_follow(&ring->live, (Bytes){item->record, item->size});
    free(item);
  }
  return status;
}

Status *ring_write(const Ring *ring, const char *description, Notes *notes, Store *store,
                   Joiner *joiner) {
  Excerpt excerpt = {&ring->live, notes, store, joiner};
  TRY(excerpt_start(&excerpt, description, ring->live.time_ns));
  for (const RingItem *item = ring->oldest; item; item = item->next) {
    TRY(excerpt_add(&excerpt, (Bytes){item->record, item->size}));
  }
  return NULL;
}
