// The life of a buffer, and the slots that describe one.
#include "driver/pjrt/plugin/buffer.h"

#include <stdlib.h>

#include "driver/pjrt/buffer_type.h"
#include "driver/pjrt/plugin/slots.h"

// A buffer's state is a count of holds and this flag.
enum { DELETED = 1, HOLD = 2 };

// Buffers of one type that were made together. Their dimensions and layout follow them.
typedef struct Batch {
  atomic_size_t survivors;
  PJRT_Buffer buffers[];
} Batch;

PJRT_Buffer *pjrt_buffer_create_shards(PJRT_Device *const *devices, size_t count, int kind_id,
                                       ArrayType type, PJRT_Event *ready) {
  int rank = type.shape.rank;
  Batch *batch = malloc(sizeof *batch + count * sizeof(PJRT_Buffer) + 2 * rank * sizeof(int64_t));
  if (!batch) return NULL;
  atomic_init(&batch->survivors, count);
  int64_t *lists = (int64_t *)(batch->buffers + count);
  for (int i = 0; i < rank; i++) {
    lists[i] = type.shape.dims[i];
    lists[rank + i] = type.minor_to_major[i];
  }
  for (size_t i = 0; i < count; i++) {
    batch->buffers[i] = (PJRT_Buffer){
        .client = pjrt_client_retain(devices[i]->client),
        .memory = (Memory *)devices[i]->memories[kind_id],
        .type = {{type.shape.type, rank, lists}, lists + rank},
        .ready = pjrt_event_retain(ready),
        .batch = batch,
    };
  }
  return batch->buffers;
}

PJRT_Buffer *pjrt_buffer_create(Memory *memory, ArrayType type, PJRT_Event *ready) {
  PJRT_Buffer *buffer = pjrt_buffer_create_shards(&memory->device, 1, 0, type, ready);
  if (buffer) buffer->memory = memory;
  return buffer;
}

static void free_contents(PJRT_Buffer *buffer) {
  if (buffer->handle) {
    link_free_handle(buffer->client->link, buffer->handle, shape_bytes(buffer->type.shape));
  }
  Mirror *mirror = buffer->mirror;
  if (mirror && mirror->release) mirror->release(mirror->data, mirror->argument);
  free(mirror);
}

static Status *deleted_failure(void) {
  return status_new(STATUS_INVALID_ARGUMENT, "Buffer has been deleted or donated.");
}

Status *pjrt_buffer_hold(PJRT_Buffer *buffer) {
  unsigned state = buffer->state;
  while (!(state & DELETED)) {
    if (atomic_compare_exchange_weak(&buffer->state, &state, state + HOLD)) return NULL;
  }
  return deleted_failure();
}

void pjrt_buffer_unhold(PJRT_Buffer *buffer) {
  if (atomic_fetch_sub(&buffer->state, HOLD) == (HOLD | DELETED)) free_contents(buffer);
}

bool pjrt_buffer_is_shared(PJRT_Buffer *buffer) {
  return buffer->state >= 2 * HOLD;
}

bool pjrt_buffer_donate(PJRT_Buffer *buffer) {
  if (atomic_fetch_or(&buffer->state, DELETED) != HOLD) return false;
  buffer->handle = 0;
  return true;
}

static void buffer_delete(PJRT_Buffer *buffer) {
  if (atomic_fetch_or(&buffer->state, DELETED) == 0) free_contents(buffer);
}

void pjrt_buffer_destroy(PJRT_Buffer *buffer) {
  if (!buffer) return;
  buffer_delete(buffer);
  // Without the buffer, the host could never drop these.
  for (int i = buffer->external_references; i > 0; i--) {
    pjrt_buffer_unhold(buffer);
  }
  pjrt_event_release(buffer->ready);
  pjrt_client_release(buffer->client);
  Batch *batch = buffer->batch;
  if (atomic_fetch_sub(&batch->survivors, 1) == 1) free(batch);
}

Status *slot_buffer_destroy(PJRT_Buffer_Destroy_Args *args) {
  pjrt_buffer_destroy(args->buffer);
  return NULL;
}

Status *slot_buffer_delete(PJRT_Buffer_Delete_Args *args) {
  buffer_delete(args->buffer);
  return NULL;
}

Status *slot_buffer_is_deleted(PJRT_Buffer_IsDeleted_Args *args) {
  args->is_deleted = args->buffer->state & DELETED;
  return NULL;
}

Status *slot_buffer_element_type(PJRT_Buffer_ElementType_Args *args) {
  args->type = type_to_pjrt(args->buffer->type.shape.type);
  return NULL;
}

Status *slot_buffer_dimensions(PJRT_Buffer_Dimensions_Args *args) {
  args->dims = args->buffer->type.shape.dims;
  args->num_dims = args->buffer->type.shape.rank;
  return NULL;
}

Status *slot_buffer_unpadded_dimensions(PJRT_Buffer_UnpaddedDimensions_Args *args) {
  args->unpadded_dims = args->buffer->type.shape.dims;
  args->num_dims = args->buffer->type.shape.rank;
  return NULL;
}

Status *slot_buffer_dynamic_dimension_indices(PJRT_Buffer_DynamicDimensionIndices_Args *args) {
  args->dynamic_dim_indices = NULL;
  args->num_dynamic_dims = 0;
  return NULL;
}

Status *slot_buffer_get_memory_layout(PJRT_Buffer_GetMemoryLayout_Args *args) {
  args->layout = (PJRT_Buffer_MemoryLayout){
      .struct_size = PJRT_SIZE_THROUGH(PJRT_Buffer_MemoryLayout, type),
      .tiled.struct_size = sizeof args->layout.tiled,
      .tiled.minor_to_major = args->buffer->type.minor_to_major,
      .tiled.minor_to_major_size = args->buffer->type.shape.rank,
      .type = PJRT_Buffer_MemoryLayout_Type_Tiled,
  };
  return NULL;
}

Status *slot_buffer_on_device_size_in_bytes(PJRT_Buffer_OnDeviceSizeInBytes_Args *args) {
  args->on_device_size_in_bytes = shape_bytes(args->buffer->type.shape);
  return NULL;
}

Status *slot_buffer_device(PJRT_Buffer_Device_Args *args) {
  args->device = args->buffer->memory->device;
  return NULL;
}

Status *slot_buffer_memory(PJRT_Buffer_Memory_Args *args) {
  args->memory = &args->buffer->memory->base;
  return NULL;
}

Status *slot_buffer_is_on_cpu(PJRT_Buffer_IsOnCpu_Args *args) {
  args->is_on_cpu = false;
  return NULL;
}

Status *slot_buffer_ready_event(PJRT_Buffer_ReadyEvent_Args *args) {
  if (args->buffer->state & DELETED) {
    args->event = pjrt_event_create(NULL);
    if (!args->event) return status_out_of_memory();
    pjrt_event_complete(args->event, deleted_failure());
    return NULL;
  }
  args->event = pjrt_event_retain(args->buffer->ready);
  pjrt_event_watch(args->event);
  return NULL;
}
