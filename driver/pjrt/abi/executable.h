// The PJRT C API: compiling, loading and describing executables.
#pragma once

#include "driver/pjrt/abi/buffer.h"

typedef struct {
  PJRT_HEADER;
  char *code;  // In and out.
  size_t code_size;
  const char *format;
  size_t format_size;
} PJRT_Program;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  const PJRT_Program *program;
  const char *compile_options;
  size_t compile_options_size;
  PJRT_LoadedExecutable *executable;  // Out.
} PJRT_Client_Compile_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  PJRT_Executable *executable;
  const char *compile_options;
  size_t compile_options_size;
  PJRT_LoadedExecutable *loaded_executable;  // Out.
} PJRT_Client_Load_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Executable *executable;
} PJRT_Executable_Destroy_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_LoadedExecutable *executable;
} PJRT_LoadedExecutable_Destroy_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_LoadedExecutable *loaded_executable;
  PJRT_Executable *executable;  // Out.
} PJRT_LoadedExecutable_GetExecutable_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_LoadedExecutable *executable;
  const char *serialized_bytes;                                                     // Out.
  size_t serialized_bytes_size;                                                     // Out.
  PJRT_DeviceAssignmentSerialized *serialized_device_assignment;                    // Out.
  void (*serialized_device_assignment_deleter)(PJRT_DeviceAssignmentSerialized *);  // Out.
} PJRT_LoadedExecutable_GetDeviceAssignment_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Executable *executable;
  const char *executable_name;  // Out.
  size_t executable_name_size;  // Out.
} PJRT_Executable_Name_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Executable *executable;
  size_t num_replicas;  // Out.
} PJRT_Executable_NumReplicas_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Executable *executable;
  size_t num_partitions;  // Out.
} PJRT_Executable_NumPartitions_Args;

typedef struct {
  int replica;
  int partition;
} PJRT_LogicalDeviceIds;

typedef struct {
  PJRT_HEADER;
  PJRT_LoadedExecutable *executable;
  PJRT_Device *const *addressable_devices;  // Out.
  size_t num_addressable_devices;           // Out.
} PJRT_LoadedExecutable_AddressableDevices_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_LoadedExecutable *executable;
  PJRT_LogicalDeviceIds *addressable_device_logical_ids;  // Out.
  size_t num_addressable_device_logical_ids;              // Out.
} PJRT_LoadedExecutable_AddressableDeviceLogicalIds_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Executable *executable;
  PJRT_Program *program;  // Out.
} PJRT_Executable_OptimizedProgram_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_LoadedExecutable *executable;
} PJRT_LoadedExecutable_Delete_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_LoadedExecutable *executable;
  bool is_deleted;  // Out.
} PJRT_LoadedExecutable_IsDeleted_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Executable *executable;
  size_t num_outputs;  // Out.
} PJRT_Executable_NumOutputs_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Executable *executable;
  int64_t size_in_bytes;  // Out.
} PJRT_Executable_SizeOfGeneratedCodeInBytes_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Executable *executable;
  const char *executable_fingerprint;  // Out.
  size_t executable_fingerprint_size;  // Out.
} PJRT_Executable_Fingerprint_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Executable *executable;
  size_t num_properties;              // Out.
  const PJRT_NamedValue *properties;  // Out.
} PJRT_Executable_GetCostAnalysis_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Executable *executable;
  int64_t generated_code_size_in_bytes;       // Out.
  int64_t argument_size_in_bytes;             // Out.
  int64_t output_size_in_bytes;               // Out.
  int64_t alias_size_in_bytes;                // Out.
  int64_t temp_size_in_bytes;                 // Out.
  int64_t host_generated_code_size_in_bytes;  // Out.
  int64_t host_argument_size_in_bytes;        // Out.
  int64_t host_output_size_in_bytes;          // Out.
  int64_t host_alias_size_in_bytes;           // Out.
  int64_t host_temp_size_in_bytes;            // Out.
  int64_t peak_memory_in_bytes;               // Out.
  int64_t total_size_in_bytes;                // Out.
  int64_t total_allocation_bytes;             // Out.
  int64_t indefinite_allocations;             // Out.
  int64_t peak_unpadded_heap_bytes;           // Out.
} PJRT_Executable_GetCompiledMemoryStats_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Executable *executable;
  PJRT_Buffer_Type *output_types;  // Out.
  size_t num_output_types;         // Out.
} PJRT_Executable_OutputElementTypes_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Executable *executable;
  size_t num_outputs;       // Out.
  const int64_t *dims;      // Out.
  const size_t *dim_sizes;  // Out.
} PJRT_Executable_OutputDimensions_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Executable *executable;
  size_t num_parameters;            // Out.
  const char *const *memory_kinds;  // Out.
  const size_t *memory_kind_sizes;  // Out.
} PJRT_Executable_ParameterMemoryKinds_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Executable *executable;
  size_t num_outputs;               // Out.
  const char *const *memory_kinds;  // Out.
  const size_t *memory_kind_sizes;  // Out.
} PJRT_Executable_OutputMemoryKinds_Args;

typedef struct {
  PJRT_HEADER;
  const PJRT_Executable *executable;
  const char *serialized_bytes;                                        // Out.
  size_t serialized_bytes_size;                                        // Out.
  PJRT_SerializedExecutable *serialized_executable;                    // Out.
  void (*serialized_executable_deleter)(PJRT_SerializedExecutable *);  // Out.
} PJRT_Executable_Serialize_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_Executable *executable;
  const char *serialized_bytes;                                                 // Out.
  size_t serialized_bytes_size;                                                 // Out.
  PJRT_SerializedCompileOptions *serialized_compile_options;                    // Out.
  void (*serialized_compile_options_deleter)(PJRT_SerializedCompileOptions *);  // Out.
} PJRT_Executable_GetCompileOptions_Args;

typedef struct {
  size_t struct_size;
  const int32_t *computation_origin;
  size_t computation_origin_size;
  PJRT_MultiSlice_Config *multi_slice_config;
} PJRT_LoadOptions;

typedef struct {
  PJRT_HEADER;
  PJRT_Client *client;
  const char *serialized_executable;
  size_t serialized_executable_size;
  PJRT_LoadedExecutable *loaded_executable;  // Out.
  const char *overridden_serialized_compile_options;
  size_t overridden_serialized_compile_options_size;
  PJRT_LoadOptions *load_options;
} PJRT_Executable_DeserializeAndLoad_Args;

typedef struct {
  PJRT_HEADER;
  PJRT_LoadedExecutable *executable;
  const char *executable_fingerprint;  // Out.
  size_t executable_fingerprint_size;  // Out.
} PJRT_LoadedExecutable_Fingerprint_Args;

typedef struct {
  PJRT_HEADER;
  const PJRT_TopologyDescription *topology;
  const PJRT_Program *program;
  const char *compile_options;
  size_t compile_options_size;
  PJRT_Client *client;
  PJRT_Executable *executable;  // Out.
} PJRT_Compile_Args;
