// Uploads, downloads and copies, and their slots.
#include "driver/pjrt/plugin/transfer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "driver/pjrt/buffer_type.h"
#include "driver/pjrt/plugin/slots.h"
#include "driver/strided.h"

// Below this, a copy costs less than the call that asks for it.
enum { LEAST_BORROWED_BYTES = 64 << 10 };

typedef struct Transfer {
  Operation operation;
  Arena arena;  // Holds what the requests point to.
  PJRT_Event *done;
  AllocateRequest allocate;
  union {
    TransferToDeviceRequest upload;
    TransferFromDeviceRequest download;
    TransferFromDeviceToDeviceRequest copy;
  };
  // Of a download:
  size_t buffer_bytes;
  void *target;
  size_t offset, size;  // The part to copy, unless there are strides.
  Shape shape;
  const int64_t *target_strides, *source_strides;
} Transfer;

static void transfer_destroy(Transfer *transfer) {
  pjrt_event_release(transfer->done);
  arena_release(&transfer->arena);
  free(transfer);
}

static Status *deliver(const Transfer *transfer, const ResponseEntry *response) {
  const ProtobufCBinaryData *data = response_payload(response);
  if (!data || data->len != transfer->buffer_bytes) {
    return status_new(STATUS_DATA_LOSS, "a download of %zu bytes was answered with %zu",
                      transfer->buffer_bytes, data ? data->len : 0);
  }
  static atomic_bool warned;
  if (response_is_uncomputed(response) && !atomic_exchange(&warned, true)) {
    log_message(
        "warning: the program reads values that were never computed (compute=none), and gets NaNs "
        "and zeros");
  }
  if (transfer->target_strides) {
    strided_copy(transfer->shape.rank, transfer->shape.dims, type_bytes(transfer->shape.type), 1,
                 transfer->target, transfer->target_strides, data->data, transfer->source_strides);
  } else if (transfer->size > 0) {
    memcpy(transfer->target, data->data + transfer->offset, transfer->size);
  }
  return NULL;
}

static void finish(Operation *operation, Status *status, const ResponseEntry *response) {
  Transfer *transfer = (Transfer *)operation;
  if (!status && entry_kind(&operation->entries[0]) == ENTRY_TRANSFER_FROM) {
    status = deliver(transfer, response);
  }
  pjrt_event_complete(transfer->done, status);
  transfer_destroy(transfer);
}

static Status *transfer_create(const PJRT_Client *client, Transfer **result) {
  Transfer *transfer = *result = calloc(1, sizeof *transfer);
  if (!transfer) return status_out_of_memory();
  transfer->operation.finish = finish;
  transfer->done = pjrt_event_create(link_timeline(client->link));
  if (transfer->done) return NULL;
  free(transfer);
  return status_out_of_memory();
}

// Makes the buffer that `transfer` fills, and prepares `entry_count` entries of which the first
// allocates it. Destroys the transfer if it fails.
static Status *begin_buffer(Transfer *transfer, Memory *memory, ArrayType type, int entry_count,
                            PJRT_Buffer **buffer) {
  AllocateRequest *request = &transfer->allocate;
  *request = (AllocateRequest)ALLOCATE_REQUEST__INIT;
  request->core_id = memory->device->description->id;
  request->memory_kind = memory->description->kind_id ? (char *)memory->description->kind : NULL;
  request->has_defragment = request->defragment = true;
  request->size_case = ALLOCATE_REQUEST__SIZE_SHAPE;
  Status *status = array_type_to_proto(&transfer->arena, type, &request->shape);
  *buffer = status ? NULL : pjrt_buffer_create(memory, type, transfer->done);
  if (!*buffer) {
    transfer_destroy(transfer);
    return status ? status : status_out_of_memory();
  }
  transfer->done->id = link_prepare((*buffer)->client->link, &transfer->operation, entry_count, 0);
  RequestEntry *entry = &transfer->operation.entries[0];
  entry->request_case = STREAM_REQUEST__ENTRY__REQUEST_ALLOC;
  entry->alloc = request;
  (*buffer)->handle = entry->operation_id;
  return NULL;
}

