// Host callbacks, copy-to-device streams and execute contexts.
#include <semaphore.h>
#include <string.h>

#include "tests/driver/pjrt/programs.h"

// One launch of "talk". Its stream is handed to the test's thread, to be filled there.
typedef struct Talk {
  PJRT_LoadedExecutable *loaded;
  PJRT_Buffer *input;
  PJRT_Buffer *output;
  PJRT_Event *done;
  bool refuse;
  PJRT_Buffer *read_in_callback;
  float sent[COUNT];
  PJRT_CopyToDeviceStream *stream;
  sem_t has_stream;
} Talk;

static PJRT_Error *on_send(PJRT_Chunk *chunk, PJRT_CallbackError *make_error, size_t total,
                           bool done, void *argument) {
  Talk *talk = argument;
  if (done && total == sizeof talk->sent && chunk->size == total)
    memcpy(talk->sent, chunk->data, total);
  chunk->deleter(chunk->data, chunk->deleter_arg);
  if (talk->read_in_callback) assert_holds(talk->read_in_callback, one_to_six);
  return talk->refuse ? (*make_error)(PJRT_Error_Code_OUT_OF_RANGE, "too far", 7) : NULL;
}

static void on_receive(PJRT_CopyToDeviceStream *stream, void *argument) {
  Talk *talk = argument;
  talk->stream = stream;
  sem_post(&talk->has_stream);
}

static void start(Talk *talk, int64_t send_channel) {
  sem_init(&talk->has_stream, 0, 0);
  talk->loaded = compile(talk_program(), NO_BYTES);
  talk->input = upload(host.devices[0], one_to_six);
  PJRT_ExecuteOptions options = {
      .struct_size = sizeof options,
      .send_callbacks =
          (PJRT_SendCallbackInfo *[]){&(PJRT_SendCallbackInfo){send_channel, talk, on_send}},
      .recv_callbacks =
          (PJRT_RecvCallbackInfo *[]){&(PJRT_RecvCallbackInfo){RECV_CHANNEL, talk, on_receive}},
      .num_send_ops = 1,
      .num_recv_ops = 1,
      .context = CALL(ExecuteContext_Create).context,
  };
  cr_assert(options.context);
  PJRT_Error *error = INVOKE(LoadedExecutable_Execute,
                             &ARGS(LoadedExecutable_Execute, .executable = talk->loaded,
                                   .options = &options, .num_devices = 1, .num_args = 1,
                                   .argument_lists = (PJRT_Buffer *const *[]){&talk->input},
                                   .output_lists = (PJRT_Buffer * *[]){&talk->output},
                                   .device_complete_events = &talk->done));
  cr_assert_null(error);
  CALL(ExecuteContext_Destroy, .context = options.context);
}

static void end(Talk *talk) {
  CALL(Event_Destroy, .event = talk->done);
  destroy(talk->input);
  destroy(talk->output);
  CALL(LoadedExecutable_Destroy, .executable = talk->loaded);
}

static void count_deletion(UNUSED void *data, void *count) {
  ++*(int *)count;
}

static PJRT_Event *add_floats(PJRT_CopyToDeviceStream *stream, float *values, size_t count) {
  int deletions = 0;
  PJRT_Chunk chunk = {values, count * sizeof *values, count_deletion, &deletions};
  PJRT_Event *added =
      CALL(CopyToDeviceStream_AddChunk, .stream = stream, .chunk = &chunk).transfer_complete;
  cr_assert_eq(deletions, 1);
  return added;
}

void tour_callbacks(void) {
  Talk talk = {0};
  start(&talk, SEND_CHANNEL);
  sem_wait(&talk.has_stream);
  cr_assert_arr_eq(talk.sent, one_to_six, sizeof one_to_six);
  cr_assert_eq(CALL(CopyToDeviceStream_TotalBytes, .stream = talk.stream).total_bytes, 24);
  cr_assert_eq(CALL(CopyToDeviceStream_GranuleSize, .stream = talk.stream).granule_size_in_bytes,
               1);
  await(add_floats(talk.stream, (float[]){10, 20}, 2));
  cr_assert_eq(CALL(CopyToDeviceStream_CurrentBytes, .stream = talk.stream).current_bytes, 8);
  PJRT_Event *too_much = add_floats(talk.stream, (float[5]){0}, 5);
  REFUSED(FAILED_PRECONDITION, "does not fit", Event_Await, .event = too_much);
  CALL(Event_Destroy, .event = too_much);
  cr_assert_not(CALL(Event_IsReady, .event = talk.done).is_ready);
  await(add_floats(talk.stream, (float[]){30, 40, 50, 60}, 4));
  assert_holds(talk.output, (float[]){11, 22, 33, 44, 55, 66});
  CALL(Event_Await, .event = talk.done);
  CALL(CopyToDeviceStream_Destroy, .stream = talk.stream);
  end(&talk);
}

TestSuite(callback, .init = host_start, .fini = host_stop, .timeout = 60);

Test(callback, a_failed_send_fails_the_launch_and_its_output) {
  Talk talk = {.refuse = true};
  start(&talk, SEND_CHANNEL);
  REFUSED(OUT_OF_RANGE, "too far", Event_Await, .event = talk.done);
  PJRT_Event *ready = CALL(Buffer_ReadyEvent, .buffer = talk.output).event;
  REFUSED(OUT_OF_RANGE, "too far", Event_Await, .event = ready);
  CALL(Event_Destroy, .event = ready);
  end(&talk);
}

Test(callback, a_missing_one_is_named) {
  Talk talk = {0};
  start(&talk, SEND_CHANNEL + 100);
  REFUSED(INVALID_ARGUMENT, "no send callback for channel 7", Event_Await, .event = talk.done);
  end(&talk);
}

Test(callback, one_may_use_the_device_and_an_abandoned_stream_fails_the_launch) {
  Talk talk = {.read_in_callback = upload(host.devices[0], one_to_six)};
  start(&talk, SEND_CHANNEL);
  sem_wait(&talk.has_stream);
  CALL(CopyToDeviceStream_Destroy, .stream = talk.stream);
  REFUSED(ABORTED, "after 0 of 24 bytes", Event_Await, .event = talk.done);
  destroy(talk.read_in_callback);
  end(&talk);
}

Test(callback, destroying_the_client_cancels_a_launch_that_waits) {
  Talk talk = {0};
  start(&talk, SEND_CHANNEL);
  sem_wait(&talk.has_stream);
  host_stop();
  CALL(CopyToDeviceStream_Destroy, .stream = talk.stream);
  REFUSED(CANCELLED, "", Event_Await, .event = talk.done);
  end(&talk);
}
