// Follows objects as entries create, write and free them.
#include "recorder/live.h"

#include <stdlib.h>
#include <string.h>

#include "recorder/format.h"
#include "recorder/runs.h"
#include "recorder/slots.h"

// Tuples may share their children, so following them needs a bound.
enum { MAX_TUPLE_DEPTH = 64, MAX_TUPLE_NODES = 1 << 20 };

static void release_chunks(Live *live, Bytes digest) {
  for (size_t at = DIGEST_HEADER_SIZE; at < digest.size; at += HASH_SIZE) {
    LiveChunk *chunk = map_get(&live->chunks, digest.data + at, HASH_SIZE);
    if (!chunk || --chunk->references > 0) continue;
    free(map_remove(&live->chunks, digest.data + at, HASH_SIZE));
  }
}

static void release_object(void *value) {
  for (LiveObject *object = value, *program; object && --object->references == 0;
       object = program) {
    if (object->maker_kind == ENTRY_COMPILE) {
      release_chunks(object->live, entry_record_digest((const EntryRecord *)object->request));
    }
    object->live->partial_runs -= object->arrivals > 0;
    program = object->program;
    free((void *)object->contents.data);
    free((void *)object->response.data);
    free(object);
  }
}

static void release_client(void *value) {
  LiveClient *client = value;
  if (!client) return;
  map_clear(&client->objects, release_object);
  id_set_clear(&client->past);
  id_set_clear(&client->failed);
  free(client->open);
  free(client);
}

void live_clear(Live *live) {
  map_clear(&live->clients, release_client);
  map_clear(&live->streams, free);
  map_clear(&live->chunks, free);
  free(live->system_info);
  *live = (Live){0};
}

LiveObject *live_find(const Live *live, int64_t handle) {
  const LiveClient *client = map_get_id(&live->clients, id_client(handle));
  return client ? map_get_id(&client->objects, handle) : NULL;
}

bool live_is_past(const Live *live, int64_t id) {
  const LiveClient *client = map_get_id(&live->clients, id_client(id));
  return client && id_set_contains(&client->past, id);
}

bool live_has_failed(const LiveObject *object) {
  const LiveClient *client = map_get_id(&object->live->clients, id_client(object->handle));
  return client && id_set_contains(&client->failed, object->maker);
}

typedef struct Visit {
  void (*visit)(void *context, void *object);
  void *context;
} Visit;

static void visit_client(void *context, void *client) {
  const Visit *visit = context;
  map_each(&((LiveClient *)client)->objects, visit->visit, visit->context);
}

void live_each(const Live *live, void (*visit)(void *context, void *object), void *context) {
  map_each(&live->clients, visit_client, &(Visit){visit, context});
}

// Replaces `*owned` with a copy of `bytes`, or with nothing if there are none.
static Status *keep_bytes(Bytes *owned, Bytes bytes) {
  uint8_t *copy = bytes.size ? malloc(bytes.size) : NULL;
  if (bytes.size && !copy) return status_out_of_memory();
  free((void *)owned->data);
  *owned = (Bytes){copy ? memcpy(copy, bytes.data, bytes.size) : NULL, bytes.size};
  return NULL;
}

static Status *follow_chunk(Live *live, Bytes record) {
  const uint8_t *hash = ((const ChunkRecord *)record.data)->hash;
  LiveChunk *chunk = map_get(&live->chunks, hash, HASH_SIZE);
  if (!chunk) {
    chunk = malloc(sizeof *chunk + record.size);
    if (!chunk || !map_put(&live->chunks, hash, HASH_SIZE, chunk)) {
      free(chunk);
      return status_out_of_memory();
    }
    *chunk = (LiveChunk){.size = record.size};
    memcpy(chunk->record, record.data, record.size);
  }
  chunk->references++;  // For the compile that follows.
  return NULL;
}

static LiveCall *copy_call(Bytes record) {
  LiveCall *call = malloc(sizeof *call + record.size);
  if (!call) return NULL;
  call->size = record.size;
  memcpy(call->record, record.data, record.size);
  return call;
}

static Status *keep_call(LiveCall **kept, Bytes record) {
  free(*kept);
  *kept = copy_call(record);
  return *kept ? NULL : status_out_of_memory();
}

static Status *follow_open(Live *live, Arena *arena, Bytes record) {
  const CallRecord *call = (const CallRecord *)record.data;
  OpenResponse *opened = NULL;
  TRY(message_unpack(arena, &open_response__descriptor,
                     (Bytes){call->data + call->request_size, call->response_size}, &opened));
  LiveClient *client = map_slot(&live->clients, opened->client_id, sizeof *client);
  return client ? keep_call(&client->open, record) : status_out_of_memory();
}

