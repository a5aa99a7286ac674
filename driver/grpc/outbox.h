// The sending half of a stream: a queue in front of the one write that gRPC allows at a time.
#pragma once

#include <stdatomic.h>

#include "driver/grpc/transport.h"

// An encoded message. Parcels form lists with utlist's DL_ macros, and are released with free().
typedef struct Parcel {
  struct Parcel *prev;
  struct Parcel *next;
  // It may share a write with its neighbours. Concatenated protobuf messages merge into one.
  bool merges;
  size_t size;
  uint8_t data[];
} Parcel;

// Refuses a size that protobuf cannot carry.
MUST_USE Status *parcel_check_size(size_t size);

// Copies `wire`, or encodes `message` if that is NO_BYTES.
MUST_USE Status *parcel_create(const void *message, Bytes wire, Parcel **parcel);

// Any thread may use an outbox. The fields are private.
typedef struct Outbox {
  grpc_call *call;
  pthread_mutex_t mutex;
  pthread_cond_t shrunk;
  Parcel *queue;
  size_t backlog;  // What is queued or being written, in bytes and with overheads.
  atomic_size_t *total;
  grpc_byte_buffer *writing;
  size_t writing_cost;
  Callback written;
} Outbox;

// An outbox without a backlog holds nothing, and needs no clean-up. The backlog is also counted
// in `total`, which is borrowed, unless that is NULL.
void outbox_init(Outbox *outbox, grpc_call *call, atomic_size_t *total);

// Takes a list of parcels, and never blocks. They are dropped if the call has died.
void outbox_send(Outbox *outbox, Parcel *parcels);

// Waits for the backlog to fall to `limit` bytes, which it does at once when the call dies. Returns
// false if clock_now() reaches `deadline` first. Not for the poller's thread.
bool outbox_wait(Outbox *outbox, size_t limit, int64_t deadline);
