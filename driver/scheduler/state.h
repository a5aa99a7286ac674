// What the scheduler's files share. One mutex guards it all; functions here need it held unless
// they say otherwise.
#pragma once

#include <inttypes.h>
#include <pthread.h>

#include "base/map.h"
#include "base/pool.h"
#include "driver/id_set.h"
#include "driver/scheduler/scheduler.h"

typedef struct Scheduler Scheduler;
typedef struct Ticket Ticket;

// The scheduler's side of an Object.
typedef struct Resource {
  Object object;
  ObjectKind kind;
  atomic_int references;  // One for the handle, and one for each ticket or resource that uses it.
  bool created;           // False until its entry has succeeded or been released.
  bool released;          // Its users need not wait for its entry to finish.
  int64_t writer;         // The latest entry to write it, which alone decides `failure`; or 0.
  Status *failure;        // Why it was not created, or why its contents are unknown.
  int64_t replica_count;  // Of a program.
  char *name;             // Of a program that compiled in a job; else NULL.
  char *fingerprint;      // Likewise.
  struct Resource *program;  // Of a loaded program.
  size_t leaf_count;         // Of a tuple.
  int64_t leaves[];          // Handles, so that a tuple keeps nothing alive.
} Resource;

// One process of a job.
typedef struct Seat {
  struct SharedJob *job;
  int index;
  uint32_t presence;  // The client with which it joined, or 0 if it has not.
  bool left;
  bool taken;  // While a whole is assembled: its part is in it.
  int64_t timeout;
  Ticket *waiting;  // Its parts of launches that wait for other processes, oldest first.
} Seat;

typedef struct SharedJob {
  char *name;
  int process_count;
  int cores_each;
  size_t client_count;
  int64_t kept_until;  // Once it has no clients.
  Status *fault;       // Why no launch can span its processes any more.
  struct SharedJob *next;
  Seat seats[];
} SharedJob;

// One core of a whole launch: the part that it comes from, and its place among that part's cores.
typedef struct Row {
  Ticket *part;
  int index;
} Row;

enum { REMEMBERED_CAUSES = 64 };

typedef struct Client {
  uint32_t id;
  bool closed;
  Seat *seat;             // NULL outside a job.
  size_t ticket_count;    // The client is freed when it is closed and has no tickets.
  size_t exchange_count;  // Those of them that are host exchanges.
  IdSet received;
  IdSet finished;
  IdSet failed;
  struct {
    IdRange ids;
    Status *cause;
  } causes[REMEMBERED_CAUSES];  // Of the latest failures.
  size_t failure_count;
  Map resources;   // By handle.
  Ticket *parked;  // Those that only wait: at most one for each stream, and host exchanges.
  Ticket *running;
  int64_t active_tick;  // When an entry last arrived or finished.
} Client;

typedef struct Queue {
  Stream stream;
  Listener listener;
  Ticket *first;  // Parked, or running and not released. The others have not been looked at.
  Ticket *last;
  size_t unanswered;
} Queue;

// The scheduler's side of a Task.
struct Ticket {
  Task task;
  Queue *queue;
  Client *client;  // NULL if the entry was refused on arrival.
  IdRange ids;     // The entry's own, and those of its outputs.
  bool inherited;  // task.status is another entry's failure.

  // The id that it waits for is fields[field].ids[position].
  References fields[ENTRY_MAX_REFERENCES];
  size_t field_count;
  size_t field;
  size_t position;
  int64_t parked_tick;

  bool resolved;      // It has no id left to wait for, and its objects have been looked up.
  Resource *program;  // The one that its handle names: for an execute, the loaded program.
  int replica;        // Of a resolved execute that must find its gang; else -1.
  Ticket *exchange;   // Of a launch: the host exchange that its next transfer will answer.

  // A launch that spans processes has a part from each. A part counts as running while it waits
  // for the others, and the back end then runs their whole, which is on no client's list.
  int64_t deadline;      // Of a part's wait.
  Ticket *next_waiting;  // Of a part: the next at its seat, and later the next in its whole.
  Ticket *whole;         // Of a part.
  Ticket *parts;         // Of a whole.
  Row *rows;             // Of a whole.

  Ticket *behind;            // On its queue.
  Ticket *next_ready;        // In a ReadyList.
  struct ReadyList *runner;  // The list that it was last run from.
  PoolJob job;               // If it is handed off.
  Ticket *prev;              // In its client's `parked` or `running`.
  Ticket *next;
};

// Tickets that the thread which holds the list must run, after it has let go of the mutex.
typedef struct ReadyList {
  Ticket *first;
  Ticket *last;
} ReadyList;

struct Scheduler {
  Driver driver;
  Backend *backend;
  Pool *pool;  // For the tickets that are handed off.
  pthread_mutex_t mutex;
  pthread_cond_t changed;  // A queue has drained, a host exchange has come or a client has closed.
  Map clients;             // The open ones, by id.
  uint32_t last_client_id;
  size_t most_handles;  // Of each client.
  SharedJob *jobs;      // Oldest first.

