// Describes a plugin's client as a SystemInfo.
#include <string.h>

#include "driver/cpu_info.h"
#include "driver/pjrt/describe.h"

typedef struct Survey {
  const PJRT_Api *api;
  PJRT_Client *client;
  Arena *arena;
  SystemInfo *info;
} Survey;

static char *copy_text(const Survey *survey, const char *text, size_t size) {
  return arena_printf(survey->arena, "%.*s", (int)size, text ? text : "");
}

static Status *describe_platform(const Survey *survey) {
  SystemInfo *info = survey->info;
  PJRT_Client_PlatformName_Args name = {.client = survey->client};
  PJRT_Client_PlatformVersion_Args version = {.client = survey->client};
  PJRT_Client_ProcessIndex_Args process = {.client = survey->client};
  TRY(PJRT_CALL(survey->api, Client_PlatformName, &name));
  TRY(PJRT_CALL(survey->api, Client_PlatformVersion, &version));
  TRY(PJRT_CALL(survey->api, Client_ProcessIndex, &process));
  info->platform_name = copy_text(survey, name.platform_name, name.platform_name_size);
  info->platform_version =
      copy_text(survey, version.platform_version, version.platform_version_size);
  info->host_id = process.process_index;
  PJRT_Plugin_Attributes_Args plugin = {0};
  if (!pjrt_answered(PJRT_CALL(survey->api, Plugin_Attributes, &plugin))) return NULL;
  const PJRT_NamedValue *stablehlo =
      pjrt_find_value(plugin.attributes, plugin.num_attributes, "stablehlo_current_version",
                      PJRT_NamedValue_kInt64List);
  if (!stablehlo) return NULL;
  info->n_stablehlo_version = stablehlo->value_size;
  info->stablehlo_version = arena_copy(survey->arena, stablehlo->int64_array_value,
                                       stablehlo->value_size, sizeof(int64_t));
  return NULL;
}

static Status *add_memory_kind(const Survey *survey, PJRT_Memory *memory) {
  SystemInfo *info = survey->info;
  PJRT_Memory_Kind_Args args = {.memory = memory};
  TRY(PJRT_CALL(survey->api, Memory_Kind, &args));
  char *kind = copy_text(survey, args.kind, args.kind_size);
  for (size_t i = 0; i < info->n_memory_kind; i++) {
    if (strcmp(info->memory_kind[i], kind) == 0) return NULL;
  }
  ARENA_APPEND(survey->arena, info->memory_kind, info->n_memory_kind, kind);
  return NULL;
}

static Status *describe_memories(const Survey *survey, PJRT_Device *device) {
  PJRT_Device_DefaultMemory_Args first = {.device = device};
  PJRT_Device_AddressableMemories_Args all = {.device = device};
  TRY(PJRT_CALL(survey->api, Device_DefaultMemory, &first));
  TRY(PJRT_CALL(survey->api, Device_AddressableMemories, &all));
  TRY(add_memory_kind(survey, first.memory));
  for (size_t i = 0; i < all.num_memories; i++) {
    TRY(add_memory_kind(survey, all.memories[i]));
  }
  return NULL;
}

static bool is_same_chip(const TpuChipInfo *chip, int host, const ChipCoordinate *at) {
  const ChipCoordinate *own = chip->chip_coord;
  return chip->host_id == host && own->x == at->x && own->y == at->y && own->z == at->z;
}

// Devices of one host with the same coordinates are the cores of one chip. A device without any is
// a chip of its own, in a row with the others.
static TpuChipInfo *find_chip(const Survey *survey, int host, const PJRT_NamedValue *coords) {
  SystemInfo *info = survey->info;
  ChipCoordinate *at = message_new(survey->arena, &chip_coordinate__descriptor);
  at->x = (int32_t)info->n_tpu_chip;
  int32_t *axes[] = {&at->x, &at->y, &at->z};
  for (size_t i = 0; coords && i < coords->value_size && i < COUNT_OF(axes); i++) {
    *axes[i] = (int32_t)coords->int64_array_value[i];
  }
  for (size_t i = 0; i < info->n_tpu_chip; i++) {
    if (is_same_chip(info->tpu_chip[i], host, at)) return info->tpu_chip[i];
  }
  TpuChipInfo *chip = message_new(survey->arena, &tpu_chip_info__descriptor);
  chip->has_host_id = true;
  chip->host_id = host;
  chip->chip_coord = at;
  ARENA_APPEND(survey->arena, info->tpu_chip, info->n_tpu_chip, chip);
  if (host >= info->host_count) info->host_count = host + 1;
  return chip;
}

