// The C API's operations on programs. Each has its arguments, its composer and its public function.
#include "api/door.h"
#include "api/shape.h"

_Static_assert((int)TPURR_HLO_MODULE == PROGRAM_FORMAT__HLO_MODULE &&
                   (int)TPURR_STABLEHLO == PROGRAM_FORMAT__MLIR,
               "the formats are the schema's");

typedef struct Source {
  tpurr_format format;
  Bytes code;
  int replica_count;
} Source;

static Status *compose_compile(Draft *draft, const void *arguments) {
  const Source *source = arguments;
  if ((unsigned)source->format > TPURR_STABLEHLO) {
    return status_new(STATUS_INVALID_ARGUMENT, "%d is not a tpurr_format", source->format);
  }
  CompileRequest *request = message_new(draft->arena, &compile_request__descriptor);
  draft->entry->request_case = STREAM_REQUEST__ENTRY__REQUEST_COMPILE;
  draft->entry->compile = request;
  request->hlo_program.len = source->code.size;
  request->hlo_program.data = arena_copy(draft->arena, source->code.data, source->code.size, 1);
  request->has_num_replicas = true;
  request->num_replicas = source->replica_count;
  request->has_format = source->format != TPURR_HLO_PROTO;
  request->format = (ProgramFormat)source->format;
  return NULL;
}

tpurr_error *tpurr_compile(tpurr_driver *driver, tpurr_format format, const void *code, size_t size,
                           int replica_count, tpurr_event *const *wait_for, size_t wait_count,
                           tpurr_program *program, tpurr_event **event) {
  REQUIRE(code);
  REQUIRE(program);
  Source source = {format, {code, size}, replica_count};
  return door_submit(driver, (Operation){__func__, compose_compile, &source, wait_for, wait_count,
                                         &program->handle, event});
}

tpurr_error *tpurr_program_result_shape(tpurr_driver *driver, tpurr_program program,
                                        tpurr_shape **shape) {
  REQUIRE(driver);
  REQUIRE(shape);
  tpurr_event *compile = NULL;
  Status *status = door_find_program(driver, program, false, &compile);
  if (!status) status = (Status *)tpurr_event_wait(compile);
  if (!status) status = shape_publish(shape_proto(compile->result_shape), shape);
  tpurr_event_free(compile);
  return error_from_status(status);
}

typedef struct Release {
  tpurr_driver *driver;
  tpurr_program program;
} Release;

static Status *compose_free(Draft *draft, const void *arguments) {
  const Release *release = arguments;
  if (draft->extended) {
    FreeRequest *request = message_new(draft->arena, &free_request__descriptor);
    draft->entry->request_case = STREAM_REQUEST__ENTRY__REQUEST_FREE;
    draft->entry->free = request;
    ARENA_APPEND(draft->arena, request->handle, request->n_handle,
                 handle_open(release->program.handle).id);
  }
  tpurr_event *compile = NULL;
  TRY(door_find_program(release->driver, release->program, true, &compile));
  tpurr_event_free(compile);
  return NULL;
}

tpurr_error *tpurr_free_program(tpurr_driver *driver, tpurr_program program,
                                tpurr_event *const *wait_for, size_t wait_count) {
  Release release = {driver, program};
  return door_submit(driver, (Operation){__func__, compose_free, &release, wait_for, wait_count});
}

typedef struct Placement {
  tpurr_program program;
  int core;
} Placement;

static Status *compose_load(Draft *draft, const void *arguments) {
  const Placement *placement = arguments;
  LoadProgramRequest *request = message_new(draft->arena, &load_program_request__descriptor);
  draft->entry->request_case = STREAM_REQUEST__ENTRY__REQUEST_LOAD;
  draft->entry->load = request;
  draft->core = request->core_id = placement->core;
  TRY(draft_resolve(draft, placement->program.handle, &request->compiled_program_handle));
  draft_wait_for(draft, request->compiled_program_handle);  // It was compiled on another stream.
  return NULL;
}

