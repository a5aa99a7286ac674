// The state that the grpc:// back end's unary calls and its streams share.
#pragma once

#include "driver/grpc/ledger.h"
#include "driver/grpc/transport.h"

// A client that was opened through this driver, and is not yet closed.
typedef struct RemoteClient {
  Ledger ledger;
  Status *failure;          // Set once one of its entries may have been lost.
  struct Pending *pending;  // Its unanswered entries, oldest first.
  uint32_t id;
  struct RemoteClient *prev;
  struct RemoteClient *next;
} RemoteClient;

typedef struct Remote {
  Driver driver;
  char *target;  // gRPC's name for the server.
  const char *address;
  int64_t timeout;
  Poller poller;
  grpc_channel *channel;

  pthread_mutex_t mutex;  // Guards the rest, and the streams' state.
  RemoteClient *clients;
  Map clients_by_id;
  Map pending_by_id;
} Remote;

// The stream half of the DriverVtable.
MUST_USE Status *remote_open_stream(Driver *driver, Listener listener, Stream **stream);
void remote_submit(Stream *stream, const StreamRequest *request, Bytes wire);
void remote_close_stream(Stream *stream);

// Forgets a client, if it is open, and fails its unanswered entries with `cause` (borrowed). Takes
// the lock.
void remote_drop_client(Remote *remote, uint32_t client_id, Status *cause);