static Status *add_core(const Survey *survey, PJRT_Device *device, TpuCoreInfo **result) {
  SystemInfo *info = survey->info;
  PJRT_Device_GetDescription_Args described = {.device = device};
  TRY(PJRT_CALL(survey->api, Device_GetDescription, &described));
  PJRT_DeviceDescription *description = described.device_description;
  PJRT_DeviceDescription_Id_Args id = {.device_description = description};
  PJRT_DeviceDescription_Kind_Args kind = {.device_description = description};
  PJRT_DeviceDescription_ProcessIndex_Args process = {.device_description = description};
  PJRT_DeviceDescription_Attributes_Args named = {.device_description = description};
  TRY(PJRT_CALL(survey->api, DeviceDescription_Id, &id));
  TRY(PJRT_CALL(survey->api, DeviceDescription_Kind, &kind));
  TRY(PJRT_CALL(survey->api, DeviceDescription_ProcessIndex, &process));
  TRY(PJRT_CALL(survey->api, DeviceDescription_Attributes, &named));
  if (!info->device_kind) {
    info->device_kind = copy_text(survey, kind.device_kind, kind.device_kind_size);
  }
  TpuChipInfo *chip = find_chip(survey, process.process_index,
                                pjrt_find_value(named.attributes, named.num_attributes, "coords",
                                                PJRT_NamedValue_kInt64List));
  const PJRT_NamedValue *index = pjrt_find_value(named.attributes, named.num_attributes,
                                                 "core_on_chip", PJRT_NamedValue_kInt64);
  TpuCoreInfo *core = *result = message_new(survey->arena, &tpu_core_info__descriptor);
  core->id = info->core_count++;
  core->device_id = id.id;
  core->core_on_chip_index = (int32_t)(index ? index->int64_value : (int64_t)chip->n_core);
  core->has_device_id = core->has_core_on_chip_index = true;
  ARENA_APPEND(survey->arena, chip->core, chip->n_core, core);
  return NULL;
}

static Status *add_local_core(const Survey *survey, PJRT_Device *device) {
  TpuCoreInfo *core;
  TRY(add_core(survey, device, &core));
  core->has_core_on_host_index = true;
  core->core_on_host_index = core->id;
  PJRT_Device_MemoryStats_Args stats = {.device = device};
  if (pjrt_answered(PJRT_CALL(survey->api, Device_MemoryStats, &stats)) &&
      stats.bytes_limit_is_set) {
    core->has_hbm_bytes_available = core->has_hbm_bytes_allocatable = true;
    core->hbm_bytes_available = core->hbm_bytes_allocatable = stats.bytes_limit;
  }
  ARENA_APPEND(survey->arena, survey->info->local_core, survey->info->n_local_core, core);
  return NULL;
}

static Status *describe_devices(const Survey *survey) {
  PJRT_Client_AddressableDevices_Args local = {.client = survey->client};
  PJRT_Client_Devices_Args all = {.client = survey->client};
  TRY(PJRT_CALL(survey->api, Client_AddressableDevices, &local));
  TRY(PJRT_CALL(survey->api, Client_Devices, &all));
  if (local.num_addressable_devices == 0) {
    return status_new(STATUS_NOT_FOUND, "the plugin has no devices that this process can use");
  }
  for (size_t i = 0; i < local.num_addressable_devices; i++) {
    TRY(add_local_core(survey, local.addressable_devices[i]));
  }
  for (size_t i = 0; i < all.num_devices; i++) {
    PJRT_Device_IsAddressable_Args device = {.device = all.devices[i]};
    TRY(PJRT_CALL(survey->api, Device_IsAddressable, &device));
    if (!device.is_addressable) TRY(add_core(survey, device.device, &(TpuCoreInfo *){NULL}));
  }
  return describe_memories(survey, local.addressable_devices[0]);
}

static Status *describe(void *argument) {
  Survey *survey = argument;
  SystemInfo *info = survey->info = message_new(survey->arena, &system_info__descriptor);
  info->cpu = cpu_info_read(survey->arena);
  TRY(describe_platform(survey));
  TRY(describe_devices(survey));
  info->chip_count = (int32_t)info->n_tpu_chip;
  info->has_host_id = info->has_host_count = info->has_chip_count = info->has_core_count = true;
  return NULL;
}

Status *pjrt_describe_client(const PJRT_Api *api, PJRT_Client *client, Arena *arena,
                             SystemInfo **info) {
  Survey survey = {api, client, arena};
  TRY(arena_guard(arena, describe, &survey));
  *info = survey.info;
  return NULL;
}