  int64_t patience;
  int64_t tick;  // The watchdog's clock. It stands still while nothing is parked.
  enum { WATCHDOG_UNSTARTED, WATCHDOG_ASLEEP, WATCHDOG_TICKING, WATCHDOG_STOPPING } watchdog_state;
  pthread_cond_t watchdog_needed;
  pthread_t watchdog;
};

static inline Scheduler *ticket_scheduler(const Ticket *ticket) {
  return (Scheduler *)ticket->queue->stream.driver;
}

// client.c

// Frees a client that is closed and has no tickets; else does nothing.
void client_retire(Client *client);

// Gives the ticket to the client that its id names, or fails it.
void client_admit(Scheduler *scheduler, Ticket *ticket);

// Notes that the ticket has finished, and failed if `cause` (borrowed) is not NULL.
void client_record_finish(Client *client, const Ticket *ticket, Status *cause);

// What a dependant of entry `id` fails with, or NULL if that entry has not failed.
MUST_USE Status *client_cause(const Client *client, int64_t id);

// These take the mutex themselves.
MUST_USE Status *scheduler_call(Driver *driver, Call *call);
void clients_close_all(Scheduler *scheduler);

// ticket.c

// Each consumes its status, which may be NULL. A ticket keeps only its first failure.
void ticket_fail(Ticket *ticket, Status *status);
void ticket_inherit(Ticket *ticket, Status *cause);

// What the ticket's dependants fail with, or NULL.
MUST_USE Status *ticket_cause(const Ticket *ticket);

// Takes in a ticket that nothing precedes on its queue.
void ticket_begin(Ticket *ticket, ReadyList *ready);

// Moves a parked ticket to `running`.
void ticket_unpark(Ticket *ticket);

void ticket_make_ready(Ticket *ticket, ReadyList *ready);

// Looks again at each of the client's parked tickets.
void tickets_wake(Client *client, ReadyList *ready);

// These take the mutex themselves. The first runs tickets until there are none ready; the second
// answers and frees one that is done, with its replicas.
void tickets_run(ReadyList *ready);
void ticket_finish(Ticket *ticket, ReadyList *ready);

// As tickets_run(), but those that need the back end get threads of their own. It is for a thread
// that other clients depend on, which a long compile or an endless loop must not hold.
void tickets_hand_off(ReadyList *ready);

// resource.c

// Fills in the task's objects, frees handles and creates new ones. Faults fail the ticket.
void resources_resolve(Ticket *ticket);

// Marks what the ticket created or wrote with `cause` (borrowed), or as sound if that is NULL.
void resources_settle(const Ticket *ticket, Status *cause);

// These may call the back end, so the mutex must not be held.
void resources_release(Ticket *ticket);
void resource_release(Backend *backend, Resource *resource);

// gang.c

// Works out which replica a resolved execute is. Faults fail the ticket.
void gang_identify(Ticket *ticket);

// If every replica of a parked execute is there, unparks them and returns the first; else NULL.
Ticket *gang_gather(Ticket *ticket);

// Names a replica that a parked execute is still waiting for.
MUST_USE Status *gang_describe_absence(const Ticket *ticket);

// job.c

// Gives a new client the seat that the request asks for, if any.
MUST_USE Status *job_admit(Scheduler *scheduler, const OpenRequest *request, Client *client);

// The first follows a client's closing, and the second precedes its being freed.
void job_note_close(const Client *client, ReadyList *ready);
void job_dismiss(const Client *client);

// Refuses a core of the slice that belongs to another process.
MUST_USE Status *job_check_core(const Client *client, int64_t core);

// Frees the jobs that have no clients and are not kept until after `now`, or are too many.
void jobs_forget(Scheduler *scheduler, int64_t now);

// meeting.c

// Takes over a running ticket, and returns true, if it is a part of a launch that spans processes.
bool meeting_attend(Ticket *ticket, ReadyList *ready);

// Looks again at each of the job's waiting parts.
void meetings_review(SharedJob *job, ReadyList *ready);

// Breaks the jobs in which a part has waited too long. Returns whether any part still waits.
bool meetings_expire(Scheduler *scheduler, ReadyList *ready);

// Removes the seat's first waiting part.
Ticket *seat_take_part(Seat *seat);

// whole.c

// Makes ready a whole of the first waiting part of each process in `span`.
void whole_assemble(SharedJob *job, const LaunchSpan *span, ReadyList *ready);

// Frees a whole that is done, and returns its parts, which have its status. Takes the mutex itself.
Ticket *whole_dissolve(Ticket *whole);

// watchdog.c

// Call when a ticket stays parked, or a part waits.
void watchdog_arm(Scheduler *scheduler);

// Takes the mutex itself.
void watchdog_stop(Scheduler *scheduler);
