// A driver that keeps its entries until it is told what to say.
#include "tests/driver/grpc/puppet.h"

#include <stdlib.h>
#include <string.h>

#include "api/schemes.h"
#include "tests/support/assertions.h"
#include "tests/support/builder.h"

enum { LARGEST_KEPT_WIRE = 1000 };

typedef struct PuppetStream {
  Stream stream;
  Listener listener;
  int unanswered;
} PuppetStream;

// Called with the lock held, which the server's listener never needs.
static void reply(Puppet *puppet, int64_t id, StatusCode code, ResponseEntry entry, Bytes wire) {
  PuppetStream **stream = &puppet->waiting[id_client(id)][id_counter(id)];
  StatusMessage status = STATUS_MESSAGE__INIT;
  status.code = (int32_t)code;
  entry.status = &status;
  entry.operation_id = id;
  StreamResponse response = STREAM_RESPONSE__INIT;
  response.n_entry = 1;
  response.entry = &(ResponseEntry *){&entry};
  (*stream)->listener.on_response((*stream)->listener.context, &response, wire);
  (*stream)->unanswered--;
  *stream = NULL;
  pthread_cond_broadcast(&puppet->changed);
}

static void close_client(Puppet *puppet, uint32_t client) {
  puppet->closed[client] = true;
  for (int64_t counter = 0; counter < SESSION_MAX_IDS; counter++) {
    if (!puppet->waiting[client][counter]) continue;
    reply(puppet, id_make(client, counter), STATUS_CANCELLED,
          (ResponseEntry)STREAM_RESPONSE__ENTRY__INIT, NO_BYTES);
  }
}

static Status *puppet_call(Driver *driver, Call *call) {
  Puppet *puppet = (Puppet *)driver;
  const ProtobufCMessageDescriptor *descriptor = method_table[call->method].response;
  call->response = arena_try_alloc(call->arena, 1, descriptor->sizeof_message);
  protobuf_c_message_init(descriptor, call->response);
  pthread_mutex_lock(&puppet->mutex);
  while (puppet->frozen) {
    pthread_cond_wait(&puppet->changed, &puppet->mutex);
  }
  if (call->method == METHOD_OPEN) {
    puppet->opened.client_id++;
    *(OpenResponse *)call->response = puppet->opened;
  }
  if (call->method == METHOD_CLOSE && !puppet->refuses_closes) {
    close_client(puppet, ((const CloseRequest *)call->request)->client_id);
  }
  for (uint32_t id = 1; call->method == METHOD_RESET && id <= puppet->opened.client_id; id++) {
    close_client(puppet, id);
  }
  pthread_cond_broadcast(&puppet->changed);
  bool refuses = puppet->refuses_closes && call->method == METHOD_CLOSE;
  pthread_mutex_unlock(&puppet->mutex);
  return refuses ? status_new(STATUS_INTERNAL, "the puppet refuses") : NULL;
}

static Status *puppet_open_stream(Driver *driver, Listener listener, Stream **stream) {
  PuppetStream *opened = malloc(sizeof *opened);
  *opened = (PuppetStream){.stream = {driver}, .listener = listener};
  *stream = &opened->stream;
  return NULL;
}

static void puppet_submit(Stream *stream, const StreamRequest *request, Bytes wire) {
  Puppet *puppet = (Puppet *)stream->driver;
  pthread_mutex_lock(&puppet->mutex);
  puppet->message_count++;
  if (wire.size <= LARGEST_KEPT_WIRE) {
    void *copy = arena_try_alloc_raw(&puppet->arena, wire.size);
    puppet->last_wire = (Bytes){memcpy(copy, wire.data, wire.size), wire.size};
  }
  for (size_t i = 0; i < request->n_entry; i++) {
    int64_t id = puppet->arrivals[puppet->arrival_count++] = request->entry[i]->operation_id;
    puppet->waiting[id_client(id)][id_counter(id)] = (PuppetStream *)stream;
    ((PuppetStream *)stream)->unanswered++;
    if (puppet->closed[id_client(id)]) close_client(puppet, id_client(id));
  }
  pthread_cond_broadcast(&puppet->changed);
  pthread_mutex_unlock(&puppet->mutex);
}

static void puppet_close_stream(Stream *stream) {
  Puppet *puppet = (Puppet *)stream->driver;
  pthread_mutex_lock(&puppet->mutex);
  while (((PuppetStream *)stream)->unanswered > 0) {
    pthread_cond_wait(&puppet->changed, &puppet->mutex);
  }
  pthread_mutex_unlock(&puppet->mutex);
  free(stream);
}