static bool is_method(const CallRecord *call, Method method) {
  return strcmp(call->method, method_table[method].name) == 0;
}

static Status *follow_call(Live *live, Arena *arena, Bytes record) {
  const CallRecord *call = (const CallRecord *)record.data;
  live->time_ns = max_i64(live->time_ns, call->done_ns);
  if (call->status != STATUS_OK) return NULL;
  if (is_method(call, METHOD_OPEN)) return follow_open(live, arena, record);
  if (is_method(call, METHOD_QUERY_SYSTEM_INFO)) return keep_call(&live->system_info, record);
  if (is_method(call, METHOD_RESET)) map_clear(&live->clients, release_client);
  if (is_method(call, METHOD_CLOSE)) {
    CloseRequest *closed = NULL;
    TRY(message_unpack(arena, &close_request__descriptor, (Bytes){call->data, call->request_size},
                       &closed));
    release_client(map_remove_id(&live->clients, closed->client_id));
  }
  if (call->stream == NO_VALUE) return NULL;
  free(map_remove_id(&live->streams, call->stream));
  if (strcmp(call->method, OPEN_STREAM) != 0) return NULL;
  LiveCall *opening = copy_call(record);
  if (opening && map_put_id(&live->streams, call->stream, opening)) return NULL;
  free(opening);
  return status_out_of_memory();
}

typedef struct Writing {
  Live *live;
  Arena *arena;
  int64_t writer;
  int budget;
} Writing;

static Status *mark_written(Writing *writing, int64_t handle, int depth) {
  LiveObject *object = live_find(writing->live, handle);
  if (!object || depth > MAX_TUPLE_DEPTH || writing->budget-- <= 0) return NULL;
  if (entry_table[object->maker_kind].creates == OBJECT_BUFFER) {
    object->writer = writing->writer;
    return keep_bytes(&object->contents, NO_BYTES);
  }
  if (object->maker_kind != ENTRY_ALLOC_TUPLE) return NULL;
  RequestEntry *maker = NULL;
  TRY(message_unpack(writing->arena, &stream_request__entry__descriptor,
                     entry_record_message((const EntryRecord *)object->request), &maker));
  for (size_t i = 0; i < maker->alloc_tuple->n_children; i++) {
    TRY(mark_written(writing, maker->alloc_tuple->children[i], depth + 1));
  }
  return NULL;
}

static Status *follow_references(Live *live, Arena *arena, LiveClient *client,
                                 const RequestEntry *request) {
  References fields[ENTRY_MAX_REFERENCES];
  size_t field_count = entry_references(request, fields);
  Writing writing = {live, arena, request->operation_id, MAX_TUPLE_NODES};
  for (const References *field = fields; field < fields + field_count; field++) {
    for (size_t i = 0; field->role == ROLE_FREE && i < field->count; i++) {
      release_object(map_remove_id(&client->objects, field->ids[i]));
    }
    for (size_t i = 0; field->role == ROLE_WRITE && i < field->count; i++) {
      TRY(mark_written(&writing, field->ids[i], 0));
    }
  }
  return NULL;
}

typedef struct Unloading {
  int core;
  LiveObject **loads;  // Has room for all the client's objects.
  size_t count;
} Unloading;

static void list_if_loaded_there(void *context, void *value) {
  Unloading *unloading = context;
  LiveObject *object = value;
  if (object->maker_kind == ENTRY_LOAD && object->core == unloading->core) {
    unloading->loads[unloading->count++] = object;
  }
}

static Status *unload_all(Arena *arena, LiveClient *client, int core) {
  Unloading unloading = {core, arena_try_alloc(arena, map_count(&client->objects), sizeof(void *))};
  if (!unloading.loads) return status_out_of_memory();
  map_each(&client->objects, list_if_loaded_there, &unloading);
  for (size_t i = 0; i < unloading.count; i++) {
    release_object(map_remove_id(&client->objects, unloading.loads[i]->handle));
  }
  return NULL;
}

static void count_replica(Live *live, const RequestEntry *execute) {
  const LiveObject *loaded = live_find(live, run_program(execute));
  LiveObject *program = loaded ? loaded->program : NULL;
  if (!program) return;
  live->partial_runs -= program->arrivals > 0;
  program->arrivals = (program->arrivals + 1) % run_entry_count(execute);
  live->partial_runs += program->arrivals > 0;
}

