// The calls through which a host reads a buffer, and the events that tell it when it may.
//
// The host may free a download's target as soon as it learns that the event has fired, and the
// tap's own callback could come later. So each call that can tell the host settles the download
// first.
#include "recorder/tap/download.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "recorder/tap/buffer.h"
#include "recorder/tap/contents.h"
#include "recorder/tap/slots.h"

typedef struct Download {
  TapEntry entry;
  atomic_int references;
  pthread_mutex_t mutex;  // Held while settling.
  bool settled;
  const void *data;  // Where the contents arrive. NULL if they cannot be understood.
  void *own;         // The same, if that is the tap's memory.
  ArrayType type;
  int64_t *strides;
  int64_t storage[];  // The dimensions, then the strides.
} Download;

// A host's callback for a download's event.
typedef struct Relay {
  Download *download;
  PJRT_Event_OnReadyCallback callback;
  void *argument;
} Relay;

void downloads_drain(Tap *tap) {
  int64_t deadline = clock_now() + SECOND;
  while (tap->pending_downloads > 0 && clock_now() < deadline) {
    clock_sleep(MILLISECOND);
  }
}

static Tap *tap_of(const Download *download) {
  return download->entry.client->tap;
}

static Download *retain(Download *download) {
  download->references++;
  return download;
}

// Accepts NULL.
static void release(Download *download) {
  if (!download || --download->references > 0) return;
  pthread_mutex_destroy(&download->mutex);
  free(download->own);
  free(download);
}

// Records the request, for contents that arrive row-major. Returns NULL if it is not recorded.
static Download *begin(Tap *tap, PJRT_Buffer *buffer, const void *data) {
  TappedBuffer source;
  ArrayType type;
  if (!tapped_buffer_find(tap, buffer, &source)) return NULL;
  if (!tap_check(tap, contents_type(tap, buffer, &type))) return NULL;
  int rank = type.shape.rank;
  Download *download = malloc(sizeof *download + 2 * rank * sizeof *download->storage);
  if (!download) return tap_out_of_memory(tap);
  *download = (Download){
      .entry = record_number(source.client, 0),
      .references = 1,
      .mutex = PTHREAD_MUTEX_INITIALIZER,
      .data = data,
      .type = {{type.shape.type, rank, download->storage}, type.minor_to_major},
      .strides = download->storage + rank,
  };
  if (rank > 0) memcpy(download->storage, type.shape.dims, rank * sizeof *download->storage);
  array_type_strides(type, download->strides);
  tap->pending_downloads++;
  record_download(&download->entry, &source);
  return download;
}

static void answer(Download *download, const Status *status) {
  Tap *tap = tap_of(download);
  Arena arena = {0};
  Bytes contents = NO_BYTES;
  const void *data = status ? NULL : download->data;
  if (tap_check(tap,
                contents_gather(tap, download->type, data, download->strides, &arena, &contents))) {
    TransferFromDeviceResponse result = TRANSFER_FROM_DEVICE_RESPONSE__INIT;
    result.data = field_from_bytes(contents);
    ResponseEntry response = STREAM_RESPONSE__ENTRY__INIT;
    response.response_case = STREAM_RESPONSE__ENTRY__RESPONSE_TRANSFER_FROM;
    response.transfer_from = &result;
    record_answer(&download->entry, status, &response);
  }
  arena_release(&arena);
  tapped_client_wait(download->entry.client, download->entry.id);
  tap->pending_downloads--;
}

// Consumes `status`. Once this returns, no thread reads the download's data again. `is_readable`
// says whether the data has arrived.
static void settle_as(Download *download, Status *status, bool is_readable) {
  pthread_mutex_lock(&download->mutex);
  if (!is_readable) download->data = NULL;
  if (!download->settled) answer(download, status);
  download->settled = true;
  pthread_mutex_unlock(&download->mutex);
  status_free(status);
}

static void settle(Download *download, const PJRT_Error *error) {
  settle_as(download, pjrt_peek_status(tap_of(download)->api, error), true);
}

static void on_ready(PJRT_Error *error, void *download) {
  settle_as(download, pjrt_status(tap_of(download)->api, error), true);
  release(download);
}

