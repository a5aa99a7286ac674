// Lists this host's cores, each with its chip.
#include "api/system_info.h"

#include <stdlib.h>

typedef struct LocalCore {
  const TpuCoreInfo *core;
  const TpuChipInfo *chip;
} LocalCore;

struct tpurr_system_info {
  Arena arena;
  SystemInfo *system;
  LocalCore *cores;
  size_t core_count;
};

static Status *list_cores(void *argument) {
  tpurr_system_info *info = argument;
  for (size_t i = 0; i < info->system->n_tpu_chip; i++) {
    const TpuChipInfo *chip = info->system->tpu_chip[i];
    for (size_t j = 0; chip->host_id == info->system->host_id && j < chip->n_core; j++) {
      LocalCore core = {chip->core[j], chip};
      ARENA_APPEND(&info->arena, info->cores, info->core_count, core);
    }
  }
  return NULL;
}

Status *system_info_query(Driver *driver, tpurr_system_info **info) {
  tpurr_system_info *answer = calloc(1, sizeof *answer);
  if (!answer) return status_out_of_memory();
  Status *status = driver_system_info(driver, &answer->arena, &answer->system);
  if (!status) status = arena_guard(&answer->arena, list_cores, answer);
  if (status) {
    tpurr_system_info_free(answer);
    return status;
  }
  *info = answer;
  return NULL;
}

void tpurr_system_info_free(tpurr_system_info *info) {
  if (info) arena_release(&info->arena);
  free(info);
}

const char *tpurr_system_info_device_kind(const tpurr_system_info *info) {
  return info->system->device_kind ? info->system->device_kind : "";
}

int tpurr_system_info_host_id(const tpurr_system_info *info) {
  return info->system->host_id;
}

int tpurr_system_info_host_count(const tpurr_system_info *info) {
  return info->system->has_host_count ? info->system->host_count : 1;
}

size_t tpurr_system_info_core_count(const tpurr_system_info *info) {
  return info->core_count;
}

int tpurr_system_info_core_id(const tpurr_system_info *info, size_t index) {
  return index < info->core_count ? info->cores[index].core->id : -1;
}

int64_t tpurr_system_info_core_memory(const tpurr_system_info *info, size_t index) {
  const TpuCoreInfo *core = index < info->core_count ? info->cores[index].core : NULL;
  return core && core->has_hbm_bytes_allocatable ? core->hbm_bytes_allocatable : -1;
}

bool tpurr_system_info_core_coordinates(const tpurr_system_info *info, size_t index, int xyz[3]) {
  const ChipCoordinate *position =
      index < info->core_count ? info->cores[index].chip->chip_coord : NULL;
  if (!position) return false;
  xyz[0] = position->x;
  xyz[1] = position->y;
  xyz[2] = position->z;
  return true;
}

int tpurr_system_info_core_index_on_chip(const tpurr_system_info *info, size_t index) {
  return index < info->core_count ? info->cores[index].core->core_on_chip_index : -1;
}

int tpurr_system_info_core_slice(const tpurr_system_info *info, size_t index) {
  return index < info->core_count ? info->cores[index].chip->slice_index : -1;
}

const char *tpurr_system_info_platform(const tpurr_system_info *info) {
  return info->system->platform_name ? info->system->platform_name : "tpu";
}

const char *tpurr_system_info_platform_version(const tpurr_system_info *info) {
  return info->system->platform_version ? info->system->platform_version : "";
}
