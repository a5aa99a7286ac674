// The TPU slices that can be simulated.
#pragma once

#include "driver/driver.h"

typedef struct Chip {
  const char *device_kind;  // As JAX knows it.
  int cores;                // That a program sees as devices.
  int64_t hbm_bytes;        // For each of them, less the runtime's reserve.
} Chip;

typedef struct Topology {
  const char *name;
  const Chip *chip;
  int width;  // In chips.
  int height;
} Topology;

// An empty name is the default slice. An unknown one is answered with the list of valid ones.
MUST_USE Status *topology_find(const char *name, const Topology **topology);

int topology_core_count(const Topology *topology);

// The chips, the cores and this host. Runs below arena_guard().
SystemInfo *topology_describe(const Topology *topology, int64_t hbm_bytes, Arena *arena);
