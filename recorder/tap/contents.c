// Gathers arrays from the host's memory, and reads them back from the plugin.
#include "recorder/tap/contents.h"

#include <utlist.h>

#include "base/clock.h"
#include "driver/pjrt/buffer_type.h"
#include "driver/strided.h"

// A buffer may be waiting for the very thread that wants to read it.
#define PATIENCE (60 * SECOND)
#define POLL_INTERVAL (200 * MICROSECOND)

typedef struct Pin {
  PJRT_Buffer *buffer;
  struct Pin *next;
} Pin;

Status *contents_type(Tap *tap, PJRT_Buffer *buffer, ArrayType *type) {
  PJRT_Buffer_ElementType_Args element = {.buffer = buffer};
  PJRT_Buffer_Dimensions_Args size = {.buffer = buffer};
  TRY(PJRT_CALL(tap->api, Buffer_ElementType, &element));
  TRY(PJRT_CALL(tap->api, Buffer_Dimensions, &size));
  return array_type_from_host(element.type, size.dims, size.num_dims, NULL, type);
}

bool contents_are_plain(Tap *tap, PJRT_Buffer *buffer) {
  ArrayType type = {0};
  PJRT_Buffer_GetMemoryLayout_Args device = {.buffer = buffer};
  int64_t strides[SHAPE_MAX_RANK];
  size_t span;
  return pjrt_answered(contents_type(tap, buffer, &type)) &&
         (type.shape.type == TYPE_PRED || !has_spare_bits(type.shape.type)) &&
         pjrt_answered(PJRT_CALL(tap->api, Buffer_GetMemoryLayout, &device)) &&
         pjrt_answered(array_type_on_host(type, &device.layout, strides, &span)) &&
         array_type_has_strides(type, strides);
}

// Replaces `contents`, which have `strides`, with a copy unless they are as a trace holds them.
static Status *make_dense(ArrayType type, const int64_t *strides, Arena *arena, Bytes *contents) {
  Shape shape = type.shape;
  if (!has_spare_bits(shape.type) && (!strides || array_type_has_strides(type, strides))) {
    return NULL;
  }
  uint8_t *copy = arena_try_alloc_raw(arena, contents->size);
  if (!copy) return status_out_of_memory();
  int64_t dense[SHAPE_MAX_RANK];
  array_type_strides(type, dense);
  strided_copy(shape.rank, shape.dims, type_bytes(shape.type), 1, copy, dense, contents->data,
               strides ? strides : dense);
  clear_spare_bits(shape.type, copy, contents->size);
  contents->data = copy;
  return NULL;
}

Status *contents_gather(Tap *tap, ArrayType type, const void *data, const int64_t *strides,
                        Arena *arena, Bytes *contents) {
  *contents = (Bytes){NULL, shape_bytes(type.shape)};
  if (!data || contents->size == 0 || !writer_reads_payloads(tap->writer)) return NULL;
  contents->data = data;
  return make_dense(type, strides, arena, contents);
}

Status *contents_device_order(Tap *tap, PJRT_Buffer *buffer, ArrayType *type) {
  if (type->shape.rank < 2) return NULL;
  PJRT_Buffer_GetMemoryLayout_Args device = {.buffer = buffer};
  TRY(PJRT_CALL(tap->api, Buffer_GetMemoryLayout, &device));
  Shape shape = type->shape;
  return array_type_from_host(type_to_pjrt(shape.type), shape.dims, shape.rank, &device.layout,
                              type);
}

// XLA's CPU plugin gives the device's order whichever is asked for, so that is the one to ask for.
Status *contents_fetch(Tap *tap, PJRT_Buffer *buffer, ArrayType type, void *target,
                       int64_t *strides, PJRT_Event **done) {
  ArrayType own = type;
  if (pjrt_answered(contents_device_order(tap, buffer, &own))) type = own;
  array_type_strides(type, strides);
  PJRT_Buffer_MemoryLayout layout = {
      .struct_size = PJRT_SIZE_THROUGH(PJRT_Buffer_MemoryLayout, type),
      .tiled = {.struct_size = sizeof layout.tiled,
                .minor_to_major = type.minor_to_major,
                .minor_to_major_size = type.shape.rank},
      .type = PJRT_Buffer_MemoryLayout_Type_Tiled,
  };
  PJRT_Buffer_ToHostBuffer_Args args = {
      .src = buffer, .host_layout = &layout, .dst = target, .dst_size = shape_bytes(type.shape)};
  TRY(PJRT_CALL(tap->api, Buffer_ToHostBuffer, &args));
  *done = args.event;
  return NULL;
}

