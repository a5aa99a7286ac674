// Execute and launch entries: checks the arrays, and runs the plan here or on the pool.
#include <inttypes.h>
#include <string.h>

#include "simulator/device/device.h"

// Below this much work, handing a run to another thread would cost more than the run.
enum { MOST_INLINE_WORK = 1 << 17 };

// Lists hold all of replica 0's, then all of replica 1's.
typedef struct Execution {
  Simulator *simulator;
  Task *task;
  const Executable *executable;
  PoolJob job;
  Array **inputs;
  Array **outputs;
  Storage **input_storage;
  Storage **output_storage;
} Execution;

static Status *check_count(const char *noun, size_t given, size_t expected) {
  if (given == expected) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT, "it needs %zu %s buffers, but was given %zu", expected,
                    noun, given);
}

// Clients stand in any empty array for a token.
static bool fits(const Array *array, Shape shape) {
  if (array->typed && array->shape.type != TYPE_TOKEN && shape.type != TYPE_TOKEN) {
    return shape_equal(array->shape, shape);
  }
  return shape_bytes(array->shape) == shape_bytes(shape);
}

static Status *take_arrays(const char *noun, Object *const *objects, Value *const *values,
                           int count, Array **arrays) {
  for (int i = 0; i < count; i++) {
    arrays[i] = objects[i]->value;
    if (fits(arrays[i], values[i]->shape)) continue;
    return status_new(STATUS_INVALID_ARGUMENT,
                      "wrong size or shape: %s %d must be %s, but buffer %" PRId64 " is %s", noun,
                      i, SHAPE_TEXT(values[i]->shape), objects[i]->handle,
                      SHAPE_TEXT(arrays[i]->shape));
  }
  return NULL;
}

static Status *take_execute_arrays(Execution *execution) {
  const Region *main = execution->executable->program->main;
  for (int i = 0; i < execution->task->replica_count; i++) {
    const Task *replica = execution->task->replicas[i];
    TRY(check_count("input", replica->reads.count, main->parameter_count));
    TRY(check_count("output", replica->writes.count, main->result_count));
    TRY(take_arrays("input", replica->reads.at, main->parameters, main->parameter_count,
                    execution->inputs + i * main->parameter_count));
    TRY(take_arrays("output", replica->writes.at, main->results, main->result_count,
                    execution->outputs + i * main->result_count));
  }
  return NULL;
}

static Status *take_launch_arrays(Execution *execution) {
  const Task *task = execution->task;
  const Program *program = execution->executable->program;
  const Region *main = program->main;
  Memory *memory = &execution->simulator->memory;
  size_t replicas = execution->executable->replica_count;
  if (task->entry->launch->n_core_id != replicas) {
    return status_new(STATUS_INVALID_ARGUMENT, "it has %zu replicas, but was launched on %zu cores",
                      replicas, task->entry->launch->n_core_id);
  }
  TRY(check_count("input", task->reads.count, replicas * main->parameter_count));
  TRY(check_count("output", task->creates.count, replicas * main->result_count));
  for (size_t first = 0; first < task->reads.count; first += main->parameter_count) {
    TRY(take_arrays("input", task->reads.at + first, main->parameters, main->parameter_count,
                    execution->inputs + first));
  }
  for (size_t i = 0; i < task->frees.count; i++) {
    if (task->frees.at[i]->value) array_donate(memory, task->frees.at[i]->value);
  }
  for (size_t i = 0; i < task->creates.count; i++) {
    size_t result = i % main->result_count;
    TRY(array_new(memory, task->creates.at[i]->core, program->results[result].memory_kind,
                  main->results[result]->shape, &execution->outputs[i]));
    task->creates.at[i]->value = execution->outputs[i];
  }
  return NULL;
}

// New storage that lives at least as long as the task.
static Storage *lend_storage(Arena *arena, Shape shape) {
  Storage *storage = storage_new(shape_bytes(shape));
  if (!storage) arena_escape(arena);
  arena_defer(arena, storage_release, storage);
  return storage;
}

// An aliased result starts out as its argument: the very storage if that is free to change.
static void alias_results(Execution *execution, int replica) {
  const Program *program = execution->executable->program;
  const Region *main = program->main;
  for (int i = 0; i < main->parameter_count; i++) {
    if (program->parameters[i].aliased_result < 0) continue;
    int input = replica * main->parameter_count + i;
    Storage *argument = execution->input_storage[input];
    Storage *result = argument;
    if (!array_can_be_overwritten(&execution->simulator->memory, execution->inputs[input])) {
      result = lend_storage(&execution->task->arena, main->parameters[i]->shape);
      memcpy(result->data, argument->data, shape_bytes(main->parameters[i]->shape));
    }
    execution
        ->output_storage[replica * main->result_count + program->parameters[i].aliased_result] =
        result;
  }
}

