// What exists at one point of a job: clients, streams, programs and buffers. Not thread-safe.
//
// It follows the records that go into no trace, so that one can start from where they end.
#pragma once

#include "base/map.h"
#include "driver/id_set.h"
#include "recorder/record.h"

// A zeroed Live is empty and ready. Others may read its fields. Maps keep the order of creation.
typedef struct Live {
  Map clients;  // LiveClient, by id.
  Map streams;  // The LiveCall that opened each, by number.
  struct LiveCall *system_info;
  Map chunks;        // LiveChunk, by hash.
  int partial_runs;  // Programs of which some replicas' executes have come, but not all.
  int64_t time_ns;   // Of the newest record.
} Live;

typedef struct LiveCall {
  size_t size;
  _Alignas(CallRecord) uint8_t record[];
} LiveCall;

// Part of a live program.
typedef struct LiveChunk {
  int references;
  size_t size;
  _Alignas(ChunkRecord) uint8_t record[];
} LiveChunk;

typedef struct LiveClient {
  LiveCall *open;  // NULL if the door recorded none.
  Map objects;     // LiveObject, by handle.
  IdSet past;      // The ids of its entries and handles.
  IdSet failed;    // Those of its entries that failed.
} LiveClient;

typedef struct LiveObject {
  Live *live;
  int references;
  EntryKind maker_kind;
  int64_t maker;  // The id of the entry that created it.
  int64_t handle;
  struct LiveObject *program;  // Of a loaded program or a launch's output. It may have been freed.
  int32_t core;
  int32_t output;    // A launch's output's place among those of its core.
  int32_t arrivals;  // Of a program: the executes so far of a partial run.
  int64_t writer;    // The last entry that wrote the buffer, or 0.
  Bytes contents;    // The digest of what that entry left, if it has been read.
  Bytes response;    // Of a compile, once it has succeeded.
  _Alignas(EntryRecord) uint8_t request[];  // The maker's EntryRecord, unless that is a launch.
} LiveObject;

void live_clear(Live *live);

// Takes in a program's chunk, a call, a batch or a live buffer's contents.
MUST_USE Status *live_follow(Live *live, Bytes record);

// NULL if the handle is not live.
LiveObject *live_find(const Live *live, int64_t handle);

// Whether an entry that it has followed took the id.
bool live_is_past(const Live *live, int64_t id);

// Whether its maker failed, so that it is no more than a handle.
bool live_has_failed(const LiveObject *object);

// Visits every object, each after those that it refers to.
void live_each(const Live *live, void (*visit)(void *context, void *object), void *context);
