// Compiling, describing, serialising and launching programs.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "proto/plugin.pb-c.h"
#include "tests/driver/pjrt/programs.h"

static void unload(PJRT_LoadedExecutable *loaded) {
  CALL(LoadedExecutable_Destroy, .executable = loaded);
}

static void tour_signature(PJRT_Executable *executable) {
  ASSERT_TEXT(CALL(Executable_Name, .executable = executable), executable_name, "pair");
  cr_assert_eq(CALL(Executable_NumReplicas, .executable = executable).num_replicas, 1);
  cr_assert_eq(CALL(Executable_NumPartitions, .executable = executable).num_partitions, 1);
  cr_assert_eq(CALL(Executable_NumOutputs, .executable = executable).num_outputs, 2);
  __auto_type types = CALL(Executable_OutputElementTypes, .executable = executable);
  cr_assert(types.num_output_types == 2 && types.output_types[1] == PJRT_Buffer_Type_F32);
  __auto_type dims = CALL(Executable_OutputDimensions, .executable = executable);
  const int64_t all_dims[] = {2, 3, 2, 3};
  cr_assert(dims.num_outputs == 2 && dims.dim_sizes[0] == 2 && dims.dim_sizes[1] == 2);
  cr_assert_arr_eq(dims.dims, all_dims, sizeof all_dims);
  __auto_type outputs = CALL(Executable_OutputMemoryKinds, .executable = executable);
  cr_assert(outputs.num_outputs == 2 &&
            text_equals(outputs.memory_kinds[1], outputs.memory_kind_sizes[1], "device"));
  __auto_type inputs = CALL(Executable_ParameterMemoryKinds, .executable = executable);
  cr_assert(inputs.num_parameters == 2 &&
            text_equals(inputs.memory_kinds[1], inputs.memory_kind_sizes[1], "device"));
}

static void tour_analyses(PJRT_Executable *executable) {
  __auto_type cost = CALL(Executable_GetCostAnalysis, .executable = executable);
  cr_assert_eq(find_value(cost.properties, cost.num_properties, "flops", PJRT_NamedValue_kFloat)
                   ->float_value,
               2 * COUNT);
  __auto_type memory = CALL(Executable_GetCompiledMemoryStats, .executable = executable);
  // Each array is padded to one tile of 2 by 128.
  cr_assert(memory.argument_size_in_bytes == 2048 && memory.output_size_in_bytes == 2048);
  cr_assert(memory.alias_size_in_bytes == 1024 && memory.host_output_size_in_bytes == 0);
  const PJRT_Program *given = pair_program();
  cr_assert_eq(CALL(Executable_SizeOfGeneratedCodeInBytes, .executable = executable).size_in_bytes,
               (int64_t)given->code_size);

  PJRT_Program program = {.struct_size = sizeof program};
  CALL(Executable_OptimizedProgram, .executable = executable, .program = &program);
  program.code = malloc(program.code_size);
  CALL(Executable_OptimizedProgram, .executable = executable, .program = &program);
  ASSERT_TEXT(program, format, "hlo_with_config");
  Plugin__HloModuleWithConfig *message =
      plugin__hlo_module_with_config__unpack(NULL, program.code_size, (uint8_t *)program.code);
  cr_assert(message && message->hlo_module.len == given->code_size);
  cr_assert_arr_eq(message->hlo_module.data, given->code, given->code_size);
  plugin__hlo_module_with_config__free_unpacked(message, NULL);
  program.code_size--;
  REFUSED(INVALID_ARGUMENT, "needs", Executable_OptimizedProgram, .executable = executable,
          .program = &program);
  free(program.code);
}

static void tour_placement(PJRT_LoadedExecutable *loaded, int id) {
  __auto_type devices = CALL(LoadedExecutable_AddressableDevices, .executable = loaded);
  cr_assert(devices.num_addressable_devices == 1 &&
            devices.addressable_devices[0] == host.devices[id]);
  __auto_type places = CALL(LoadedExecutable_AddressableDeviceLogicalIds, .executable = loaded);
  cr_assert(places.num_addressable_device_logical_ids == 1 &&
            places.addressable_device_logical_ids->replica == 0);
  __auto_type bytes = CALL(LoadedExecutable_GetDeviceAssignment, .executable = loaded);
  const char one_by_one[] = {0x08, 1, 0x10, 1, 0x1A, 3, 0x0A, 1, (char)id};
  cr_assert_eq(bytes.serialized_bytes_size, sizeof one_by_one);
  cr_assert_arr_eq(bytes.serialized_bytes, one_by_one, sizeof one_by_one);
  bytes.serialized_device_assignment_deleter(bytes.serialized_device_assignment);
  assert_pair_runs(loaded, host.devices[id]);
}

