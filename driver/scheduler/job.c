// Jobs whose processes share the slice: who has joined, which cores each owns, and who has left.
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/arithmetic.h"
#include "driver/scheduler/state.h"

#define LONGEST_TIMEOUT_MS (INT64_MAX / 4 / MILLISECOND)

// A client chooses how long its job is kept, so the oldest go early if there are more than this.
enum { MOST_DESERTED_JOBS = 1024 };

void jobs_forget(Scheduler *scheduler, int64_t now) {
  size_t deserted = 0;
  for (const SharedJob *job = scheduler->jobs; job; job = job->next) {
    deserted += job->client_count == 0;
  }
  for (SharedJob **link = &scheduler->jobs; *link;) {
    SharedJob *job = *link;
    if (job->client_count > 0 || (now < job->kept_until && deserted <= MOST_DESERTED_JOBS)) {
      link = &job->next;
      continue;
    }
    deserted--;
    *link = job->next;
    status_free(job->fault);
    free(job->name);
    free(job);
  }
}

static Status *start_job(Scheduler *scheduler, const JobProcess *process, SharedJob **started) {
  SharedJob *job = calloc(1, sizeof *job + process->count * sizeof *job->seats);
  char *name = strdup(process->job);
  if (!job || !name) {
    free(job);
    free(name);
    return status_out_of_memory();
  }
  job->name = name;
  job->process_count = process->count;
  job->cores_each = scheduler->backend->core_count / process->count;
  for (int i = 0; i < process->count; i++) {
    job->seats[i] = (Seat){.job = job, .index = i};
  }
  LL_APPEND(scheduler->jobs, job);
  *started = job;
  return NULL;
}

static Status *find_job(Scheduler *scheduler, const JobProcess *process, SharedJob **found) {
  LL_FOREACH(scheduler->jobs, *found) {
    const SharedJob *job = *found;
    if (strcmp(job->name, process->job) != 0) continue;
    if (job->process_count == process->count) {
      if (!job->seats[process->index].presence) return NULL;
    } else if (job->client_count > 0) {
      return status_new(STATUS_INVALID_ARGUMENT, "job \"%s\" has %d processes, not %d", job->name,
                        job->process_count, process->count);
    }
  }
  return start_job(scheduler, process, found);
}

static Status *join(Scheduler *scheduler, const JobProcess *process, Client *client) {
  int cores = scheduler->backend->core_count;
  if (process->index < 0 || process->index >= process->count) {
    return status_new(STATUS_INVALID_ARGUMENT, "a job of %d processes has no process %d",
                      process->count, process->index);
  }
  if (cores % process->count) {
    return status_new(STATUS_INVALID_ARGUMENT, "%d processes cannot share %d cores equally",
                      process->count, cores);
  }
  jobs_forget(scheduler, clock_now());
  SharedJob *job;
  TRY(find_job(scheduler, process, &job));
  client->seat = &job->seats[process->index];
  client->seat->presence = client->id;
  client->seat->timeout =
      min_i64(max_i64(process->timeout_ms, 1), LONGEST_TIMEOUT_MS) * MILLISECOND;
  return NULL;
}

Status *job_admit(Scheduler *scheduler, const OpenRequest *request, Client *client) {
  if (request->join) {
    TRY(join(scheduler, request->join, client));
  } else if (request->has_beside_client_id) {
    const Client *other = map_get_id(&scheduler->clients, request->beside_client_id);
    client->seat = other ? other->seat : NULL;
    if (!client->seat) {
      return status_new(STATUS_FAILED_PRECONDITION,
                        "client %" PRIu32 " is in no job, or its process has left",
                        request->beside_client_id);
    }
  }
  if (client->seat) client->seat->job->client_count++;
  return NULL;
}

// A launch that is withdrawn would put the process out of step with the others.
void job_note_close(const Client *client, ReadyList *ready) {
  Seat *seat = client->seat;
  if (!seat) return;
  seat->left |= seat->presence == client->id;
  for (const Ticket *ticket = seat->waiting; ticket; ticket = ticket->next_waiting) {
    seat->left |= ticket->client == client;
  }
  if (seat->left) meetings_review(seat->job, ready);
}

// The job is kept for a while, so that a process which comes late learns that the others have left.
void job_dismiss(const Client *client) {
  if (!client->seat) return;
  client->seat->job->client_count--;
  client->seat->job->kept_until = clock_now() + client->seat->timeout;
}

Status *job_check_core(const Client *client, int64_t core) {
  const Seat *seat = client->seat;
  if (!seat || core / seat->job->cores_each == seat->index) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT,
                    "core %" PRId64 " belongs to process %" PRId64 ", not to process %d", core,
                    core / seat->job->cores_each, seat->index);
}
