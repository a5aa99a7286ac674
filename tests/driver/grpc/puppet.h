// A server whose answers a test dictates, and a grpc:// session that is connected to it.
#pragma once

#include "driver/grpc/server.h"
#include "tests/support/session.h"

enum { PUPPET_MAX_CLIENTS = 8 };

typedef struct Puppet {
  Driver driver;
  Server *server;
  Driver *remote;
  Session *session;

  pthread_mutex_t mutex;
  pthread_cond_t changed;
  Arena arena;
  OpenResponse opened;
  bool frozen;  // Unary calls do not return.
  bool refuses_closes;
  bool closed[PUPPET_MAX_CLIENTS];
  struct PuppetStream *waiting[PUPPET_MAX_CLIENTS][SESSION_MAX_IDS];  // By client and counter.
  int64_t arrivals[SESSION_MAX_IDS];                                  // The ids, in order.
  size_t arrival_count;
  size_t message_count;
  Bytes last_wire;  // Unless it was large.
} Puppet;

typedef struct PuppetOptions {
  bool extended;
  int max_idle_seconds;  // 0 for the protocol's default.
  Quota quota;
} PuppetOptions;

Puppet *puppet_start(PuppetOptions options);
void puppet_stop(Puppet *puppet);

// Another connection, which the caller destroys. `options` are the URI's.
Driver *puppet_connect(const Puppet *puppet, const char *options);

// Leaves the session without a server.
void puppet_kill(Puppet *puppet);

void puppet_freeze(Puppet *puppet, bool frozen);
void puppet_refuse_closes(Puppet *puppet, bool refuses);

// Gives out client ids from 1 again. All the clients must be closed.
void puppet_forget_clients(Puppet *puppet);

// Waits until the server has received `count` entries in all.
void puppet_await_entries(Puppet *puppet, size_t count);

void puppet_await_close(Puppet *puppet, uint32_t client_id);
bool puppet_has_closed(Puppet *puppet, uint32_t client_id);

// Each waits for the entry to arrive, and answers it with success. The second adds a download's
// data, and the third sends `wire` in place of the response's own encoding.
void puppet_answer(Puppet *puppet, int64_t id);
void puppet_answer_data(Puppet *puppet, int64_t id, Bytes data);
void puppet_answer_wire(Puppet *puppet, int64_t id, Bytes wire);
