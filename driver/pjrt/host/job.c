// Carries a task from its calls of the plugin to the events that end it.
//
// A plugin keeps its own order among buffers, and passes their failures on. So a task is released
// as soon as it is issued, and the device has the next one queued when it finishes.
#include "driver/pjrt/host/state.h"

// A plugin's callback may hold a thread or a lock that its other calls need, so it issues nothing.
static _Thread_local int callback_depth;

typedef struct IssuedJob {
  Job job;
  Issue *issue;
} IssuedJob;

void job_fail(Job *job, Status *status) {
  Status *none = NULL;
  if (status && !atomic_compare_exchange_strong(&job->failure, &none, status)) status_free(status);
}

// Returns whether that was the last thing pending, which makes the task done.
static bool count_down(Job *job) {
  if (--job->pending > 0) return false;
  job->task->status = job->failure;
  if (!job->task->status && job->conclude) job->conclude(job->conclusion);
  return true;
}

void job_enter_callback(Job *job) {
  job->pending++;
  callback_depth++;
}

void job_leave_callback(Job *job) {
  if (count_down(job)) task_finish(job->task);
  callback_depth--;
}

static void on_ready(PJRT_Error *error, void *argument) {
  Job *job = argument;
  callback_depth++;
  job_fail(job, pjrt_status(job->host->api, error));
  job_leave_callback(job);
}

void job_watch(Job *job, PJRT_Event *event) {
  if (!event) return;
  const PJRT_Api *api = job->host->api;
  job->pending++;
  PJRT_Event_OnReady_Args args = {.event = event, .callback = on_ready, .user_arg = job};
  if (pjrt_answered(PJRT_CALL(api, Event_OnReady, &args))) {
    pjrt_discard_event(api, event);
  } else {
    job->pending--;
    job_fail(job, pjrt_await(api, event));
  }
}

static Status *issue_guarded(void *argument) {
  IssuedJob *issued = argument;
  return issued->issue(&issued->job);
}

static void issue_job(Job *job) {
  job_fail(job, arena_guard(job->arena, issue_guarded, job));
}

// A transfer blocks until the client replies, which it cannot do from inside submit(). The task is
// not released either, since a host's failure is known to us and not always to the plugin.
static void run_talking(void *argument) {
  Job *job = argument;
  issue_job(job);
  if (count_down(job)) task_finish(job->task);
}

static void resume(void *argument) {
  task_resume(((Job *)argument)->task);
}

bool job_run(Host *host, Task *task, Issue *issue, bool talks) {
  IssuedJob *issued = arena_try_alloc_raw(&task->arena, sizeof *issued);
  if (!issued) {
    task->status = status_out_of_memory();
    return true;
  }
  *issued = (IssuedJob){{.host = host, .task = task, .arena = &task->arena, .pending = 1}, issue};
  Job *job = &issued->job;
  if (talks || callback_depth > 0) {
    job->posting = (PoolJob){talks ? run_talking : resume, job};
    Status *status = pool_post(host->pool, &job->posting);
    if (!status) return false;
    task->status = status;
    return true;
  }
  issue_job(job);
  if (job->pending > 1 && !job->failure) task_release(task);
  return count_down(job);
}
