// Names and shapes of slices.
#include "simulator/device/topology.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver/cpu_info.h"

typedef struct Family {
  const char *name;
  const Chip *chip;
  int fewest_chips;
  int most_chips;
  bool cubic;  // A 3D torus; otherwise 2D.
} Family;

static const Family families[] = {
    [TPU_V2] = {"v2", &chips[TPU_V2], 4, 256},
    [TPU_V3] = {"v3", &chips[TPU_V3], 4, 1024},
    [TPU_V4] = {"v4", &chips[TPU_V4], 4, 4096, true},
    [TPU_V5E] = {"v5e", &chips[TPU_V5E], 1, 256},
    [TPU_V5P] = {"v5p", &chips[TPU_V5P], 4, 6144, true},
    [TPU_V6E] = {"v6e", &chips[TPU_V6E], 1, 256},
    [TPU_V7X] = {"v7x", &chips[TPU_V7X], 4, 9216, true},
};

enum { CUBE_SIDE = 4, CUBE_CHIPS = CUBE_SIDE * CUBE_SIDE * CUBE_SIDE };

// From one cube on, a 3D slice is whole cubes, in the box that is nearest to a cube itself.
static void stack_cubes(int cubes, int bounds[3]) {
  for (int x = 1; x * x * x <= cubes; x++) {
    for (int y = x; x * y * y <= cubes; y++) {
      int z = cubes / (x * y);
      if (x * y * z != cubes || (bounds[2] > 1 && z * CUBE_SIDE > bounds[2])) continue;
      memcpy(bounds, (int[]){x * CUBE_SIDE, y * CUBE_SIDE, z * CUBE_SIDE}, 3 * sizeof *bounds);
    }
  }
}

// Other slices double from 2x2, one axis after another, starting with the last.
static bool find_bounds(const Family *family, long chip_count, int bounds[3]) {
  if (chip_count < family->fewest_chips || chip_count > family->most_chips) return false;
  bounds[0] = bounds[1] = chip_count == 1 ? 1 : 2;
  bounds[2] = 1;
  if (family->cubic && chip_count >= CUBE_CHIPS) {
    stack_cubes((int)chip_count / CUBE_CHIPS, bounds);
  } else {
    static const int flat_order[] = {1, 0, 1, 0, 1, 0, 1, 0};
    static const int cubic_order[] = {2, 2, 1, 0};
    for (int step = 0; bounds[0] * bounds[1] * bounds[2] < chip_count; step++) {
      bounds[(family->cubic ? cubic_order : flat_order)[step]] *= 2;
    }
  }
  return bounds[0] * bounds[1] * bounds[2] == chip_count;
}

// Reads "2x2x4". Returns the number of chips, or 0 if the text is malformed.
static long read_bounds(const Family *family, const char *text, int bounds[3]) {
  long count = 1;
  bounds[0] = bounds[1] = bounds[2] = 1;
  for (int axis = 0; axis < 3; axis++) {
    char *end = NULL;
    long bound = strtol(text, &end, 10);
    if (bound < 1 || bound > family->most_chips / count) return 0;
    count *= bounds[axis] = (int)bound;
    if (tolower((unsigned char)*end) != 'x')
      return *end || (bounds[2] > 1 && !family->cubic) ? 0 : count;
    text = end + 1;
  }
  return 0;
}

static bool read_size(const Family *family, const char *text, int bounds[3]) {
  if (*text == ':') return find_bounds(family, read_bounds(family, text + 1, bounds), (int[3]){0});
  char *end = NULL;
  long size = *text ? strtol(text + 1, &end, 10) : 0;
  return size > 0 && !*end && size % family->chip->tensor_cores == 0 &&
         find_bounds(family, size / family->chip->tensor_cores, bounds);
}

static Status *refuse_size(const char *name, const Family *family) {
  char sizes[128];
  int length = 0;
  int last = family->cubic ? CUBE_CHIPS / 2 : family->most_chips;
  for (int count = 1; count <= last; count *= 2) {
    if (!find_bounds(family, count, (int[3]){0})) continue;
    length += snprintf(sizes + length, sizeof sizes - length, "%s%s-%d", length ? ", " : "",
                       family->name, count * family->chip->tensor_cores);
  }
  if (family->cubic) {
    snprintf(sizes + length, sizeof sizes - length, ", and multiples of %d up to %d",
             CUBE_CHIPS * family->chip->tensor_cores,
             family->most_chips * family->chip->tensor_cores);
  }
  return status_new(STATUS_INVALID_ARGUMENT, "unknown slice \"%s\"; the sizes of %s are %s", name,
                    family->name, sizes);
}

static bool is_named(const char *known, const char *name, size_t length) {
  return strlen(known) == length && strncasecmp(known, name, length) == 0;
}

Status *topology_parse(const char *name, Topology *topology) {
  if (!*name) name = "v5e-8";
  size_t length = strcspn(name, "-:");
  char known[8 * COUNT_OF(families)];
  int known_length = 0;
  for (Generation generation = 0; generation < COUNT_OF(families); generation++) {
    const Family *family = &families[generation];
    if (is_named(family->name, name, length) || is_named(family->chip->cloud_name, name, length)) {
      *topology = (Topology){.generation = generation, .slice_count = 1};
      return read_size(family, name + length, topology->bounds) ? NULL : refuse_size(name, family);
    }
    known_length +=
        snprintf(known + known_length, sizeof known - known_length, "%s, ", family->name);
  }
  return status_new(STATUS_INVALID_ARGUMENT, "unknown slice \"%s\"; the chips are %sas in v5e-8",
                    name, known);
}

static int chips_in_slice(const Topology *topology) {
  return topology->bounds[0] * topology->bounds[1] * topology->bounds[2];
}

int64_t topology_core_count(const Topology *topology) {
  return (int64_t)topology->slice_count * chips_in_slice(topology) *
         chips[topology->generation].cores;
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

static TpuChipInfo *describe_chip(Arena *arena, const Topology *topology, int index) {
  const int *bounds = topology->bounds;
  TpuChipInfo *chip = message_new(arena, &tpu_chip_info__descriptor);
  chip->has_host_id = true;
  chip->has_slice_index = topology->slice_count > 1;
  chip->slice_index = index / chips_in_slice(topology);
  chip->chip_coord = message_new(arena, &chip_coordinate__descriptor);
  chip->chip_coord->x = index % bounds[0];
  chip->chip_coord->y = index / bounds[0] % bounds[1];
  chip->chip_coord->z = index / bounds[0] / bounds[1] % bounds[2];
  return chip;
}

SystemInfo *topology_describe(const Topology *topology, int64_t hbm_bytes, Arena *arena) {
  const Chip *kind = &chips[topology->generation];
  SystemInfo *info = message_new(arena, &system_info__descriptor);
  info->cpu = cpu_info_read(arena);
  for (int i = 0; i < topology->slice_count * chips_in_slice(topology); i++) {
    TpuChipInfo *chip = describe_chip(arena, topology, i);
    for (int j = 0; j < kind->cores; j++) {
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
  info->device_kind = (char *)kind->device_kind;
  return info;
}