// `executable` was compiled for device 4.
static void tour_loading(PJRT_Executable *executable) {
  __auto_type bytes = CALL(Executable_Serialize, .executable = executable);
  PJRT_Executable_DeserializeAndLoad_Args load =
      ARGS(Executable_DeserializeAndLoad, .client = host.client,
           .serialized_executable = bytes.serialized_bytes,
           .serialized_executable_size = bytes.serialized_bytes_size);
  cr_assert_null(INVOKE(Executable_DeserializeAndLoad, &load));
  tour_placement(load.loaded_executable, 4);
  unload(load.loaded_executable);

  Bytes elsewhere = compile_options(1, (int64_t[]){7}, false);
  load.overridden_serialized_compile_options = (const char *)elsewhere.data;
  load.overridden_serialized_compile_options_size = elsewhere.size;
  cr_assert_null(INVOKE(Executable_DeserializeAndLoad, &load));
  tour_placement(load.loaded_executable, 7);
  unload(load.loaded_executable);

  load.serialized_executable_size--;
  assert_error(INVOKE(Executable_DeserializeAndLoad, &load), PJRT_Error_Code_INVALID_ARGUMENT,
               "damaged", __FILE__, __LINE__);
  bytes.serialized_executable_deleter(bytes.serialized_executable);

  PJRT_LoadedExecutable *loaded =
      CALL(Client_Load, .client = host.client, .executable = executable).loaded_executable;
  tour_placement(loaded, 4);
  unload(loaded);
}

static void tour_without_a_client(Bytes options, const char *fingerprint) {
  PJRT_TopologyDescription *topology =
      CALL(TopologyDescription_Create, .topology_name = "v5e-8", .topology_name_size = 5).topology;
  PJRT_Executable *executable =
      CALL(Compile, .topology = topology, .program = pair_program(),
           .compile_options = (const char *)options.data, .compile_options_size = options.size)
          .executable;
  CALL(TopologyDescription_Destroy, .topology = topology);
  ASSERT_TEXT(CALL(Executable_Fingerprint, .executable = executable), executable_fingerprint,
              fingerprint);
  __auto_type kept = CALL(Executable_GetCompileOptions, .executable = executable);
  cr_assert(kept.serialized_bytes_size == options.size &&
            memcmp(kept.serialized_bytes, options.data, options.size) == 0);
  kept.serialized_compile_options_deleter(kept.serialized_compile_options);
  tour_signature(executable);
  tour_loading(executable);
  CALL(Executable_Destroy, .executable = executable);
}

void tour_executables(void) {
  Bytes options = compile_options(1, (int64_t[]){4}, false);
  PJRT_LoadedExecutable *loaded = compile(pair_program(), options);
  PJRT_Executable *executable =
      CALL(LoadedExecutable_GetExecutable, .loaded_executable = loaded).executable;
  tour_placement(loaded, 4);
  __auto_type print = CALL(LoadedExecutable_Fingerprint, .executable = loaded);
  cr_assert_gt(print.executable_fingerprint_size, 0);
  char *fingerprint = strndup(print.executable_fingerprint, print.executable_fingerprint_size);
  tour_without_a_client(options, fingerprint);
  free(fingerprint);

  cr_assert_not(CALL(LoadedExecutable_IsDeleted, .executable = loaded).is_deleted);
  CALL(LoadedExecutable_Delete, .executable = loaded);
  cr_assert(CALL(LoadedExecutable_IsDeleted, .executable = loaded).is_deleted);
  REFUSED(INVALID_ARGUMENT, "deleted", LoadedExecutable_Execute, .executable = loaded);
  unload(loaded);
  tour_signature(executable);
  tour_analyses(executable);
  CALL(Executable_Destroy, .executable = executable);
}

TestSuite(executable, .init = host_start, .fini = host_stop, .timeout = 60);

Test(executable, a_portable_one_runs_on_any_device) {
  PJRT_LoadedExecutable *loaded = compile(pair_program(), compile_options(1, NULL, true));
  cr_assert_eq(
      CALL(LoadedExecutable_AddressableDevices, .executable = loaded).num_addressable_devices, 0);
  for (int id = 0; id < HOST_DEVICE_COUNT; id++) {
    assert_pair_runs(loaded, host.devices[id]);
    cr_assert_eq(bytes_in_use(host.devices[id]), 0);
  }
  REFUSED(INVALID_ARGUMENT, "execute_device", LoadedExecutable_Execute, .executable = loaded);
  unload(loaded);
}

