// Opens drivers on plugins, and moves small arrays.
#include "tests/driver/pjrt/host/fixture.h"

#include <stdlib.h>

#include "api/schemes.h"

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
  cr_assert_arr_eq(data.data, values, sizeof sums);
}

RequestEntry *entry_compile_module(Session *on, const PJRT_Program *program, int replicas) {
  Bytes code = {arena_copy(test_arena(), program->code, program->code_size, 1), program->code_size};
  RequestEntry *entry = entry_compile(on, code, replicas);
  entry->compile->has_format = entry->compile->has_describe = entry->compile->describe = true;
  entry->compile->format = PROGRAM_FORMAT__HLO_MODULE;
  return entry;
}