// Takes the download, which may be NULL, once the plugin has answered the host's call.
static PJRT_Error *watch(Download *download, PJRT_Error *error, PJRT_Event *event) {
  if (!download) return error;
  Tap *tap = tap_of(download);
  if (error || !event) {
    settle(download, error);
  } else if (!record_on_ready(tap, event, on_ready, retain(download))) {
    download->references--;
    settle_as(download, NULL, false);
  } else if (tap_put(tap, KNOWN_DOWNLOAD, event, download)) {
    tap->known_downloads++;
    return NULL;
  } else {
    settle_as(download, NULL, false);
  }
  release(download);
  return error;
}

// Without a layout, the host gets the device's order of dimensions, but not its tiles.
static Status *find_strides(Tap *tap, const PJRT_Buffer_ToHostBuffer_Args *args,
                            Download *download) {
  ArrayType type = download->type;
  size_t span;
  if (!args->host_layout) TRY(contents_device_order(tap, args->src, &type));
  TRY(array_type_on_host(type, args->host_layout, download->strides, &span));
  if (span > args->dst_size) download->data = NULL;
  return NULL;
}

PJRT_Error *tap_buffer_to_host(Tap *tap, PJRT_Buffer_ToHostBuffer_Args *args) {
  Download *download = args->dst ? begin(tap, args->src, args->dst) : NULL;
  if (download && !tap_check(tap, status_wrap(find_strides(tap, args, download),
                                              "a download's contents are missing"))) {
    download->data = NULL;
  }
  PJRT_Error *error = tap->api->PJRT_Buffer_ToHostBuffer(args);
  return watch(download, error, args->event);
}

static void note_gap(Tap *tap, const PJRT_Error *error, const char *reason) {
  if (!error && tap_is_recording(tap)) writer_gap(tap->writer, reason);
}

static const char raw_read[] = "the host read raw bytes of a buffer, which no entry can express";

static bool is_whole_and_plain(Tap *tap, const PJRT_Buffer_CopyRawToHost_Args *args) {
  ArrayType type;
  return tap_is_recording(tap) && args->offset == 0 && contents_are_plain(tap, args->buffer) &&
         pjrt_answered(contents_type(tap, args->buffer, &type)) &&
         shape_bytes(type.shape) == (size_t)args->transfer_size;
}

PJRT_Error *tap_copy_raw_to_host(Tap *tap, PJRT_Buffer_CopyRawToHost_Args *args) {
  Download *download = is_whole_and_plain(tap, args) ? begin(tap, args->buffer, args->dst) : NULL;
  PJRT_Error *error = tap->api->PJRT_Buffer_CopyRawToHost(args);
  if (!download) note_gap(tap, error, raw_read);
  return watch(download, error, args->event);
}

PJRT_Error *tap_copy_raw_to_host_future(Tap *tap, PJRT_Buffer_CopyRawToHostFuture_Args *args) {
  PJRT_Error *error = tap->api->PJRT_Buffer_CopyRawToHostFuture(args);
  note_gap(tap, error, raw_read);
  return error;
}

static const char exposed[] = "the host took a buffer's address, and may use its contents unseen";

PJRT_Error *tap_buffer_unsafe_pointer(Tap *tap, PJRT_Buffer_UnsafePointer_Args *args) {
  PJRT_Error *error = tap->api->PJRT_Buffer_UnsafePointer(args);
  note_gap(tap, error, exposed);
  return error;
}

// The host's pointer may be gone by the time that the buffer is ready, so the tap fetches a copy.
static Status *fetch_later(Tap *tap, PJRT_Buffer *buffer, Download *download) {
  download->data = download->own = malloc(shape_bytes(download->type.shape) + 1);
  if (!download->own) return status_out_of_memory();
  PJRT_Event *done;
  TRY(contents_fetch(tap, buffer, download->type, download->own, download->strides, &done));
  // If the plugin cannot say when it has finished writing, the memory is left to it.
  if (!record_on_ready(tap, done, on_ready, retain(download))) settle_as(download, NULL, false);
  pjrt_discard_event(tap->api, done);
  return NULL;
}

