// The public C API, on the simulator and through gRPC.
#include "api/tpurr.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver/entry.h"
#include "recorder/reader.h"
#include "tests/api/client.h"

TestSuite(api, .timeout = 200, .fini = stop);

ON_BOTH(api, system_info_describes_the_slice) {
  tpurr_system_info *info = NULL;
  OK(tpurr_query_system_info(tpu, &info));
  cr_assert_str_eq(tpurr_system_info_device_kind(info), "TPU v5 lite");
  cr_assert_eq(tpurr_system_info_host_id(info), 0);
  cr_assert_eq(tpurr_system_info_host_count(info), 1);
  cr_assert_eq(tpurr_system_info_core_count(info), 4);
  cr_assert_eq(tpurr_system_info_core_id(info, 3), 3);
  cr_assert_eq(tpurr_system_info_core_id(info, 4), -1);
  cr_assert_eq(tpurr_system_info_core_memory(info, 3), 1 << 20);
  int xyz[3];
  cr_assert(tpurr_system_info_core_coordinates(info, 3, xyz));
  cr_assert_arr_eq(xyz, ((int[]){1, 1, 0}), sizeof xyz);
  cr_assert_not(tpurr_system_info_core_coordinates(info, 4, xyz));
  tpurr_system_info_free(info);
}

ON_BOTH(api, data_goes_to_from_and_between_devices) {
  tpurr_shape *shape = NULL;
  tpurr_buffer target;
  OK(tpurr_shape_create(TPURR_BF16, (int64_t[]){1, 3}, 2, &shape));
  OK(tpurr_allocate_shape(tpu, 2, shape, NO_WAIT, &target, NULL));
  tpurr_shape_free(shape);
  tpurr_event *copied = NULL;
  tpurr_event *read = NULL;
  char text[6];
  OK(tpurr_transfer_between_devices(tpu, upload(1, "hello", 6), target, NO_WAIT, &copied));
  OK(tpurr_transfer_from_device(tpu, target, text, sizeof text, &copied, 1, &read));
  tpurr_event_free(copied);
  OK(finish(read));
  cr_assert_str_eq(text, "hello");
  OK(download(upload(0, NULL, 0), NULL, 0));
}

ON_BOTH(api, programs_of_every_format_run) {
  for (tpurr_format format = TPURR_HLO_PROTO; format <= TPURR_STABLEHLO; format++) {
    tpurr_program program = compile_axpy(format, 1);
    tpurr_shape *shape = NULL;
    OK(tpurr_program_result_shape(tpu, program, &shape));
    cr_assert(tpurr_shape_type(shape) == TPURR_TUPLE && tpurr_shape_tuple_size(shape) == 2);
    const tpurr_shape *array = tpurr_shape_tuple_element(shape, 0);
    cr_assert(tpurr_shape_type(array) == TPURR_F32 && tpurr_shape_bytes(array) == 16);
    cr_assert(tpurr_shape_rank(array) == 1 && tpurr_shape_dims(array)[0] == 4);
    cr_assert_null(tpurr_shape_minor_to_major(array));
    cr_assert_null(tpurr_shape_tuple_element(shape, 2));
    tpurr_shape_free(shape);

    Replica replica = start_axpy(program, 3, &(float){2}, NULL, 0);
    cr_assert_eq(finish_axpy(replica), 30);
    tpurr_event *event = NULL;
    OK(tpurr_unload(tpu, replica.loaded, NO_WAIT, &event));
    OK(finish(event));
    OK(tpurr_unload(tpu, replica.loaded, NO_WAIT, &event));
    FAILS(finish(event), TPURR_NOT_FOUND, "freed");
    OK(tpurr_free_program(tpu, program, NO_WAIT));
    FAILS(tpurr_program_result_shape(tpu, program, &shape), TPURR_NOT_FOUND, "freed");
  }
}

