// The C API's operations on buffers. Each has its arguments, its composer and its public function.
#include <inttypes.h>

#include "api/door.h"
#include "api/shape.h"

typedef struct Allocation {
  int core;
  size_t size;
  const tpurr_shape *shape;  // If set, it gives the size.
} Allocation;

static Status *compose_alloc(Draft *draft, const void *arguments) {
  const Allocation *allocation = arguments;
  AllocateRequest *request = message_new(draft->arena, &allocate_request__descriptor);
  draft->entry->request_case = STREAM_REQUEST__ENTRY__REQUEST_ALLOC;
  draft->entry->alloc = request;
  draft->core = request->core_id = allocation->core;
  request->region = MEMORY_REGION__HBM;
  if (!allocation->shape) {
    if (allocation->size > INT64_MAX) {
      return status_new(STATUS_RESOURCE_EXHAUSTED, "no core has %zu bytes", allocation->size);
    }
    request->size_case = ALLOCATE_REQUEST__SIZE_NUM_BYTES;
    draft->size = request->num_bytes = (int64_t)allocation->size;
    return NULL;
  }
  Shape shape;
  Bytes wire;
  TRY(shape_from_proto(shape_proto(allocation->shape), &shape));
  TRY(message_pack(draft->arena, allocation->shape, &wire));
  draft->size = (int64_t)shape_bytes(shape);
  request->size_case = ALLOCATE_REQUEST__SIZE_SHAPE;
  return message_unpack(draft->arena, &xla__shape_proto__descriptor, wire, &request->shape);
}

tpurr_error *tpurr_allocate(tpurr_driver *driver, int core, size_t size,
                            tpurr_event *const *wait_for, size_t wait_count, tpurr_buffer *buffer,
                            tpurr_event **event) {
  REQUIRE(buffer);
  Allocation allocation = {.core = core, .size = size};
  return door_submit(driver, (Operation){__func__, compose_alloc, &allocation, wait_for, wait_count,
                                         &buffer->handle, event});
}

tpurr_error *tpurr_allocate_shape(tpurr_driver *driver, int core, const tpurr_shape *shape,
                                  tpurr_event *const *wait_for, size_t wait_count,
                                  tpurr_buffer *buffer, tpurr_event **event) {
  REQUIRE(shape);
  REQUIRE(buffer);
  Allocation allocation = {.core = core, .shape = shape};
  return door_submit(driver, (Operation){__func__, compose_alloc, &allocation, wait_for, wait_count,
                                         &buffer->handle, event});
}

typedef struct Tuple {
  int core;
  const tpurr_buffer *children;
  size_t child_count;
} Tuple;

static Status *compose_alloc_tuple(Draft *draft, const void *arguments) {
  const Tuple *tuple = arguments;
  AllocateTupleRequest *request = message_new(draft->arena, &allocate_tuple_request__descriptor);
  draft->entry->request_case = STREAM_REQUEST__ENTRY__REQUEST_ALLOC_TUPLE;
  draft->entry->alloc_tuple = request;
  draft->core = request->core_id = tuple->core;
  request->region = MEMORY_REGION__HBM;
  request->n_children = tuple->child_count;
  return draft_resolve_buffers(draft, tuple->children, tuple->child_count, &request->children);
}

tpurr_error *tpurr_allocate_tuple(tpurr_driver *driver, int core, const tpurr_buffer *children,
                                  size_t child_count, tpurr_event *const *wait_for,
                                  size_t wait_count, tpurr_buffer *buffer, tpurr_event **event) {
  if (child_count > 0) REQUIRE(children);
  REQUIRE(buffer);
  Tuple tuple = {core, children, child_count};
  return door_submit(driver, (Operation){__func__, compose_alloc_tuple, &tuple, wait_for,
                                         wait_count, &buffer->handle, event});
}

static Status *compose_dealloc(Draft *draft, const void *arguments) {
  const tpurr_buffer *buffer = arguments;
  draft->entry->request_case = STREAM_REQUEST__ENTRY__REQUEST_DEALLOC;
  draft->entry->dealloc = message_new(draft->arena, &deallocate_request__descriptor);
  draft->core = handle_open(buffer->handle).core;
  return draft_resolve(draft, buffer->handle, &draft->entry->dealloc->handle);
}

