// Upload, download and copy entries.
#include <string.h>

#include "driver/pjrt/host/buffer.h"

static Status *check_size(const Array *array, size_t size) {
  size_t own = shape_bytes(array->shape);
  if (size == own) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT, "wrong size: %zu bytes do not fill %s, which has %zu",
                    size, SHAPE_TEXT(array->shape), own);
}

// Takes `buffer`. The entry lasts until the device has the data.
static Status *deliver(Job *job, Array *array, PJRT_Buffer *buffer, bool permuted) {
  Status *status = host_buffer_watch(job, buffer);
  return status_first(status, host_array_assign(job->host, array, buffer, permuted));
}

Status *host_upload(Job *job) {
  Array *array = job->task->writes.at[0]->value;
  ProtobufCBinaryData data = job->task->entry->transfer_to->data;
  TRY(check_size(array, data.len));
  PJRT_Buffer *buffer;
  TRY(host_buffer_from_loan(job, array, data.data, &buffer));
  return deliver(job, array, buffer, false);
}

// The shape is the buffer's own, which for an untyped array is the last one that it took.
static Status *borrow_source(Job *job, PJRT_Buffer **buffer, Shape *shape, bool *permuted) {
  Array *array = job->task->reads.at[0]->value;
  TRY(host_array_borrow(job, array, buffer, permuted));
  *shape = array->shape;
  return array->typed ? NULL : host_buffer_shape(job->host->api, *buffer, shape);
}

Status *host_download(Job *job) {
  Task *task = job->task;
  const Array *array = task->reads.at[0]->value;
  PJRT_Buffer *buffer;
  Shape shape;
  void *data;
  TRY(borrow_source(job, &buffer, &shape, &(bool){false}));
  TRY(host_buffer_read(job, buffer, shape, array->wire_strides, &data));
  task->response.response_case = STREAM_RESPONSE__ENTRY__RESPONSE_TRANSFER_FROM;
  task->response.transfer_from =
      message_new(job->arena, &transfer_from_device_response__descriptor);
  task->response.transfer_from->data = (ProtobufCBinaryData){shape_bytes(shape), data};
  return NULL;
}

static bool have_same_order(const PJRT_Api *api, PJRT_Buffer *a, PJRT_Buffer *b, int rank) {
  const int64_t *first = host_buffer_order(api, a, rank);
  const int64_t *second = host_buffer_order(api, b, rank);
  return !first || !second || memcmp(first, second, rank * sizeof *first) == 0;
}

// A plugin's copy keeps the shape, so a copy between two shapes goes through the host. So does one
// that comes out in another layout, which XLA's CPU plugin gives it without moving the data.
Status *host_copy(Job *job) {
  Array *target = job->task->writes.at[0]->value;
  PJRT_Buffer_CopyToMemory_Args args = {.dst_memory = host_memory_of(job->host, target)};
  Shape shape;
  bool permuted;
  TRY(borrow_source(job, &args.buffer, &shape, &permuted));
  TRY(check_size(target, shape_bytes(shape)));
  if (shape_bytes(shape) > 0 && host_array_fits(target, shape)) {
    TRY(PJRT_CALL(job->host->api, Buffer_CopyToMemory, &args));
    if (!permuted || have_same_order(job->host->api, args.buffer, args.dst_buffer, shape.rank)) {
      return deliver(job, target, args.dst_buffer, permuted);
    }
    host_buffer_destroy(job->host->api, args.dst_buffer);
  }
  void *data;
  PJRT_Buffer *buffer;
  TRY(host_buffer_read_now(job, args.buffer, shape, &data));
  TRY(host_buffer_from_copy(job->host, args.dst_memory, target->shape, data, &buffer));
  return deliver(job, target, buffer, false);
}