// A failure that is known at once, such as a lack of HBM, is reported by the call that caused it.
static Status *submit_buffer(Transfer *transfer, PJRT_Buffer **buffer) {
  link_submit((*buffer)->client->link, &transfer->operation, NULL);
  Status *status = pjrt_event_known_failure((*buffer)->ready);
  if (status) {
    pjrt_buffer_destroy(*buffer);
    *buffer = NULL;
  }
  return status;
}

Status *transfer_allocate(Memory *memory, ArrayType type, PJRT_Buffer **buffer) {
  Transfer *transfer;
  TRY(transfer_create(memory->device->client, &transfer));
  TRY(begin_buffer(transfer, memory, type, 1, buffer));
  return submit_buffer(transfer, buffer);
}

// Sets the upload's data to a copy of the host's. Destroys the transfer if it fails.
static Status *gather(Transfer *transfer, ArrayType type, const void *data,
                      const int64_t *strides) {
  Shape shape = type.shape;
  size_t size = shape_bytes(shape);
  uint8_t *copy = arena_try_alloc_raw(&transfer->arena, size);
  if (!copy) {
    transfer_destroy(transfer);
    return status_out_of_memory();
  }
  int64_t own[SHAPE_MAX_RANK];
  array_type_strides(type, own);
  if (size > 0) {
    strided_copy(shape.rank, shape.dims, type_bytes(shape.type), 1, copy, own, data, strides);
  }
  clear_spare_bits(shape.type, copy, size);
  transfer->upload.data = (ProtobufCBinaryData){size, copy};
  return NULL;
}

static void set_upload(Transfer *transfer, int index, const PJRT_Buffer *buffer) {
  transfer->upload.base =
      (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&transfer_to_device_request__descriptor);
  transfer->upload.target_handle = buffer->handle;
  transfer->operation.entries[index].request_case = STREAM_REQUEST__ENTRY__REQUEST_TRANSFER_TO;
  transfer->operation.entries[index].transfer_to = &transfer->upload;
}

// An upload that has to queue takes a copy. Programs refill their arrays sooner than PJRT allows,
// and get away with it on a TPU, whose transfers do not wait for launches.
static bool may_borrow(const PJRT_Client_BufferFromHostBuffer_Args *args, ArrayType type,
                       const int64_t *strides) {
  return args->host_buffer_semantics != PJRT_HostBufferSemantics_kImmutableOnlyDuringCall &&
         shape_bytes(type.shape) >= LEAST_BORROWED_BYTES && !has_spare_bits(type.shape.type) &&
         array_type_has_strides(type, strides) && link_is_idle(args->client->link);
}

static Status *upload(PJRT_Client_BufferFromHostBuffer_Args *args, Memory *memory, ArrayType type,
                      const int64_t *strides, bool borrow) {
  Transfer *transfer;
  TRY(transfer_create(args->client, &transfer));
  if (borrow) {
    transfer->upload.data = field_from_bytes((Bytes){args->data, shape_bytes(type.shape)});
  } else {
    TRY(gather(transfer, type, args->data, strides));
  }
  TRY(begin_buffer(transfer, memory, type, 2, &args->buffer));
  set_upload(transfer, 1, args->buffer);
  return submit_buffer(transfer, &args->buffer);
}