tpurr_error *tpurr_free(tpurr_driver *driver, tpurr_buffer buffer, tpurr_event *const *wait_for,
                        size_t wait_count, tpurr_event **event) {
  return door_submit(
      driver, (Operation){__func__, compose_dealloc, &buffer, wait_for, wait_count, NULL, event});
}

typedef struct HostTransfer {
  tpurr_buffer buffer;
  void *host;
  size_t size;
} HostTransfer;

static Status *compose_upload(Draft *draft, const void *arguments) {
  const HostTransfer *transfer = arguments;
  TransferToDeviceRequest *request =
      message_new(draft->arena, &transfer_to_device_request__descriptor);
  draft->entry->request_case = STREAM_REQUEST__ENTRY__REQUEST_TRANSFER_TO;
  draft->entry->transfer_to = request;
  draft->core = handle_open(transfer->buffer.handle).core;
  request->data = (ProtobufCBinaryData){.len = transfer->size, .data = transfer->host};
  return draft_resolve(draft, transfer->buffer.handle, &request->target_handle);
}

tpurr_error *tpurr_transfer_to_device(tpurr_driver *driver, const void *source, size_t size,
                                      tpurr_buffer target, tpurr_event *const *wait_for,
                                      size_t wait_count, tpurr_event **event) {
  if (size > 0) REQUIRE(source);
  HostTransfer transfer = {target, (void *)source, size};
  return door_submit(
      driver, (Operation){__func__, compose_upload, &transfer, wait_for, wait_count, NULL, event});
}

static Status *compose_download(Draft *draft, const void *arguments) {
  const HostTransfer *transfer = arguments;
  TransferFromDeviceRequest *request =
      message_new(draft->arena, &transfer_from_device_request__descriptor);
  draft->entry->request_case = STREAM_REQUEST__ENTRY__REQUEST_TRANSFER_FROM;
  draft->entry->transfer_from = request;
  draft->event->download = transfer->host;
  draft->event->download_size = transfer->size;
  Handle source = handle_open(transfer->buffer.handle);
  draft->core = source.core;
  TRY(draft_resolve(draft, transfer->buffer.handle, &request->source_handle));
  if (source.size < 0) {
    return status_new(STATUS_INVALID_ARGUMENT, "a tuple has no data; transfer its children");
  }
  if ((size_t)source.size == transfer->size) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT, "the buffer has %" PRId64 " bytes, not %zu",
                    source.size, transfer->size);
}

tpurr_error *tpurr_transfer_from_device(tpurr_driver *driver, tpurr_buffer source, void *target,
                                        size_t size, tpurr_event *const *wait_for,
                                        size_t wait_count, tpurr_event **event) {
  if (size > 0) REQUIRE(target);
  HostTransfer transfer = {source, target, size};
  return door_submit(driver, (Operation){__func__, compose_download, &transfer, wait_for,
                                         wait_count, NULL, event});
}

typedef struct Copy {
  tpurr_buffer source;
  tpurr_buffer target;
} Copy;

static Status *compose_copy(Draft *draft, const void *arguments) {
  const Copy *copy = arguments;
  TransferFromDeviceToDeviceRequest *request =
      message_new(draft->arena, &transfer_from_device_to_device_request__descriptor);
  draft->entry->request_case = STREAM_REQUEST__ENTRY__REQUEST_TRANSFER_FROM_TO;
  draft->entry->transfer_from_to = request;
  draft->core = handle_open(copy->source.handle).core;
  TRY(draft_resolve(draft, copy->source.handle, &request->source_handle));
  TRY(draft_resolve(draft, copy->target.handle, &request->target_handle));
  draft_wait_for(draft, request->target_handle);  // It was allocated on another stream.
  return NULL;
}

tpurr_error *tpurr_transfer_between_devices(tpurr_driver *driver, tpurr_buffer source,
                                            tpurr_buffer target, tpurr_event *const *wait_for,
                                            size_t wait_count, tpurr_event **event) {
  Copy copy = {source, target};
  return door_submit(driver,
                     (Operation){__func__, compose_copy, &copy, wait_for, wait_count, NULL, event});
}
