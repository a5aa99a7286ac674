// Wraps send and recv callbacks, and puts their transfers in one order.
//
// A chain has one transfer at a time, while a plugin's overlap. So a send is recorded when its
// callback starts, and counts as having succeeded if another transfer is recorded before it
// returns. A recv is recorded when the host has supplied all its data.
#include "recorder/tap/dialogue.h"

#include <stdlib.h>
#include <string.h>

#include "driver/pjrt/buffer_type.h"
#include "recorder/tap/slots.h"

// The data of a transfer that comes in chunks.
typedef struct Parts {
  uint8_t *data;
  size_t size;
  size_t total;
} Parts;

// One of the host's callbacks.
typedef struct Line {
  Dialogue *dialogue;
  int32_t device;
  int64_t channel_id;
  Shape shape;  // Of TYPE_INVALID if the program does not say.
  void *argument;
  PJRT_SendCallback send;
  PJRT_RecvCallback receive;
  Parts sent;
} Line;

// A stream that the host is filling. It may outlive the launch.
typedef struct Receipt {
  Line *line;
  Parts parts;
} Receipt;

struct Dialogue {
  TappedClient *client;
  int64_t launch_id;
  atomic_int references;
  Arena arena;            // Holds the lines and the options.
  pthread_mutex_t mutex;  // Guards the rest.
  TapEntry exchange;      // The last in the chain.
  bool is_open;           // It has not been answered.
  bool ended;
};

static void release(Dialogue *dialogue) {
  if (--dialogue->references > 0) return;
  arena_release(&dialogue->arena);
  pthread_mutex_destroy(&dialogue->mutex);
  free(dialogue);
}

// Records the next exchange, with the host's reply to the last one. `data` may be NULL.
static void reply(Dialogue *dialogue, const Status *status, const Bytes *data) {
  StatusMessage failure = status_to_message(status);
  HostExchangeRequest exchange = HOST_EXCHANGE_REQUEST__INIT;
  exchange.launch_operation_id = dialogue->launch_id;
  exchange.status = status ? &failure : NULL;
  exchange.has_data = data != NULL;
  if (data) exchange.data = field_from_bytes(*data);
  RequestEntry request = STREAM_REQUEST__ENTRY__INIT;
  request.request_case = STREAM_REQUEST__ENTRY__REQUEST_HOST_EXCHANGE;
  request.host_exchange = &exchange;
  dialogue->exchange = record_number(dialogue->client, 0);
  dialogue->exchange.aside = false;
  record_request(&dialogue->exchange, &request);
  dialogue->is_open = true;
}

static void answer(Dialogue *dialogue, const ResponseEntry *response) {
  if (!dialogue->is_open) reply(dialogue, NULL, NULL);
  record_answer(&dialogue->exchange, NULL, response);
  dialogue->is_open = false;
}

// Answers the last exchange with a transfer. One of no known shape has a size but no type.
static void announce(const Line *line, Bytes data) {
  Shape shape = line->shape;
  int64_t size = data.size;
  if (!shape.type || shape_bytes(shape) != data.size) shape = (Shape){TYPE_INVALID, 1, &size};
  Xla__ShapeProto proto = record_shape(shape);
  HostExchangeResponse transfer = HOST_EXCHANGE_RESPONSE__INIT;
  transfer.channel_id = line->channel_id;
  transfer.core_index = line->device;
  transfer.shape = &proto;
  transfer.to_host = transfer.has_data = line->send != NULL;
  if (line->send) transfer.data = field_from_bytes(data);
  ResponseEntry response = STREAM_RESPONSE__ENTRY__INIT;
  response.response_case = STREAM_RESPONSE__ENTRY__RESPONSE_HOST_EXCHANGE;
  response.host_exchange = &transfer;
  answer(line->dialogue, &response);
}

// Leaves out a chunk that does not fit, as a plugin does.
static void add_part(Tap *tap, Parts *parts, const PJRT_Chunk *chunk) {
  if (!chunk || chunk->size == 0 || chunk->size > parts->total - parts->size) return;
  if (parts->size == 0) parts->data = malloc(parts->total);
  if (parts->data) {
    memcpy(parts->data + parts->size, chunk->data, chunk->size);
  } else {
    tap_out_of_memory(tap);
  }
  parts->size += chunk->size;
}

