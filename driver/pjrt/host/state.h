// What the files of the pjrt:// back end share.
#pragma once

#include <pthread.h>

#include "base/map.h"
#include "base/pool.h"
#include "driver/pjrt/call.h"
#include "driver/pjrt/host/host.h"
#include "driver/pjrt/host/settings.h"
#include "driver/scheduler/scheduler.h"

enum { EXECUTE_OPTIONS_SIZE = PJRT_SIZE_THROUGH(PJRT_ExecuteOptions, num_hlo_output_callbacks) };

typedef struct Host {
  Backend backend;
  Arena arena;  // Holds what the fields below point to, none of which changes after opening.
  const PJRT_Api *api;
  PJRT_Client *client;
  Settings settings;
  OutlineReader *read_outline;
  SystemInfo *info;
  PJRT_Device *const *devices;  // By core.
  PJRT_Memory **memories;       // By core, then by position in info->memory_kind.
  Pool *pool;

  // Guards the contents of every array, and the map. Never held during a call of the plugin.
  pthread_mutex_t mutex;
  Map converters;  // The programs that change layouts.
} Host;

// A task on its way through the plugin. It lives in the task's arena, and functions that take one
// run below that arena's guard unless they say otherwise.
typedef struct Job {
  Host *host;
  Task *task;
  Arena *arena;
  PoolJob posting;
  atomic_int pending;  // What must end before the task does.
  Status *_Atomic failure;
  // Optional: runs last if all went well, on any thread and without a guard.
  void (*conclude)(void *conclusion);
  void *conclusion;
} Job;

// job.c

// Starts the plugin's work on a task, and watches the events that tell its end.
typedef Status *Issue(Job *job);

// Runs a task as BackendVtable.run() does. One that `talks` has host transfers.
bool job_run(Host *host, Task *task, Issue *issue, bool talks);

// Takes `event`, which may be NULL. The task lasts until it is ready, and shares its failure.
void job_watch(Job *job, PJRT_Event *event);

// These need no guard. The first two bracket a call from the plugin; the task lasts until the
// second, which may end it. The third consumes `status`, and keeps only the first failure.
void job_enter_callback(Job *job);
void job_leave_callback(Job *job);
void job_fail(Job *job, Status *status);

// The handlers of entries: transfer.c, program.c and execution.c.
MUST_USE Status *host_upload(Job *job);
MUST_USE Status *host_download(Job *job);
MUST_USE Status *host_copy(Job *job);
MUST_USE Status *host_compile(Job *job);
MUST_USE Status *host_execute(Job *job);
