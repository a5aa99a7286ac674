// The PJRT C API: clients and their key-value store.
#pragma once

#include "driver/pjrt/abi/core.h"

typedef void (*PJRT_KeyValueGetCallback_ValueDeleter)(char *);

typedef struct {
  PJRT_HEADER;
  const char *key;
  size_t key_size;
  int timeout_in_ms;
  PJRT_CallbackError *callback_error;
  void *user_arg;
  char *value;                                                   // Out.
  size_t value_size;                                             // Out.
  PJRT_KeyValueGetCallback_ValueDeleter value_deleter_callback;  // Out.
} PJRT_KeyValueGetCallback_Args;

typedef PJRT_Error *(*PJRT_KeyValueGetCallback)(PJRT_KeyValueGetCallback_Args *);

typedef void (*PJRT_KeyValueTryGetCallback_ValueDeleter)(char *);

typedef struct {
  PJRT_HEADER;
  const char *key;
  size_t key_size;
  PJRT_CallbackError *callback_error;
  void *user_arg;
  char *value;                                                      // Out.
  size_t value_size;                                                // Out.
  PJRT_KeyValueTryGetCallback_ValueDeleter value_deleter_callback;  // Out.
} PJRT_KeyValueTryGetCallback_Args;

typedef PJRT_Error *(*PJRT_KeyValueTryGetCallback)(PJRT_KeyValueTryGetCallback_Args *);

typedef struct {
  PJRT_HEADER;
  const char *key;
  size_t key_size;
  const char *value;
  size_t value_size;
  PJRT_CallbackError *callback_error;
  void *user_arg;
} PJRT_KeyValuePutCallback_Args;

typedef PJRT_Error *(*PJRT_KeyValuePutCallback)(PJRT_KeyValuePutCallback_Args *);

typedef struct {
  PJRT_HEADER;
  const PJRT_NamedValue *create_options;
  size_t num_options;
  PJRT_KeyValueGetCallback kv_get_callback;
  void *kv_get_user_arg;
  PJRT_KeyValuePutCallback kv_put_callback;
  void *kv_put_user_arg;
  PJRT_Client *client;  // Out.
  PJRT_KeyValueTryGetCallback kv_try_get_callback;
  void *kv_try_get_user_arg;
} PJRT_Client_Create_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
} PJRT_Client_Destroy_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  const char *platform_name;  // Out.
  size_t platform_name_size;  // Out.
} PJRT_Client_PlatformName_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  int process_index;  // Out.
} PJRT_Client_ProcessIndex_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  const char *platform_version;  // Out.
  size_t platform_version_size;  // Out.
} PJRT_Client_PlatformVersion_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  PJRT_TopologyDescription *topology;  // Out.
} PJRT_Client_TopologyDescription_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  PJRT_Device *const *devices;  // Out.
  size_t num_devices;           // Out.
} PJRT_Client_Devices_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  PJRT_Device *const *addressable_devices;  // Out.
  size_t num_addressable_devices;           // Out.
} PJRT_Client_AddressableDevices_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  int id;
  PJRT_Device *device;  // Out.
} PJRT_Client_LookupDevice_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  int local_hardware_id;
  PJRT_Device *addressable_device;  // Out.
} PJRT_Client_LookupAddressableDevice_Args;

typedef enum PJRT_ProcessState {
  PJRT_ProcessState_kUnspecified = 0,
  PJRT_ProcessState_kUninitialized = 1,
  PJRT_ProcessState_kDisconnected = 2,
  PJRT_ProcessState_kConnected = 3,
  PJRT_ProcessState_kError = 4,
} PJRT_ProcessState;

typedef struct {
  size_t struct_size;
  int task_id;
  uint64_t incarnation_id;
  PJRT_ProcessState state;
  int error_code;
  const char *error_message;
  size_t error_message_size;
} PJRT_ProcessInfo;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  PJRT_ProcessInfo *process_infos;
  size_t num_process_infos;
} PJRT_Client_UpdateGlobalProcessInfo_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  PJRT_Memory *const *addressable_memories;  // Out.
  size_t num_addressable_memories;           // Out.
} PJRT_Client_AddressableMemories_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  int num_replicas;
  int num_partitions;
  size_t default_assignment_size;
  int *default_assignment;
} PJRT_Client_DefaultDeviceAssignment_Args;