// Returns the id of the exchange that it answered, or 0 while there is more to come.
static int64_t record_send(Line *line, const PJRT_Chunk *chunk, size_t total, bool done) {
  Dialogue *dialogue = line->dialogue;
  pthread_mutex_lock(&dialogue->mutex);
  Bytes data = {chunk->data, chunk->size};
  if (!done || line->sent.size > 0) {
    if (line->sent.size == 0) line->sent.total = total;
    add_part(dialogue->client->tap, &line->sent, chunk);
    data = (Bytes){line->sent.data, line->sent.size};
  }
  if (done) {
    if (!dialogue->ended) announce(line, data);
    free(line->sent.data);
    line->sent = (Parts){0};
  }
  int64_t id = done ? dialogue->exchange.id : 0;
  pthread_mutex_unlock(&dialogue->mutex);
  return id;
}

static PJRT_Error *on_send(PJRT_Chunk *chunk, PJRT_CallbackError *make_error, size_t total,
                           bool done, void *argument) {
  Line *line = argument;
  Dialogue *dialogue = line->dialogue;
  dialogue->references++;
  int64_t id = record_send(line, chunk, total, done);
  record_enter_callback();
  PJRT_Error *error = line->send(chunk, make_error, total, done, line->argument);
  record_leave_callback();
  Status *status = pjrt_peek_status(dialogue->client->tap->api, error);
  pthread_mutex_lock(&dialogue->mutex);
  if (!dialogue->ended && dialogue->exchange.id == id) reply(dialogue, status, NULL);
  pthread_mutex_unlock(&dialogue->mutex);
  status_free(status);
  release(dialogue);
  return error;
}

// Takes the receipt, which may be NULL.
static void record_receipt(Receipt *receipt) {
  if (!receipt) return;
  const Line *line = receipt->line;
  Dialogue *dialogue = line->dialogue;
  Parts parts = receipt->parts;
  Bytes data = {parts.data, parts.total};
  Status *status = NULL;
  if (parts.size < parts.total) {
    status = status_new(STATUS_ABORTED, "the callback ended after %zu of %zu bytes", parts.size,
                        parts.total);
  } else if (parts.data && line->shape.type) {
    clear_spare_bits(line->shape.type, parts.data, parts.size);
  }
  pthread_mutex_lock(&dialogue->mutex);
  if (!dialogue->ended) {
    announce(line, data);
    reply(dialogue, status, status ? NULL : &data);
  }
  pthread_mutex_unlock(&dialogue->mutex);
  status_free(status);
  free(parts.data);
  free(receipt);
  release(dialogue);
}

static Status *expect(Line *line, PJRT_CopyToDeviceStream *stream) {
  Tap *tap = line->dialogue->client->tap;
  PJRT_CopyToDeviceStream_TotalBytes_Args size = {.stream = stream};
  TRY(status_wrap(PJRT_CALL(tap->api, CopyToDeviceStream_TotalBytes, &size),
                  "a transfer from the host went unseen"));
  Receipt *receipt = malloc(sizeof *receipt);
  if (!receipt) return status_out_of_memory();
  *receipt = (Receipt){line, {.total = size.total_bytes}};
  line->dialogue->references++;
  if (size.total_bytes == 0 || !tap_put(tap, KNOWN_RECEIPT, stream, receipt)) {
    record_receipt(receipt);
  }
  return NULL;
}

static void on_receive(PJRT_CopyToDeviceStream *stream, void *argument) {
  Line *line = argument;
  PJRT_RecvCallback receive = line->receive;
  void *host_argument = line->argument;
  Tap *tap = line->dialogue->client->tap;
  tap_check(tap, expect(line, stream));
  record_enter_callback();
  receive(stream, host_argument);
  record_leave_callback();
}

PJRT_Error *tap_stream_add_chunk(Tap *tap, PJRT_CopyToDeviceStream_AddChunk_Args *args) {
  Receipt *receipt = tap_get(tap, KNOWN_RECEIPT, args->stream);
  if (receipt) add_part(tap, &receipt->parts, args->chunk);
  if (receipt && receipt->parts.size == receipt->parts.total) {
    record_receipt(tap_take(tap, KNOWN_RECEIPT, args->stream));
  }
  return tap->api->PJRT_CopyToDeviceStream_AddChunk(args);
}

