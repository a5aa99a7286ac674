// A map of objects for each client.
#include "replay/engine/inventory.h"

#include "recorder/slots.h"

typedef struct Holdings {
  int64_t client;
  Map items;
} Holdings;

typedef struct Item {
  Leftover object;
  ElementType type;
} Item;

static void release_holdings(void *holdings) {
  map_clear(&((Holdings *)holdings)->items, free);
  free(holdings);
}

void inventory_clear(Inventory *inventory) {
  map_clear(&inventory->clients, release_holdings);
}

Status *inventory_open(Inventory *inventory, int64_t client) {
  Holdings *holdings = map_slot(&inventory->clients, client, sizeof *holdings);
  if (!holdings) return status_out_of_memory();
  holdings->client = client;
  return NULL;
}

bool inventory_is_open(const Inventory *inventory, int64_t client) {
  return map_get_id(&inventory->clients, client);
}

int64_t inventory_any_client(const Inventory *inventory) {
  const Holdings *holdings = map_first(&inventory->clients);
  return holdings ? holdings->client : NO_VALUE;
}

static ElementType allocated_type(const RequestEntry *request) {
  bool shaped = entry_kind(request) == ENTRY_ALLOC &&
                request->alloc->size_case == ALLOCATE_REQUEST__SIZE_SHAPE;
  int type = shaped ? request->alloc->shape->element_type : TYPE_INVALID;
  return type_is_valid(type) ? (ElementType)type : TYPE_INVALID;
}

Status *inventory_follow(Inventory *inventory, const Flight *flight) {
  Holdings *holdings = map_get_id(&inventory->clients, flight->client);
  if (!holdings) return NULL;
  References fields[ENTRY_MAX_REFERENCES];
  size_t field_count = entry_references(flight->request, fields);
  for (const References *field = fields; field < fields + field_count; field++) {
    for (size_t i = 0; field->role == ROLE_FREE && i < field->count; i++) {
      free(map_remove_id(&holdings->items, field->ids[i]));
    }
  }
  ObjectKind kind = entry_table[entry_kind(flight->request)].creates;
  if (kind == OBJECT_PROGRAM || !flight_takes_effect(flight)) return NULL;
  IdRange created = entry_created_handles(flight->request);
  for (int64_t i = 0; i < created.count; i++) {
    Item *item = map_slot(&holdings->items, created.first + i, sizeof *item);
    if (!item) return status_out_of_memory();
    *item = (Item){{created.first + i, kind}, allocated_type(flight->request)};
  }
  return NULL;
}

ElementType inventory_type(const Inventory *inventory, int64_t handle) {
  const Holdings *holdings = map_get_id(&inventory->clients, id_client(handle));
  const Item *item = holdings ? map_get_id(&holdings->items, handle) : NULL;
  return item ? item->type : TYPE_INVALID;
}

static void leave_over(void *context, void *item) {
  Flight *flight = context;
  flight->leftovers[flight->leftover_count++] = ((Item *)item)->object;
}

Status *inventory_close(Inventory *inventory, Flight *flight) {
  Holdings *holdings = map_remove_id(&inventory->clients, flight->client);
  if (!holdings) return NULL;
  flight->leftovers =
      arena_try_alloc(&flight->arena, map_count(&holdings->items), sizeof *flight->leftovers);
  if (flight->leftovers) map_each(&holdings->items, leave_over, flight);
  release_holdings(holdings);
  return flight->leftovers ? NULL : status_out_of_memory();
}
