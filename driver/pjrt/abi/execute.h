// The PJRT C API: launches and their host callbacks.
#pragma once

#include "driver/pjrt/abi/buffer.h"

typedef struct {
  PJRT_HEADER;
  PJRT_ExecuteContext *context;  // Out.
} PJRT_ExecuteContext_Create_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_ExecuteContext *context;
} PJRT_ExecuteContext_Destroy_Args;

typedef struct {
  void *data;
  size_t size;
  void (*deleter)(void *, void *);
  void *deleter_arg;
} PJRT_Chunk;

typedef PJRT_Error *(*PJRT_SendCallback)(PJRT_Chunk *, PJRT_CallbackError *, size_t, bool, void *);

typedef void (*PJRT_RecvCallback)(PJRT_CopyToDeviceStream *, void *);

typedef struct {
  int64_t channel_id;
  void *user_arg;
  PJRT_SendCallback send_callback;
} PJRT_SendCallbackInfo;

typedef struct {
  int64_t channel_id;
  void *user_arg;
  PJRT_RecvCallback recv_callback;
} PJRT_RecvCallbackInfo;

typedef void (*PJRT_HloOutputCallback)(int64_t, int64_t, const void *, const int64_t *, size_t,
                                       PJRT_Buffer_Type, int64_t, void *);

typedef struct {
  void *user_arg;
  PJRT_HloOutputCallback callback;
  int64_t callback_id;
  size_t num_operands;
} PJRT_HloOutputCallbackInfo;

typedef struct {
  PJRT_HEADER;
  PJRT_SendCallbackInfo **send_callbacks;
  PJRT_RecvCallbackInfo **recv_callbacks;
  size_t num_send_ops;
  size_t num_recv_ops;
  int launch_id;
  const int64_t *non_donatable_input_indices;
  size_t num_non_donatable_input_indices;
  PJRT_ExecuteContext *context;
  const char *call_location;
  size_t num_tasks;
  int *task_ids;
  int64_t *incarnation_ids;
  PJRT_MultiSlice_Config *multi_slice_config;
  bool use_major_to_minor_data_layout_for_callbacks;
  PJRT_HloOutputCallbackInfo *hlo_output_callbacks;
  size_t num_hlo_output_callbacks;
} PJRT_ExecuteOptions;

typedef struct {
  PJRT_HEADER;
  PJRT_LoadedExecutable *executable;
  PJRT_ExecuteOptions *options;
  PJRT_Buffer *const *const *argument_lists;
  size_t num_devices;
  size_t num_args;
  PJRT_Buffer **const *output_lists;    // In and out.
  PJRT_Event **device_complete_events;  // In and out.
  PJRT_Device *execute_device;
} PJRT_LoadedExecutable_Execute_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_CopyToDeviceStream *stream;
} PJRT_CopyToDeviceStream_Destroy_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_CopyToDeviceStream *stream;
  PJRT_Chunk *chunk;
  PJRT_Event *transfer_complete;  // Out.
} PJRT_CopyToDeviceStream_AddChunk_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_CopyToDeviceStream *stream;
  int64_t total_bytes;  // Out.
} PJRT_CopyToDeviceStream_TotalBytes_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_CopyToDeviceStream *stream;
  int64_t granule_size_in_bytes;  // Out.
} PJRT_CopyToDeviceStream_GranuleSize_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_CopyToDeviceStream *stream;
  int64_t current_bytes;  // Out.
} PJRT_CopyToDeviceStream_CurrentBytes_Args;
