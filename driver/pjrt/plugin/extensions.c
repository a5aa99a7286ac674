// The Layouts, Shardings and MemoryDescriptions extensions.
#include <stdlib.h>
#include <string.h>

#include "driver/pjrt/plugin/buffer.h"
#include "driver/pjrt/plugin/error.h"
#include "driver/pjrt/plugin/executable.h"
#include "driver/pjrt/plugin/slots.h"
#include "driver/pjrt/plugin/values.h"

// A layout that the host destroys. Those of an executable live as long as it does.
typedef struct OwnedLayout {
  PJRT_Layouts_MemoryLayout layout;
  char text[LAYOUT_TEXT_SIZE];
} OwnedLayout;

static Status *create_layout(ArrayType type, PJRT_Layouts_MemoryLayout **layout) {
  OwnedLayout *owned = malloc(sizeof *owned);
  if (!owned) return status_out_of_memory();
  owned->layout.text = array_type_format_layout(type, owned->text);
  *layout = &owned->layout;
  return NULL;
}

static PJRT_Error *destroy_layout(PJRT_Layouts_MemoryLayout_Destroy_Args *args) {
  free(args->layout);
  return NULL;
}

static void free_serialized(PJRT_Layouts_SerializedLayout *serialized) {
  free(serialized);
}

static PJRT_Error *serialize_layout(PJRT_Layouts_MemoryLayout_Serialize_Args *args) {
  Bytes text = bytes_from_host(args->layout->text, strlen(args->layout->text));
  Status *status = answer_copy(text, &args->serialized_bytes, &args->serialized_bytes_size);
  args->serialized_layout = status ? NULL : (PJRT_Layouts_SerializedLayout *)args->serialized_bytes;
  args->serialized_layout_deleter = free_serialized;
  return error_from_status(status);
}

static Status *create_default_layout(PJRT_Buffer_Type element_type, const int64_t *dims,
                                     size_t rank, PJRT_Layouts_MemoryLayout **layout) {
  ArrayType type;
  TRY(array_type_from_host(element_type, dims, rank, NULL, &type));
  return create_layout(type, layout);
}

static PJRT_Error *client_layout(PJRT_Layouts_PJRT_Client_GetDefaultLayout_Args *args) {
  return error_from_status(
      create_default_layout(args->type, args->dims, args->num_dims, &args->layout));
}

static PJRT_Error *topology_layout(PJRT_Layouts_PJRT_Topology_GetDefaultLayout_Args *args) {
  return error_from_status(
      create_default_layout(args->type, args->dims, args->num_dims, &args->layout));
}

static PJRT_Error *buffer_layout(PJRT_Layouts_PJRT_Buffer_MemoryLayout_Args *args) {
  return error_from_status(create_layout(args->buffer->type, &args->layout));
}

static PJRT_Error *output_layouts(PJRT_Layouts_PJRT_Executable_GetOutputLayouts_Args *args) {
  args->num_outputs = args->executable->outputs.count;
  args->layouts = args->executable->outputs.layouts;
  return NULL;
}

static PJRT_Error *parameter_layouts(PJRT_Layouts_PJRT_Executable_GetParameterLayouts_Args *args) {
  args->num_parameters = args->executable->parameters.count;
  args->layouts = args->executable->parameters.layouts;
  return NULL;
}

// A program of one partition has none.
static PJRT_Error *answer_shardings(const PJRT_Executable *executable, const Arrays *arrays,
                                    size_t *count, const char *const **shardings,
                                    const size_t **sizes) {
  *count = arrays->shardings ? arrays->count : 0;
  *shardings = arrays->shardings;
  *sizes = arrays->sharding_sizes;
  if (executable->partition_count == 1 || *count == arrays->count) return NULL;
  return error_from_status(status_new(STATUS_UNIMPLEMENTED, "the shardings of %s are not known",
                                      executable->info->name));
}

static PJRT_Error *parameter_shardings(
    PJRT_Shardings_PJRT_Executable_ParameterShardings_Args *args) {
  return answer_shardings(args->executable, &args->executable->parameters, &args->num_parameters,
                          &args->shardings, &args->sharding_sizes);
}

static PJRT_Error *output_shardings(PJRT_Shardings_PJRT_Executable_OutputShardings_Args *args) {
  return answer_shardings(args->executable, &args->executable->outputs, &args->num_outputs,
                          &args->shardings, &args->sharding_sizes);
}

static PJRT_Error *memory_descriptions(PJRT_DeviceDescription_MemoryDescriptions_Args *args) {
  args->memory_descriptions = args->device_description->topology->memories;
  args->num_memory_descriptions = args->device_description->topology->memory_count;
  args->default_memory_index = 0;
  return NULL;
}

static PJRT_Error *memory_description_kind(PJRT_MemoryDescription_Kind_Args *args) {
  args->kind_id = args->memory_description->kind_id;
  return error_from_status(
      answer_text(args->memory_description->kind, &args->kind, &args->kind_size));
}

static PJRT_MemoryDescriptions_Extension memories = {
    .base = {sizeof memories, PJRT_Extension_Type_MemoryDescriptions, NULL},
    .PJRT_DeviceDescription_MemoryDescriptions = memory_descriptions,
    .PJRT_MemoryDescription_Kind = memory_description_kind,
};

static PJRT_Shardings_Extension shardings = {
    .base = {sizeof shardings, PJRT_Extension_Type_Shardings, &memories.base},
    .PJRT_Shardings_PJRT_Executable_ParameterShardings = parameter_shardings,
    .PJRT_Shardings_PJRT_Executable_OutputShardings = output_shardings,
};

static PJRT_Layouts_Extension layouts = {
    .base = {sizeof layouts, PJRT_Extension_Type_Layouts, &shardings.base},
    .PJRT_Layouts_MemoryLayout_Destroy = destroy_layout,
    .PJRT_Layouts_MemoryLayout_Serialize = serialize_layout,
    .PJRT_Layouts_PJRT_Client_GetDefaultLayout = client_layout,
    .PJRT_Layouts_PJRT_Buffer_MemoryLayout = buffer_layout,
    .PJRT_Layouts_PJRT_Topology_GetDefaultLayout = topology_layout,
    .PJRT_Layouts_PJRT_Executable_GetOutputLayouts = output_layouts,
    .PJRT_Layouts_PJRT_Executable_GetParameterLayouts = parameter_layouts,
};

PJRT_Extension_Base *plugin_extensions(void) {
  return &layouts.base;
}
