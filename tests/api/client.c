// Opens the driver, moves data and runs examples/axpy.
#include "tests/api/client.h"

#include <string.h>

#include "api/schemes.h"
#include "driver/grpc/server.h"
#include "tests/support/traces.h"

tpurr_driver *tpu;
static Driver *simulator;
static Server *server;

void start(bool remote) {
  const char *uri = SIMULATOR;
  if (remote) {
    ASSERT_OK(driver_open(SIMULATOR, &simulator));
    ASSERT_OK(server_create(&(ServerOptions){"127.0.0.1:0"}, &server));
    ASSERT_OK(server_start(server, simulator));
    uri = arena_printf(test_arena(), "grpc://%s", server_address(server));
  }
  OK(tpurr_open(uri, &tpu));
}

void stop(void) {
  OK(tpurr_close(tpu));
  server_destroy(server);
  driver_destroy(simulator);
}

tpurr_error *finish(tpurr_event *event) {
  tpurr_error *error = tpurr_event_wait(event);
  tpurr_event_free(event);
  return error;
}

tpurr_buffer upload(int core, const void *data, size_t size) {
  tpurr_buffer buffer;
  OK(tpurr_allocate(tpu, core, size, NO_WAIT, &buffer, NULL));
  OK(tpurr_transfer_to_device(tpu, data, size, buffer, NO_WAIT, NULL));
  return buffer;
}

tpurr_error *download(tpurr_buffer buffer, void *data, size_t size) {
  tpurr_event *event = NULL;
  tpurr_error *error = tpurr_transfer_from_device(tpu, buffer, data, size, NO_WAIT, &event);
  return error ? error : finish(event);
}

tpurr_program compile_axpy(tpurr_format format, int replicas) {
  enum { HEADER = 3 };
  Bytes file = file_read(
      source_path(format == TPURR_STABLEHLO ? "examples/axpy.mlirbc" : "examples/axpy.hlo"));
  size_t size = file.size;
  uint8_t *code = ARENA_ARRAY(test_arena(), uint8_t, HEADER + size);
  memcpy(code + HEADER, file.data, size);
  // An HloProto has the module in its first field.
  memcpy(code, (uint8_t[HEADER]){0x0A, size | 0x80, size >> 7}, HEADER);
  size_t skipped = format == TPURR_HLO_PROTO ? 0 : HEADER;
  tpurr_program program;
  OK(tpurr_compile(tpu, format, code + skipped, HEADER + size - skipped, replicas, NO_WAIT,
                   &program, NULL));
  return program;
}

Replica start_axpy(tpurr_program program, int core, const float *a, const int *cores,
                   size_t count) {
  static const float x[] = {1, 2, 3, 4};
  Replica replica;
  tpurr_buffer inputs[3] = {upload(core, a, sizeof *a), upload(core, x, sizeof x)};
  inputs[2] = inputs[1];
  tpurr_buffer results[2] = {upload(core, x, sizeof x), upload(core, x, sizeof *x)};
  tpurr_buffer tuple;
  OK(tpurr_allocate_tuple(tpu, core, results, 2, NO_WAIT, &tuple, NULL));
  OK(tpurr_load(tpu, core, program, NO_WAIT, &replica.loaded, NULL));
  OK(tpurr_execute(tpu, replica.loaded, inputs, 3, tuple, cores, count, NO_WAIT, &replica.done));
  OK(tpurr_free(tpu, tuple, NO_WAIT, NULL));
  replica.sum = results[1];
  return replica;
}

float finish_axpy(Replica replica) {
  float sum = 0;
  OK(finish(replica.done));
  OK(download(replica.sum, &sum, sizeof sum));
  return sum;
}
