// A client with its devices and memories. Any thread may use them.
#pragma once

#include <pthread.h>

#include "base/map.h"
#include "driver/pjrt/abi/device.h"
#include "driver/pjrt/plugin/link.h"
#include "driver/pjrt/plugin/topology.h"

typedef struct Memory {
  PJRT_Memory base;
  PJRT_Device *device;
  const PJRT_MemoryDescription *description;
  int id;
  const char *text;
  pthread_mutex_t mutex;  // Guards `host_data`.
  Map host_data;          // What the host keeps here, by key.
} Memory;

struct PJRT_Device {
  PJRT_Client *client;
  PJRT_DeviceDescription *description;
  int local_hardware_id;   // Its place among the addressable devices, or -1.
  PJRT_Memory **memories;  // By kind id. None if it is not addressable.
  size_t memory_count;
};

// Buffers and executables hold references, so that a host may destroy them after their client.
struct PJRT_Client {
  atomic_int references;
  Arena arena;  // Holds the devices and memories.
  Link *link;
  PJRT_TopologyDescription *topology;
  PJRT_Device **devices;  // As in the topology.
  PJRT_Device **addressable_devices;
  size_t addressable_device_count;
  PJRT_Memory **memories;
  size_t memory_count;
};

PJRT_Client *pjrt_client_retain(PJRT_Client *client);
void pjrt_client_release(PJRT_Client *client);

MUST_USE Status *pjrt_client_find_device(const PJRT_Client *client, int64_t id,
                                         PJRT_Device **device);

// Where a host asks for a buffer: in `memory`, or if that is NULL in the default one of `device`.
MUST_USE Status *pjrt_client_find_memory(const PJRT_Client *client, const PJRT_Device *device,
                                         PJRT_Memory *memory, Memory **found);

// Refuses more replicas and partitions than there are devices.
MUST_USE Status *check_device_count(int64_t replicas, int64_t partitions, size_t device_count);

// Adds a device and its memories to a client that is being made. Runs below arena_guard().
PJRT_Device *pjrt_device_create(PJRT_Client *client, PJRT_DeviceDescription *description);
