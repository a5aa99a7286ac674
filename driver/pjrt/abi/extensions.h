// The PJRT C API: the Layouts, Shardings and MemoryDescriptions extensions.
#pragma once

#include "driver/pjrt/abi/buffer.h"

typedef struct {
  PJRT_HEADER;
  PJRT_Layouts_MemoryLayout *layout;
} PJRT_Layouts_MemoryLayout_Destroy_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Layouts_MemoryLayout *layout;
  const char *serialized_bytes;                                        // Out.
  size_t serialized_bytes_size;                                        // Out.
  PJRT_Layouts_SerializedLayout *serialized_layout;                    // Out.
  void (*serialized_layout_deleter)(PJRT_Layouts_SerializedLayout *);  // Out.
} PJRT_Layouts_MemoryLayout_Serialize_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Buffer *buffer;
  PJRT_Layouts_MemoryLayout *layout;  // Out.
} PJRT_Layouts_PJRT_Buffer_MemoryLayout_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  PJRT_Buffer_Type type;
  const int64_t *dims;
  size_t num_dims;
  PJRT_Layouts_MemoryLayout *layout;  // Out.
} PJRT_Layouts_PJRT_Client_GetDefaultLayout_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_TopologyDescription *topology_description;
  PJRT_Buffer_Type type;
  const int64_t *dims;
  size_t num_dims;
  PJRT_Layouts_MemoryLayout *layout;  // Out.
} PJRT_Layouts_PJRT_Topology_GetDefaultLayout_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Executable *executable;
  size_t num_outputs;                   // Out.
  PJRT_Layouts_MemoryLayout **layouts;  // Out.
} PJRT_Layouts_PJRT_Executable_GetOutputLayouts_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Executable *executable;
  size_t num_parameters;                // Out.
  PJRT_Layouts_MemoryLayout **layouts;  // Out.
} PJRT_Layouts_PJRT_Executable_GetParameterLayouts_Args;

typedef struct {
  PJRT_Extension_Base base;
  PJRT_Error *(*PJRT_Layouts_MemoryLayout_Destroy)(PJRT_Layouts_MemoryLayout_Destroy_Args *);
  PJRT_Error *(*PJRT_Layouts_MemoryLayout_Serialize)(PJRT_Layouts_MemoryLayout_Serialize_Args *);
  PJRT_Error *(*PJRT_Layouts_PJRT_Client_GetDefaultLayout)(
      PJRT_Layouts_PJRT_Client_GetDefaultLayout_Args *);
  PJRT_Error *(*PJRT_Layouts_PJRT_Buffer_MemoryLayout)(
      PJRT_Layouts_PJRT_Buffer_MemoryLayout_Args *);
  PJRT_Error *(*PJRT_Layouts_PJRT_Topology_GetDefaultLayout)(
      PJRT_Layouts_PJRT_Topology_GetDefaultLayout_Args *);
  PJRT_Error *(*PJRT_Layouts_PJRT_Executable_GetOutputLayouts)(
      PJRT_Layouts_PJRT_Executable_GetOutputLayouts_Args *);
  PJRT_Error *(*PJRT_Layouts_PJRT_Executable_GetParameterLayouts)(
      PJRT_Layouts_PJRT_Executable_GetParameterLayouts_Args *);
} PJRT_Layouts_Extension;

typedef struct {
  PJRT_HEADER;
  PJRT_Executable *executable;
  size_t num_parameters;         // Out.
  const char *const *shardings;  // Out.
  const size_t *sharding_sizes;  // Out.
} PJRT_Shardings_PJRT_Executable_ParameterShardings_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Executable *executable;
  size_t num_outputs;            // Out.
  const char *const *shardings;  // Out.
  const size_t *sharding_sizes;  // Out.
} PJRT_Shardings_PJRT_Executable_OutputShardings_Args;

typedef struct {
  PJRT_Extension_Base base;
  PJRT_Error *(*PJRT_Shardings_PJRT_Executable_ParameterShardings)(
      PJRT_Shardings_PJRT_Executable_ParameterShardings_Args *);
  PJRT_Error *(*PJRT_Shardings_PJRT_Executable_OutputShardings)(
      PJRT_Shardings_PJRT_Executable_OutputShardings_Args *);
} PJRT_Shardings_Extension;

typedef struct {
  PJRT_HEADER;
  PJRT_DeviceDescription *device_description;
  const PJRT_MemoryDescription *const *memory_descriptions;  // Out.
  size_t num_memory_descriptions;                            // Out.
  size_t default_memory_index;                               // Out.
} PJRT_DeviceDescription_MemoryDescriptions_Args;

typedef struct {
  PJRT_HEADER;
  const PJRT_MemoryDescription *memory_description;
  const char *kind;  // Out.
  size_t kind_size;  // Out.
  int kind_id;       // Out.
} PJRT_MemoryDescription_Kind_Args;

typedef struct {
  PJRT_Extension_Base base;
  PJRT_Error *(*PJRT_DeviceDescription_MemoryDescriptions)(
      PJRT_DeviceDescription_MemoryDescriptions_Args *);
  PJRT_Error *(*PJRT_MemoryDescription_Kind)(PJRT_MemoryDescription_Kind_Args *);
} PJRT_MemoryDescriptions_Extension;