static Status *create_objects(Live *live, LiveClient *client, const EntryRecord *record,
                              const RequestEntry *request) {
  EntryKind kind = entry_kind(request);
  const LaunchRequest *launch = kind == ENTRY_LAUNCH ? request->launch : NULL;
  int64_t used = kind == ENTRY_LOAD ? request->load->compiled_program_handle : record->runs;
  LiveObject *program = map_get_id(&client->objects, used);
  if (program && program->maker_kind != ENTRY_COMPILE) program = NULL;
  IdRange created = entry_created_handles(request);
  size_t kept = launch ? 0 : entry_record_size(record);
  for (int64_t i = 0; i < created.count; i++) {
    LiveObject *object = malloc(sizeof *object + kept);
    if (!object || !map_put_id(&client->objects, created.first + i, object)) {
      free(object);
      return status_out_of_memory();
    }
    *object = (LiveObject){live, 1, kind, record->id, created.first + i, .program = program};
    memcpy(object->request, record, kept);
    if (program) program->references++;
    object->core = entry_core(request);
    if (launch || kind == ENTRY_VIEW) object->writer = record->id;
    if (!launch) continue;
    int64_t cores = (int64_t)launch->n_core_id;
    if (cores == 0 || created.count % cores) continue;  // It fails.
    int64_t each = created.count / cores;
    object->core = launch->core_id[i / each];
    object->output = (int32_t)(i % each);
  }
  return NULL;
}

static Status *follow_request(Live *live, Arena *arena, const EntryRecord *record) {
  RequestEntry *request = NULL;
  TRY(message_unpack(arena, &stream_request__entry__descriptor, entry_record_message(record),
                     &request));
  EntryKind kind = entry_kind(request);
  // A client's last frees may come after its Close.
  if (entry_table[kind].only_frees && !map_get_id(&live->clients, id_client(record->id))) {
    return NULL;
  }
  LiveClient *client = map_slot(&live->clients, id_client(record->id), sizeof *client);
  if (!client || !id_set_reserve(&client->past, 1)) return status_out_of_memory();
  IdRange ids = {record->id, 1 + (kind == ENTRY_LAUNCH ? entry_created_handles(request).count : 0)};
  if (ids.first == INT64_MAX || id_set_overlaps(&client->past, ids)) return NULL;  // It fails.
  id_set_add(&client->past, ids);
  if (kind == ENTRY_EXECUTE) count_replica(live, request);
  if (kind == ENTRY_UNLOAD_ALL) TRY(unload_all(arena, client, entry_core(request)));
  TRY(create_objects(live, client, record, request));
  return follow_references(live, arena, client, request);
}

static Status *follow_response(Live *live, const EntryRecord *record) {
  LiveClient *client = map_get_id(&live->clients, id_client(record->id));
  // The failure of a second entry with an id says nothing of the first.
  if (!client || record->status == STATUS_ALREADY_EXISTS || record->id == INT64_MAX) return NULL;
  if (record->status == STATUS_OK) {
    LiveObject *object = map_get_id(&client->objects, record->id);
    bool compiled = object && object->maker_kind == ENTRY_COMPILE;
    return compiled ? keep_bytes(&object->response, entry_record_message(record)) : NULL;
  }
  if (id_set_contains(&client->failed, record->id)) return NULL;
  if (!id_set_reserve(&client->failed, 1)) return status_out_of_memory();
  id_set_add(&client->failed, (IdRange){record->id, 1});
  return NULL;
}

static Status *follow_batch(Live *live, Arena *arena, const BatchRecord *batch) {
  live->time_ns = max_i64(live->time_ns, batch->time_ns);
  const EntryRecord *record = batch_first_entry(batch);
  for (uint32_t i = 0; i < batch->count; i++, record = entry_record_next(record)) {
    TRY(batch->type == RECORD_REQUESTS ? follow_request(live, arena, record)
                                       : follow_response(live, record));
  }
  return NULL;
}

static Status *follow_contents(Live *live, const ContentsRecord *record) {
  LiveObject *object = live_find(live, record->handle);
  if (!object || object->writer != record->entry) return NULL;
  return keep_bytes(&object->contents, (Bytes){record->digest, record->digest_size});
}

Status *live_follow(Live *live, Bytes record) {
  RecordType type = record_type(record);
  if (type == RECORD_CHUNK) return follow_chunk(live, record);
  if (type == RECORD_CONTENTS) return follow_contents(live, (const ContentsRecord *)record.data);
  Arena arena = {0};
  Status *status = type == RECORD_CALL
                       ? follow_call(live, &arena, record)
                       : follow_batch(live, &arena, (const BatchRecord *)record.data);
  arena_release(&arena);
  return status;
}
