// The calls that make a buffer and fill it at once: from the host, or from another buffer.
#include "recorder/tap/buffer.h"
#include "recorder/tap/contents.h"
#include "recorder/tap/slots.h"

// The entries of one call. They are recorded before the plugin sees it.
typedef struct Making {
  TapEntry alloc;  // Without a client if the call is not recorded.
  TapEntry fill;   // Likewise if nothing fills the buffer.
} Making;

// Passes on the plugin's `error`.
static PJRT_Error *finish(const Making *making, PJRT_Error *error, PJRT_Buffer *made) {
  if (!making->alloc.client) return error;
  const TapEntry *fill = making->fill.client ? &making->fill : NULL;
  Status *status = pjrt_peek_status(making->alloc.client->tap->api, error);
  record_answer(&making->alloc, status, NULL);
  if (!status) tapped_buffer_add(made, making->alloc.id, fill ? fill : &making->alloc);
  if (fill && status) record_answer(fill, status, NULL);
  if (fill && !status) record_answer_when_ready(fill, made);
  status_free(status);
  return error;
}

static Status *begin_upload(const Place *place, const PJRT_Client_BufferFromHostBuffer_Args *args,
                            Arena *arena, Making *making) {
  ArrayType type;
  TRY(array_type_from_host(args->type, args->dims, args->num_dims, NULL, &type));
  const int64_t *strides = args->num_byte_strides ? args->byte_strides : NULL;
  const void *data = !strides || args->num_byte_strides == args->num_dims ? args->data : NULL;
  Bytes contents;
  TRY(contents_gather(place->client->tap, type, data, strides, arena, &contents));
  making->alloc = record_alloc(place, type.shape);
  making->fill = record_number(place->client, 0);
  record_upload(&making->fill, making->alloc.id, contents);
  return NULL;
}

PJRT_Error *tap_buffer_from_host(Tap *tap, PJRT_Client_BufferFromHostBuffer_Args *args) {
  const Place *place = tapped_place(tap, args->device, args->memory);
  Making making = {0};
  Arena arena = {0};
  if (place) tap_check(tap, begin_upload(place, args, &arena, &making));
  arena_release(&arena);
  PJRT_Error *error = tap->api->PJRT_Client_BufferFromHostBuffer(args);
  return finish(&making, error, args->buffer);
}

PJRT_Error *tap_create_uninitialized(Tap *tap, PJRT_Client_CreateUninitializedBuffer_Args *args) {
  const Place *place = tapped_place(tap, args->device, args->memory);
  Making making = {0};
  ArrayType type;
  if (place && tap_check(tap, array_type_from_host(args->shape_element_type, args->shape_dims,
                                                   args->shape_num_dims, NULL, &type))) {
    making.alloc = record_alloc(place, type.shape);
  }
  PJRT_Error *error = tap->api->PJRT_Client_CreateUninitializedBuffer(args);
  return finish(&making, error, args->buffer);
}

PJRT_Error *tap_create_view(Tap *tap, PJRT_Client_CreateViewOfDeviceBuffer_Args *args) {
  PJRT_Error *error = tap->api->PJRT_Client_CreateViewOfDeviceBuffer(args);
  if (error) return error;
  tapped_buffer_adopt(tap, args->buffer, "a buffer views memory that its owner may change unseen");
  return NULL;
}

// `type` is that of the copy, or NULL for the source's. A copy to another client is left to be
// adopted, since a handle belongs to one client.
static Making begin_copy(Tap *tap, PJRT_Buffer *address, const Place *place,
                         const ArrayType *type) {
  Making making = {0};
  TappedBuffer source;
  ArrayType own;
  if (place && tapped_buffer_find(tap, address, &source) && source.client == place->client &&
      tap_check(tap, contents_type(tap, address, &own))) {
    making.alloc = record_alloc(place, type ? type->shape : own.shape);
    making.fill = record_number(place->client, 0);
    record_copy(&making.fill, &source, making.alloc.id);
  }
  return making;
}

PJRT_Error *tap_copy_to_device(Tap *tap, PJRT_Buffer_CopyToDevice_Args *args) {
  Making making = begin_copy(tap, args->buffer, tapped_place(tap, args->dst_device, NULL), NULL);
  PJRT_Error *error = tap->api->PJRT_Buffer_CopyToDevice(args);
  return finish(&making, error, args->dst_buffer);
}

PJRT_Error *tap_copy_to_memory(Tap *tap, PJRT_Buffer_CopyToMemory_Args *args) {
  Making making = begin_copy(tap, args->buffer, tapped_place(tap, NULL, args->dst_memory), NULL);
  PJRT_Error *error = tap->api->PJRT_Buffer_CopyToMemory(args);
  return finish(&making, error, args->dst_buffer);
}

// A bitcast keeps the bytes as the device has them. That is a copy of the trace's bytes only if
// both sides are plainly row-major; the result of any other is left to be adopted.
PJRT_Error *tap_bitcast(Tap *tap, PJRT_Buffer_Bitcast_Args *args) {
  Making making = {0};
  ArrayType type;
  if (tap_is_recording(tap) && !args->device_layout && contents_are_plain(tap, args->buffer) &&
      tap_check(
          tap, array_type_from_host(args->element_type, args->dims, args->num_dims, NULL, &type))) {
    making = begin_copy(tap, args->buffer, tapped_buffer_place(tap, args->buffer), &type);
  }
  PJRT_Error *error = tap->api->PJRT_Buffer_Bitcast(args);
  if (!error && tapped_buffer_is_deleted(tap, args->buffer)) tapped_buffer_free(tap, args->buffer);
  return finish(&making, error, args->out_buffer);
}