// This is how JAX reads a buffer that is in the host's own memory, so there it is a download.
PJRT_Error *tap_buffer_data_pointer(Tap *tap,
                                    PJRT_Buffer_OpaqueDeviceMemoryDataPointer_Args *args) {
  PJRT_Error *error = tap->api->PJRT_Buffer_OpaqueDeviceMemoryDataPointer(args);
  if (error || !tap_is_recording(tap)) return error;
  PJRT_Buffer_IsOnCpu_Args where = {.buffer = args->buffer};
  if (!pjrt_answered(PJRT_CALL(tap->api, Buffer_IsOnCpu, &where)) || !where.is_on_cpu) {
    note_gap(tap, NULL, exposed);
    return NULL;
  }
  Download *download = begin(tap, args->buffer, args->device_memory_ptr);
  if (!download) return NULL;
  if (contents_are_ready(tap, args->buffer) && contents_are_plain(tap, args->buffer)) {
    settle(download, NULL);
  } else if (!tap_check(tap, fetch_later(tap, args->buffer, download))) {
    settle_as(download, NULL, false);
  }
  release(download);
  return NULL;
}

// The host keeps the event alive while it calls with it, and the event keeps the download.
static Download *download_of(Tap *tap, const PJRT_Event *event) {
  return tap->known_downloads > 0 ? tap_get(tap, KNOWN_DOWNLOAD, event) : NULL;
}

static void relay_to_host(PJRT_Error *error, void *argument) {
  Relay relay = *(Relay *)argument;
  free(argument);
  settle(relay.download, error);
  release(relay.download);
  relay.callback(error, relay.argument);
}

PJRT_Error *tap_event_on_ready(Tap *tap, PJRT_Event_OnReady_Args *args) {
  Download *download = download_of(tap, args->event);
  Relay *relay = download ? malloc(sizeof *relay) : NULL;
  if (!relay) {
    if (download) {
      tap_out_of_memory(tap);
      settle_as(download, NULL, false);
    }
    return tap->api->PJRT_Event_OnReady(args);
  }
  Relay host = *relay = (Relay){retain(download), args->callback, args->user_arg};
  args->callback = relay_to_host;
  args->user_arg = relay;
  PJRT_Error *error = tap->api->PJRT_Event_OnReady(args);
  args->callback = host.callback;
  args->user_arg = host.argument;
  if (error) {
    release(download);
    free(relay);
  }
  return error;
}

// JAX waits for a launch's outputs, but other hosts wait for the launch itself.
PJRT_Error *tap_event_await(Tap *tap, PJRT_Event_Await_Args *args) {
  PJRT_Error *error = tap->api->PJRT_Event_Await(args);
  const LaunchEvent *known = tap_launch_event(tap, args->event);
  pthread_mutex_lock(&tap->mutex);
  if (args->event && known->event == args->event) tapped_client_wait(known->client, known->id);
  pthread_mutex_unlock(&tap->mutex);
  Download *download = download_of(tap, args->event);
  if (download) settle(download, error);
  return error;
}

PJRT_Error *tap_event_error(Tap *tap, PJRT_Event_Error_Args *args) {
  PJRT_Error *error = tap->api->PJRT_Event_Error(args);
  Download *download = download_of(tap, args->event);
  if (download) settle(download, error);
  return error;
}

PJRT_Error *tap_event_is_ready(Tap *tap, PJRT_Event_IsReady_Args *args) {
  PJRT_Error *error = tap->api->PJRT_Event_IsReady(args);
  Download *download = !error && args->is_ready ? download_of(tap, args->event) : NULL;
  PJRT_Event_Error_Args outcome = {.event = args->event};
  if (download) settle_as(download, PJRT_CALL(tap->api, Event_Error, &outcome), true);
  return error;
}

PJRT_Error *tap_event_destroy(Tap *tap, PJRT_Event_Destroy_Args *args) {
  Download *download = tap->known_downloads > 0 ? tap_take(tap, KNOWN_DOWNLOAD, args->event) : NULL;
  if (download) tap->known_downloads--;
  LaunchEvent *known = tap_launch_event(tap, args->event);
  if (known->event == args->event) atomic_store_explicit(&known->event, NULL, memory_order_relaxed);
  release(download);
  return tap->api->PJRT_Event_Destroy(args);
}
