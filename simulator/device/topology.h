// The TPU slices that can be simulated.
#pragma once

#include "driver/chip.h"
#include "driver/driver.h"

enum { TOPOLOGY_MAX_CORES = 1 << 16 };

typedef struct Topology {
  Generation generation;
  int bounds[3];  // Of one slice, in chips.
  int slice_count;
} Topology;

// One slice, from Google Cloud's name ("v4-32") or libtpu's ("v4:2x2x4"). An empty name is v5e-8.
// An unknown chip or size is answered with the valid ones.
MUST_USE Status *topology_parse(const char *name, Topology *topology);

// Of all slices. They are numbered by slice, then z, y, x and their place on the chip.
int64_t topology_core_count(const Topology *topology);

// The chips, the cores and this host. Runs below arena_guard().
SystemInfo *topology_describe(const Topology *topology, int64_t hbm_bytes, Arena *arena);
