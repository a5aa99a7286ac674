// The plugin's table of slots, which checks each call's Args and turns a Status into an error.
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "driver/pjrt/plugin/error.h"
#include "driver/pjrt/plugin/slots.h"
#include "driver/pjrt/plugin/values.h"

static const PluginSetup *_Atomic kept_setup;
// Hosts keep the list that they were given, so a limit makes a second one.
static PJRT_NamedValue attributes[2];
static PJRT_NamedValue *_Atomic current_attributes = attributes;
static PJRT_Api api;

static PJRT_Error *refuse_short_args(const char *slot, size_t size, size_t needed) {
  return error_from_status(status_new(STATUS_INVALID_ARGUMENT,
                                      "PJRT_%s: struct_size is %zu, and must be at least %zu", slot,
                                      size, needed));
}

static PJRT_Error *refuse_null(const char *slot, const char *field) {
  return error_from_status(status_new(STATUS_INVALID_ARGUMENT, "PJRT_%s: %s is NULL", slot, field));
}

#define SLOT(name, function, subject, last)                                                     \
  static PJRT_Error *checked_##name(PJRT_##name##_Args *args) {                                 \
    size_t needed = PJRT_SIZE_THROUGH(PJRT_##name##_Args, last);                                \
    if (!args) return refuse_null(#name, "args");                                               \
    if (args->struct_size < needed) return refuse_short_args(#name, args->struct_size, needed); \
    if (!args->subject) return refuse_null(#name, #subject);                                    \
    return error_from_status(function(args));                                                   \
  }
#include "driver/pjrt/plugin/slots.def"
#undef SLOT

static PJRT_Error *refuse_unimplemented(const char *slot) {
  return error_from_status(
      status_new(STATUS_UNIMPLEMENTED, "tpurr does not implement PJRT_%s", slot));
}

#define PJRT_SLOT(name, last)                                                \
  static PJRT_Error *unimplemented_##name(UNUSED PJRT_##name##_Args *args) { \
    return refuse_unimplemented(#name);                                      \
  }
#include "driver/pjrt/abi/slots.def"
#undef PJRT_SLOT

static void fill_table(void) {
  api = (PJRT_Api){
      .struct_size = sizeof api,
      .extension_start = plugin_extensions(),
      .pjrt_api_version = {sizeof api.pjrt_api_version, NULL, PJRT_API_MAJOR, PJRT_API_MINOR},
      .PJRT_Error_Destroy = slot_error_destroy,
      .PJRT_Error_Message = slot_error_message,
  };
#define PJRT_SLOT(name, last) api.PJRT_##name = unimplemented_##name;
#include "driver/pjrt/abi/slots.def"
#undef PJRT_SLOT
#define SLOT(name, function, subject, last) api.PJRT_##name = checked_##name;
#include "driver/pjrt/plugin/slots.def"
#undef SLOT

  const PluginSetup *setup = plugin_setup();
  attributes[0] =
      named_list("stablehlo_current_version", setup->stablehlo_current_version, VERSION_PARTS);
  attributes[1] =
      named_list("stablehlo_minimum_version", setup->stablehlo_minimum_version, VERSION_PARTS);
}

const PJRT_Api *plugin_api(const PluginSetup *setup) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  const PluginSetup *none = NULL;
  atomic_compare_exchange_strong(&kept_setup, &none, setup);
  pthread_once(&once, fill_table);
  return &api;
}

const PluginSetup *plugin_setup(void) {
  return kept_setup;
}

void plugin_limit_stablehlo(const int64_t version[VERSION_PARTS]) {
  static atomic_bool taken;
  static int64_t limit[VERSION_PARTS];
  static PJRT_NamedValue limited[COUNT_OF(attributes)];
  if (atomic_exchange(&taken, true)) return;
  memcpy(limit, version, sizeof limit);
  memcpy(limited, attributes, sizeof limited);
  limited[0].int64_array_value = limit;
  current_attributes = limited;
}

// The driver opens with the first client, so that a host that only loads plugins starts nothing.
Status *slot_plugin_initialize(UNUSED PJRT_Plugin_Initialize_Args *args) {
  return NULL;
}

Status *slot_plugin_attributes(PJRT_Plugin_Attributes_Args *args) {
  args->attributes = current_attributes;
  args->num_attributes = COUNT_OF(attributes);
  return NULL;
}
