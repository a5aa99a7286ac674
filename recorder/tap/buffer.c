// Looks up, adopts and ends buffers.
#include "recorder/tap/buffer.h"

#include "recorder/tap/contents.h"
#include "recorder/tap/slots.h"

static void put(Tap *tap, TappedBuffer buffer) {
  pthread_mutex_lock(&tap->mutex);
  bool added = buffer_table_put(&tap->buffers, buffer);
  pthread_mutex_unlock(&tap->mutex);
  if (!added) tap_out_of_memory(tap);
}

void tapped_buffer_add(PJRT_Buffer *address, int64_t handle, const TapEntry *writer) {
  put(writer->client->tap,
      (TappedBuffer){address, writer->client, handle, writer->id, writer->aside});
}

static bool look_up(Tap *tap, const PJRT_Buffer *address, TappedBuffer *copy) {
  pthread_mutex_lock(&tap->mutex);
  const TappedBuffer *found = buffer_table_find(&tap->buffers, address);
  if (found) *copy = *found;
  pthread_mutex_unlock(&tap->mutex);
  return found;
}

bool tapped_buffer_is_deleted(Tap *tap, PJRT_Buffer *address) {
  PJRT_Buffer_IsDeleted_Args args = {.buffer = address};
  return pjrt_answered(PJRT_CALL(tap->api, Buffer_IsDeleted, &args)) && args.is_deleted;
}

const Place *tapped_buffer_place(Tap *tap, PJRT_Buffer *address) {
  PJRT_Buffer_Memory_Args memory = {.buffer = address};
  PJRT_Buffer_Device_Args device = {.buffer = address};
  if (!pjrt_answered(PJRT_CALL(tap->api, Buffer_Memory, &memory))) {
    status_free(PJRT_CALL(tap->api, Buffer_Device, &device));
  }
  return tapped_place(tap, device.device, memory.memory);
}

static Status *upload_present_contents(const Place *place, PJRT_Buffer *address, Arena *arena) {
  Tap *tap = place->client->tap;
  ArrayType type;
  TRY(contents_type(tap, address, &type));
  Bytes contents = {NULL, shape_bytes(type.shape)};
  if (writer_reads_payloads(tap->writer) && contents_are_ready(tap, address)) {
    status_free(contents_read(tap, address, arena, &contents));
  }
  TapEntry alloc = record_alloc(place, type.shape);
  record_answer(&alloc, NULL, NULL);
  TapEntry upload = record_number(place->client, 0);
  record_upload(&upload, alloc.id, contents);
  record_answer(&upload, NULL, NULL);
  tapped_buffer_add(address, alloc.id, &upload);
  return NULL;
}

void tapped_buffer_adopt(Tap *tap, PJRT_Buffer *address, const char *reason) {
  const Place *place = tapped_buffer_place(tap, address);
  if (!place) return;
  Arena arena = {0};
  Status *status = upload_present_contents(place, address, &arena);
  arena_release(&arena);
  if (!status) status = status_new(STATUS_UNKNOWN, "it is recorded as an upload of what it held");
  tap_check(tap, status_wrap(status, "%s", reason));
}

bool tapped_buffer_find(Tap *tap, PJRT_Buffer *address, TappedBuffer *found) {
  if (!address || !tap_is_recording(tap)) return false;
  if (look_up(tap, address, found)) return true;
  if (tapped_buffer_is_deleted(tap, address)) return false;
  tapped_buffer_adopt(tap, address, "a buffer came from a call that the tap does not follow");
  return look_up(tap, address, found);
}

void tapped_buffer_free(Tap *tap, PJRT_Buffer *address) {
  pthread_mutex_lock(&tap->mutex);
  TappedBuffer *found = buffer_table_find(&tap->buffers, address);
  if (found) {
    TappedBuffer buffer = *found;
    buffer_table_remove(&tap->buffers, found);
    tapped_client_free_locked(buffer.client, buffer.handle);
  }
  contents_await_unpinned(tap, address);
  pthread_mutex_unlock(&tap->mutex);
}

PJRT_Error *tap_buffer_destroy(Tap *tap, PJRT_Buffer_Destroy_Args *args) {
  tapped_buffer_free(tap, args->buffer);
  return tap->api->PJRT_Buffer_Destroy(args);
}

PJRT_Error *tap_buffer_delete(Tap *tap, PJRT_Buffer_Delete_Args *args) {
  tapped_buffer_free(tap, args->buffer);
  return tap->api->PJRT_Buffer_Delete(args);
}

// A host asks for this event in order to wait for it. If it only polls, no harm is done: a replay
// does not wait for an entry that had not finished.
PJRT_Error *tap_buffer_ready_event(Tap *tap, PJRT_Buffer_ReadyEvent_Args *args) {
  TappedBuffer buffer;
  if (look_up(tap, args->buffer, &buffer)) tapped_client_wait(buffer.client, buffer.writer_id);
  return tap->api->PJRT_Buffer_ReadyEvent(args);
}

// The new buffer is the old one under another address.
PJRT_Error *tap_buffer_donate(Tap *tap, PJRT_Buffer_DonateWithControlDependency_Args *args) {
  PJRT_Error *error = tap->api->PJRT_Buffer_DonateWithControlDependency(args);
  if (error) return error;
  pthread_mutex_lock(&tap->mutex);
  TappedBuffer *found = buffer_table_find(&tap->buffers, args->buffer);
  TappedBuffer moved = found ? *found : (TappedBuffer){0};
  if (found) buffer_table_remove(&tap->buffers, found);
  pthread_mutex_unlock(&tap->mutex);
  moved.address = args->out_buffer;
  if (found) put(tap, moved);
  return NULL;
}
