// The PJRT C API: devices, their descriptions and their memories.
#pragma once

#include "driver/pjrt/abi/core.h"

typedef struct {
  PJRT_HEADER;
  size_t instance_struct_size;
  void *(*get_user_data)(PJRT_Memory *, const void *);
  void (*set_user_data)(PJRT_Memory *, const void *, void *, void (*)(void *));
} PJRT_Memory_FunctionTable;

struct PJRT_Memory {
  const PJRT_Memory_FunctionTable *vtable;
};

typedef struct {
  PJRT_HEADER;
  PJRT_DeviceDescription *device_description;
  int id;  // Out.
} PJRT_DeviceDescription_Id_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_DeviceDescription *device_description;
  int process_index;  // Out.
} PJRT_DeviceDescription_ProcessIndex_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_DeviceDescription *device_description;
  size_t num_attributes;              // Out.
  const PJRT_NamedValue *attributes;  // Out.
} PJRT_DeviceDescription_Attributes_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_DeviceDescription *device_description;
  const char *device_kind;  // Out.
  size_t device_kind_size;  // Out.
} PJRT_DeviceDescription_Kind_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_DeviceDescription *device_description;
  const char *debug_string;  // Out.
  size_t debug_string_size;  // Out.
} PJRT_DeviceDescription_DebugString_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_DeviceDescription *device_description;
  const char *to_string;  // Out.
  size_t to_string_size;  // Out.
} PJRT_DeviceDescription_ToString_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Device *device;
  PJRT_DeviceDescription *device_description;  // Out.
} PJRT_Device_GetDescription_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Device *device;
  bool is_addressable;  // Out.
} PJRT_Device_IsAddressable_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Device *device;
  int local_hardware_id;  // Out.
} PJRT_Device_LocalHardwareId_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Device *device;
  PJRT_Memory *const *memories;  // Out.
  size_t num_memories;           // Out.
} PJRT_Device_AddressableMemories_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Device *device;
  PJRT_Memory *memory;  // Out.
} PJRT_Device_DefaultMemory_Args;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the ABI fixes the order.
typedef struct {
  PJRT_HEADER;
  PJRT_Device *device;
  int64_t bytes_in_use;                  // Out.
  int64_t peak_bytes_in_use;             // Out.
  bool peak_bytes_in_use_is_set;         // Out.
  int64_t num_allocs;                    // Out.
  bool num_allocs_is_set;                // Out.
  int64_t largest_alloc_size;            // Out.
  bool largest_alloc_size_is_set;        // Out.
  int64_t bytes_limit;                   // Out.
  bool bytes_limit_is_set;               // Out.
  int64_t bytes_reserved;                // Out.
  bool bytes_reserved_is_set;            // Out.
  int64_t peak_bytes_reserved;           // Out.
  bool peak_bytes_reserved_is_set;       // Out.
  int64_t bytes_reservable_limit;        // Out.
  bool bytes_reservable_limit_is_set;    // Out.
  int64_t largest_free_block_bytes;      // Out.
  bool largest_free_block_bytes_is_set;  // Out.
  int64_t pool_bytes;                    // Out.
  bool pool_bytes_is_set;                // Out.
  int64_t peak_pool_bytes;               // Out.
  bool peak_pool_bytes_is_set;           // Out.
  int64_t peak_allocated_bytes;          // Out.
  bool peak_allocated_bytes_is_set;      // Out.
} PJRT_Device_MemoryStats_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Device *device;
} PJRT_Device_ClearMemoryStats_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Device *device;
  int32_t launch_id;
  PJRT_Error_Code error_code;
  const char *error_message;
  size_t error_message_size;
  bool poisoned;  // Out.
  const PJRT_NamedValue *payload;
  size_t num_payload;
} PJRT_Device_PoisonExecution_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Device *device;
  const PJRT_NamedValue *attributes;                     // Out.
  size_t num_attributes;                                 // Out.
  PJRT_Device_Attributes *device_attributes;             // Out.
  void (*attributes_deleter)(PJRT_Device_Attributes *);  // Out.
} PJRT_Device_GetAttributes_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Device *device;
  const char *description;
  size_t description_size;
  PJRT_AsyncTrackingEvent *event;  // Out.
} PJRT_Device_CreateAsyncTrackingEvent_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_AsyncTrackingEvent *event;
} PJRT_AsyncTrackingEvent_Destroy_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Memory *memory;
  int id;  // Out.
} PJRT_Memory_Id_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Memory *memory;
  const char *kind;  // Out.
  size_t kind_size;  // Out.
} PJRT_Memory_Kind_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Memory *memory;
  int kind_id;  // Out.
} PJRT_Memory_Kind_Id_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Memory *memory;
  const char *debug_string;  // Out.
  size_t debug_string_size;  // Out.
} PJRT_Memory_DebugString_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Memory *memory;
  const char *to_string;  // Out.
  size_t to_string_size;  // Out.
} PJRT_Memory_ToString_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Memory *memory;
  PJRT_Device *const *devices;  // Out.
  size_t num_devices;           // Out.
} PJRT_Memory_AddressableByDevices_Args;
