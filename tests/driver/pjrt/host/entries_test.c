// Each kind of entry. tests/plugin runs this suite on a real plugin too.
#include <string.h>

#include "driver/pjrt/call.h"
#include "driver/pjrt/host/library.h"
#include "tests/driver/pjrt/host/fixture.h"

TestSuite(entries, .init = start, .fini = stop, .timeout = 60);

static const float zeros[6];
static const float by_column[6] = {1, 4, 2, 5, 3, 6};

static int64_t launch_pair(int64_t pair, int core, int64_t x, const int64_t *donated) {
  int64_t y = put(core, twos_and_threes);
  RequestEntry *entry = entry_launch(session, pair, HANDLES(x, y), 2, donated);
  entry->launch->core_id[0] = core;
  return session_submit(session, 0, entry);
}

static void assert_pair_computes(int64_t pair, int core, int64_t x) {
  int64_t launched = launch_pair(pair, core, x, NULL);
  assert_download(launched + 1, sums);
  assert_download(launched + 2, products);
}

Test(entries, a_buffer_starts_as_zeros_and_can_be_rewritten_and_copied) {
  int64_t source = SUBMIT(0, entry_alloc, 0, SHAPE(TYPE_F32, 2, 3));
  int64_t elsewhere = SUBMIT(0, entry_alloc, 1, SHAPE(TYPE_F32, 2, 3));
  int64_t beside = put(0, products);
  int64_t reshaped = SUBMIT(0, entry_alloc, 2, SHAPE(TYPE_U8, 24));
  assert_download(source, zeros);
  SUBMIT(0, entry_upload, source, sums, sizeof sums);
  SUBMIT(0, entry_copy, source, elsewhere);
  SUBMIT(0, entry_copy, source, beside);
  SUBMIT(0, entry_copy, source, reshaped);
  SUBMIT(0, entry_upload, source, products, sizeof products);
  assert_download(elsewhere, sums);
  assert_download(beside, sums);
  assert_download(reshaped, sums);
  assert_download(source, products);
}

Test(entries, a_transfer_is_in_the_layout_of_its_shape) {
  RequestEntry *entry = entry_alloc(session, 0, SHAPE(TYPE_F32, 2, 3));
  entry->alloc->shape->layout->minor_to_major = (int64_t[]){0, 1};
  int64_t x = session_submit(session, 0, entry);
  SUBMIT(0, entry_upload, x, by_column, sizeof by_column);
  assert_download(x, by_column);
  assert_pair_computes(SUBMIT(0, entry_compile_module, pair_program(), 1), 0, x);
}

Test(entries, a_buffer_is_converted_to_the_layout_of_its_parameter) {
  Xla__ShapeProto *shape = shape_to_proto(test_arena(), SHAPE(TYPE_F32, 2, 3));
  shape->layout->minor_to_major = (int64_t[]){0, 1};
  Bytes wire;
  Xla__CompileOptionsProto options = XLA__COMPILE_OPTIONS_PROTO__INIT;
  options.argument_layouts =
      (Xla__ShapeProto *[]){shape_to_proto(test_arena(), SHAPE(TYPE_F32, 2, 3)), shape};
  options.n_argument_layouts = 2;
  ASSERT_OK(message_pack(test_arena(), &options, &wire));
  RequestEntry *entry = entry_compile_module(session, pair_program(), 1);
  entry->compile->options = field_from_bytes(wire);
  int64_t pair = session_submit(session, 0, entry);
  int64_t x = put(0, twos_and_threes);
  int64_t y = put(0, one_to_six);
  assert_download(SUBMIT(0, entry_launch, pair, HANDLES(x, y), 2, NULL) + 1, sums);
  assert_download(y, one_to_six);
  int64_t copy = put(1, zeros);
  SUBMIT(0, entry_copy, y, copy);
  assert_download(copy, one_to_six);
  assert_download(SUBMIT(0, entry_launch, pair, HANDLES(y, x), 2, NULL) + 2, products);
  assert_download(SUBMIT(0, entry_launch, pair, HANDLES(y, y), 2, NULL) + 1,
                  (float[]){2, 4, 6, 8, 10, 12});
}

