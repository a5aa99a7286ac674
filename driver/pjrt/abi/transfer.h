// The PJRT C API: the calls that create buffers and fill them from the host.
#pragma once

#include "driver/pjrt/abi/buffer.h"

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  void *data;
  size_t size;
} PJRT_Client_DmaMap_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  void *data;
} PJRT_Client_DmaUnmap_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_AsyncHostToDeviceTransferManager *transfer_manager;
} PJRT_AsyncHostToDeviceTransferManager_Destroy_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_AsyncHostToDeviceTransferManager *transfer_manager;
  int buffer_index;
  const void *data;
  int64_t offset;
  int64_t transfer_size;
  bool is_last_transfer;
  PJRT_Event *done_with_h2d_transfer;  // Out.
} PJRT_AsyncHostToDeviceTransferManager_TransferData_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_AsyncHostToDeviceTransferManager *transfer_manager;
  int buffer_index;
  PJRT_Buffer *buffer_out;  // Out.
} PJRT_AsyncHostToDeviceTransferManager_RetrieveBuffer_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_AsyncHostToDeviceTransferManager *transfer_manager;
  PJRT_Device *device_out;  // Out.
} PJRT_AsyncHostToDeviceTransferManager_Device_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_AsyncHostToDeviceTransferManager *transfer_manager;
  size_t buffer_count;  // Out.
} PJRT_AsyncHostToDeviceTransferManager_BufferCount_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_AsyncHostToDeviceTransferManager *transfer_manager;
  int buffer_index;
  size_t buffer_size;  // Out.
} PJRT_AsyncHostToDeviceTransferManager_BufferSize_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_AsyncHostToDeviceTransferManager *transfer_manager;
  int buffer_index;
  PJRT_Error_Code error_code;
  const char *error_message;
  size_t error_message_size;
} PJRT_AsyncHostToDeviceTransferManager_SetBufferError_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_AsyncHostToDeviceTransferManager *transfer_manager;
  const PJRT_NamedValue *transfer_metadata;
  size_t num_metadata;
} PJRT_AsyncHostToDeviceTransferManager_AddMetadata_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_AsyncHostToDeviceTransferManager *transfer_manager;
  int buffer_index;
  const void *data;
  const int64_t *shape_dims;
  size_t shape_num_dims;
  PJRT_Buffer_Type shape_element_type;
  PJRT_Buffer_MemoryLayout *shape_layout;
  PJRT_Event *done_with_h2d_transfer;  // Out.
} PJRT_AsyncHostToDeviceTransferManager_TransferLiteral_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  const int64_t *shape_dims;
  size_t shape_num_dims;
  PJRT_Buffer_Type shape_element_type;
  PJRT_Buffer_MemoryLayout *shape_layout;
  PJRT_Device *device;
  PJRT_Memory *memory;
  PJRT_Buffer *buffer;  // Out.
} PJRT_Client_CreateUninitializedBuffer_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  PJRT_Error_Code error_code;
  const char *error_message;
  size_t error_message_size;
  const int64_t *shape_dims;
  size_t shape_num_dims;
  PJRT_Buffer_Type shape_element_type;
  PJRT_Buffer_MemoryLayout *shape_layout;
  PJRT_Memory *memory;
  PJRT_Buffer *buffer;  // Out.
  const PJRT_NamedValue *payload;
  size_t num_payload;
} PJRT_Client_CreateErrorBuffer_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  PJRT_Memory *memory;
  const int64_t *shape_dims;
  size_t shape_num_dims;
  PJRT_Buffer_Type shape_element_type;
  PJRT_Buffer_MemoryLayout *shape_layout;
  PJRT_Buffer *alias_buffer;                                 // Out.
  PJRT_FulfillAliasBufferCallback *fulfill_alias_buffer_cb;  // Out.
} PJRT_Client_CreateAliasBuffer_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  PJRT_Buffer *buffer;
  PJRT_Error_Code status_code;
  const char *error_message;
  size_t error_message_size;
  PJRT_FulfillAliasBufferCallback *fulfill_alias_buffer_cb;
} PJRT_Client_FulfillAliasBuffer_Args;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the ABI fixes the order.
typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  const void *data;
  PJRT_Buffer_Type type;
  const int64_t *dims;
  size_t num_dims;
  const int64_t *byte_strides;
  size_t num_byte_strides;
  PJRT_HostBufferSemantics host_buffer_semantics;
  PJRT_Device *device;
  PJRT_Memory *memory;
  PJRT_Buffer_MemoryLayout *device_layout;
  PJRT_Event *done_with_host_buffer;  // Out.
  PJRT_Buffer *buffer;                // Out.
} PJRT_Client_BufferFromHostBuffer_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  void *device_buffer_ptr;
  const int64_t *dims;
  size_t num_dims;
  PJRT_Buffer_Type element_type;
  PJRT_Buffer_MemoryLayout *layout;
  PJRT_Device *device;
  void (*on_delete_callback)(void *, void *);
  void *on_delete_callback_arg;
  intptr_t stream;
  PJRT_Buffer *buffer;  // Out.
  PJRT_Memory *memory;
} PJRT_Client_CreateViewOfDeviceBuffer_Args;

typedef struct {
  PJRT_HEADER;
  const int64_t *dims;
  size_t num_dims;
  PJRT_Buffer_Type element_type;
} PJRT_ShapeSpec;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  PJRT_ShapeSpec *shape_specs;
  size_t num_shape_specs;
  PJRT_Buffer_MemoryLayout **device_layouts;
  size_t num_device_layouts;
  PJRT_Memory *memory;
  PJRT_AsyncHostToDeviceTransferManager *transfer_manager;  // Out.
} PJRT_Client_CreateBuffersForAsyncHostToDevice_Args;