static Status *transfer(Task *task, int replica, int64_t channel, Shape shape, const void *sent,
                        void *received) {
  Xla__ShapeProto shape_proto = XLA__SHAPE_PROTO__INIT;
  shape_proto.element_type = (int32_t)shape.type;
  shape_proto.n_dimensions = shape.rank;
  shape_proto.dimensions = (int64_t *)shape.dims;
  HostExchangeResponse response = HOST_EXCHANGE_RESPONSE__INIT;
  response.channel_id = channel;
  response.core_index = replica;
  response.shape = &shape_proto;
  response.to_host = response.has_data = sent != NULL;
  if (sent) response.data = field_from_bytes((Bytes){sent, shape_bytes(shape)});
  return task_exchange(task, &response, received, sent ? 0 : shape_bytes(shape));
}

static Status *send_to_host(void *task, int replica, int64_t channel, Shape shape,
                            const void *data) {
  return transfer(task, replica, channel, shape, data, NULL);
}

static Status *receive_from_host(void *task, int replica, int64_t channel, Shape shape,
                                 void *data) {
  return transfer(task, replica, channel, shape, NULL, data);
}

// Spins, since a sleep would overshoot by more than a small program takes.
static Status *run_plan_slowly(const Execution *execution, const PlanRun *run) {
  int64_t start = clock_now();
  TRY(plan_run(execution->executable->plan, run));
  int64_t end = start + (int64_t)((double)(clock_now() - start) * execution->simulator->slowdown);
  while (clock_now() < end && !*run->cancelled) {
  }
  return NULL;
}

static Status *run_plan(Execution *execution, const void *const *arguments, void *const *results) {
  const Simulator *simulator = execution->simulator;
  Task *task = execution->task;
  Host host = {.send = send_to_host, .receive = receive_from_host, .context = task};
  PlanRun run = {
      .arguments = arguments,
      .results = results,
      .pool = simulator->executor == EXECUTOR_TASK ? simulator->pool : NULL,
      .seed = id_counter(task->entry->operation_id),  // Which a replay keeps.
      .host = task->kind == ENTRY_LAUNCH ? &host : NULL,
      .cancelled = &task->cancelled,
  };
  if (simulator->slowdown > 1) return run_plan_slowly(execution, &run);
  return plan_run(execution->executable->plan, &run);
}

static Status *execute(void *argument) {
  Execution *execution = argument;
  Arena *arena = &execution->task->arena;
  Memory *memory = &execution->simulator->memory;
  const Region *main = execution->executable->program->main;
  int replicas = execution->executable->replica_count;
  int input_count = replicas * main->parameter_count;
  int output_count = replicas * main->result_count;
  execution->inputs = ARENA_ARRAY(arena, Array *, input_count + output_count);
  execution->outputs = execution->inputs + input_count;
  execution->input_storage = ARENA_ARRAY(arena, Storage *, input_count + output_count);
  execution->output_storage = execution->input_storage + input_count;
  void **data = ARENA_ARRAY(arena, void *, input_count + output_count);
  bool launched = execution->task->kind == ENTRY_LAUNCH;
  TRY(launched ? take_launch_arrays(execution) : take_execute_arrays(execution));

  for (int i = 0; i < input_count; i++) {
    TRY(array_read(memory, execution->inputs[i], arena, &execution->input_storage[i]));
    data[i] = execution->input_storage[i]->data;
  }
  for (int i = 0; i < replicas; i++) {
    alias_results(execution, i);
  }
  for (int i = 0; i < output_count; i++) {
    Storage **storage = &execution->output_storage[i];
    if (!*storage) *storage = lend_storage(arena, execution->outputs[i]->shape);
    data[input_count + i] = (*storage)->data;
  }
  TRY(run_plan(execution, (const void *const *)data, data + input_count));
  for (int i = 0; i < output_count; i++) {
    array_write(memory, execution->outputs[i], execution->output_storage[i]);
  }
  return NULL;
}

static void execute_here(Execution *execution) {
  Task *task = execution->task;
  task->status = status_wrap(arena_guard(&task->arena, execute, execution), "%s",
                             execution->executable->program->name);
}

static void execute_on_pool(void *argument) {
  Execution *execution = argument;
  execute_here(execution);
  task_finish(execution->task);
}

bool execution_start(Simulator *simulator, Task *task) {
  const Executable *executable = task->program->value;
  Execution *execution = arena_try_alloc_raw(&task->arena, sizeof *execution);
  if (!execution) {
    task->status = status_out_of_memory();
    return true;
  }
  *execution = (Execution){simulator, task, executable, {execute_on_pool, execution}};
  // A transfer blocks until the client replies, which it cannot do from inside submit().
  const PlanSummary *summary = plan_summary(executable->plan);
  bool small = summary->work * executable->replica_count <= MOST_INLINE_WORK;
  if (!summary->has_host_transfers && (small || simulator->executor == EXECUTOR_SYNC)) {
    execute_here(execution);
    return true;
  }
  Status *status = pool_post(simulator->pool, &execution->job);
  if (!status) return false;
  task->status = status;
  return true;
}
