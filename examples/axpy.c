// Usage: axpy URI axpy.mlirbc
// Computes a * x + y, and its sum, on the first core of a TPU, and checks the answer.
#include <stdio.h>
#include <stdlib.h>
#include <tpurr.h>

static void check(tpurr_error *error) {
  if (!error) return;
  fprintf(stderr, "axpy: %s\n", tpurr_error_message(error));
  exit(EXIT_FAILURE);
}

static tpurr_program compile_file(tpurr_driver *tpu, const char *path) {
  static char code[1 << 16];
  FILE *file = fopen(path, "rb");
  if (!file) {
    perror(path);
    exit(EXIT_FAILURE);
  }
  size_t size = fread(code, 1, sizeof code, file);
  fclose(file);
  tpurr_program program;
  check(tpurr_compile(tpu, TPURR_STABLEHLO, code, size, 1, NULL, 0, &program, NULL));
  return program;
}

static tpurr_buffer upload(tpurr_driver *tpu, const void *data, size_t size) {
  tpurr_buffer buffer;
  check(tpurr_allocate(tpu, 0, size, NULL, 0, &buffer, NULL));
  check(tpurr_transfer_to_device(tpu, data, size, buffer, NULL, 0, NULL));
  return buffer;
}

// A core works in order and passes failures on, so this is the only wait that is needed.
static void download(tpurr_driver *tpu, tpurr_buffer buffer, void *data, size_t size) {
  tpurr_event *done = NULL;
  check(tpurr_transfer_from_device(tpu, buffer, data, size, NULL, 0, &done));
  check(tpurr_event_wait(done));
  tpurr_event_free(done);
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fputs("Usage: axpy URI axpy.mlirbc\n", stderr);
    return EXIT_FAILURE;
  }
  tpurr_driver *tpu = NULL;
  check(tpurr_open(argv[1], &tpu));
  tpurr_program program = compile_file(tpu, argv[2]);
  tpurr_loaded_program loaded;
  check(tpurr_load(tpu, 0, program, NULL, 0, &loaded, NULL));

  // The caller allocates a program's results: here a tuple of two arrays.
  tpurr_shape *shape = NULL;
  tpurr_buffer results[2];
  tpurr_buffer tuple;
  check(tpurr_program_result_shape(tpu, program, &shape));
  for (size_t i = 0; i < 2; i++) {
    const tpurr_shape *element = tpurr_shape_tuple_element(shape, i);
    check(tpurr_allocate_shape(tpu, 0, element, NULL, 0, &results[i], NULL));
  }
  check(tpurr_allocate_tuple(tpu, 0, results, 2, NULL, 0, &tuple, NULL));
  tpurr_shape_free(shape);

  const float a = 2;
  const float x[4] = {1, 2, 3, 4};
  const float y[4] = {10, 20, 30, 40};
  tpurr_buffer inputs[3];
  inputs[0] = upload(tpu, &a, sizeof a);
  inputs[1] = upload(tpu, x, sizeof x);
  inputs[2] = upload(tpu, y, sizeof y);
  check(tpurr_execute(tpu, loaded, inputs, 3, tuple, NULL, 0, NULL, 0, NULL));

  float z[4];
  float sum = 0;
  download(tpu, results[0], z, sizeof z);
  download(tpu, results[1], &sum, sizeof sum);
  check(tpurr_close(tpu));  // This frees all that is left on the device.

  printf("%g %g %g %g, sum %g\n", z[0], z[1], z[2], z[3], sum);
  bool right = z[0] == 12 && z[1] == 24 && z[2] == 36 && z[3] == 48 && sum == 120;
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