ON_BOTH(api, a_failure_reaches_dependants_and_no_one_else) {
  tpurr_buffer huge;
  tpurr_buffer small;
  tpurr_event *failed = NULL;
  tpurr_event *dependant = NULL;
  OK(tpurr_allocate(tpu, 0, 2 << 20, NO_WAIT, &huge, &failed));
  OK(tpurr_allocate(tpu, 1, 4, &failed, 1, &small, &dependant));
  FAILS(finish(failed), TPURR_RESOURCE_EXHAUSTED, "HBM");
  FAILS(finish(dependant), TPURR_RESOURCE_EXHAUSTED, "HBM");

  char text[4];
  tpurr_buffer buffer = upload(0, "abc", 4);
  OK(download(buffer, text, 4));
  OK(tpurr_transfer_to_device(tpu, "ab", 3, buffer, NO_WAIT, NULL));
  FAILS(download(buffer, text, 4), TPURR_INVALID_ARGUMENT, "3 bytes");
  OK(tpurr_free(tpu, buffer, NO_WAIT, NULL));
  FAILS(download(buffer, text, 4), TPURR_NOT_FOUND, "freed");

  tpurr_program program;
  tpurr_shape *shape = NULL;
  OK(tpurr_compile(tpu, TPURR_HLO_PROTO, "junk", 4, 1, NO_WAIT, &program, NULL));
  FAILS(tpurr_program_result_shape(tpu, program, &shape), TPURR_INVALID_ARGUMENT, "compile");
}

ON_BOTH(api, a_reset_frees_memory_and_makes_handles_stale) {
  tpurr_buffer old;
  tpurr_event *old_event = NULL;
  tpurr_program old_program = compile_axpy(TPURR_HLO_PROTO, 1);
  OK(tpurr_allocate(tpu, 0, 900 << 10, NO_WAIT, &old, &old_event));
  OK(tpurr_event_wait(old_event));
  OK(tpurr_reset(tpu));

  tpurr_buffer buffer;
  tpurr_loaded_program loaded;
  tpurr_event *event = NULL;
  FAILS(tpurr_free(tpu, old, NO_WAIT, NULL), TPURR_FAILED_PRECONDITION, "before a reset");
  FAILS(tpurr_load(tpu, 0, old_program, NO_WAIT, &loaded, NULL), TPURR_FAILED_PRECONDITION,
        "stale");
  FAILS(tpurr_allocate(tpu, 0, 4, &old_event, 1, &buffer, NULL), TPURR_FAILED_PRECONDITION,
        "stale");
  OK(finish(old_event));
  OK(tpurr_allocate(tpu, 0, 900 << 10, NO_WAIT, &buffer, &event));
  OK(finish(event));
}

// Returns NULL if every round trip either came back intact or was cut short by a reset.
static void *make_round_trips(void *core) {
  for (int value = 0; value < 300; value++) {
    tpurr_buffer buffer = {0};
    tpurr_event *sent = NULL;
    int result = -1;
    tpurr_error_free(tpurr_allocate(tpu, *(int *)core, sizeof value, NO_WAIT, &buffer, NULL));
    tpurr_error_free(tpurr_transfer_to_device(tpu, &value, sizeof value, buffer, NO_WAIT, &sent));
    tpurr_error *error = download(buffer, &result, sizeof result);
    tpurr_error_free(finish(sent));
    tpurr_error_free(error);
    if (!error && result != value) return core;
  }
  return NULL;
}

ON_BOTH(api, threads_share_a_driver_while_it_is_reset) {
  int cores[] = {0, 0, 1};
  pthread_t threads[COUNT_OF(cores)];
  for (size_t i = 0; i < COUNT_OF(cores); i++) {
    pthread_create(&threads[i], NULL, make_round_trips, &cores[i]);
  }
  for (int i = 0; i < 3; i++) {
    OK(tpurr_reset(tpu));
  }
  for (size_t i = 0; i < COUNT_OF(cores); i++) {
    void *wrong = NULL;
    pthread_join(threads[i], &wrong);
    cr_assert_null(wrong);
  }
  char text[3];
  OK(download(upload(0, "ok", 3), text, 3));
  cr_assert_str_eq(text, "ok");
}