PJRT_Error *tap_stream_destroy(Tap *tap, PJRT_CopyToDeviceStream_Destroy_Args *args) {
  record_receipt(tap_take(tap, KNOWN_RECEIPT, args->stream));
  return tap->api->PJRT_CopyToDeviceStream_Destroy(args);
}

typedef struct Wiring {
  Dialogue *dialogue;
  const TappedProgram *program;
  PJRT_LoadedExecutable_Execute_Args *args;
} Wiring;

static Line *add_line(const Wiring *wiring, size_t device, int64_t channel_id, void *argument) {
  Arena *arena = &wiring->dialogue->arena;
  Line *line = ARENA_NEW(arena, Line);
  *line = (Line){wiring->dialogue, (int32_t)device, channel_id, .argument = argument};
  for (size_t i = 0; i < wiring->program->channel_count; i++) {
    if (wiring->program->channels[i].id != channel_id) continue;
    line->shape = wiring->program->channels[i].shape;
    line->shape.dims = arena_copy(arena, line->shape.dims, line->shape.rank, sizeof(int64_t));
  }
  return line;
}

// The host's options may be longer than those that we know, and are copied whole.
static Status *wire(void *argument) {
  const Wiring *wiring = argument;
  Arena *arena = &wiring->dialogue->arena;
  const PJRT_ExecuteOptions *original = wiring->args->options;
  size_t device_count = wiring->args->num_devices;
  PJRT_ExecuteOptions *options = arena_copy(arena, original, original->struct_size, 1);
  options->send_callbacks = ARENA_ARRAY(arena, PJRT_SendCallbackInfo *, device_count);
  options->recv_callbacks = ARENA_ARRAY(arena, PJRT_RecvCallbackInfo *, device_count);
  for (size_t device = 0; device < device_count; device++) {
    options->send_callbacks[device] =
        ARENA_ARRAY(arena, PJRT_SendCallbackInfo, options->num_send_ops);
    options->recv_callbacks[device] =
        ARENA_ARRAY(arena, PJRT_RecvCallbackInfo, options->num_recv_ops);
    for (size_t i = 0; i < options->num_send_ops; i++) {
      PJRT_SendCallbackInfo host = original->send_callbacks[device][i];
      Line *line = add_line(wiring, device, host.channel_id, host.user_arg);
      line->send = host.send_callback;
      options->send_callbacks[device][i] = (PJRT_SendCallbackInfo){host.channel_id, line, on_send};
    }
    for (size_t i = 0; i < options->num_recv_ops; i++) {
      PJRT_RecvCallbackInfo host = original->recv_callbacks[device][i];
      Line *line = add_line(wiring, device, host.channel_id, host.user_arg);
      line->receive = host.recv_callback;
      options->recv_callbacks[device][i] =
          (PJRT_RecvCallbackInfo){host.channel_id, line, on_receive};
    }
  }
  wiring->args->options = options;
  return NULL;
}

static bool has_callbacks(const PJRT_ExecuteOptions *options) {
  return options && PJRT_HAS(options, num_recv_ops) &&
         (options->num_send_ops || options->num_recv_ops) &&
         (!options->num_send_ops || options->send_callbacks) &&
         (!options->num_recv_ops || options->recv_callbacks);
}

Dialogue *dialogue_start(const TapEntry *launch, const TappedProgram *program,
                         PJRT_LoadedExecutable_Execute_Args *args) {
  if (!has_callbacks(args->options)) return NULL;
  Tap *tap = launch->client->tap;
  Dialogue *dialogue = malloc(sizeof *dialogue);
  if (!dialogue) return tap_out_of_memory(tap);
  *dialogue = (Dialogue){launch->client, launch->id, 1, .mutex = PTHREAD_MUTEX_INITIALIZER};
  tap_check(tap, arena_guard(&dialogue->arena, wire, &(Wiring){dialogue, program, args}));
  reply(dialogue, NULL, NULL);
  return dialogue;
}

void dialogue_end(Dialogue *dialogue) {
  if (!dialogue) return;
  pthread_mutex_lock(&dialogue->mutex);
  answer(dialogue, NULL);
  dialogue->ended = true;
  pthread_mutex_unlock(&dialogue->mutex);
  release(dialogue);
}