Status *slot_client_buffer_from_host_buffer(PJRT_Client_BufferFromHostBuffer_Args *args) {
  Memory *memory;
  ArrayType type;
  TRY(pjrt_client_find_memory(args->client, args->device, args->memory, &memory));
  TRY(array_type_from_host(args->type, args->dims, args->num_dims, args->device_layout, &type));
  if (!args->data && shape_bytes(type.shape) > 0) {
    return status_new(STATUS_INVALID_ARGUMENT, "upload %s: the data is NULL",
                      SHAPE_TEXT(type.shape));
  }
  const int64_t *strides = args->byte_strides;
  int64_t row_major[SHAPE_MAX_RANK];
  if (!strides || args->num_byte_strides == 0) {
    ArrayType on_host;
    TRY(array_type_from_host(args->type, args->dims, args->num_dims, NULL, &on_host));
    array_type_strides(on_host, row_major);
    strides = row_major;
  } else if (args->num_byte_strides != args->num_dims) {
    return status_new(STATUS_INVALID_ARGUMENT, "upload %s: expected %zu strides, found %zu",
                      SHAPE_TEXT(type.shape), args->num_dims, args->num_byte_strides);
  }
  if (may_borrow(args, type, strides)) {
    TRY(upload(args, memory, type, strides, true));
    args->done_with_host_buffer = pjrt_event_retain(args->buffer->ready);
    return NULL;
  }
  PJRT_Event *copied = pjrt_event_create(NULL);
  if (!copied) return status_out_of_memory();
  pjrt_event_complete(copied, NULL);
  Status *status = upload(args, memory, type, strides, false);
  if (status) pjrt_event_release(copied);
  args->done_with_host_buffer = status ? NULL : copied;
  return status;
}

Status *slot_client_create_uninitialized_buffer(PJRT_Client_CreateUninitializedBuffer_Args *args) {
  Memory *memory;
  ArrayType type;
  TRY(pjrt_client_find_memory(args->client, args->device, args->memory, &memory));
  TRY(array_type_from_host(args->shape_element_type, args->shape_dims, args->shape_num_dims,
                           args->shape_layout, &type));
  return transfer_allocate(memory, type, &args->buffer);
}

// A failure on the device stays with the buffer, and so reaches the entry that reads it.
static Status *upload_mirror(const PJRT_Buffer *buffer, const Mirror *mirror) {
  int64_t strides[SHAPE_MAX_RANK];
  array_type_strides(buffer->type, strides);
  Transfer *transfer;
  TRY(transfer_create(buffer->client, &transfer));
  TRY(gather(transfer, buffer->type, mirror->data, strides));
  link_prepare(buffer->client->link, &transfer->operation, 1, 0);
  set_upload(transfer, 0, buffer);
  link_submit(buffer->client->link, &transfer->operation, NULL);
  return NULL;
}

Status *transfer_hold_for_reading(PJRT_Buffer *buffer) {
  if (link_is_bypassed(buffer->client->link) && !pjrt_event_is_ready(buffer->ready)) {
    return status_new(STATUS_FAILED_PRECONDITION,
                      "a host callback cannot use an array that comes after its own launch");
  }
  TRY(pjrt_buffer_hold(buffer));
  const Mirror *mirror = buffer->mirror;
  Status *status = mirror ? upload_mirror(buffer, mirror) : NULL;
  if (status) pjrt_buffer_unhold(buffer);
  return status;
}

// Consumes a transfer that knows where its data goes.
static Status *download(Transfer *transfer, PJRT_Buffer *buffer, PJRT_Event **done) {
  Status *status = transfer_hold_for_reading(buffer);
  if (status) {
    transfer_destroy(transfer);
    return status;
  }
  transfer->buffer_bytes = shape_bytes(buffer->type.shape);
  transfer->download = (TransferFromDeviceRequest)TRANSFER_FROM_DEVICE_REQUEST__INIT;
  transfer->download.source_handle = buffer->handle;
  transfer->done->id = link_prepare(buffer->client->link, &transfer->operation, 1, 0);
  transfer->operation.entries[0].request_case = STREAM_REQUEST__ENTRY__REQUEST_TRANSFER_FROM;
  transfer->operation.entries[0].transfer_from = &transfer->download;
  *done = pjrt_event_retain(transfer->done);
  pjrt_event_watch(*done);
  link_submit(buffer->client->link, &transfer->operation, NULL);
  pjrt_buffer_unhold(buffer);
  return NULL;
}

Status *transfer_download_raw(PJRT_Buffer *buffer, size_t offset, size_t size, void *target,
                              PJRT_Event **done) {
  Transfer *transfer;
  TRY(transfer_create(buffer->client, &transfer));
  transfer->target = target;
  transfer->offset = offset;
  transfer->size = size;
  return download(transfer, buffer, done);
}