Test(api, bad_arguments_are_refused_at_once) {
  tpurr_driver *other = NULL;
  FAILS(tpurr_open("tape://", &other), TPURR_INVALID_ARGUMENT, "tape");
  FAILS(tpurr_open(NULL, &other), TPURR_INVALID_ARGUMENT, "uri is NULL");
  OK(tpurr_open(SIMULATOR, &tpu));
  tpurr_buffer buffer = upload(0, "abc", 4);
  tpurr_shape *shape = NULL;
  char text[8];
  FAILS(tpurr_allocate(tpu, 4, 1, NO_WAIT, &buffer, NULL), TPURR_NOT_FOUND, "no core 4");
  FAILS(tpurr_allocate(tpu, 0, SIZE_MAX, NO_WAIT, &buffer, NULL), TPURR_RESOURCE_EXHAUSTED,
        "bytes");
  FAILS(tpurr_allocate(NULL, 0, 1, NO_WAIT, &buffer, NULL), TPURR_INVALID_ARGUMENT, "driver");
  FAILS(tpurr_free(tpu, (tpurr_buffer){0}, NO_WAIT, NULL), TPURR_INVALID_ARGUMENT, "never set");
  FAILS(tpurr_free(tpu, buffer, NULL, 1, NULL), TPURR_INVALID_ARGUMENT, "wait_for");
  FAILS(download(buffer, text, 8), TPURR_INVALID_ARGUMENT, "4 bytes, not 8");
  FAILS(tpurr_shape_create(TPURR_F32, (int64_t[]){-1}, 1, &shape), TPURR_INVALID_ARGUMENT, "f32");
  FAILS(tpurr_shape_create(TPURR_TUPLE, NULL, 0, &shape), TPURR_INVALID_ARGUMENT, "array");
  OK(tpurr_open(SIMULATOR, &other));
  FAILS(tpurr_free(other, buffer, NO_WAIT, NULL), TPURR_FAILED_PRECONDITION, "another driver's");
  OK(tpurr_close(other));
  OK(download(buffer, text, 4));
}

static Status *keep_wait(void *context, const EntryRow *row) {
  ((int64_t *)context)[id_counter(row->id)] = id_counter(row->waited_for);
  return NULL;
}

Test(api, a_recording_notes_what_the_caller_waited_for) {
  char path[] = "/tmp/tpurr-api-XXXXXX";
  close(mkstemp(path));
  FAILS(tpurr_open_recording(SIMULATOR, path, false, &tpu), TPURR_ALREADY_EXISTS, path);
  OK(tpurr_open_recording(SIMULATOR, path, true, &tpu));
  char text[4];
  tpurr_buffer buffer = upload(0, "abc", 4);
  OK(download(buffer, text, 4));
  OK(tpurr_free(tpu, buffer, NO_WAIT, NULL));
  OK(tpurr_close(tpu));
  tpu = NULL;

  Trace *trace = NULL;
  int64_t waits[5] = {-1, -1, -1, -1, -1};
  ASSERT_OK(trace_open(path, &trace));
  cr_assert(trace_info(trace)->complete);
  ASSERT_OK(trace_scan(trace, &(TraceVisitor){keep_wait, .context = waits}));
  cr_assert_arr_eq(waits, ((int64_t[]){-1, 0, 0, 0, 3}), sizeof waits);
  trace_close(trace);
  unlink(path);
}

static tpurr_error *allocate_and_wait(size_t size, tpurr_buffer *buffer) {
  tpurr_event *event = NULL;
  OK(tpurr_allocate(tpu, 0, size, NO_WAIT, buffer, &event));
  return finish(event);
}

