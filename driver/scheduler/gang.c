// Brings together the executes of a replicated program.
//
// The protocol has no run id. But an execute that waits for its peers holds up its core's stream,
// so the parked executes of one program and device assignment always belong to the same run.
#include "driver/scheduler/state.h"

static int replica_count(const Ticket *ticket) {
  return (int)ticket->program->program->replica_count;
}

// Without an assignment, replica i is on core i.
static int64_t core_of(const Ticket *ticket, int replica) {
  const Xla__DeviceAssignmentProto *assignment = ticket->task.entry->execute->device_assignment;
  return assignment ? assignment->computation_devices[0]->replica_device_ids[replica] : replica;
}

static Status *find_replica(Ticket *ticket) {
  const Xla__DeviceAssignmentProto *assignment = ticket->task.entry->execute->device_assignment;
  int64_t count = ticket->program->program->replica_count;
  int core_count = ticket_scheduler(ticket)->backend->core_count;
  if (count > core_count ||
      (assignment && (assignment->n_computation_devices != 1 ||
                      assignment->computation_devices[0]->n_replica_device_ids != (size_t)count))) {
    return status_new(STATUS_INVALID_ARGUMENT,
                      "the device assignment is not one computation on %" PRId64 " cores", count);
  }
  int replica = -1;
  for (int i = 0; i < count; i++) {
    int64_t core = core_of(ticket, i);
    bool valid = core >= 0 && core < core_count;
    for (int j = 0; valid && j < i; j++) {
      valid = core_of(ticket, j) != core;
    }
    if (!valid) {
      return status_new(STATUS_INVALID_ARGUMENT,
                        "the device assignment's core %" PRId64 " is missing or repeated", core);
    }
    if (core == ticket->program->object.core) replica = i;
  }
  ticket->replica = replica;
  if (replica >= 0) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT, "core %d is not in the device assignment",
                    ticket->program->object.core);
}

void gang_identify(Ticket *ticket) {
  Task *task = &ticket->task;
  ticket->replica = -1;
  if (task->kind != ENTRY_EXECUTE || !ticket->program || !ticket->program->program) return;
  size_t count = ticket->program->program->replica_count;
  // One that has failed joins too, so that its peers fail at once.
  if (count > 1) ticket_fail(ticket, find_replica(ticket));
  if (count > 1 && ticket->replica < 0) return;
  task->replicas = arena_try_alloc(&task->arena, count, sizeof *task->replicas);
  if (!task->replicas) {
    ticket->replica = -1;
    ticket_fail(ticket, status_out_of_memory());
  } else if (count == 1) {
    task->replicas[task->replica_count++] = task;
  }
}

static bool same_gang(const Ticket *a, const Ticket *b) {
  if (a->task.program != b->task.program) return false;
  for (int i = 0; i < replica_count(a); i++) {
    if (core_of(a, i) != core_of(b, i)) return false;
  }
  return true;
}

// Fills the ticket's `replicas` with those that are parked. Returns one that is not, or -1.
static int call_roll(const Ticket *ticket) {
  Task **replicas = ticket->task.replicas;
  for (int i = 0; i < replica_count(ticket); i++) {
    replicas[i] = NULL;
  }
  replicas[ticket->replica] = (Task *)&ticket->task;
  for (Ticket *peer = ticket->client->parked; peer; peer = peer->next) {
    if (peer->resolved && peer->replica >= 0 && same_gang(ticket, peer) &&
        !replicas[peer->replica]) {
      replicas[peer->replica] = &peer->task;
    }
  }
  for (int i = 0; i < replica_count(ticket); i++) {
    if (!replicas[i]) return i;
  }
  return -1;
}

Ticket *gang_gather(Ticket *ticket) {
  if (call_roll(ticket) >= 0) return NULL;
  Ticket *leader = (Ticket *)ticket->task.replicas[0];
  leader->task.replica_count = replica_count(ticket);
  for (int i = 0; i < leader->task.replica_count; i++) {
    Ticket *member = (Ticket *)ticket->task.replicas[i];
    leader->task.replicas[i] = &member->task;
    if (member != leader) ticket_inherit(leader, ticket_cause(member));
    ticket_unpark(member);
  }
  return leader;
}

Status *gang_describe_absence(const Ticket *ticket) {
  int absent = call_roll(ticket);
  return status_new(
      STATUS_DEADLINE_EXCEEDED,
      "replica %d of %d, on core %" PRId64 ", never joined the run of program %" PRId64, absent,
      replica_count(ticket), core_of(ticket, absent), ticket->task.program->handle);
}
