// Chips and slices, from Google's published figures and public logs.
#include "simulator/device/topology.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/sysinfo.h>

#define GIB(count) ((int64_t)((count) * (double)(1 << 30)))

static const Chip v2 = {"TPU v2", 2, GIB(7.48)};
static const Chip v3 = {"TPU v3", 2, GIB(15.48)};
static const Chip v4 = {"TPU v4", 1, GIB(30.75)};
static const Chip v5e = {"TPU v5 lite", 1, GIB(15.75)};
static const Chip v5p = {"TPU v5", 1, GIB(95.74)};
static const Chip v6e = {"TPU v6 lite", 1, GIB(31.25)};

// Those of one host. The first is the default.
static const Topology topologies[] = {
    {"v5e-8", &v5e, 2, 4}, {"v5e-4", &v5e, 2, 2}, {"v5e-1", &v5e, 1, 1}, {"v2-8", &v2, 2, 2},
    {"v3-8", &v3, 2, 2},   {"v4-8", &v4, 2, 2},   {"v5p-8", &v5p, 2, 2}, {"v6e-8", &v6e, 2, 4},
    {"v6e-4", &v6e, 2, 2}, {"v6e-1", &v6e, 1, 1},
};

Status *topology_find(const char *name, const Topology **topology) {
  char valid[16 * COUNT_OF(topologies)];
  int length = 0;
  for (size_t i = 0; i < COUNT_OF(topologies); i++) {
    *topology = &topologies[i];
    if (!*name || strcasecmp(name, topologies[i].name) == 0) return NULL;
    length +=
        snprintf(valid + length, sizeof valid - length, "%s%s", i ? ", " : "", topologies[i].name);
  }
  return status_new(STATUS_INVALID_ARGUMENT, "unknown slice \"%s\"; the slices are %s", name,
                    valid);
}

int topology_core_count(const Topology *topology) {
  return topology->width * topology->height * topology->chip->cores;
}

static CpuInfo *describe_host(Arena *arena) {
  struct sysinfo system = {0};
  sysinfo(&system);
  CpuInfo *cpu = message_new(arena, &cpu_info__descriptor);
  cpu->num_cpu_cores = get_nprocs();
  cpu->cpu_load_average_1min = (float)system.loads[0] / (1 << SI_LOAD_SHIFT);
  cpu->ram_bytes_total = (int64_t)system.totalram * system.mem_unit;
  cpu->ram_bytes_available = (int64_t)system.freeram * system.mem_unit;
  return cpu;
}

static TpuCoreInfo *describe_core(Arena *arena, int id, int index_on_chip, int64_t hbm_bytes) {
  TpuCoreInfo *core = message_new(arena, &tpu_core_info__descriptor);
  core->id = core->core_on_host_index = id;
  core->core_on_chip_index = index_on_chip;
  core->hbm_bytes_available = core->hbm_bytes_allocatable = hbm_bytes;
  core->has_core_on_host_index = core->has_core_on_chip_index = true;
  core->has_hbm_bytes_available = core->has_hbm_bytes_allocatable = true;
  return core;
}

SystemInfo *topology_describe(const Topology *topology, int64_t hbm_bytes, Arena *arena) {
  SystemInfo *info = message_new(arena, &system_info__descriptor);
  info->cpu = describe_host(arena);
  for (int i = 0; i < topology->width * topology->height; i++) {
    TpuChipInfo *chip = message_new(arena, &tpu_chip_info__descriptor);
    chip->has_host_id = true;
    chip->chip_coord = message_new(arena, &chip_coordinate__descriptor);
    chip->chip_coord->x = i % topology->width;
    chip->chip_coord->y = i / topology->width;
    for (int j = 0; j < topology->chip->cores; j++) {
      TpuCoreInfo *core = describe_core(arena, (int)info->n_local_core, j, hbm_bytes);
      ARENA_APPEND(arena, chip->core, chip->n_core, core);
      ARENA_APPEND(arena, info->local_core, info->n_local_core, core);
    }
    ARENA_APPEND(arena, info->tpu_chip, info->n_tpu_chip, chip);
  }
  info->host_count = 1;
  info->chip_count = (int32_t)info->n_tpu_chip;
  info->core_count = (int32_t)info->n_local_core;
  info->has_host_id = info->has_host_count = info->has_chip_count = info->has_core_count = true;
  info->device_kind = (char *)topology->chip->device_kind;
  return info;
}