// Takes the event, and polls it for at most `patience`.
static bool becomes_ready(Tap *tap, PJRT_Event *event, int64_t patience) {
  int64_t deadline = patience ? clock_now() + patience : 0;
  PJRT_Event_IsReady_Args args = {.event = event};
  while (pjrt_answered(PJRT_CALL(tap->api, Event_IsReady, &args)) && !args.is_ready && patience &&
         clock_now() < deadline) {
    clock_sleep(POLL_INTERVAL);
  }
  pjrt_discard_event(tap->api, event);
  return args.is_ready;
}

bool contents_are_ready(Tap *tap, PJRT_Buffer *buffer) {
  PJRT_Buffer_ReadyEvent_Args ready = {.buffer = buffer};
  return pjrt_answered(PJRT_CALL(tap->api, Buffer_ReadyEvent, &ready)) &&
         becomes_ready(tap, ready.event, 0);
}

Status *contents_read(Tap *tap, PJRT_Buffer *buffer, Arena *arena, Bytes *contents) {
  ArrayType type;
  TRY(contents_type(tap, buffer, &type));
  size_t size = shape_bytes(type.shape);
  uint8_t *data = arena_try_alloc_raw(arena, size);
  if (!data) return status_out_of_memory();
  PJRT_Event *done;
  int64_t strides[SHAPE_MAX_RANK];
  Bytes read = {data, size};
  if (size > 0) {
    TRY(contents_fetch(tap, buffer, type, data, strides, &done));
    TRY(pjrt_await(tap->api, done));
    TRY(make_dense(type, strides, arena, &read));
  }
  *contents = read;
  return NULL;
}

// Keeps other threads from destroying the buffer that has `handle`.
static Status *pin_handle(Tap *tap, int64_t handle, Pin *pin, bool *is_promised) {
  pthread_mutex_lock(&tap->mutex);
  const TappedBuffer *found = buffer_table_find_handle(&tap->buffers, handle);
  if (found) {
    pin->buffer = found->address;
    *is_promised = found->aside;
    LL_PREPEND(tap->pins, pin);
  }
  pthread_mutex_unlock(&tap->mutex);
  return found ? NULL : status_new(STATUS_NOT_FOUND, "the buffer is gone");
}

static void unpin(Tap *tap, Pin *pin) {
  pthread_mutex_lock(&tap->mutex);
  LL_DELETE(tap->pins, pin);
  pthread_cond_broadcast(&tap->unpinned);
  pthread_mutex_unlock(&tap->mutex);
}

void contents_await_unpinned(Tap *tap, const PJRT_Buffer *buffer) {
  for (const Pin *pin = tap->pins; pin;) {
    if (pin->buffer == buffer) {
      pthread_cond_wait(&tap->unpinned, &tap->mutex);
      pin = tap->pins;
    } else {
      pin = pin->next;
    }
  }
}

// The buffer is not pinned while it is awaited, since its launch may need the thread that would
// destroy it. One that the host has yet to fill is not awaited at all.
static Status *read_live(void *context, const BufferRead *read, Arena *arena, Bytes *contents) {
  Tap *tap = context;
  Pin pin;
  bool is_promised;
  TRY(pin_handle(tap, read->handle, &pin, &is_promised));
  PJRT_Buffer_ReadyEvent_Args ready = {.buffer = pin.buffer};
  Status *status = PJRT_CALL(tap->api, Buffer_ReadyEvent, &ready);
  unpin(tap, &pin);
  TRY(status);
  if (!becomes_ready(tap, ready.event, is_promised ? 0 : PATIENCE)) {
    return status_new(STATUS_UNAVAILABLE, "the buffer is not ready");
  }
  TRY(pin_handle(tap, read->handle, &pin, &is_promised));
  status = contents_read(tap, pin.buffer, arena, contents);
  unpin(tap, &pin);
  return status;
}

BufferSource contents_source(Tap *tap) {
  return (BufferSource){read_live, tap};
}
