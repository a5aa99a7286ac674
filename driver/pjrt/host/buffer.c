// Moves data into and out of PJRT buffers.
#include "driver/pjrt/host/buffer.h"

#include "driver/pjrt/buffer_type.h"

void host_buffer_destroy(const PJRT_Api *api, PJRT_Buffer *buffer) {
  if (!buffer) return;
  status_free(PJRT_CALL(api, Buffer_Destroy, &(PJRT_Buffer_Destroy_Args){.buffer = buffer}));
}

Status *host_buffer_shape(const PJRT_Api *api, PJRT_Buffer *buffer, Shape *shape) {
  PJRT_Buffer_ElementType_Args type = {.buffer = buffer};
  PJRT_Buffer_Dimensions_Args dims = {.buffer = buffer};
  TRY(PJRT_CALL(api, Buffer_ElementType, &type));
  TRY(PJRT_CALL(api, Buffer_Dimensions, &dims));
  *shape = (Shape){type_from_pjrt(type.type), (int)dims.num_dims, dims.dims};
  return shape_check(*shape);
}

Status *host_buffer_watch(Job *job, PJRT_Buffer *buffer) {
  PJRT_Buffer_ReadyEvent_Args args = {.buffer = buffer};
  TRY(PJRT_CALL(job->host->api, Buffer_ReadyEvent, &args));
  job_watch(job, args.event);
  return NULL;
}

static PJRT_Buffer_MemoryLayout ordered_layout(const int64_t *minor_to_major, int rank) {
  return (PJRT_Buffer_MemoryLayout){
      .struct_size = PJRT_SIZE_THROUGH(PJRT_Buffer_MemoryLayout, type),
      .tiled = {.struct_size = PJRT_SIZE_THROUGH(PJRT_Buffer_MemoryLayout_Tiled, num_tiles),
                .minor_to_major = minor_to_major,
                .minor_to_major_size = rank},
      .type = PJRT_Buffer_MemoryLayout_Type_Tiled,
  };
}

// Plugins take a token as JAX gives it: as an empty array.
static PJRT_Client_BufferFromHostBuffer_Args upload_args(const Host *host, PJRT_Memory *memory,
                                                         Shape shape, const void *data) {
  static const int64_t nothing[1];
  if (shape.type == TYPE_TOKEN) shape = (Shape){TYPE_PRED, 1, nothing};
  return (PJRT_Client_BufferFromHostBuffer_Args){
      .client = host->client,
      .data = shape_bytes(shape) > 0 ? data : nothing,
      .type = type_to_pjrt(shape.type),
      .dims = shape.dims,
      .num_dims = shape.rank,
      .memory = memory,
  };
}

Status *host_buffer_from_copy(const Host *host, PJRT_Memory *memory, Shape shape, const void *data,
                              PJRT_Buffer **buffer) {
  PJRT_Client_BufferFromHostBuffer_Args args = upload_args(host, memory, shape, data);
  args.host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableOnlyDuringCall;
  TRY(PJRT_CALL(host->api, Client_BufferFromHostBuffer, &args));
  pjrt_discard_event(host->api, args.done_with_host_buffer);
  *buffer = args.buffer;
  return NULL;
}

// The loan ends with the entry's response, so the buffer cannot be a view of the data.
Status *host_buffer_from_loan(Job *job, const Array *array, const void *data,
                              PJRT_Buffer **buffer) {
  const Host *host = job->host;
  PJRT_Client_BufferFromHostBuffer_Args args =
      upload_args(host, host_memory_of(host, array), array->shape, data);
  args.host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableUntilTransferCompletes;
  args.byte_strides = array->wire_strides;
  args.num_byte_strides = array->wire_strides ? array->shape.rank : 0;
  TRY(PJRT_CALL(host->api, Client_BufferFromHostBuffer, &args));
  job_watch(job, args.done_with_host_buffer);
  *buffer = args.buffer;
  return NULL;
}

// A token has nothing to read, and an empty array may have no memory to read from.
static Status *start_read(Job *job, PJRT_Buffer *buffer, Shape shape, void **data,
                          PJRT_Event **event) {
  size_t size = shape_bytes(shape);
  *data = arena_try_alloc_raw(job->arena, size + 1);
  if (!*data) return status_out_of_memory();
  if (size == 0) {
    PJRT_Buffer_ReadyEvent_Args ready = {.buffer = buffer};
    TRY(PJRT_CALL(job->host->api, Buffer_ReadyEvent, &ready));
    *event = ready.event;
    return NULL;
  }
  int64_t *order = ARENA_ARRAY(job->arena, int64_t, shape.rank);
  for (int i = 0; i < shape.rank; i++) {
    order[i] = shape.rank - 1 - i;
  }
  PJRT_Buffer_MemoryLayout layout = ordered_layout(order, shape.rank);
  PJRT_Buffer_ToHostBuffer_Args args = {
      .src = buffer, .host_layout = &layout, .dst = *data, .dst_size = size};
  TRY(PJRT_CALL(job->host->api, Buffer_ToHostBuffer, &args));
  *event = args.event;
  return NULL;
}

Status *host_buffer_read(Job *job, PJRT_Buffer *buffer, Shape shape, void **data) {
  PJRT_Event *event;
  TRY(start_read(job, buffer, shape, data, &event));
  job_watch(job, event);
  return NULL;
}

Status *host_buffer_read_now(Job *job, PJRT_Buffer *buffer, Shape shape, void **data) {
  PJRT_Event *event;
  TRY(start_read(job, buffer, shape, data, &event));
  return pjrt_await(job->host->api, event);
}
