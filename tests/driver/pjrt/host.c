// Loads the plugin, and shortens the calls that most tests make.
#include "tests/driver/pjrt/host.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

TestHost host;

const int64_t matrix_dims[2] = {2, 3};
const float one_to_six[COUNT] = {1, 2, 3, 4, 5, 6};

const PJRT_Api *note_call(size_t slot_index) {
  host.called[slot_index] = true;
  return host.api;
}

void host_start(void) {
  const char *path = getenv("TPURR_LIBRARY");
  cr_assert(path, "set TPURR_LIBRARY to the path of libtpurr.so");
  setenv("TPURR_ON", "sim://v5e-8?hbm=64M", true);
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  cr_assert(library, "%s", dlerror());
  const PJRT_Api *(*get_api)(void) = dlsym(library, "GetPjrtApi");
  cr_assert(get_api);
  host.api = get_api();
  CALL(Plugin_Initialize);
  host.client = CALL(Client_Create).client;
  host.devices = CALL(Client_Devices, .client = host.client).devices;
}

void host_stop(void) {
  CALL(Client_Destroy, .client = host.client);
  host.client = NULL;
  host.devices = NULL;
}

void assert_error(PJRT_Error *error, PJRT_Error_Code code, const char *words, const char *file,
                  int line) {
  if (!error) {
    cr_assert_eq(code, PJRT_Error_Code_OK, "%s:%d: the call succeeded", file, line);
    return;
  }
  PJRT_Error_Message_Args text = {.struct_size = sizeof text, .error = error};
  INVOKE(Error_Message, &text);
  PJRT_Error_GetCode_Args found = ARGS(Error_GetCode, .error = error);
  cr_assert_null(INVOKE(Error_GetCode, &found));
  cr_assert(found.code == code && memmem(text.message, text.message_size, words, strlen(words)),
            "%s:%d: code %d: %.*s", file, line, found.code, (int)text.message_size, text.message);
  PJRT_Error_Destroy_Args done = {.struct_size = sizeof done, .error = error};
  INVOKE(Error_Destroy, &done);
}

bool text_equals(const char *data, size_t size, const char *expected) {
  return size == strlen(expected) && memcmp(data, expected, size) == 0;
}

const PJRT_NamedValue *find_value(const PJRT_NamedValue *values, size_t count, const char *name,
                                  PJRT_NamedValue_Type type) {
  size_t i = 0;
  while (i < count && !text_equals(values[i].name, values[i].name_size, name)) {
    i++;
  }
  cr_assert(i < count && values[i].type == type, "no value %s of type %d", name, type);
  return &values[i];
}

void await(PJRT_Event *event) {
  CALL(Event_Await, .event = event);
  CALL(Event_Destroy, .event = event);
}

PJRT_Buffer *upload(PJRT_Device *device, const float values[COUNT]) {
  __auto_type made =
      CALL(Client_BufferFromHostBuffer, .client = host.client, .data = values,
           .type = PJRT_Buffer_Type_F32, .dims = matrix_dims, .num_dims = 2, .device = device);
  await(made.done_with_host_buffer);
  return made.buffer;
}

void assert_holds(PJRT_Buffer *buffer, const float expected[COUNT]) {
  PJRT_Buffer_MemoryLayout row_major = {
      .tiled = {.minor_to_major = (int64_t[]){1, 0}, .minor_to_major_size = 2}};
  float found[COUNT] = {0};
  await(CALL(Buffer_ToHostBuffer, .src = buffer, .host_layout = &row_major, .dst = found,
             .dst_size = sizeof found)
            .event);
  for (int i = 0; i < COUNT; i++) {
    cr_assert_eq(found[i], expected[i], "element %d is %g, not %g", i, found[i], expected[i]);
  }
}

void destroy(PJRT_Buffer *buffer) {
  CALL(Buffer_Destroy, .buffer = buffer);
}

bool is_deleted(PJRT_Buffer *buffer) {
  return CALL(Buffer_IsDeleted, .buffer = buffer).is_deleted;
}

int64_t bytes_in_use(PJRT_Device *device) {
  return CALL(Device_MemoryStats, .device = device).bytes_in_use;
}
