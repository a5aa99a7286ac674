// A map of handles for each client, so that closing one takes no search.
#include "recorder/handles.h"

#include <stdlib.h>
#include <string.h>

#include "recorder/slots.h"

typedef struct ClientHandles {
  const HandleTable *table;
  Map values;
} ClientHandles;

static ClientHandles *find_client(const HandleTable *table, int64_t handle) {
  return map_get_id(&table->clients, id_client(handle));
}

void *handles_get(const HandleTable *table, int64_t handle) {
  ClientHandles *client = find_client(table, handle);
  return client ? map_get_id(&client->values, handle) : NULL;
}

Status *handles_put(HandleTable *table, int64_t handle, void *value) {
  if (!value) return status_out_of_memory();
  ClientHandles *client = map_slot(&table->clients, id_client(handle), sizeof *client);
  if (client) client->table = table;
  void *replaced = client ? map_get_id(&client->values, handle) : NULL;
  if (!client || !map_put_id(&client->values, handle, value)) {
    table->release(value);
    return status_out_of_memory();
  }
  if (replaced) table->release(replaced);
  return NULL;
}

void handles_follow_frees(HandleTable *table, const RequestEntry *entry) {
  References fields[ENTRY_MAX_REFERENCES];
  size_t field_count = entry_references(entry, fields);
  for (const References *field = fields; field < fields + field_count; field++) {
    for (size_t i = 0; field->role == ROLE_FREE && i < field->count; i++) {
      ClientHandles *client = find_client(table, field->ids[i]);
      void *value = client ? map_remove_id(&client->values, field->ids[i]) : NULL;
      if (value) table->release(value);
    }
  }
}

static void release_client(void *value) {
  ClientHandles *client = value;
  map_clear(&client->values, client->table->release);
  free(client);
}

void handles_follow_call(HandleTable *table, const CallRow *call) {
  if (call_succeeded(call, METHOD_RESET)) handles_clear(table);
  if (!call_succeeded(call, METHOD_CLOSE)) return;
  ClientHandles *client = map_remove_id(&table->clients, call->client);
  if (client) release_client(client);
}

void handles_clear(HandleTable *table) {
  map_clear(&table->clients, release_client);
}

bool call_succeeded(const CallRow *call, Method method) {
  return call->status == STATUS_OK && strcmp(call->method, method_table[method].name) == 0;
}
