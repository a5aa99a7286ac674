// The PJRT C API: topology descriptions.
#pragma once

#include "driver/pjrt/abi/buffer.h"

typedef struct {
  PJRT_HEADER;
  const char *topology_name;
  size_t topology_name_size;
  const PJRT_NamedValue *create_options;
  size_t num_options;
  PJRT_TopologyDescription *topology;  // Out.
} PJRT_TopologyDescription_Create_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_TopologyDescription *topology;
} PJRT_TopologyDescription_Destroy_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_TopologyDescription *topology;
  const char *platform_version;  // Out.
  size_t platform_version_size;  // Out.
} PJRT_TopologyDescription_PlatformVersion_Args;

typedef struct {
  PJRT_HEADER;
  const PJRT_TopologyDescription *topology;
  const char *platform_name;  // Out.
  size_t platform_name_size;  // Out.
} PJRT_TopologyDescription_PlatformName_Args;

typedef struct {
  PJRT_HEADER;
  const PJRT_TopologyDescription *topology;
  PJRT_DeviceDescription *const *descriptions;  // Out.
  size_t num_descriptions;                      // Out.
} PJRT_TopologyDescription_GetDeviceDescriptions_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_TopologyDescription *topology;
  const char *serialized_bytes;                                    // Out.
  size_t serialized_bytes_size;                                    // Out.
  PJRT_SerializedTopology *serialized_topology;                    // Out.
  void (*serialized_topology_deleter)(PJRT_SerializedTopology *);  // Out.
} PJRT_TopologyDescription_Serialize_Args;

typedef struct {
  PJRT_HEADER;
  const char *serialized_topology;
  size_t serialized_topology_size;
  PJRT_TopologyDescription *topology;  // Out.
} PJRT_TopologyDescription_Deserialize_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_TopologyDescription *topology;
  const PJRT_NamedValue *attributes;  // Out.
  size_t num_attributes;              // Out.
} PJRT_TopologyDescription_Attributes_Args;

typedef struct {
  PJRT_HEADER;
  const PJRT_TopologyDescription *topology;
  uint64_t fingerprint;  // Out.
} PJRT_TopologyDescription_Fingerprint_Args;

typedef struct {
  PJRT_HEADER;
  const PJRT_TopologyDescription *topology;
  int memory_space_kind_id;
  const int64_t *dims;
  size_t num_dims;
  PJRT_Buffer_Type element_type;
  const PJRT_Buffer_MemoryLayout *layout;
  const char *serialized_shape;                    // Out.
  size_t serialized_shape_size;                    // Out.
  void (*serialized_shape_deleter)(const char *);  // Out.
} PJRT_TopologyDescription_MakeCanonicalShapeForMemorySpace_Args;

typedef struct {
  PJRT_HEADER;
  const PJRT_TopologyDescription *topology;
  const int *memory_space_kind_ids;  // Out.
  size_t num_memory_space_kind_ids;  // Out.
} PJRT_TopologyDescription_GetMemorySpaceKindIds_Args;
