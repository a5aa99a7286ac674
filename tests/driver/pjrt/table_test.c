// The table as a whole, and the families that need no device: errors, attributes and events.
#include <stdlib.h>
#include <string.h>

#include "tests/driver/pjrt/host.h"

static void count_payload(UNUSED const char *key, UNUSED size_t key_size, UNUSED const char *value,
                          UNUSED size_t value_size, void *count) {
  ++*(int *)count;
}

static void tour_errors(void) {
  PJRT_Error *error =
      INVOKE(Client_LookupDevice, &ARGS(Client_LookupDevice, .client = host.client, .id = 99));
  int payloads = 0;
  CALL(Error_ForEachPayload, .error = error, .visitor = count_payload, .user_arg = &payloads);
  cr_assert_eq(payloads, 0);
  cr_assert_eq(error->vtable->get_code(error), PJRT_Error_Code_INVALID_ARGUMENT);
  const char *message;
  size_t size;
  error->vtable->message(error, &message, &size);
  cr_assert(text_equals(message, size, "none of the 8 devices has the id 99"));
  error->vtable->destroy(error);
  PJRT_Error_Destroy_Args nothing = {.struct_size = sizeof nothing};
  INVOKE(Error_Destroy, &nothing);
}

static void expect_abort(PJRT_Error *error, void *calls) {
  assert_error(error, PJRT_Error_Code_ABORTED, "stop", __FILE__, __LINE__);
  ++*(int *)calls;
}

static void tour_events(void) {
  PJRT_Event *event = CALL(Event_Create).event;
  int calls = 0;
  CALL(Event_OnReady, .event = event, .callback = expect_abort, .user_arg = &calls);
  cr_assert(!CALL(Event_IsReady, .event = event).is_ready && calls == 0);
  REFUSED(FAILED_PRECONDITION, "not ready", Event_Error, .event = event);
  CALL(Event_Set, .event = event, .error_code = PJRT_Error_Code_ABORTED, .error_message = "stopped",
       .error_message_size = 4);
  cr_assert(CALL(Event_IsReady, .event = event).is_ready && calls == 1);
  CALL(Event_OnReady, .event = event, .callback = expect_abort, .user_arg = &calls);
  cr_assert_eq(calls, 2);
  REFUSED(ABORTED, "stop", Event_Error, .event = event);
  REFUSED(ABORTED, "stop", Event_Await, .event = event);
  REFUSED(FAILED_PRECONDITION, "only once", Event_Set, .event = event);
  CALL(Event_Destroy, .event = event);
}

void tour_core(void) {
  cr_assert(host.api->pjrt_api_version.major_version == 0 &&
            host.api->pjrt_api_version.minor_version == 114);
  __auto_type plugin = CALL(Plugin_Attributes);
  const PJRT_NamedValue *current =
      find_value(plugin.attributes, plugin.num_attributes, "stablehlo_current_version",
                 PJRT_NamedValue_kInt64List);
  const PJRT_NamedValue *minimum =
      find_value(plugin.attributes, plugin.num_attributes, "stablehlo_minimum_version",
                 PJRT_NamedValue_kInt64List);
  cr_assert(current->value_size == 3 && minimum->value_size == 3);
  cr_assert(current->int64_array_value[0] == 1 && current->int64_array_value[1] >= 17);
  cr_assert(minimum->int64_array_value[0] == 0 && minimum->int64_array_value[1] == 9);
  tour_errors();
  tour_events();
}

// Calls the slot with all its fields zero. Exactly `size` bytes let AddressSanitizer see any more.
static PJRT_Error *call_blank(size_t index, size_t size) {
  size_t *args = calloc(1, size);
  cr_assert(args);
  *args = size;
  PJRT_Error *error = ((PJRT_Error * (*const *)(void *)) host.api)[index](args);
  free(args);
  return error;
}

static const struct {
  const char *name;
  size_t index;
  size_t size;
} slots[] = {
#define PJRT_SLOT(name, last) {"PJRT_" #name, SLOT_INDEX(name), PJRT_##name##_Args_STRUCT_SIZE},
#include "driver/pjrt/abi/slots.def"
#undef PJRT_SLOT
};

Test(table, every_slot_is_checked_or_says_that_it_is_unimplemented, .timeout = 60) {
  host_start();
  tour_core();
  tour_client();
  tour_buffers();
  tour_executables();
  tour_callbacks();
  host_stop();
  cr_assert(host.called[SLOT_INDEX(Error_Destroy)] && host.called[SLOT_INDEX(Error_Message)]);
  for (size_t i = 0; i < COUNT_OF(slots); i++) {
    if (host.called[slots[i].index]) continue;
    cr_assert_gt(slots[i].index, SLOT_INDEX(ExecuteContext_Destroy), "no tour calls %s",
                 slots[i].name);
    assert_error(call_blank(slots[i].index, slots[i].size), PJRT_Error_Code_UNIMPLEMENTED,
                 slots[i].name, slots[i].name, 0);
  }
}

Test(table, no_slot_reads_past_short_args, .init = host_start, .fini = host_stop) {
  for (size_t i = 0; i < COUNT_OF(slots); i++) {
    if (slots[i].index == SLOT_INDEX(Plugin_Initialize)) continue;  // It has no fields.
    PJRT_Error *error = call_blank(slots[i].index, sizeof(size_t));
    cr_assert(error, "%s", slots[i].name);
    assert_error(error, error->vtable->get_code(error), slots[i].name, slots[i].name, 0);
  }
}

Test(table, a_missing_object_is_named, .init = host_start, .fini = host_stop) {
  REFUSED(INVALID_ARGUMENT, "PJRT_Buffer_Dimensions: buffer is NULL", Buffer_Dimensions);
  REFUSED(INVALID_ARGUMENT, "format is missing", Client_Compile, .client = host.client);
  CALL(Buffer_Destroy);
  CALL(Event_Destroy);
  CALL(LoadedExecutable_Destroy);
}

Test(table, an_older_caller_gets_only_the_fields_that_it_has, .init = host_start,
     .fini = host_stop) {
  PJRT_Device_MemoryStats_Args stats;
  memset(&stats, 0x55, sizeof stats);
  stats.struct_size = PJRT_SIZE_THROUGH(PJRT_Device_MemoryStats_Args, bytes_limit_is_set);
  stats.device = host.devices[0];
  cr_assert_null(INVOKE(Device_MemoryStats, &stats));
  cr_assert(stats.bytes_limit_is_set && stats.bytes_limit == 64 << 20);
  for (size_t i = stats.struct_size; i < sizeof stats; i++) {
    cr_assert_eq(((uint8_t *)&stats)[i], 0x55);
  }
}
