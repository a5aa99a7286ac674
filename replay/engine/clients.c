// Maps ids by shifting their counters, with tables for the few that do not follow that rule.
#include "replay/engine/clients.h"

#include "recorder/slots.h"

enum {
  // Stands for every client that was not open in the recording, and is open in no replay either.
  STRANGER = CLIENT_ID_LIMIT - 1,
  // Of the programs that a client's recording frees, this many are kept all the same.
  MOST_SPARED_PROGRAMS = 256,
};

// The counters' range over the golden ratio: its multiples keep as far apart as any can.
#define PASS_STRIDE INT64_C(0x9e3779b97f5)

// The replay's own counters start between one and two times this.
#define OWN_COUNTERS (INT64_C(1) << (ID_COUNTER_BITS - 2))

struct ReplayClient {
  int64_t recorded;
  uint32_t id;
  bool open;  // As far as the trace can tell.
  int64_t shift;
  int64_t own_counter;
  int spared_count;
  Map programs;     // By recorded handle.
  Map substitutes;  // The replay's handle, by the recorded one.
};

static void release_program(void *value) {
  CompiledProgram *program = value;
  if (!program) return;
  status_free(program->refusal);
  arena_release(&program->arena);
  free(program);
}

static void release_client(void *value) {
  ReplayClient *client = value;
  map_clear(&client->programs, release_program);
  map_clear(&client->substitutes, free);
  free(client);
}

static void forget_all(Clients *clients) {
  map_clear(&clients->by_recorded_id, release_client);
  clients->latest = NULL;
}

void clients_init(Clients *clients, Driver *driver, bool keeps_programs, uint64_t seed) {
  *clients = (Clients){.driver = driver, .keeps_programs = keeps_programs, .seed = seed};
  errands_init(&clients->errands, driver);
}

static void abandon_client(void *driver, void *client) {
  status_free(driver_close_client(driver, ((ReplayClient *)client)->id));
}

void clients_abandon(Clients *clients) {
  map_each(&clients->by_recorded_id, abandon_client, clients->driver);
  forget_all(clients);
}

void clients_destroy(Clients *clients) {
  clients_abandon(clients);
  errands_destroy(&clients->errands);
}

// NULL unless it is open.
static ReplayClient *find(Clients *clients, int64_t recorded) {
  if (!clients->latest || clients->latest->recorded != recorded) {
    clients->latest = map_get_id(&clients->by_recorded_id, recorded);
  }
  return clients->latest && clients->latest->open ? clients->latest : NULL;
}

Status *clients_open(Clients *clients, int64_t recorded) {
  ReplayClient *client = map_get_id(&clients->by_recorded_id, recorded);
  if (!client) {
    uint32_t id = 0;
    TRY(status_wrap(driver_open_client(clients->driver, &id), "open a client"));
    client = map_slot(&clients->by_recorded_id, recorded, sizeof *client);
    if (!client) {
      return status_first(status_out_of_memory(), driver_close_client(clients->driver, id));
    }
    int64_t own = OWN_COUNTERS + (int64_t)(clients->seed * PASS_STRIDE % OWN_COUNTERS);
    *client = (ReplayClient){recorded, id, .own_counter = own};
  }
  client->open = true;
  return NULL;
}

bool clients_would_keep(Clients *clients, int64_t recorded) {
  const ReplayClient *client = find(clients, recorded);
  return clients->keeps_programs && client && map_count(&client->programs);
}

Status *clients_close(Clients *clients, int64_t recorded) {
  ReplayClient *client = find(clients, recorded);
  if (!client) return NULL;
  Status *status = driver_close_client(clients->driver, client->id);
  release_client(map_remove_id(&clients->by_recorded_id, recorded));
  clients->latest = NULL;
  return status_wrap(status, "close a client");
}

Status *clients_reset(Clients *clients) {
  TRY(status_wrap(driver_reset(clients->driver), "reset"));
  forget_all(clients);
  return NULL;
}

// No entry has the counter 0, in any pass.
static int64_t shifted(const ReplayClient *client, int64_t recorded) {
  int64_t counter = id_counter(recorded);
  if (!client) return id_make(STRANGER, counter);
  return id_make(client->id, counter ? id_counter(counter + client->shift) : 0);
}

int64_t clients_entry_id(Clients *clients, int64_t recorded) {
  return shifted(find(clients, id_client(recorded)), recorded);
}

int64_t clients_own_id(Clients *clients, int64_t recorded) {
  ReplayClient *client = find(clients, id_client(recorded));
  return shifted(client, client ? ++client->own_counter : 0);
}

