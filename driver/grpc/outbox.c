// Writes parcels in order. Those that pile up behind a write go out together in the next.
#include "driver/grpc/outbox.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/clock.h"
#include "proto/message.h"

// Merging stops well below the 4 MB that a default gRPC server accepts.
enum { MERGE_LIMIT = 1 << 20 };

Status *parcel_check_size(size_t size) {
  if (size <= INT32_MAX) return NULL;
  return status_new(STATUS_RESOURCE_EXHAUSTED,
                    "a message of %zu bytes is past protobuf's limit of 2 GiB; split the array",
                    size);
}

Status *parcel_create(const void *message, Bytes wire, Parcel **parcel) {
  size_t size = wire.data ? wire.size : protobuf_c_message_get_packed_size(message);
  TRY(parcel_check_size(size));
  *parcel = malloc(sizeof **parcel + size);
  if (!*parcel) return status_out_of_memory();
  **parcel = (Parcel){.prev = *parcel, .size = size};
  if (wire.data) {
    memcpy((*parcel)->data, wire.data, size);
  } else {
    protobuf_c_message_pack(message, (*parcel)->data);
  }
  return NULL;
}

static size_t cost(const Parcel *parcel) {
  return sizeof *parcel + parcel->size;
}

static void write_next(Outbox *outbox) {
  outbox->writing = grpc_raw_byte_buffer_create(NULL, 0);
  outbox->writing_cost = 0;
  for (bool more = true; more;) {
    Parcel *parcel = outbox->queue;
    assert(parcel->next || parcel->prev == parcel);
    DL_DELETE(outbox->queue, parcel);
    outbox->writing_cost += cost(parcel);
    const Parcel *next = outbox->queue;
    more =
        parcel->merges && next && next->merges && outbox->writing_cost + next->size <= MERGE_LIMIT;
    grpc_slice_buffer_add(&outbox->writing->data.raw.slice_buffer,
                          grpc_slice_new_with_user_data(parcel->data, parcel->size, free, parcel));
  }
  grpc_op send = {.op = GRPC_OP_SEND_MESSAGE, .data.send_message.send_message = outbox->writing};
  batch_start(outbox->call, &send, 1, &outbox->written);
}

// A write fails only when the call has died, which its reading half reports.
static void on_written(void *context, UNUSED bool ok) {
  Outbox *outbox = context;
  pthread_mutex_lock(&outbox->mutex);
  grpc_byte_buffer_destroy(outbox->writing);
  outbox->writing = NULL;
  outbox->backlog -= outbox->writing_cost;
  if (outbox->total) *outbox->total -= outbox->writing_cost;
  if (outbox->queue) write_next(outbox);
  pthread_cond_broadcast(&outbox->shrunk);
  pthread_mutex_unlock(&outbox->mutex);
}

void outbox_init(Outbox *outbox, grpc_call *call, atomic_size_t *total) {
  *outbox = (Outbox){
      .call = call,
      .mutex = PTHREAD_MUTEX_INITIALIZER,
      .shrunk = PTHREAD_COND_INITIALIZER,
      .written = {on_written, outbox},
  };
  outbox->total = total;
}

void outbox_send(Outbox *outbox, Parcel *parcels) {
  if (!parcels) return;
  pthread_mutex_lock(&outbox->mutex);
  for (const Parcel *parcel = parcels; parcel; parcel = parcel->next) {
    outbox->backlog += cost(parcel);
    if (outbox->total) *outbox->total += cost(parcel);
  }
  DL_CONCAT(outbox->queue, parcels);
  if (!outbox->writing) write_next(outbox);
  pthread_mutex_unlock(&outbox->mutex);
}

bool outbox_wait(Outbox *outbox, size_t limit, int64_t deadline) {
  pthread_mutex_lock(&outbox->mutex);
  while (outbox->backlog > limit && clock_wait_until(&outbox->shrunk, &outbox->mutex, deadline)) {
  }
  bool reached = outbox->backlog <= limit;
  pthread_mutex_unlock(&outbox->mutex);
  return reached;
}
