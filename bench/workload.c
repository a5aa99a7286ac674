// The idle driver, and the steps that benchmarks send.
#include "bench/workload.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "bench/figure.h"
#include "driver/entry.h"
#include "driver/shape.h"
#include "recorder/reader.h"
#include "recorder/shim.h"
#include "tests/support/blank_entry.h"

enum { SMALL_PAYLOAD_SIZE = 16, STAMP_INTERVAL = 64 << 10 };

typedef struct IdleStream {
  Stream base;
  Listener listener;
} IdleStream;

static Status *idle_call(UNUSED Driver *driver, Call *call) {
  const ProtobufCMessageDescriptor *descriptor = method_table[call->method].response;
  call->response = arena_try_alloc(call->arena, 1, descriptor->sizeof_message);
  if (!call->response) return status_out_of_memory();
  protobuf_c_message_init(descriptor, call->response);
  if (call->method == METHOD_OPEN) ((OpenResponse *)call->response)->client_id = 1;
  return NULL;
}

static Status *idle_open_stream(Driver *driver, Listener listener, Stream **stream) {
  IdleStream *opened = malloc(sizeof *opened);
  if (!opened) return status_out_of_memory();
  *opened = (IdleStream){{driver}, listener};
  *stream = &opened->base;
  return NULL;
}

static void idle_submit(Stream *stream, const StreamRequest *request, UNUSED Bytes wire) {
  static uint8_t data[SMALL_PAYLOAD_SIZE];
  TransferFromDeviceResponse download = TRANSFER_FROM_DEVICE_RESPONSE__INIT;
  download.data = (ProtobufCBinaryData){sizeof data, data};
  ResponseEntry response = STREAM_RESPONSE__ENTRY__INIT;
  response.response_case = STREAM_RESPONSE__ENTRY__RESPONSE_TRANSFER_FROM;
  response.transfer_from = &download;
  for (size_t i = 0; i < request->n_entry; i++) {
    const RequestEntry *entry = request->entry[i];
    listener_answer(((IdleStream *)stream)->listener, entry->operation_id, NULL,
                    entry_kind(entry) == ENTRY_TRANSFER_FROM ? &response : NULL);
  }
}

static void idle_close_stream(Stream *stream) {
  free(stream);
}

static void idle_destroy(UNUSED Driver *driver) {}

Driver *idle_driver(void) {
  static const DriverVtable vtable = {idle_call, idle_open_stream, idle_submit, idle_close_stream,
                                      idle_destroy};
  static Driver driver = {&vtable};
  return &driver;
}

typedef struct Client {
  Arena arena;
  Workload workload;
  Stream *stream;
  int64_t last_id;
  RequestEntry *entries[ENTRY_KIND_COUNT];  // One of each kind that it sends, used over and over.
} Client;

static RequestEntry *entry(Client *client, EntryKind kind) {
  if (!client->entries[kind]) client->entries[kind] = blank_entry(&client->arena, kind);
  return client->entries[kind];
}

// `after` is an id to wait for, or 0.
static int64_t send(Client *client, EntryKind kind, int64_t after) {
  RequestEntry sent = *entry(client, kind);
  sent.operation_id = ++client->last_id;
  sent.wait_for_id = &after;
  sent.n_wait_for_id = after != 0;
  stream_submit_entries(client->stream, &(RequestEntry *){&sent}, 1);
  return sent.operation_id;
}

static void run_step(Client *client) {
  Workload workload = client->workload;
  for (size_t at = 0; at < workload.upload_size; at += STAMP_INTERVAL) {
    memcpy(workload.upload + at, &client->last_id, sizeof client->last_id);
  }
  int64_t input = send(client, ENTRY_ALLOC, 0);
  entry(client, ENTRY_TRANSFER_TO)->transfer_to->target_handle = input;
  int64_t uploaded = send(client, ENTRY_TRANSFER_TO, 0);
  int64_t output = send(client, ENTRY_ALLOC, 0);
  ExecuteRequest *execute = entry(client, ENTRY_EXECUTE)->execute;
  execute->input_handle[0] = input;
  execute->output_handle[0] = output;
  int64_t executed = send(client, ENTRY_EXECUTE, uploaded);
  entry(client, ENTRY_TRANSFER_FROM)->transfer_from->source_handle = output;
  int64_t downloaded = send(client, ENTRY_TRANSFER_FROM, 0);
  entry(client, ENTRY_DEALLOC)->dealloc->handle = input;
  send(client, ENTRY_DEALLOC, executed);
  entry(client, ENTRY_DEALLOC)->dealloc->handle = output;
  send(client, ENTRY_DEALLOC, downloaded);
}

static Status *run_steps(void *argument) {
  Client *client = argument;
  AllocateRequest *alloc = entry(client, ENTRY_ALLOC)->alloc;
  alloc->size_case = ALLOCATE_REQUEST__SIZE_SHAPE;
  alloc->shape = shape_to_proto(&client->arena, (Shape){TYPE_F32, 2, (const int64_t[]){2, 2}});
  entry(client, ENTRY_TRANSFER_TO)->transfer_to->data =
      (ProtobufCBinaryData){client->workload.upload_size, client->workload.upload};
  entry(client, ENTRY_LOAD)->load->compiled_program_handle = send(client, ENTRY_COMPILE, 0);
  ExecuteRequest *execute = entry(client, ENTRY_EXECUTE)->execute;
  execute->loaded_program_handle = send(client, ENTRY_LOAD, 0);
  execute->n_input_handle = execute->n_output_handle = 1;
  execute->input_handle = ARENA_NEW(&client->arena, int64_t);
  execute->output_handle = ARENA_NEW(&client->arena, int64_t);
  for (int64_t step = 0; step < client->workload.steps; step++) {
    run_step(client);
  }
  return NULL;
}

static void ignore(UNUSED void *context, UNUSED const StreamResponse *response, UNUSED Bytes wire) {
}

void workload_run(Driver *driver, Workload workload) {
  uint32_t client_id = 0;
  require(driver_open_client(driver, &client_id));
  Client client = {.workload = workload, .last_id = id_make(client_id, 0)};
  require(driver_open_stream(driver, (Listener){ignore}, &client.stream));
  require(arena_guard(&client.arena, run_steps, &client));
  require(driver_close_client(driver, client_id));
  stream_close(client.stream);
  arena_release(&client.arena);
}

void workload_run_small(Driver *driver, int64_t entries) {
  uint8_t upload[SMALL_PAYLOAD_SIZE] = {0};
  workload_run(driver, (Workload){entries / ENTRIES_PER_STEP, upload, sizeof upload});
}

void workload_record(int64_t entries) {
  Driver *shim = NULL;
  require(shim_create(idle_driver(), &(TraceOptions){scratch_path(), .overwrite = true}, &shim));
  workload_run_small(shim, entries);
  require(shim_finish(shim));
  driver_destroy(shim);
}

double seconds_to_read(const char *path) {
  int64_t start = clock_now();
  Trace *trace = NULL;
  require(trace_open(path, &trace));
  require(trace_scan(trace, &(TraceVisitor){0}));
  trace_close(trace);
  return (double)(clock_now() - start) / SECOND;
}