static Status *download_strided(PJRT_Buffer *buffer, const int64_t *strides, void *target,
                                PJRT_Event **done) {
  Shape shape = buffer->type.shape;
  Transfer *transfer;
  TRY(transfer_create(buffer->client, &transfer));
  int64_t *dims = arena_try_alloc(&transfer->arena, 3 * shape.rank, sizeof *dims);
  if (!dims) {
    transfer_destroy(transfer);
    return status_out_of_memory();
  }
  int64_t *source_strides = dims + 2 * shape.rank;
  array_type_strides(buffer->type, source_strides);
  transfer->shape =
      (Shape){shape.type, shape.rank, memcpy(dims, shape.dims, shape.rank * sizeof *dims)};
  transfer->target = target;
  transfer->target_strides = memcpy(dims + shape.rank, strides, shape.rank * sizeof *dims);
  transfer->source_strides = source_strides;
  return download(transfer, buffer, done);
}

Status *slot_buffer_to_host_buffer(PJRT_Buffer_ToHostBuffer_Args *args) {
  ArrayType type = args->src->type;
  int64_t strides[SHAPE_MAX_RANK];
  size_t size;
  TRY(array_type_on_host(type, args->host_layout, strides, &size));
  if (!args->dst) {
    args->dst_size = size;
    args->event = NULL;
    return NULL;
  }
  if (args->dst_size < size) {
    return status_new(STATUS_INVALID_ARGUMENT, "download %s: it needs %zu bytes, and dst has %zu",
                      SHAPE_TEXT(type.shape), size, args->dst_size);
  }
  if (size == 0 || array_type_has_strides(type, strides)) {
    return transfer_download_raw(args->src, 0, size, args->dst, &args->event);
  }
  return download_strided(args->src, strides, args->dst, &args->event);
}

Status *slot_buffer_copy_raw_to_host(PJRT_Buffer_CopyRawToHost_Args *args) {
  int64_t size = shape_bytes(args->buffer->type.shape);
  if (args->offset < 0 || args->transfer_size < 0 || args->transfer_size > size - args->offset) {
    return status_new(STATUS_INVALID_ARGUMENT,
                      "%" PRId64 " bytes from offset %" PRId64
                      " are not within a buffer of %" PRId64,
                      args->transfer_size, args->offset, size);
  }
  if (!args->dst && args->transfer_size > 0) {
    return status_new(STATUS_INVALID_ARGUMENT, "the target of a download is NULL");
  }
  return transfer_download_raw(args->buffer, args->offset, args->transfer_size, args->dst,
                               &args->event);
}

static Status *copy_held(const PJRT_Buffer *source, Memory *memory, PJRT_Buffer **target) {
  Transfer *transfer;
  TRY(transfer_create(source->client, &transfer));
  TRY(begin_buffer(transfer, memory, source->type, 2, target));
  transfer->copy = (TransferFromDeviceToDeviceRequest)TRANSFER_FROM_DEVICE_TO_DEVICE_REQUEST__INIT;
  transfer->copy.source_handle = source->handle;
  transfer->copy.target_handle = (*target)->handle;
  transfer->operation.entries[1].request_case = STREAM_REQUEST__ENTRY__REQUEST_TRANSFER_FROM_TO;
  transfer->operation.entries[1].transfer_from_to = &transfer->copy;
  return submit_buffer(transfer, target);
}

static Status *copy(PJRT_Buffer *source, const PJRT_Device *device, PJRT_Memory *memory,
                    PJRT_Buffer **target) {
  Memory *found;
  TRY(pjrt_client_find_memory(source->client, device, memory, &found));
  TRY(transfer_hold_for_reading(source));
  Status *status = copy_held(source, found, target);
  pjrt_buffer_unhold(source);
  return status;
}

Status *slot_buffer_copy_to_device(PJRT_Buffer_CopyToDevice_Args *args) {
  return copy(args->buffer, args->dst_device, NULL, &args->dst_buffer);
}

Status *slot_buffer_copy_to_memory(PJRT_Buffer_CopyToMemory_Args *args) {
  return copy(args->buffer, NULL, args->dst_memory, &args->dst_buffer);
}
