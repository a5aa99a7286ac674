// Devices, their memories, and the slots of both.
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "driver/pjrt/plugin/client.h"
#include "driver/pjrt/plugin/slots.h"
#include "driver/pjrt/plugin/values.h"

typedef struct HostData {
  void *value;
  void (*destroy)(void *value);
} HostData;

static void destroy_host_data(void *argument) {
  HostData *data = argument;
  if (data && data->destroy) data->destroy(data->value);
  free(data);
}

static void *get_host_data(PJRT_Memory *base, const void *key) {
  Memory *memory = (Memory *)base;
  pthread_mutex_lock(&memory->mutex);
  const HostData *data = map_get(&memory->host_data, &key, sizeof key);
  void *value = data ? data->value : NULL;
  pthread_mutex_unlock(&memory->mutex);
  return value;
}

// PJRT has no way to report a failure here. The host may go on using `value`, so it is leaked.
static void set_host_data(PJRT_Memory *base, const void *key, void *value,
                          void (*destroy)(void *)) {
  Memory *memory = (Memory *)base;
  HostData *data = malloc(sizeof *data);
  if (!data) return;
  *data = (HostData){value, destroy};
  pthread_mutex_lock(&memory->mutex);
  HostData *replaced = map_remove(&memory->host_data, &key, sizeof key);
  if (!map_put(&memory->host_data, &key, sizeof key, data)) free(data);
  pthread_mutex_unlock(&memory->mutex);
  destroy_host_data(replaced);
}

static void clear_host_data(void *memory) {
  map_clear(&((Memory *)memory)->host_data, destroy_host_data);
}

static const PJRT_Memory_FunctionTable memory_functions = {
    .struct_size = sizeof memory_functions,
    .instance_struct_size = sizeof(PJRT_Memory),
    .get_user_data = get_host_data,
    .set_user_data = set_host_data,
};

static void add_memory(PJRT_Device *device, const PJRT_MemoryDescription *description) {
  PJRT_Client *client = device->client;
  Arena *arena = &client->arena;
  int id = (int)client->memory_count;
  Memory *memory = ARENA_NEW(arena, Memory);
  *memory = (Memory){
      .base.vtable = &memory_functions,
      .device = device,
      .description = description,
      .id = id,
      .text = arena_printf(arena, "TpuMemory(id=%d, kind=%s, device_id=%d)", id, description->kind,
                           device->description->id),
      .mutex = PTHREAD_MUTEX_INITIALIZER,
  };
  arena_defer(arena, clear_host_data, memory);
  ARENA_APPEND(arena, device->memories, device->memory_count, &memory->base);
  ARENA_APPEND(arena, client->memories, client->memory_count, &memory->base);
}

PJRT_Device *pjrt_device_create(PJRT_Client *client, PJRT_DeviceDescription *description) {
  PJRT_Device *device = ARENA_NEW(&client->arena, PJRT_Device);
  *device = (PJRT_Device){.client = client, .description = description, .local_hardware_id = -1};
  if (!description->addressable) return device;
  device->local_hardware_id = (int)client->addressable_device_count;
  ARENA_APPEND(&client->arena, client->addressable_devices, client->addressable_device_count,
               device);
  for (size_t i = 0; i < client->topology->memory_count; i++) {
    add_memory(device, client->topology->memories[i]);
  }
  return device;
}

Status *slot_device_get_description(PJRT_Device_GetDescription_Args *args) {
  args->device_description = args->device->description;
  return NULL;
}

// The attributes live as long as the client, but hosts call this without checking it.
static void keep_attributes(UNUSED PJRT_Device_Attributes *attributes) {}

Status *slot_device_get_attributes(PJRT_Device_GetAttributes_Args *args) {
  args->attributes = args->device->description->attributes;
  args->num_attributes = args->device->description->attribute_count;
  args->device_attributes = NULL;
  args->attributes_deleter = keep_attributes;
  return NULL;
}

Status *slot_device_is_addressable(PJRT_Device_IsAddressable_Args *args) {
  args->is_addressable = args->device->description->addressable;
  return NULL;
}

