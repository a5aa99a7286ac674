// Each way in which a buffer comes to be, or is read.
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "driver/pjrt/call.h"
#include "tests/recorder/tap/tapped.h"

TRACE_SUITE(tap_buffer);

static const float by_columns[COUNT] = {1, 4, 2, 5, 3, 6};
static PJRT_Buffer_MemoryLayout column_major = {
    .tiled = {.minor_to_major = (int64_t[]){0, 1}, .minor_to_major_size = 2}};

static PJRT_Memory *first_memory(void) {
  return CALL(Device_DefaultMemory, .device = host.devices[0]).memory;
}

static void check_and_destroy(PJRT_Buffer *buffer) {
  assert_holds(buffer, one_to_six);
  destroy(buffer);
}

Test(tap_buffer, the_trace_is_row_major_whatever_the_host_uses) {
  tapped_start(GetPjrtApi);
  __auto_type made = CALL(Client_BufferFromHostBuffer, .client = host.client, .data = by_columns,
                          .type = PJRT_Buffer_Type_F32, .dims = matrix_dims, .num_dims = 2,
                          .byte_strides = (int64_t[]){4, 8}, .num_byte_strides = 2,
                          .device = host.devices[1], .device_layout = &column_major);
  await(made.done_with_host_buffer);
  float found[COUNT];
  await(
      CALL(Buffer_ToHostBuffer, .src = made.buffer, .dst = found, .dst_size = sizeof found).event);
  cr_assert_arr_eq(found, by_columns, sizeof found);
  check_and_destroy(made.buffer);
  tapped_stop();
  ASSERT_KINDS("alloc transfer_to transfer_from transfer_from free");
  ASSERT_SQL("SELECT DISTINCT core FROM entries", "1");
  cr_assert_arr_eq(recorded_request("transfer_to", 0)->transfer_to->data.data, one_to_six,
                   sizeof one_to_six);
  assert_verifies(TRACE);
}

Test(tap_buffer, copies_keep_their_places_and_frees_share_an_entry) {
  tapped_start(GetPjrtApi);
  PJRT_Buffer *source = upload(host.devices[0], one_to_six);
  PJRT_Memory *pinned = CALL(Device_AddressableMemories, .device = host.devices[3]).memories[1];
  PJRT_Buffer *buffers[] = {
      source,
      CALL(Buffer_CopyToDevice, .buffer = source, .dst_device = host.devices[2]).dst_buffer,
      CALL(Buffer_CopyToMemory, .buffer = source, .dst_memory = pinned).dst_buffer,
      CALL(Client_CreateUninitializedBuffer, .client = host.client, .shape_dims = matrix_dims,
           .shape_num_dims = 2, .shape_element_type = PJRT_Buffer_Type_F32,
           .device = host.devices[1])
          .buffer,
  };
  assert_holds(buffers[2], one_to_six);
  CALL(Buffer_Delete, .buffer = source);
  for (size_t i = 0; i < COUNT_OF(buffers); i++) {
    destroy(buffers[i]);
  }
  tapped_stop();
  ASSERT_KINDS(
      "alloc transfer_to alloc transfer_from_to alloc transfer_from_to alloc transfer_from free");
  ASSERT_SQL("SELECT core FROM entries WHERE kind = 'alloc'", "0 2 3 1");
  cr_assert_str_eq(recorded_request("alloc", 2)->alloc->memory_kind, "pinned_host");
  cr_assert_eq(recorded_request("free", 0)->free->n_handle, 4);
  assert_verifies(TRACE);
}

typedef struct Target {
  float *values;
  sem_t freed;
} Target;

static void spoil_and_free(UNUSED PJRT_Error *error, void *argument) {
  Target *target = argument;
  memset(target->values, 0, sizeof one_to_six);
  free(target->values);
  sem_post(&target->freed);
}

static PJRT_Event_OnReady_Args held;

// Keeps back the first callback, which is the tap's own.
static PJRT_Error *hold_first_callback(PJRT_Event_OnReady_Args *args) {
  if (held.callback) return GetPjrtApi()->PJRT_Event_OnReady(args);
  held = *args;
  return NULL;
}

