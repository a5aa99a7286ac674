// The linker sends three of the product's calls through here.
#include "fuzz/bounds.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

#include "driver/scheduler/state.h"
#include "simulator/device/alarm.h"
#include "simulator/device/device.h"

enum {
  MOST_ELEMENTS = 1 << 16,
  MOST_OPS = 1 << 12,
  MOST_HANDLES = 1 << 12,
  PROCESSOR_SECONDS = 20
};

#define PATIENCE (6 * MILLISECOND)

// NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers and the linker choose these names.
const char *__asan_default_options(void);
const char *__ubsan_default_options(void);
__typeof__(scheduler_create) __real_scheduler_create, __wrap_scheduler_create;
__typeof__(execution_start) __real_execution_start, __wrap_execution_start;
__typeof__(task_exchange) __real_task_exchange, __wrap_task_exchange;

// A large allocation fails, as it would under a memory cap.
const char *__asan_default_options(void) {
  return "allocator_may_return_null=1 max_allocation_size_mb=32 quarantine_size_mb=32 "
         "malloc_context_size=12 handle_abort=1";
}

const char *__ubsan_default_options(void) {
  return "halt_on_error=1 print_stacktrace=1";
}

// A rehearsal relies on the endless patience that it asks for.
Status *__wrap_scheduler_create(Backend *backend, int64_t patience, Driver **driver) {
  TRY(__real_scheduler_create(backend, patience > DEFAULT_PATIENCE ? patience : PATIENCE, driver));
  ((Scheduler *)*driver)->most_handles = MOST_HANDLES;
  return NULL;
}

bool __wrap_execution_start(Simulator *simulator, Task *task) {
  const Executable *executable = task->program->value;
  if (!simulator->computes || bounds_admit(executable->program)) {
    return __real_execution_start(simulator, task);
  }
  task->status = status_new(STATUS_RESOURCE_EXHAUSTED, "the program is too large to fuzz");
  return true;
}

// A callback may take any time, so a launch waits for ever for a reply that a mutant has lost.
Status *__wrap_task_exchange(Task *task, const HostExchangeResponse *transfer, void *reply,
                             size_t reply_size) {
  Alarm alarm;
  TRY(alarm_start(&alarm, PATIENCE, &task->cancelled));
  Status *status = __real_task_exchange(task, transfer, reply, reply_size);
  alarm_stop(&alarm);
  return status;
}
// NOLINTEND(bugprone-reserved-identifier)

static bool are_small(Value *const *values, int count) {
  for (int i = 0; i < count; i++) {
    if (shape_elements(values[i]->shape) > MOST_ELEMENTS) return false;
  }
  return true;
}

static bool is_small(const Region *region, int *ops_left) {
  if (!are_small(region->parameters, region->parameter_count)) return false;
  for (int i = 0; i < region->op_count; i++) {
    const Op *op = region->ops[i];
    if (--*ops_left < 0 || !are_small(op->results, op->result_count)) return false;
    for (int j = 0; j < op->region_count; j++) {
      if (!is_small(op->regions[j], ops_left)) return false;
    }
  }
  return true;
}

bool bounds_admit(const Program *program) {
  return is_small(program->main, &(int){MOST_OPS});
}

static void give_up(UNUSED int signal) {
  abort();
}

void bounds_start_input(void) {
  sigaction(SIGPROF, &(struct sigaction){.sa_handler = give_up}, NULL);
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {PROCESSOR_SECONDS}}, NULL);
}