ON_BOTH(api, compaction_makes_room_and_keeps_all_data) {
  enum { COUNT = 8, SIZE = (1 << 20) / COUNT };
  static uint8_t data[COUNT][SIZE], read[SIZE];
  tpurr_buffer buffers[COUNT], large;
  for (int i = 0; i < COUNT; i++) {
    buffers[i] = upload(0, memset(data[i], i + 1, SIZE), SIZE);
  }
  for (int i = 0; i < COUNT; i += 2) {
    OK(tpurr_free(tpu, buffers[i], NO_WAIT, NULL));
  }
  FAILS(allocate_and_wait(4 * SIZE, &large), TPURR_RESOURCE_EXHAUSTED,
        "131072 bytes allocatable, 524288 bytes available. That is due to fragmentation");
  OK(tpurr_compact(tpu, 0, NO_WAIT, NULL));
  OK(allocate_and_wait(4 * SIZE, &large));
  for (int i = 1; i < COUNT; i += 2) {
    OK(download(buffers[i], read, SIZE));
    cr_assert(memcmp(read, data[i], SIZE) == 0);
  }
}

ON_BOTH(api, views_of_temporary_memory_overlap) {
  tpurr_buffer wide, narrow, elsewhere;
  char text[9] = "";
  OK(tpurr_view_temporary_memory(tpu, 1, TPURR_VMEM, 100, 8, NO_WAIT, &wide, NULL));
  OK(tpurr_view_temporary_memory(tpu, 1, TPURR_VMEM, 103, 2, NO_WAIT, &narrow, NULL));
  OK(tpurr_view_temporary_memory(tpu, 1, TPURR_HBM, 100, 8, NO_WAIT, &elsewhere, NULL));
  OK(tpurr_transfer_to_device(tpu, "abcdefgh", 8, wide, NO_WAIT, NULL));
  OK(tpurr_transfer_between_devices(tpu, upload(1, "XY", 2), narrow, NO_WAIT, NULL));
  OK(download(wide, text, 8));
  cr_assert_str_eq(text, "abcXYfgh");
  OK(download(elsewhere, text, 8));
  cr_assert_str_empty(text);
  tpurr_event *event = NULL;
  OK(tpurr_view_temporary_memory(tpu, 1, TPURR_HBM, (1 << 20) - 1, 2, NO_WAIT, &narrow, &event));
  FAILS(finish(event), TPURR_OUT_OF_RANGE, "outside the 1048576 bytes");
}

ON_BOTH(api, unloading_all_programs_spares_other_cores) {
  const float one = 1;
  tpurr_program program = compile_axpy(TPURR_HLO_PROTO, 1);
  Replica replicas[2];
  for (int core = 0; core < 2; core++) {
    replicas[core] = start_axpy(program, core, &one, NULL, 0);
    cr_assert_eq(finish_axpy(replicas[core]), 20);
  }
  OK(tpurr_unload_all(tpu, 0, NO_WAIT, NULL));
  tpurr_event *event = NULL;
  OK(tpurr_unload(tpu, replicas[0].loaded, NO_WAIT, &event));
  FAILS(finish(event), TPURR_NOT_FOUND, "freed");
  OK(tpurr_unload(tpu, replicas[1].loaded, NO_WAIT, &event));
  OK(finish(event));
}

Test(api, a_core_has_a_location_and_a_platform) {
  OK(tpurr_open("sim://v3-32?slices=2", &tpu));
  tpurr_system_info *info = NULL;
  OK(tpurr_query_system_info(tpu, &info));
  int xyz[3];
  cr_assert(tpurr_system_info_core_coordinates(info, 32 + 13, xyz));
  cr_assert_arr_eq(xyz, ((int[]){2, 1, 0}), sizeof xyz);
  cr_assert_eq(tpurr_system_info_core_index_on_chip(info, 32 + 13), 1);
  cr_assert_eq(tpurr_system_info_core_slice(info, 32 + 13), 1);
  cr_assert_str_eq(tpurr_system_info_platform(info), "tpu");
  cr_assert(strstr(tpurr_system_info_platform_version(info), "simulator"));
  tpurr_system_info_free(info);
}
