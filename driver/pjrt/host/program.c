// Compile entries: has the plugin compile, and keeps what a run needs to know.
#include "driver/pjrt/host/program.h"

#include <stdlib.h>
#include <string.h>

#include "driver/pjrt/describe.h"

void host_program_free(const Host *host, HostProgram *program) {
  for (Placement *placement = program->placements, *next; placement; placement = next) {
    next = placement->next;
    host_unload(host, placement->loaded);
    free(placement);
  }
  arena_release(&program->arena);
  free(program);
}

static int32_t core_of(const Host *host, const PJRT_Device *device) {
  int32_t core = host->backend.core_count - 1;
  while (core >= 0 && host->devices[core] != device) {
    core--;
  }
  return core;
}

static Status *locate(const Host *host, PJRT_LoadedExecutable *loaded, Placement **result) {
  PJRT_LoadedExecutable_AddressableDevices_Args args = {.executable = loaded};
  TRY(PJRT_CALL(host->api, LoadedExecutable_AddressableDevices, &args));
  size_t count = args.num_addressable_devices;
  Placement *placement = *result = malloc(sizeof *placement + count * sizeof *placement->cores);
  if (!placement) return status_out_of_memory();
  *placement = (Placement){.loaded = loaded, .core_count = count};
  for (size_t i = 0; i < count; i++) {
    placement->cores[i] = core_of(host, args.addressable_devices[i]);
  }
  return NULL;
}

static Status *add_placement(Job *job, HostProgram *program, const int32_t *cores, size_t count,
                             const Placement **result) {
  PJRT_LoadedExecutable *loaded;
  TRY(host_source_compile(job, &program->source, cores, count, &loaded));
  Placement *placement;
  Status *status = locate(job->host, loaded, &placement);
  if (status) {
    host_unload(job->host, loaded);
    return status;
  }
  while (!atomic_compare_exchange_weak(&program->placements, &placement->next, placement)) {
  }
  *result = placement;
  return NULL;
}

// PJRT has no host callbacks for a launch that chooses its device.
static bool serves(const HostProgram *program, const Placement *placement, const int32_t *cores,
                   size_t count) {
  if (placement->core_count == 0) return count == 1 && program->channel_count == 0;
  return placement->core_count == count &&
         memcmp(placement->cores, cores, count * sizeof *cores) == 0;
}

Status *host_program_place(Job *job, HostProgram *program, const int32_t *cores, size_t count,
                           const Placement **placement) {
  for (*placement = program->placements; *placement; *placement = (*placement)->next) {
    if (serves(program, *placement, cores, count)) return NULL;
  }
  TRY(add_placement(job, program, cores, count, placement));
  if (serves(program, *placement, cores, count)) return NULL;
  return status_new(STATUS_FAILED_PRECONDITION, "the plugin does not load it on the cores given");
}

typedef struct Compilation {
  Job *job;
  HostProgram *program;
  Outline outline;
  const ExecutableInfo *info;
  Leaves parameters;
  Leaves outputs;
} Compilation;

// A copy of the layout's order if that is valid and not row-major, else NULL.
static const int64_t *keep_order(Arena *arena, const Xla__LayoutProto *layout, int rank) {
  for (int i = 0; layout && layout->n_minor_to_major == (size_t)rank && i < rank; i++) {
    if (layout->minor_to_major[i] == rank - 1 - i) continue;
    return arena_copy(arena, layout->minor_to_major, rank, sizeof(int64_t));
  }
  return NULL;
}

static Shape keep_shape(Arena *arena, Shape shape) {
  shape.dims = arena_copy(arena, shape.dims, shape.rank, sizeof *shape.dims);
  return shape;
}

static Status *keep_ports(Arena *arena, Leaves leaves, Ports *ports) {
  *ports = (Ports){ARENA_ARRAY(arena, Port, leaves.count), leaves.count};
  for (size_t i = 0; i < leaves.count; i++) {
    Shape shape;
    TRY(shape_from_proto(leaves.at[i], &shape));
    ports->at[i].shape = keep_shape(arena, shape);
    ports->at[i].minor_to_major = keep_order(arena, leaves.at[i]->layout, shape.rank);
  }
  return NULL;
}