Test(executable, rows_follow_the_assignment) {
  const int64_t ids[] = {6, 1};
  PJRT_LoadedExecutable *loaded = compile(pair_program(), compile_options(2, ids, false));
  PJRT_Buffer *arguments[2][2];
  PJRT_Buffer *outputs[2][2];
  PJRT_Event *events[2];
  for (int row = 0; row < 2; row++) {
    arguments[row][0] = upload(host.devices[ids[row]], one_to_six);
    arguments[row][1] = upload(host.devices[ids[row]], (float[COUNT]){(float)ids[row]});
  }
  CALL(LoadedExecutable_Execute, .executable = loaded, .num_devices = 2, .num_args = 2,
       .argument_lists = (PJRT_Buffer *const *[]){arguments[0], arguments[1]},
       .output_lists = (PJRT_Buffer * *[]){outputs[0], outputs[1]},
       .device_complete_events = events);
  for (int row = 0; row < 2; row++) {
    await(events[row]);
    cr_assert_eq(CALL(Buffer_Device, .buffer = outputs[row][1]).device, host.devices[ids[row]]);
    assert_holds(outputs[row][1], (float[COUNT]){(float)ids[row]});
    for (int i = 0; i < 2; i++) {
      destroy(arguments[row][i]);
      destroy(outputs[row][i]);
    }
  }
  unload(loaded);
}

static void assert_launch_refused(PJRT_LoadedExecutable *loaded, PJRT_Buffer *x, PJRT_Buffer *y,
                                  const char *words) {
  REFUSED(INVALID_ARGUMENT, words, LoadedExecutable_Execute, .executable = loaded, .num_devices = 1,
          .num_args = y ? 2 : 1,
          .argument_lists = (PJRT_Buffer *const *[]){(PJRT_Buffer *[]){x, y}},
          .output_lists = (PJRT_Buffer * *[]){(PJRT_Buffer *[2]){0}});
}

Test(executable, a_refused_launch_donates_nothing) {
  PJRT_LoadedExecutable *loaded = compile(pair_program(), NO_BYTES);
  PJRT_Buffer *x = upload(host.devices[0], one_to_six);
  PJRT_Buffer *y = upload(host.devices[0], one_to_six);
  assert_launch_refused(loaded, x, NULL, "expected 2");
  assert_launch_refused(loaded, x, x, "passed twice");
  CALL(Buffer_IncreaseExternalReferenceCount, .buffer = x);
  assert_launch_refused(loaded, x, y, "external reference");
  CALL(Buffer_Delete, .buffer = y);
  assert_launch_refused(loaded, x, y, "argument 1: Buffer has been deleted");
  assert_holds(x, one_to_six);
  destroy(x);
  destroy(y);
  cr_assert_eq(bytes_in_use(host.devices[0]), 0);
  unload(loaded);
}

Test(executable, the_host_may_keep_a_donated_argument) {
  PJRT_LoadedExecutable *loaded = compile(pair_program(), NO_BYTES);
  PJRT_Buffer *x = upload(host.devices[0], one_to_six);
  PJRT_ExecuteOptions keep = {.struct_size = sizeof keep,
                              .non_donatable_input_indices = (int64_t[]){0},
                              .num_non_donatable_input_indices = 1};
  PJRT_Buffer *outputs[2];
  await(launch(loaded, NULL, &keep, (PJRT_Buffer *[]){x, x}, 2, outputs));
  assert_holds(outputs[0], (float[]){2, 4, 6, 8, 10, 12});
  assert_holds(x, one_to_six);
  destroy(outputs[0]);
  destroy(outputs[1]);
  destroy(x);
  unload(loaded);
}

Test(executable, bad_programs_and_options_are_refused) {
  PJRT_Program program = *pair_program();
  Bytes options = compile_options(1, (int64_t[]){8}, false);
  REFUSED(INVALID_ARGUMENT, "the id 8", Client_Compile, .client = host.client, .program = &program,
          .compile_options = (const char *)options.data, .compile_options_size = options.size);
  options = compile_options(9, NULL, false);
  REFUSED(INVALID_ARGUMENT, "9 replicas", Client_Compile, .client = host.client,
          .program = &program, .compile_options = (const char *)options.data,
          .compile_options_size = options.size);
  REFUSED(INVALID_ARGUMENT, "compile options", Client_Compile, .client = host.client,
          .program = &program, .compile_options = "\xFF", .compile_options_size = 1);
  program.code_size /= 2;
  REFUSED(INVALID_ARGUMENT, "compile", Client_Compile, .client = host.client, .program = &program);
  program.format_size = 2;
  REFUSED(INVALID_ARGUMENT, "unknown format \"hl\"", Client_Compile, .client = host.client,
          .program = &program);
}

static void *launch_often(void *loaded) {
  for (int i = 0; i < 50; i++) {
    assert_pair_runs(loaded, host.devices[i % 2]);
  }
  return NULL;
}

Test(executable, threads_share_a_client) {
  PJRT_LoadedExecutable *loaded = compile(pair_program(), compile_options(1, NULL, true));
  pthread_t threads[4];
  for (size_t i = 0; i < COUNT_OF(threads); i++) {
    cr_assert_eq(pthread_create(&threads[i], NULL, launch_often, loaded), 0);
  }
  for (size_t i = 0; i < COUNT_OF(threads); i++) {
    pthread_join(threads[i], NULL);
  }
  cr_assert_eq(bytes_in_use(host.devices[0]) + bytes_in_use(host.devices[1]), 0);
  unload(loaded);
}