static PJRT_Error *deny_at_first(PJRT_Event_IsReady_Args *args) {
  args->is_ready = false;
  return held.callback ? GetPjrtApi()->PJRT_Event_IsReady(args) : NULL;
}

static PJRT_Api late_api;

static const PJRT_Api *late_plugin(void) {
  late_api = *GetPjrtApi();
  return &late_api;
}

Test(tap_buffer, a_download_is_read_before_the_host_learns_of_it) {
  tapped_start(late_plugin);
  PJRT_Buffer *buffer = upload(host.devices[0], one_to_six);
  late_api.PJRT_Event_OnReady = hold_first_callback;
  late_api.PJRT_Event_IsReady = deny_at_first;
  for (int way = 0; way < 3; way++) {
    held.callback = NULL;
    Target target = {malloc(sizeof one_to_six)};
    sem_init(&target.freed, 0, 0);
    PJRT_Event *done = CALL(Buffer_ToHostBuffer, .src = buffer, .dst = target.values,
                            .dst_size = sizeof one_to_six)
                           .event;
    if (way == 0)
      CALL(Event_OnReady, .event = done, .callback = spoil_and_free, .user_arg = &target);
    if (way == 1) CALL(Event_Await, .event = done);
    while (way == 2 && !CALL(Event_IsReady, .event = done).is_ready) {
    }
    if (way > 0) spoil_and_free(NULL, &target);
    CALL(Event_Destroy, .event = done);
    sem_wait(&target.freed);
    held.callback(NULL, held.user_arg);
  }
  destroy(buffer);
  tapped_stop();
  ASSERT_SQL("SELECT count(*) FROM entries WHERE kind = 'transfer_from' AND status = 0", "3");
  assert_verifies(TRACE);
}

static PJRT_Buffer *retrieve(PJRT_AsyncHostToDeviceTransferManager *manager, int index) {
  return CALL(AsyncHostToDeviceTransferManager_RetrieveBuffer, .transfer_manager = manager,
              .buffer_index = index)
      .buffer_out;
}

Test(tap_buffer, a_launch_may_come_before_its_inputs_are_filled) {
  tapped_start(rich_plugin);
  PJRT_LoadedExecutable *pair = compile(pair_program(), NO_BYTES);
  PJRT_ShapeSpec spec = {.dims = matrix_dims, .num_dims = 2, .element_type = PJRT_Buffer_Type_F32};
  __auto_type manager = CALL(Client_CreateBuffersForAsyncHostToDevice, .client = host.client,
                             .shape_specs = (PJRT_ShapeSpec[]){spec, spec, spec, spec},
                             .num_shape_specs = 4, .memory = first_memory())
                            .transfer_manager;
  PJRT_Buffer *inputs[] = {retrieve(manager, 0), retrieve(manager, 1)};
  PJRT_Buffer *outputs[2];
  PJRT_Event *done = launch(pair, NULL, NULL, inputs, 2, outputs);
  CALL(AsyncHostToDeviceTransferManager_TransferData, .transfer_manager = manager,
       .data = one_to_six + 2, .offset = 8, .transfer_size = 16);
  CALL(AsyncHostToDeviceTransferManager_TransferData, .transfer_manager = manager,
       .data = one_to_six, .transfer_size = 8, .is_last_transfer = true);
  CALL(AsyncHostToDeviceTransferManager_TransferLiteral, .transfer_manager = manager,
       .buffer_index = 1, .data = by_columns, .shape_dims = matrix_dims, .shape_num_dims = 2,
       .shape_element_type = PJRT_Buffer_Type_F32, .shape_layout = &column_major);
  CALL(AsyncHostToDeviceTransferManager_SetBufferError, .transfer_manager = manager,
       .buffer_index = 2, .error_code = PJRT_Error_Code_DATA_LOSS, .error_message = "lost",
       .error_message_size = 4);
  CALL(AsyncHostToDeviceTransferManager_Destroy, .transfer_manager = manager);
  await(done);
  assert_holds(outputs[1], (float[]){1, 4, 9, 16, 25, 36});
  for (int i = 0; i < 2; i++) {
    destroy(inputs[i]);
    destroy(outputs[i]);
  }
  CALL(LoadedExecutable_Destroy, .executable = pair);
  tapped_stop();
  cr_assert_eq(recorded_request("launch", 0)->n_wait_for_id, 2);
  ASSERT_SQL("SELECT error FROM entries WHERE status", "lost the host never filled the buffer");
  ASSERT_NO_GAPS();
  assert_verifies(TRACE);
}

