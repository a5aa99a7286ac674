// Executables, launches, donation and host callbacks.
#include <string.h>

#include "tests/recorder/tap/tapped.h"

TRACE_SUITE(tap_launch);

static void run_and_destroy(PJRT_LoadedExecutable *pair) {
  assert_pair_runs(pair, host.devices[0]);
  CALL(LoadedExecutable_Destroy, .executable = pair);
}

Test(tap_launch, a_step_is_recorded_with_its_donation_and_its_waits) {
  tapped_start(GetPjrtApi);
  run_and_destroy(compile(pair_program(), NO_BYTES));
  tapped_stop();
  ASSERT_KINDS(
      "compile alloc transfer_to alloc transfer_to launch transfer_from transfer_from free");
  ASSERT_SQL("SELECT method FROM calls WHERE stream IS NULL", "Open QuerySystemInfo Close");
  ASSERT_SQL("SELECT count(*) FROM entries WHERE status = 0 AND done_ns >= submit_ns", "9");
  const LaunchRequest *step = recorded_request("launch", 0)->launch;
  cr_assert(step->n_donated_handle == 1 && step->donated_handle[0] == step->input_handle[0]);
  cr_assert_eq(recorded_request("transfer_from", 0)->waited_for_id,
               recorded_request("launch", 0)->operation_id);
  cr_assert_eq(recorded_request("transfer_from", 1)->waited_for_id,
               recorded_request("transfer_from", 0)->operation_id);
  cr_assert_eq(recorded_request("free", 0)->free->n_handle, 4);
  ASSERT_NO_GAPS();
  assert_verifies(TRACE);
}

static const PJRT_Api *secretive_plugin(void) {
  static PJRT_Api api;
  api = *GetPjrtApi();
  api.PJRT_Executable_OptimizedProgram = NULL;
  return &api;
}

Test(tap_launch, donation_is_learnt_if_the_plugin_does_not_show_its_program) {
  tapped_start(secretive_plugin);
  PJRT_LoadedExecutable *pair = compile(pair_program(), NO_BYTES);
  assert_pair_runs(pair, host.devices[0]);
  run_and_destroy(pair);
  tapped_stop();
  const LaunchRequest *first = recorded_request("launch", 0)->launch;
  cr_assert_eq(first->n_donated_handle, 0);
  cr_assert_eq(recorded_request("free", 0)->free->handle[0], first->input_handle[0]);
  cr_assert_eq(recorded_request("launch", 1)->launch->n_donated_handle, 1);
  assert_verifies(TRACE);
}

Test(tap_launch, replicas_make_one_entry_even_if_the_host_wants_no_events) {
  tapped_start(GetPjrtApi);
  PJRT_LoadedExecutable *pair =
      compile(pair_program(), compile_options(2, (int64_t[]){3, 1}, false));
  PJRT_Buffer *inputs[2][2];
  PJRT_Buffer *outputs[2][2];
  for (int i = 0; i < 4; i++) {
    inputs[i / 2][i % 2] = upload(host.devices[i < 2 ? 3 : 1], one_to_six);
  }
  PJRT_ExecuteOptions keep = {sizeof keep, .non_donatable_input_indices = (int64_t[]){0},
                              .num_non_donatable_input_indices = 1};
  __auto_type args =
      CALL(LoadedExecutable_Execute, .executable = pair, .options = &keep,
           .argument_lists = (PJRT_Buffer *const *[]){inputs[0], inputs[1]}, .num_devices = 2,
           .num_args = 2, .output_lists = (PJRT_Buffer * *[]){outputs[0], outputs[1]});
  cr_assert(!args.device_complete_events && args.options == &keep);
  await(CALL(Buffer_ReadyEvent, .buffer = outputs[1][0]).event);
  assert_holds(outputs[1][1], (float[]){1, 4, 9, 16, 25, 36});
  assert_holds(inputs[1][0], one_to_six);
  for (int i = 0; i < 4; i++) {
    destroy(inputs[i / 2][i % 2]);
    destroy(outputs[i / 2][i % 2]);
  }
  CALL(LoadedExecutable_Destroy, .executable = pair);
  tapped_stop();
  const RequestEntry *step = recorded_request("launch", 0);
  cr_assert_arr_eq(step->launch->core_id, ((int32_t[]){3, 1}), 2 * sizeof(int32_t));
  cr_assert_eq(recorded_request("transfer_from", 0)->waited_for_id, step->operation_id);
  ASSERT_SQL("SELECT status FROM entries WHERE kind = 'launch'", "0");
  ASSERT_NO_GAPS();
  assert_verifies(TRACE);
}

