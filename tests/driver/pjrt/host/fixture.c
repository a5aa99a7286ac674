// Opens drivers on plugins, and moves small arrays.
#include "tests/driver/pjrt/host/fixture.h"

#include <stdlib.h>

#include "api/schemes.h"
#include "driver/pjrt/outline.h"

Session *session;

const float twos_and_threes[6] = {2, 2, 2, 3, 3, 3};
const float sums[6] = {3, 4, 5, 7, 8, 9};
const float products[6] = {2, 4, 6, 12, 15, 18};

const char *plugin_path(void) {
  const char *path = getenv("TPURR_TEST_PLUGIN");
  return path ? path : getenv("TPURR_LIBRARY");
}

Status *open_plugin(const char *path, const char *options, Driver **driver) {
  return driver_open(arena_printf(test_arena(), "pjrt://%s?%s", path, options), driver);
}

void start_on(const char *path, const char *options) {
  Driver *driver;
  ASSERT_OK(open_plugin(path, options, &driver));
  session = session_open(driver);
}

void start(void) {
  start_on(plugin_path(), "");
}

void stop(void) {
  if (!session) return;
  session_close(session);
  driver_destroy(session->driver);
  session = NULL;
}

int64_t put(int core, const float *values) {
  int64_t handle = SUBMIT(0, entry_alloc, core, SHAPE(TYPE_F32, 2, 3));
  SUBMIT(0, entry_upload, handle, values, sizeof sums);
  return handle;
}

void assert_download(int64_t handle, const float *values) {
  int64_t id = SUBMIT(0, entry_download, handle);
  ASSERT_OK(session_status(session, id));
  ProtobufCBinaryData data = session_response(session, id)->transfer_from->data;
  cr_assert_eq(data.len, sizeof sums);
  for (int i = 0; i < 6; i++) {
    double actual = element_as_double(TYPE_F32, data.data, i);
    cr_assert_eq(actual, values[i], "element %d is %g, not %g", i, actual, values[i]);
  }
}

Bytes complete_module(const PJRT_Program *program) {
  Arena *arena = test_arena();
  Hlo__Module *module;
  Outline outline;
  Bytes code = {(const uint8_t *)program->code, program->code_size};
  ASSERT_OK(message_unpack(arena, &hlo__module__descriptor, code, &module));
  ASSERT_OK(outline_from_hlo(arena, module, &outline));
  for (size_t i = 0; i < module->computations[0]->n_instructions; i++) {
    module->computations[0]->instructions[i]->name = arena_printf(arena, "value%zu", i);
  }
  Xla__ProgramShapeProto *shape = outline.signature;
  while (shape->n_parameter_names < shape->n_parameters) {
    ARENA_APPEND(arena, shape->parameter_names, shape->n_parameter_names, "");
  }
  Bytes signature;
  ASSERT_OK(message_pack(arena, shape, &signature));
  module->host_program_shape = field_from_bytes(signature);
  ASSERT_OK(message_pack(arena, module, &code));
  return code;
}

RequestEntry *entry_compile_module(Session *on, const PJRT_Program *program, int replicas) {
  RequestEntry *entry = entry_compile(on, complete_module(program), replicas);
  entry->compile->has_format = entry->compile->has_describe = entry->compile->describe = true;
  entry->compile->format = PROGRAM_FORMAT__HLO_MODULE;
  return entry;
}