Test(entries, a_buffer_allocated_by_size_is_typed_by_its_use) {
  RequestEntry *entry = entry_alloc(session, 0, SHAPE(TYPE_F32));
  entry->alloc->size_case = ALLOCATE_REQUEST__SIZE_NUM_BYTES;
  entry->alloc->num_bytes = sizeof sums;
  int64_t x = session_submit(session, 0, entry);
  SUBMIT(0, entry_upload, x, one_to_six, sizeof sums);
  assert_pair_computes(SUBMIT(0, entry_compile_module, pair_program(), 1), 0, x);
  assert_download(x, one_to_six);
}

Test(entries, memory_kinds_are_the_plugins) {
  RequestEntry *entry = entry_alloc(session, 0, SHAPE(TYPE_F32, 2, 3));
  entry->alloc->memory_kind = "pinned_host";
  int64_t pinned = session_submit(session, 0, entry);
  SUBMIT(0, entry_copy, put(0, sums), pinned);
  assert_download(pinned, sums);
  entry = entry_alloc(session, 0, SHAPE(TYPE_F32));
  entry->alloc->memory_kind = "tape";
  ASSERT_FAILS(session_status(session, session_submit(session, 0, entry)), STATUS_INVALID_ARGUMENT,
               "no memory of kind \"tape\"");
}

Test(entries, a_compile_is_described) {
  int64_t pair = SUBMIT(0, entry_compile_module, pair_program(), 1);
  ASSERT_OK(session_status(session, pair));
  const CompileResponse *response = session_response(session, pair)->compile;
  const Xla__ProgramShapeProto *shape = response->metadata->program_shape;
  cr_assert(shape->n_parameters == 2 && shape->result->n_tuple_shapes == 2);
  cr_assert_arr_eq(shape->result->tuple_shapes[1]->dimensions, matrix_dims, 2 * sizeof(int64_t));
  cr_assert_str_eq(response->executable->name, "pair");
  cr_assert_eq(response->executable->n_donated_parameter, 1);
  cr_assert_eq(response->executable->donated_parameter[0], 0);
  cr_assert_eq(response->executable->flops, 12);
}

Test(entries, an_input_survives_unless_it_is_donated) {
  int64_t pair = SUBMIT(0, entry_compile_module, pair_program(), 1);
  int64_t x = put(3, one_to_six);
  assert_pair_computes(pair, 3, x);
  assert_download(x, one_to_six);
  assert_download(launch_pair(pair, 3, x, HANDLES(x)) + 1, sums);
  ASSERT_FAILS(STATUS(0, entry_download, x), STATUS_NOT_FOUND, "has been freed");
}

Test(entries, a_program_runs_on_other_cores_than_its_options_name) {
  RequestEntry *entry = entry_compile_module(session, pair_program(), 1);
  entry->compile->options = field_from_bytes(compile_options(1, (int64_t[]){2}, false));
  int64_t pair = session_submit(session, 0, entry);
  assert_pair_computes(pair, 2, put(2, one_to_six));
  assert_pair_computes(pair, 1, put(1, one_to_six));
}

Test(entries, replicas_execute_into_their_tuples) {
  int64_t cores[] = {3, 1};
  Xla__DeviceAssignmentProto__ComputationDevice row = {.n_replica_device_ids = 2,
                                                       .replica_device_ids = cores};
  Xla__DeviceAssignmentProto assignment = {
      .n_computation_devices = 1,
      .computation_devices = (Xla__DeviceAssignmentProto__ComputationDevice *[]){&row}};
  int64_t pair = SUBMIT(0, entry_compile_module, pair_program(), 2);
  int64_t results[2];
  for (int i = 0; i < 2; i++) {
    int core = (int)cores[i];
    int64_t x = put(core, i ? one_to_six : zeros);
    int64_t y = put(core, twos_and_threes);
    results[i] = put(core, products);
    int64_t tuple = SUBMIT(0, entry_tuple, core, HANDLES(results[i], put(core, zeros)));
    int64_t loaded = SUBMIT(0, entry_load, core, pair);
    RequestEntry *entry = entry_execute(session, loaded, HANDLES(x, y), HANDLES(tuple));
    entry->execute->device_assignment = &assignment;
    session_submit(session, 1 + i, entry);
  }
  ASSERT_OK(session_status(session, id_make(session->client_id, session->counter)));
  assert_download(results[0], twos_and_threes);
  assert_download(results[1], sums);
}

