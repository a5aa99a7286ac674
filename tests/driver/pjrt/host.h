// A PJRT host that knows the plugin only through libtpurr.so and its table.
#pragma once

#include <criterion/criterion.h>
#include <stdatomic.h>

#include "base/attributes.h"
#include "base/bytes.h"
#include "driver/pjrt/abi/api.h"

enum { HOST_DEVICE_COUNT = 8, HOST_SLOT_COUNT = sizeof(PJRT_Api) / sizeof(void *) };

typedef struct TestHost {
  const PJRT_Api *api;
  PJRT_Client *client;
  PJRT_Device *const *devices;
  atomic_bool called[HOST_SLOT_COUNT];  // By position in the table.
} TestHost;

extern TestHost host;

// Loads $TPURR_LIBRARY and creates a client of sim://v5e-8; and destroys that client.
void host_start(void);
void host_stop(void);

#define SLOT_INDEX(name) (offsetof(PJRT_Api, PJRT_##name) / sizeof(void *))

// Marks a slot as called, and returns the table.
const PJRT_Api *note_call(size_t slot_index);

#define ARGS(name, ...) \
  ((PJRT_##name##_Args){.struct_size = PJRT_##name##_Args_STRUCT_SIZE, __VA_ARGS__})

// Calls a slot with a pointer to its Args, and gives its error.
#define INVOKE(name, args) note_call(SLOT_INDEX(name))->PJRT_##name(args)

// Calls a slot that must succeed with these fields, and gives its Args.
#define CALL(name, ...)                                                             \
  ({                                                                                \
    PJRT_##name##_Args args_ = ARGS(name, __VA_ARGS__);                             \
    assert_error(INVOKE(name, &args_), PJRT_Error_Code_OK, "", __FILE__, __LINE__); \
    args_;                                                                          \
  })

// Calls a slot that must fail with PJRT_Error_Code_`code`, and a message that contains `words`.
#define REFUSED(code, words, name, ...)                                                         \
  assert_error(INVOKE(name, &ARGS(name, __VA_ARGS__)), PJRT_Error_Code_##code, words, __FILE__, \
               __LINE__)

// Consumes `error`.
void assert_error(PJRT_Error *error, PJRT_Error_Code code, const char *words, const char *file,
                  int line);

// The field `field`, of `field`_size bytes, holds `expected`.
#define ASSERT_TEXT(args, field, expected)                                              \
  ({                                                                                    \
    __typeof__(args) text_ = (args);                                                    \
    cr_assert(text_equals(text_.field, text_.field##_size, expected), "found \"%.*s\"", \
              (int)text_.field##_size, text_.field);                                    \
  })

bool text_equals(const char *data, size_t size, const char *expected);

// Fails the test if there is no value of that name and type.
const PJRT_NamedValue *find_value(const PJRT_NamedValue *values, size_t count, const char *name,
                                  PJRT_NamedValue_Type type);

// Waits for an event that must succeed, and destroys it.
void await(PJRT_Event *event);

// Every buffer and program here deals in f32[2,3].
enum { COUNT = 6 };
extern const int64_t matrix_dims[2];
extern const float one_to_six[COUNT];

PJRT_Buffer *upload(PJRT_Device *device, const float values[COUNT]);

// Downloads `buffer` in row-major order.
void assert_holds(PJRT_Buffer *buffer, const float expected[COUNT]);

void destroy(PJRT_Buffer *buffer);
bool is_deleted(PJRT_Buffer *buffer);
int64_t bytes_in_use(PJRT_Device *device);

// Each calls all the slots of its families, and checks their answers.
void tour_core(void);
void tour_client(void);
void tour_buffers(void);
void tour_executables(void);
void tour_callbacks(void);