Test(tap_launch, a_precompiled_executable_is_kept_as_it_is_with_a_source) {
  tapped_start(GetPjrtApi);
  PJRT_LoadedExecutable *first = compile(pair_program(), NO_BYTES);
  PJRT_Executable *executable =
      CALL(LoadedExecutable_GetExecutable, .loaded_executable = first).executable;
  __auto_type saved = CALL(Executable_Serialize, .executable = executable);
  run_and_destroy(CALL(Executable_DeserializeAndLoad, .client = host.client,
                       .serialized_executable = saved.serialized_bytes,
                       .serialized_executable_size = saved.serialized_bytes_size)
                      .loaded_executable);
  run_and_destroy(
      CALL(Client_Load, .client = host.client, .executable = executable).loaded_executable);
  CALL(Executable_Destroy, .executable = executable);
  CALL(LoadedExecutable_Destroy, .executable = first);
  tapped_stop();
  for (int i = 1; i <= 2; i++) {
    const CompileRequest *loaded = recorded_request("compile", i)->compile;
    cr_assert(loaded->format == PROGRAM_FORMAT__EXECUTABLE && loaded->has_source);
    cr_assert_eq(loaded->hlo_program.len, saved.serialized_bytes_size);
    cr_assert_arr_eq(loaded->hlo_program.data, saved.serialized_bytes, saved.serialized_bytes_size);
  }
  saved.serialized_executable_deleter(saved.serialized_executable);
  ASSERT_NO_GAPS();
  assert_verifies(TRACE);
}

Test(tap_launch, a_program_compiled_ahead_keeps_its_source_and_one_made_unseen_is_marked) {
  tapped_start(GetPjrtApi);
  __auto_type topology = CALL(Client_TopologyDescription, .client = host.client).topology;
  __auto_type ahead = CALL(Compile, .program = pair_program(), .topology = topology).executable;
  run_and_destroy(CALL(Client_Load, .client = host.client, .executable = ahead).loaded_executable);
  CALL(Executable_Destroy, .executable = ahead);
  const PJRT_Api *tapped = host.api;
  host.api = GetPjrtApi();
  PJRT_LoadedExecutable *unseen = compile(pair_program(), NO_BYTES);
  host.api = tapped;
  run_and_destroy(unseen);
  tapped_stop();
  cr_assert_eq(recorded_request("compile", 0)->compile->format, PROGRAM_FORMAT__HLO_MODULE);
  cr_assert_eq(recorded_request("compile", 1)->compile->format, PROGRAM_FORMAT__EXECUTABLE);
  ASSERT_GAP(1, "an executable came from");
  assert_verifies(TRACE);
}

typedef struct Talk {
  bool refuses;
  PJRT_Buffer *read_in_callback;
} Talk;

static PJRT_Error *on_send(PJRT_Chunk *chunk, PJRT_CallbackError *make_error, UNUSED size_t total,
                           UNUSED bool done, void *argument) {
  const Talk *talk = argument;
  chunk->deleter(chunk->data, chunk->deleter_arg);
  assert_holds(talk->read_in_callback, one_to_six);
  return talk->refuses ? (*make_error)(PJRT_Error_Code_OUT_OF_RANGE, "too far", 7) : NULL;
}

static void on_receive(PJRT_CopyToDeviceStream *stream, UNUSED void *argument) {
  for (int i = 0; i < COUNT; i += 3) {
    PJRT_Chunk chunk = {(float *)one_to_six + i, 3 * sizeof(float)};
    await(CALL(CopyToDeviceStream_AddChunk, .stream = stream, .chunk = &chunk).transfer_complete);
  }
  CALL(CopyToDeviceStream_Destroy, .stream = stream);
}

static void run_talk(PJRT_LoadedExecutable *loaded, bool refuses) {
  Talk talk = {refuses, upload(host.devices[0], one_to_six)};
  assert_holds(talk.read_in_callback, one_to_six);
  PJRT_ExecuteOptions options = {
      .struct_size = sizeof options,
      .send_callbacks =
          (PJRT_SendCallbackInfo *[]){&(PJRT_SendCallbackInfo){SEND_CHANNEL, &talk, on_send}},
      .recv_callbacks =
          (PJRT_RecvCallbackInfo *[]){&(PJRT_RecvCallbackInfo){RECV_CHANNEL, &talk, on_receive}},
      .num_send_ops = 1,
      .num_recv_ops = 1,
  };
  PJRT_Buffer *output;
  PJRT_Event *done = launch(loaded, NULL, &options, &talk.read_in_callback, 1, &output);
  if (refuses) {
    REFUSED(OUT_OF_RANGE, "too far", Event_Await, .event = done);
    CALL(Event_Destroy, .event = done);
  } else {
    await(done);
    assert_holds(output, (float[]){2, 4, 6, 8, 10, 12});
  }
  destroy(output);
  destroy(talk.read_in_callback);
}

Test(tap_launch, callbacks_replay_without_the_host) {
  tapped_start(GetPjrtApi);
  PJRT_LoadedExecutable *loaded = compile(talk_program(), NO_BYTES);
  run_talk(loaded, true);
  run_talk(loaded, false);
  CALL(LoadedExecutable_Destroy, .executable = loaded);
  tapped_stop();
  ASSERT_SQL("SELECT status FROM entries WHERE kind = 'launch'", "11 0");
  ASSERT_SQL("SELECT count(*), count(status) FROM entries WHERE kind = 'host_exchange'", "5|5");
  cr_assert_str_eq(recorded_request("host_exchange", 1)->host_exchange->status->message, "too far");
  ASSERT_NO_GAPS();
  assert_verifies(TRACE);
}