Status *slot_device_local_hardware_id(PJRT_Device_LocalHardwareId_Args *args) {
  args->local_hardware_id = args->device->local_hardware_id;
  return NULL;
}

Status *slot_device_addressable_memories(PJRT_Device_AddressableMemories_Args *args) {
  args->memories = args->device->memories;
  args->num_memories = args->device->memory_count;
  return NULL;
}

Status *slot_device_default_memory(PJRT_Device_DefaultMemory_Args *args) {
  if (args->device->memory_count == 0) {
    return status_new(STATUS_INVALID_ARGUMENT, "%s belongs to another process",
                      args->device->description->debug_text);
  }
  args->memory = args->device->memories[0];
  return NULL;
}

static Status *answer_stats(const MemoryStatsResponse *stats, PJRT_Device_MemoryStats_Args *args) {
  if (!stats) return status_new(STATUS_INTERNAL, "the driver answered without memory statistics");
  PJRT_Device_MemoryStats_Args answer = {
      .struct_size = args->struct_size,
      .extension_start = args->extension_start,
      .device = args->device,
      .bytes_in_use = stats->bytes_in_use,
      .peak_bytes_in_use = stats->peak_bytes_in_use,
      .peak_bytes_in_use_is_set = stats->has_peak_bytes_in_use,
      .num_allocs = stats->num_allocs,
      .num_allocs_is_set = stats->has_num_allocs,
      .largest_alloc_size = stats->largest_alloc_size,
      .largest_alloc_size_is_set = stats->has_largest_alloc_size,
      .bytes_limit = stats->bytes_limit,
      .bytes_limit_is_set = stats->has_bytes_limit,
      .largest_free_block_bytes = stats->largest_free_block_bytes,
      .largest_free_block_bytes_is_set = stats->has_largest_free_block_bytes,
  };
  memcpy(args, &answer, min_i64(args->struct_size, PJRT_Device_MemoryStats_Args_STRUCT_SIZE));
  return NULL;
}

Status *slot_device_memory_stats(PJRT_Device_MemoryStats_Args *args) {
  MemoryStatsRequest request = MEMORY_STATS_REQUEST__INIT;
  request.core_id = args->device->description->id;
  RequestEntry entry = STREAM_REQUEST__ENTRY__INIT;
  entry.request_case = STREAM_REQUEST__ENTRY__REQUEST_MEMORY_STATS;
  entry.memory_stats = &request;
  link_settle_memory(args->device->client->link);
  Arena arena = {0};
  ResponseEntry *response;
  Status *status = link_ask(args->device->client->link, &entry, &arena, NULL, &response);
  if (!status) {
    bool present = response->response_case == STREAM_RESPONSE__ENTRY__RESPONSE_MEMORY_STATS;
    status = answer_stats(present ? response->memory_stats : NULL, args);
  }
  arena_release(&arena);
  return status;
}

Status *slot_memory_id(PJRT_Memory_Id_Args *args) {
  args->id = ((Memory *)args->memory)->id;
  return NULL;
}

Status *slot_memory_kind(PJRT_Memory_Kind_Args *args) {
  return answer_text(((Memory *)args->memory)->description->kind, &args->kind, &args->kind_size);
}

Status *slot_memory_kind_id(PJRT_Memory_Kind_Id_Args *args) {
  args->kind_id = ((Memory *)args->memory)->description->kind_id;
  return NULL;
}

Status *slot_memory_debug_string(PJRT_Memory_DebugString_Args *args) {
  return answer_text(((Memory *)args->memory)->text, &args->debug_string, &args->debug_string_size);
}

Status *slot_memory_to_string(PJRT_Memory_ToString_Args *args) {
  return answer_text(((Memory *)args->memory)->text, &args->to_string, &args->to_string_size);
}

Status *slot_memory_addressable_by_devices(PJRT_Memory_AddressableByDevices_Args *args) {
  args->devices = &((Memory *)args->memory)->device;
  args->num_devices = 1;
  return NULL;
}
