// The open clients of a trace, and their live buffers and loaded programs. Not thread-safe.
#pragma once

#include "replay/engine/flight.h"

// A zeroed Inventory is empty and ready. The field is private.
typedef struct Inventory {
  Map clients;
} Inventory;

void inventory_clear(Inventory *inventory);

MUST_USE Status *inventory_open(Inventory *inventory, int64_t client);

bool inventory_is_open(const Inventory *inventory, int64_t client);

// Any client that is open, or NO_VALUE.
int64_t inventory_any_client(const Inventory *inventory);

// Notes what the entry creates and frees.
MUST_USE Status *inventory_follow(Inventory *inventory, const Flight *flight);

// TYPE_INVALID unless the buffer was allocated by shape.
ElementType inventory_type(const Inventory *inventory, int64_t handle);

// Forgets the client of a CUE_CLOSE, and gives the flight its leftovers.
MUST_USE Status *inventory_close(Inventory *inventory, Flight *flight);
