// Our own plugin, with the faults that MOCK_* variables ask for.
#include "tests/driver/pjrt/host/mock/plugin.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LAUNCHES = 16, EXTRA_SLOTS = 8 };

static const PJRT_Api *real;
static struct {
  PJRT_Api api;
  void *newer_slots[EXTRA_SLOTS];
} table;
static PJRT_Event *held[MOST_LAUNCHES];
static int launch_count;

static int setting(const char *name, int fallback) {
  const char *text = getenv(name);
  return text ? (int)strtol(text, NULL, 10) : fallback;
}

static PJRT_Event *new_event(void) {
  PJRT_Event_Create_Args args = {PJRT_Event_Create_Args_STRUCT_SIZE};
  real->PJRT_Event_Create(&args);
  return args.event;
}

static void set_event(PJRT_Event *event, PJRT_Error_Code code, const char *message) {
  real->PJRT_Event_Set(&(PJRT_Event_Set_Args){PJRT_Event_Set_Args_STRUCT_SIZE, NULL, event, code,
                                              message, strlen(message)});
}

static PJRT_Error *destroy_event(PJRT_Event_Destroy_Args *args) {
  for (int i = 0; i < launch_count; i++) {
    if (held[i] == args->event) return NULL;
  }
  return real->PJRT_Event_Destroy(args);
}

static void drop_event(PJRT_Event *event) {
  real->PJRT_Event_Destroy(
      &(PJRT_Event_Destroy_Args){PJRT_Event_Destroy_Args_STRUCT_SIZE, .event = event});
}

static void print_value(FILE *text, const PJRT_NamedValue *value) {
  fprintf(text, "%.*s=", (int)value->name_size, value->name);
  switch (value->type) {
    case PJRT_NamedValue_kInt64: fprintf(text, "int %" PRId64, value->int64_value); break;
    case PJRT_NamedValue_kFloat: fprintf(text, "float %g", value->float_value); break;
    case PJRT_NamedValue_kBool: fprintf(text, "bool %d", value->bool_value); break;
    case PJRT_NamedValue_kString:
      fprintf(text, "string %.*s", (int)value->value_size, value->string_value);
      break;
    case PJRT_NamedValue_kInt64List:
      fputs("list", text);
      for (size_t i = 0; i < value->value_size; i++) {
        fprintf(text, " %" PRId64, value->int64_array_value[i]);
      }
  }
  fputs("; ", text);
}

static PJRT_Error *refuse_options(PJRT_Client_Create_Args *args) {
  if (args->num_options == 0) return real->PJRT_Client_Create(args);
  char message[512];
  FILE *text = fmemopen(message, sizeof message, "w");
  for (size_t i = 0; i < args->num_options; i++) {
    print_value(text, &args->create_options[i]);
  }
  fclose(text);
  PJRT_Event *event = new_event();
  set_event(event, PJRT_Error_Code_PERMISSION_DENIED, message);
  PJRT_Error *error = real->PJRT_Event_Error(
      &(PJRT_Event_Error_Args){PJRT_Event_Error_Args_STRUCT_SIZE, NULL, event});
  drop_event(event);
  return error;
}

static PJRT_Error *hold_launch(PJRT_LoadedExecutable_Execute_Args *args) {
  PJRT_Error *error = real->PJRT_LoadedExecutable_Execute(args);
  if (error) return error;
  drop_event(args->device_complete_events[0]);
  args->device_complete_events[0] = held[launch_count++] = new_event();
  return NULL;
}

int mock_launch_count(void) {
  return launch_count;
}

void mock_end_launch(int index, PJRT_Error_Code code) {
  PJRT_Event *event = held[index];
  held[index] = NULL;
  set_event(event, code, "the device caught fire");
  drop_event(event);
}

const PJRT_Api *GetPjrtApi(void) {
  __typeof__(GetPjrtApi) *get_real = dlsym(dlopen(getenv("TPURR_LIBRARY"), RTLD_NOW), "GetPjrtApi");
  real = get_real();
  PJRT_Api *api = &table.api;
  *api = *real;
  api->pjrt_api_version.major_version = setting("MOCK_MAJOR", PJRT_API_MAJOR);
  api->pjrt_api_version.minor_version = setting("MOCK_MINOR", PJRT_API_MINOR);
  api->PJRT_Client_Create = refuse_options;
  if (setting("MOCK_HOLD", 0)) {
    api->PJRT_LoadedExecutable_Execute = hold_launch;
    api->PJRT_Event_Destroy = destroy_event;
  }
  // A host that reads past the end finds pointers that crash it.
  api->struct_size = setting("MOCK_SIZE", sizeof table);
  memset((char *)&table + api->struct_size, 0xff, sizeof table - api->struct_size);
  return api;
}