tpurr_error *tpurr_load(tpurr_driver *driver, int core, tpurr_program program,
                        tpurr_event *const *wait_for, size_t wait_count,
                        tpurr_loaded_program *loaded, tpurr_event **event) {
  REQUIRE(loaded);
  Placement placement = {program, core};
  return door_submit(driver, (Operation){__func__, compose_load, &placement, wait_for, wait_count,
                                         &loaded->handle, event});
}

static Status *compose_unload(Draft *draft, const void *arguments) {
  const tpurr_loaded_program *loaded = arguments;
  draft->entry->request_case = STREAM_REQUEST__ENTRY__REQUEST_UNLOAD;
  draft->entry->unload = message_new(draft->arena, &unload_program_request__descriptor);
  draft->core = handle_open(loaded->handle).core;
  return draft_resolve(draft, loaded->handle, &draft->entry->unload->loaded_program_handle);
}

tpurr_error *tpurr_unload(tpurr_driver *driver, tpurr_loaded_program loaded,
                          tpurr_event *const *wait_for, size_t wait_count, tpurr_event **event) {
  return door_submit(
      driver, (Operation){__func__, compose_unload, &loaded, wait_for, wait_count, NULL, event});
}

typedef struct Run {
  tpurr_loaded_program loaded;
  const tpurr_buffer *inputs;
  size_t input_count;
  tpurr_buffer output;
  const int *replica_cores;
  size_t replica_count;
} Run;

static Xla__DeviceAssignmentProto *assign_devices(Arena *arena, const int *cores, size_t count) {
  Xla__DeviceAssignmentProto__ComputationDevice *computation =
      message_new(arena, &xla__device_assignment_proto__computation_device__descriptor);
  for (size_t i = 0; i < count; i++) {
    ARENA_APPEND(arena, computation->replica_device_ids, computation->n_replica_device_ids,
                 cores[i]);
  }
  Xla__DeviceAssignmentProto *assignment =
      message_new(arena, &xla__device_assignment_proto__descriptor);
  assignment->replica_count = (int32_t)count;
  assignment->computation_count = 1;
  ARENA_APPEND(arena, assignment->computation_devices, assignment->n_computation_devices,
               computation);
  return assignment;
}

static Status *compose_execute(Draft *draft, const void *arguments) {
  const Run *run = arguments;
  ExecuteRequest *request = message_new(draft->arena, &execute_request__descriptor);
  draft->entry->request_case = STREAM_REQUEST__ENTRY__REQUEST_EXECUTE;
  draft->entry->execute = request;
  int core = (int)handle_open(run->loaded.handle).core;
  draft->core = core;
  request->device_assignment =
      run->replica_count > 0 ? assign_devices(draft->arena, run->replica_cores, run->replica_count)
                             : assign_devices(draft->arena, &core, 1);
  request->n_input_handle = run->input_count;
  request->n_output_handle = 1;
  TRY(draft_resolve(draft, run->loaded.handle, &request->loaded_program_handle));
  TRY(draft_resolve_buffers(draft, run->inputs, run->input_count, &request->input_handle));
  return draft_resolve_buffers(draft, &run->output, 1, &request->output_handle);
}

tpurr_error *tpurr_execute(tpurr_driver *driver, tpurr_loaded_program loaded,
                           const tpurr_buffer *inputs, size_t input_count, tpurr_buffer output,
                           const int *replica_cores, size_t replica_count,
                           tpurr_event *const *wait_for, size_t wait_count, tpurr_event **event) {
  if (input_count > 0) REQUIRE(inputs);
  if (replica_count > 0) REQUIRE(replica_cores);
  Run run = {loaded, inputs, input_count, output, replica_cores, replica_count};
  return door_submit(
      driver, (Operation){__func__, compose_execute, &run, wait_for, wait_count, NULL, event});
}
