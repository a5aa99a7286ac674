// The slots that deal in addresses of device memory. Entries carry none, so these use mirrors.
#include <stdlib.h>

#include "driver/pjrt/plugin/slots.h"
#include "driver/pjrt/plugin/transfer.h"

// What hosts and DLPack expect of device memory.
enum { MIRROR_ALIGNMENT = 256 };

static void free_data(void *data, UNUSED void *argument) {
  free(data);
}

static Status *read_contents(PJRT_Buffer *buffer, void **data) {
  Link *link = buffer->client->link;
  if (link_expects_callbacks(link) && !pjrt_event_is_ready(buffer->ready)) {
    return status_new(STATUS_FAILED_PRECONDITION,
                      "while host callbacks are due, only a buffer that is ready has an address");
  }
  TRY(pjrt_event_wait(buffer->ready));
  size_t size = shape_bytes(buffer->type.shape);
  if (posix_memalign(data, MIRROR_ALIGNMENT, size + 1) != 0) return status_out_of_memory();
  PJRT_Event *done;
  Link *previous = link_set_bypass(link);
  Status *status = transfer_download_raw(buffer, 0, size, *data, &done);
  link_set_bypass(previous);
  TRY(status);
  status = pjrt_event_wait(done);
  pjrt_event_release(done);
  return status;
}

// The caller holds the buffer. Of several threads that race here, one's mirror is kept.
static Status *add_mirror(PJRT_Buffer *buffer) {
  Mirror *mirror = calloc(1, sizeof *mirror);
  if (!mirror) return status_out_of_memory();
  mirror->release = free_data;
  Status *status = read_contents(buffer, &mirror->data);
  Mirror *none = NULL;
  if (status || !atomic_compare_exchange_strong(&buffer->mirror, &none, mirror)) {
    free(mirror->data);
    free(mirror);
  }
  return status;
}

static Status *find_address(PJRT_Buffer *buffer, void **address) {
  // An external reference keeps the address of a deleted buffer valid.
  if (buffer->external_references > 0 && buffer->mirror) {
    *address = buffer->mirror->data;
    return NULL;
  }
  TRY(pjrt_buffer_hold(buffer));
  Status *status = buffer->mirror ? NULL : add_mirror(buffer);
  if (!status) *address = buffer->mirror->data;
  pjrt_buffer_unhold(buffer);
  return status;
}

Status *slot_buffer_unsafe_pointer(PJRT_Buffer_UnsafePointer_Args *args) {
  void *address;
  TRY(find_address(args->buffer, &address));
  args->buffer_pointer = (uintptr_t)address;
  return NULL;
}

Status *slot_buffer_opaque_device_memory_data_pointer(
    PJRT_Buffer_OpaqueDeviceMemoryDataPointer_Args *args) {
  return find_address(args->buffer, &args->device_memory_ptr);
}

Status *slot_buffer_increase_external_reference_count(
    PJRT_Buffer_IncreaseExternalReferenceCount_Args *args) {
  PJRT_Buffer *buffer = args->buffer;
  TRY(pjrt_buffer_hold(buffer));
  Status *status = buffer->mirror ? NULL : add_mirror(buffer);
  if (status) {
    pjrt_buffer_unhold(buffer);
  } else {
    buffer->external_references++;
  }
  return status;
}

Status *slot_buffer_decrease_external_reference_count(
    PJRT_Buffer_DecreaseExternalReferenceCount_Args *args) {
  int count = args->buffer->external_references;
  while (count > 0) {
    if (atomic_compare_exchange_weak(&args->buffer->external_references, &count, count - 1)) {
      pjrt_buffer_unhold(args->buffer);
      return NULL;
    }
  }
  return status_new(STATUS_INVALID_ARGUMENT, "the buffer has no external reference to drop");
}

Status *slot_client_create_view_of_device_buffer(PJRT_Client_CreateViewOfDeviceBuffer_Args *args) {
  Memory *memory;
  ArrayType type;
  TRY(pjrt_client_find_memory(args->client, args->device,
                              PJRT_HAS(args, memory) ? args->memory : NULL, &memory));
  TRY(array_type_from_host(args->element_type, args->dims, args->num_dims, args->layout, &type));
  if (!args->device_buffer_ptr && shape_bytes(type.shape) > 0) {
    return status_new(STATUS_INVALID_ARGUMENT, "view %s: the address is NULL",
                      SHAPE_TEXT(type.shape));
  }
  Mirror *mirror = malloc(sizeof *mirror);
  if (!mirror) return status_out_of_memory();
  *mirror = (Mirror){
      .data = args->device_buffer_ptr,
      .release = args->on_delete_callback,
      .argument = args->on_delete_callback_arg,
      .is_view = true,
  };
  Status *status = transfer_allocate(memory, type, &args->buffer);
  if (status) {
    free(mirror);
  } else {
    args->buffer->mirror = mirror;
  }
  return status;
}