Test(tap_buffer, aliases_bitcasts_and_donations_carry_their_contents) {
  tapped_start(rich_plugin);
  __auto_type alias = CALL(Client_CreateAliasBuffer, .client = host.client,
                           .memory = first_memory(), .shape_dims = matrix_dims, .shape_num_dims = 2,
                           .shape_element_type = PJRT_Buffer_Type_F32);
  PJRT_Buffer *source = upload(host.devices[0], one_to_six);
  CALL(Client_FulfillAliasBuffer, .client = host.client, .buffer = source,
       .fulfill_alias_buffer_cb = alias.fulfill_alias_buffer_cb);
  PJRT_Buffer *cast = CALL(Buffer_Bitcast, .buffer = alias.alias_buffer,
                           .element_type = PJRT_Buffer_Type_F32, .dims = matrix_dims, .num_dims = 2)
                          .out_buffer;
  check_and_destroy(CALL(Buffer_DonateWithControlDependency, .buffer = cast).out_buffer);
  destroy(CALL(Client_CreateErrorBuffer, .client = host.client,
               .error_code = PJRT_Error_Code_ABORTED, .error_message = "spoilt",
               .error_message_size = 6, .memory = first_memory(),
               .shape_element_type = PJRT_Buffer_Type_F32)
              .buffer);
  destroy(cast);
  destroy(alias.alias_buffer);
  destroy(source);
  tapped_stop();
  ASSERT_SQL("SELECT count(*) FROM entries WHERE kind = 'transfer_from_to'", "2");
  ASSERT_SQL("SELECT error FROM entries WHERE status", "spoilt");
  ASSERT_NO_GAPS();
  assert_verifies(TRACE);
}

Test(tap_buffer, one_that_was_made_unseen_is_adopted_and_marked) {
  tapped_start(GetPjrtApi);
  const PJRT_Api *tapped = host.api;
  host.api = GetPjrtApi();
  PJRT_Buffer *unseen = upload(host.devices[0], one_to_six);
  assert_holds(unseen, one_to_six);
  host.api = tapped;
  assert_holds(unseen, one_to_six);
  check_and_destroy(unseen);
  tapped_stop();
  ASSERT_KINDS("alloc transfer_to transfer_from transfer_from free");
  ASSERT_GAP(1, "does not follow");
  assert_verifies(TRACE);
}

Test(tap_buffer, a_whole_raw_read_is_a_download_and_a_part_is_a_gap) {
  tapped_start(GetPjrtApi);
  PJRT_Buffer *buffer = upload(host.devices[0], one_to_six);
  float found[COUNT];
  await(CALL(Buffer_CopyRawToHost, .buffer = buffer, .dst = found, .transfer_size = 24).event);
  await(CALL(Buffer_CopyRawToHost, .buffer = buffer, .dst = found, .transfer_size = 8).event);
  destroy(buffer);
  tapped_stop();
  ASSERT_KINDS("alloc transfer_to transfer_from free");
  ASSERT_GAP(1, "raw bytes");
  assert_verifies(TRACE);
}

Test(tap_buffer, the_plugins_refusal_reaches_both_the_host_and_the_trace) {
  tapped_start(GetPjrtApi);
  REFUSED(RESOURCE_EXHAUSTED, "", Client_CreateUninitializedBuffer, .client = host.client,
          .shape_dims = (int64_t[]){1 << 30}, .shape_num_dims = 1,
          .shape_element_type = PJRT_Buffer_Type_F32, .device = host.devices[0]);
  tapped_stop();
  ASSERT_SQL("SELECT kind, status FROM entries", "alloc|8");
}