static int64_t translate(Clients *clients, const References *field, int64_t recorded) {
  ReplayClient *client = find(clients, id_client(recorded));
  if (client && (field->role == ROLE_WAIT || field->kinds & OBJECT_PROGRAM)) {
    const CompiledProgram *program = map_get_id(&client->programs, recorded);
    if (program) return program->handle;
  }
  bool may_have_substitute =
      client && field->kinds & OBJECT_BUFFER && map_count(&client->substitutes);
  int64_t *substitute = may_have_substitute ? map_get_id(&client->substitutes, recorded) : NULL;
  if (!substitute) return shifted(client, recorded);
  int64_t handle = *substitute;
  if (field->role == ROLE_FREE) free(map_remove_id(&client->substitutes, recorded));
  return handle;
}

// Returns false if the program is to stay.
static bool let_go(Clients *clients, ReplayClient *client, int64_t recorded) {
  CompiledProgram *program = client ? map_get_id(&client->programs, recorded) : NULL;
  if (!program) return true;
  if (clients->keeps_programs && !program->spared && client->spared_count < MOST_SPARED_PROGRAMS) {
    program->spared = true;
    client->spared_count++;
  }
  if (program->spared) return false;
  release_program(map_remove_id(&client->programs, recorded));
  return true;
}

static void translate_free(Clients *clients, const References *field, FreeRequest *request) {
  request->n_handle = 0;
  for (size_t i = 0; i < field->count; i++) {
    int64_t recorded = field->ids[i];
    int64_t handle = translate(clients, field, recorded);
    if (let_go(clients, find(clients, id_client(recorded)), recorded)) {
      request->handle[request->n_handle++] = handle;
    }
  }
}

void clients_translate(Clients *clients, RequestEntry *request) {
  References fields[ENTRY_MAX_REFERENCES];
  size_t field_count = entry_references(request, fields);
  for (const References *field = fields; field < fields + field_count; field++) {
    if (field->role == ROLE_FREE && entry_kind(request) == ENTRY_FREE) {
      translate_free(clients, field, request->free);
      continue;
    }
    for (size_t i = 0; i < field->count; i++) {
      field->ids[i] = translate(clients, field, field->ids[i]);
    }
  }
  if (request->waited_for_id) {
    request->waited_for_id = clients_entry_id(clients, request->waited_for_id);
  }
}

Status *clients_substitute(Clients *clients, int64_t recorded, int64_t replayed) {
  ReplayClient *client = find(clients, id_client(recorded));
  if (!client) return NULL;
  int64_t *substitute = map_slot(&client->substitutes, recorded, sizeof *substitute);
  if (!substitute) return status_out_of_memory();
  *substitute = replayed;
  return NULL;
}

Status *clients_free(Clients *clients, int64_t recorded, ObjectKind kind, int64_t handle) {
  RequestEntry request = STREAM_REQUEST__ENTRY__INIT;
  DeallocateRequest dealloc = DEALLOCATE_REQUEST__INIT;
  UnloadProgramRequest unload = UNLOAD_PROGRAM_REQUEST__INIT;
  dealloc.handle = unload.loaded_program_handle = handle;
  if (kind == OBJECT_LOADED_PROGRAM) {
    request.request_case = STREAM_REQUEST__ENTRY__REQUEST_UNLOAD;
    request.unload = &unload;
  } else {
    request.request_case = STREAM_REQUEST__ENTRY__REQUEST_DEALLOC;
    request.dealloc = &dealloc;
  }
  request.operation_id = clients_own_id(clients, recorded);
  return errand_do(&clients->errands, &request);
}

// A free fails only for an object that was never made, which has been judged already.
void clients_recycle(Clients *clients, const Flight *close) {
  for (size_t i = close->leftover_count; i-- > 0;) {
    Leftover object = close->leftovers[i];
    int64_t handle = translate(clients, &(References){ROLE_FREE, object.kind}, object.handle);
    status_free(clients_free(clients, object.handle, object.kind, handle));
  }
  ReplayClient *client = find(clients, close->client);
  client->open = false;
  client->shift = id_counter(client->shift + PASS_STRIDE);
}

CompiledProgram *clients_program(Clients *clients, int64_t recorded) {
  const ReplayClient *client = find(clients, id_client(recorded));
  return client ? map_get_id(&client->programs, recorded) : NULL;
}

Status *clients_add_program(Clients *clients, int64_t recorded, CompiledProgram **program) {
  ReplayClient *client = find(clients, id_client(recorded));
  if (!client) return status_new(STATUS_DATA_LOSS, "damaged: a compile's id names another client");
  release_program(map_remove_id(&client->programs, recorded));
  *program = map_slot(&client->programs, recorded, sizeof **program);
  return *program ? NULL : status_out_of_memory();
}
