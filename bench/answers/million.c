// How soon a long trace answers, and in how much memory. Each question is a process of its own.
//
// Usage: million axpy.mlirbc [ENTRIES], with the program that is in examples/.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/schemes.h"
#include "bench/figure.h"
#include "driver/entry.h"
#include "recorder/shim.h"

enum { DEFAULT_ENTRIES = 1000000, STEP_ENTRIES = 5, MOST_STEPS = 1 << 20, MEMORY_TARGET_MIB = 200 };

static Bytes code;

// Both back ends answer so small a program before submit() returns.
typedef struct Client {
  Stream *stream;
  int64_t last_id;
  int64_t program;
  int64_t vector;
  float sum;
} Client;

static void on_response(void *context, const StreamResponse *response, UNUSED Bytes wire) {
  require(status_from_message(response->entry[0]->status));
  const ProtobufCBinaryData *data = response_payload(response->entry[0]);
  if (data) memcpy(&((Client *)context)->sum, data->data, sizeof(float));
}

static int64_t send(Client *client, StreamRequest__Entry__RequestCase kind, void *request) {
  RequestEntry entry = STREAM_REQUEST__ENTRY__INIT;
  entry.operation_id = ++client->last_id;
  entry.request_case = kind;
  entry.alloc = request;
  stream_submit_entries(client->stream, &(RequestEntry *){&entry}, 1);
  return entry.operation_id;
}

static int64_t upload(Client *client, const void *data, size_t size) {
  AllocateRequest allocation = ALLOCATE_REQUEST__INIT;
  allocation.size_case = ALLOCATE_REQUEST__SIZE_NUM_BYTES;
  allocation.num_bytes = (int64_t)size;
  TransferToDeviceRequest transfer = TRANSFER_TO_DEVICE_REQUEST__INIT;
  transfer.target_handle = send(client, STREAM_REQUEST__ENTRY__REQUEST_ALLOC, &allocation);
  transfer.data = field_from_bytes((Bytes){data, size});
  send(client, STREAM_REQUEST__ENTRY__REQUEST_TRANSFER_TO, &transfer);
  return transfer.target_handle;
}

// As JAX calls a function: the sum of a * x + x, with another a each time.
static void run_step(Client *client, float a) {
  int64_t inputs[] = {upload(client, &a, sizeof a), client->vector, client->vector};
  LaunchRequest launch = LAUNCH_REQUEST__INIT;
  launch.compiled_program_handle = client->program;
  launch.core_id = &(int32_t){0};
  launch.n_core_id = 1;
  launch.input_handle = inputs;
  launch.n_input_handle = COUNT_OF(inputs);
  launch.output_count = 2;
  int64_t id = send(client, STREAM_REQUEST__ENTRY__REQUEST_LAUNCH, &launch);
  client->last_id += launch.output_count;
  TransferFromDeviceRequest download = TRANSFER_FROM_DEVICE_REQUEST__INIT;
  download.source_handle = id + 2;
  send(client, STREAM_REQUEST__ENTRY__REQUEST_TRANSFER_FROM, &download);
  if (client->sum != 4 * (a + 1)) require(status_new(STATUS_INTERNAL, "step %g is wrong", a));
  FreeRequest garbage = FREE_REQUEST__INIT;
  garbage.handle = (int64_t[]){inputs[0], id + 1, id + 2};
  garbage.n_handle = 3;
  send(client, STREAM_REQUEST__ENTRY__REQUEST_FREE, &garbage);
}

typedef struct Work {
  const char *uri;
  bool records;
  int64_t first;  // The steps to run.
  int64_t count;
} Work;

static void run_steps(const void *argument) {
  Work work = *(const Work *)argument;
  Driver *driver = NULL;
  require(driver_open(work.uri, &driver));
  if (work.records) require(shim_create(driver, &(TraceOptions){scratch_path(), true}, &driver));
  uint32_t client_id = 0;
  require(driver_open_client(driver, &client_id));
  Client client = {.last_id = id_make(client_id, 0)};
  require(driver_open_stream(driver, (Listener){on_response, &client}, &client.stream));
  CompileRequest compile = COMPILE_REQUEST__INIT;
  compile.hlo_program = field_from_bytes(code);
  compile.has_format = true;
  compile.format = PROGRAM_FORMAT__MLIR;
  client.program = send(&client, STREAM_REQUEST__ENTRY__REQUEST_COMPILE, &compile);
  client.vector = upload(&client, (const float[]){1, 1, 1, 1}, 4 * sizeof(float));
  for (int64_t step = work.first; step < work.first + work.count; step++) {
    run_step(&client, (float)step);
  }
  stream_close(client.stream);
  if (work.records) require(shim_finish(driver));
}

typedef struct Cost {
  double milliseconds;
  double mebibytes;
} Cost;

static Cost measure(Work work) {
  Usage usage = usage_of_call(run_steps, &work);
  return (Cost){usage.seconds * 1e3, usage.peak_bytes / (1 << 20)};
}

int main(int count, char **arguments) {
  static uint8_t room[1 << 16];
  FILE *file = count > 1 ? fopen(arguments[1], "rb") : NULL;
  int64_t step_count =
      (count > 2 ? strtoll(arguments[2], NULL, 10) : DEFAULT_ENTRIES) / STEP_ENTRIES;
  if (!file || step_count < 1 || step_count > MOST_STEPS) {
    require(status_new(STATUS_INVALID_ARGUMENT, "usage: million axpy.mlirbc [ENTRIES]"));
  }
  code = (Bytes){room, fread(room, 1, sizeof room, file)};
  fclose(file);
  char uri[256];
  snprintf(uri, sizeof uri, "trace://%s", scratch_path());
  measure((Work){"sim://", true, 0, step_count});
  const char *peer = "computed on sim://";
  double computed = measure((Work){"sim://", false, 0, 1}).milliseconds;
  Cost first = measure((Work){uri, false, 0, 1});
  Cost last = measure((Work){uri, false, step_count - 1, 1});
  bool met = figure_report((Figure){"from opening a long trace to its first answer",
                                    first.milliseconds, "ms", AT_MOST, 1000, peer, computed});
  figure_report((Figure){"the same if its last answer is asked for first", last.milliseconds, "ms",
                         .peer = peer, computed});
  met &=
      figure_report((Figure){"peak memory with all of it indexed", last.mebibytes, "MiB", AT_MOST,
                             MEMORY_TARGET_MIB, "after the first answer", first.mebibytes});
  return !met;
}