// Runs below the guard of the program's arena.
static Status *keep(void *argument) {
  const Compilation *compilation = argument;
  const Outline *outline = &compilation->outline;
  const ExecutableInfo *info = compilation->info;
  HostProgram *program = compilation->program;
  Arena *arena = &program->arena;
  program->name = arena_printf(arena, "%s", info->name);
  program->outlined = outline->signature;
  program->donated_count = outline->donated_count;
  program->donated = arena_copy(arena, outline->donated, outline->donated_count, sizeof(int32_t));
  for (size_t i = 0; i < outline->channel_count; i++) {
    Channel channel = outline->channels[i];
    channel.shape = keep_shape(arena, channel.shape);
    ARENA_APPEND(arena, program->channels, program->channel_count, channel);
  }
  TRY(keep_ports(arena, compilation->parameters, &program->parameters));
  TRY(keep_ports(arena, compilation->outputs, &program->outputs));
  for (size_t i = 0; i < info->n_output_memory_kind && i < program->outputs.count; i++) {
    TRY(host_find_memory_kind(compilation->job->host, info->output_memory_kind[i],
                              &program->outputs.at[i].memory_kind));
  }
  return NULL;
}

// For a plugin that gives no outline. The source's shapes are not those of shards, and a source
// that we cannot read may still run.
static Outline outline_source(Job *job, const Source *source, Outline outline) {
  if (source->format == PROGRAM_FORMAT__MLIR &&
      !pjrt_answered(job->host->read_outline(job->arena, source->format, source->code, &outline))) {
    return (Outline){0};
  }
  outline.module = NULL;
  if (job->task->entry->compile->num_partitions > 1) outline.signature = NULL;
  return outline;
}

static Status *compile_source(Job *job, HostProgram *program, bool recompiled, Outline *outline) {
  TRY(host_source_read(job, recompiled, &program->arena, &program->source, outline));
  return add_placement(job, program, NULL, 0, &(const Placement *){NULL});
}

// An executable's source may be its optimised program, which need not compile to the same code
// again. So it serves only if flags must apply, or if the executable does not load.
static Status *compile_request(Job *job, HostProgram *program, Outline *outline) {
  const CompileRequest *request = job->task->entry->compile;
  bool has_source = request->format == PROGRAM_FORMAT__EXECUTABLE && request->has_source;
  if (!has_source) return compile_source(job, program, false, outline);
  bool loaded = job->host->settings.flag_count == 0 &&
                pjrt_answered(compile_source(job, program, false, outline));
  return loaded ? NULL : compile_source(job, program, true, outline);
}

Status *host_compile(Job *job) {
  const PJRT_Api *api = job->host->api;
  Task *task = job->task;
  HostProgram *program = task->creates.at[0]->value = calloc(1, sizeof *program);
  if (!program) return status_out_of_memory();
  Compilation compilation = {job, program};
  Outline *outline = &compilation.outline;
  Outline as_written;
  CompileResponse *response;
  TRY(compile_request(job, program, &as_written));
  const Placement *placement = program->placements;
  TRY(pjrt_outline_executable(api, placement->loaded, job->arena, outline));
  if (!outline->signature) *outline = outline_source(job, &program->source, as_written);
  TRY(pjrt_describe_executable(api, placement->loaded, outline, job->arena, &response));

  const Xla__ProgramShapeProto *signature =
      outline->signature ? outline->signature : response->metadata->program_shape;
  compilation.info = response->executable;
  compilation.parameters = outline_parameters(job->arena, signature);
  compilation.outputs = outline_outputs(job->arena, signature);
  TRY(arena_guard(&program->arena, keep, &compilation));
  if (!task->entry->compile->describe) response->executable = NULL;
  task->response.response_case = STREAM_RESPONSE__ENTRY__RESPONSE_COMPILE;
  task->response.compile = response;
  return NULL;
}