Test(entries, bad_requests_fail_and_pass_their_failure_on) {
  int64_t pair = SUBMIT(0, entry_compile_module, pair_program(), 1);
  int64_t small = SUBMIT(0, entry_alloc, 0, SHAPE(TYPE_F32, 3, 2));
  int64_t launched = launch_pair(pair, 0, small, NULL);
  ASSERT_FAILS(STATUS(0, entry_download, launched + 1), STATUS_INVALID_ARGUMENT,
               "input 0 must be f32[2,3]");
  ASSERT_FAILS(STATUS(0, entry_launch, pair, HANDLES(small), 2, NULL), STATUS_INVALID_ARGUMENT,
               "needs 2 input buffers");
  ASSERT_FAILS(STATUS(0, entry_upload, small, sums, 4), STATUS_INVALID_ARGUMENT, "wrong size");
  ASSERT_FAILS(STATUS(0, entry_compile_module, pair_program(), 99), STATUS_INVALID_ARGUMENT,
               "99 replicas");
  ASSERT_FAILS(STATUS(0, entry_compile, ((Bytes){(const uint8_t *)"junk", 4}), 1),
               STATUS_INVALID_ARGUMENT, "not a valid");
}

static ProtobufCBinaryData precompile(PJRT_Program program) {
  Bytes code = complete_module(&program);
  program.code = (char *)code.data;
  program.code_size = code.size;
  const PJRT_Api *api;
  ASSERT_OK(library_load(plugin_path(), &(Settings){0}, &api));
  PJRT_Client_Create_Args created = {0};
  ASSERT_OK(PJRT_CALL(api, Client_Create, &created));
  static const char one_device[] = {0x1a, 4, 0x20, 1, 0x28, 1};  // num_replicas, num_partitions
  PJRT_Client_Compile_Args compiled = {.client = created.client,
                                       .program = &program,
                                       .compile_options = one_device,
                                       .compile_options_size = sizeof one_device};
  ASSERT_OK(PJRT_CALL(api, Client_Compile, &compiled));
  PJRT_LoadedExecutable_GetExecutable_Args got = {.loaded_executable = compiled.executable};
  ASSERT_OK(PJRT_CALL(api, LoadedExecutable_GetExecutable, &got));
  PJRT_Executable_Serialize_Args packed = {.executable = got.executable};
  ASSERT_OK(PJRT_CALL(api, Executable_Serialize, &packed));
  size_t size = packed.serialized_bytes_size;
  ProtobufCBinaryData copy = {size, arena_copy(test_arena(), packed.serialized_bytes, size, 1)};
  if (packed.serialized_executable_deleter)
    packed.serialized_executable_deleter(packed.serialized_executable);
  ASSERT_OK(PJRT_CALL(api, Executable_Destroy,
                      &(PJRT_Executable_Destroy_Args){.executable = got.executable}));
  ASSERT_OK(PJRT_CALL(api, LoadedExecutable_Destroy,
                      &(PJRT_LoadedExecutable_Destroy_Args){.executable = compiled.executable}));
  ASSERT_OK(PJRT_CALL(api, Client_Destroy, &(PJRT_Client_Destroy_Args){.client = created.client}));
  return copy;
}

static int64_t compile_precompiled(ProtobufCBinaryData executable, bool with_source) {
  RequestEntry *entry = entry_compile_module(session, pair_program(), 1);
  CompileRequest *request = entry->compile;
  request->has_source = request->has_source_format = with_source;
  request->source = request->hlo_program;
  request->source_format = request->format;
  request->hlo_program = executable;
  request->format = PROGRAM_FORMAT__EXECUTABLE;
  return session_submit(session, 0, entry);
}

Test(entries, a_precompiled_program_loads_or_falls_back_on_its_source) {
  ProtobufCBinaryData executable = precompile(*pair_program());
  ProtobufCBinaryData foreign = {4, (uint8_t *)"junk"};
  assert_pair_computes(compile_precompiled(executable, false), 0, put(0, one_to_six));
  assert_pair_computes(compile_precompiled(foreign, true), 0, put(0, one_to_six));
  const char *refusal =
      session_response(session, compile_precompiled(foreign, false))->status->message;
  cr_assert(refusal && strstr(refusal, "needs the plugin that compiled it"));
  stop();
  start_on(plugin_path(), "xla.xla_cpu_enable_fast_math=false");
  assert_pair_computes(compile_precompiled(executable, true), 0, put(0, one_to_six));
  ASSERT_FAILS(session_status(session, compile_precompiled(executable, false)),
               STATUS_FAILED_PRECONDITION, "xla.xla_cpu_enable_fast_math cannot apply");
}