static const DriverVtable puppet_vtable = {
    .call = puppet_call,
    .open_stream = puppet_open_stream,
    .submit = puppet_submit,
    .close_stream = puppet_close_stream,
};

Driver *puppet_connect(const Puppet *puppet, const char *options) {
  Driver *remote = NULL;
  const char *address = server_address(puppet->server);
  ASSERT_OK(driver_open(arena_printf(test_arena(), "grpc://%s?%s", address, options), &remote));
  return remote;
}

Puppet *puppet_start(PuppetOptions options) {
  Puppet *puppet = ARENA_NEW(test_arena(), Puppet);
  puppet->driver.vtable = &puppet_vtable;
  pthread_mutex_init(&puppet->mutex, NULL);
  pthread_cond_init(&puppet->changed, NULL);
  OpenResponse *opened = &puppet->opened;
  open_response__init(opened);
  opened->has_extension_version = opened->extension_version = options.extended;
  opened->has_max_idle_time_seconds = options.max_idle_seconds > 0;
  if (options.max_idle_seconds > 0) opened->max_idle_time_seconds = options.max_idle_seconds;
  ASSERT_OK(
      server_create(&(ServerOptions){"127.0.0.1:0", .quota = options.quota}, &puppet->server));
  ASSERT_OK(server_start(puppet->server, &puppet->driver));
  puppet->remote = puppet_connect(puppet, "");
  puppet->session = session_open(puppet->remote);
  return puppet;
}

void puppet_kill(Puppet *puppet) {
  server_destroy(puppet->server);
  puppet->server = NULL;
}

void puppet_stop(Puppet *puppet) {
  session_close(puppet->session);
  driver_destroy(puppet->remote);
  puppet_kill(puppet);
  arena_release(&puppet->arena);
}

void puppet_freeze(Puppet *puppet, bool frozen) {
  pthread_mutex_lock(&puppet->mutex);
  puppet->frozen = frozen;
  pthread_cond_broadcast(&puppet->changed);
  pthread_mutex_unlock(&puppet->mutex);
}

void puppet_refuse_closes(Puppet *puppet, bool refuses) {
  pthread_mutex_lock(&puppet->mutex);
  puppet->refuses_closes = refuses;
  pthread_mutex_unlock(&puppet->mutex);
}

void puppet_forget_clients(Puppet *puppet) {
  pthread_mutex_lock(&puppet->mutex);
  puppet->opened.client_id = 0;
  memset(puppet->closed, 0, sizeof puppet->closed);
  pthread_mutex_unlock(&puppet->mutex);
}

void puppet_await_entries(Puppet *puppet, size_t count) {
  pthread_mutex_lock(&puppet->mutex);
  while (puppet->arrival_count < count) {
    pthread_cond_wait(&puppet->changed, &puppet->mutex);
  }
  pthread_mutex_unlock(&puppet->mutex);
}

void puppet_await_close(Puppet *puppet, uint32_t client_id) {
  pthread_mutex_lock(&puppet->mutex);
  while (!puppet->closed[client_id]) {
    pthread_cond_wait(&puppet->changed, &puppet->mutex);
  }
  pthread_mutex_unlock(&puppet->mutex);
}

bool puppet_has_closed(Puppet *puppet, uint32_t client_id) {
  pthread_mutex_lock(&puppet->mutex);
  bool closed = puppet->closed[client_id];
  pthread_mutex_unlock(&puppet->mutex);
  return closed;
}

static void await_and_reply(Puppet *puppet, int64_t id, ResponseEntry entry, Bytes wire) {
  pthread_mutex_lock(&puppet->mutex);
  while (!puppet->waiting[id_client(id)][id_counter(id)]) {
    pthread_cond_wait(&puppet->changed, &puppet->mutex);
  }
  reply(puppet, id, STATUS_OK, entry, wire);
  pthread_mutex_unlock(&puppet->mutex);
}

void puppet_answer(Puppet *puppet, int64_t id) {
  puppet_answer_wire(puppet, id, NO_BYTES);
}

void puppet_answer_data(Puppet *puppet, int64_t id, Bytes data) {
  TransferFromDeviceResponse download = TRANSFER_FROM_DEVICE_RESPONSE__INIT;
  download.data = field_from_bytes(data);
  ResponseEntry entry = STREAM_RESPONSE__ENTRY__INIT;
  entry.response_case = STREAM_RESPONSE__ENTRY__RESPONSE_TRANSFER_FROM;
  entry.transfer_from = &download;
  await_and_reply(puppet, id, entry, NO_BYTES);
}

void puppet_answer_wire(Puppet *puppet, int64_t id, Bytes wire) {
  await_and_reply(puppet, id, (ResponseEntry)STREAM_RESPONSE__ENTRY__INIT, wire);
}
