// Tracks ids, programs and replicas.
#include "replay/engine/course.h"

#include <string.h>

#include "base/arithmetic.h"
#include "recorder/slots.h"
#include "simulator/program/program.h"

void course_destroy(Course *course) {
  course_follow_close(course);
  id_set_clear(&course->seen);
  id_set_clear(&course->talkers);
  id_set_clear(&course->counted);
}

void course_follow_close(Course *course) {
  map_clear(&course->gangs, free);
}

static Status *remember(IdSet *set, IdRange ids) {
  if (id_set_overlaps(set, ids)) return NULL;
  if (!id_set_reserve(set, 1)) return status_out_of_memory();
  id_set_add(set, ids);
  return NULL;
}

// A program that cannot be read has no name.
static bool is_named(const CompileRequest *request, const ExecutableInfo *info, const char *name) {
  if (info) return strcmp(info->name, name) == 0;
  Program *program = NULL;
  Status *status = program_read_request(request, &program);
  bool named = !status && strcmp(program->name, name) == 0;
  if (!status) program_free(program);
  status_free(status);
  return named;
}

static Status *follow_compile(Course *course, const Flight *flight) {
  const ResponseEntry *response = flight->response;
  bool described = response && response->response_case == STREAM_RESPONSE__ENTRY__RESPONSE_COMPILE;
  const ExecutableInfo *info = described ? response->compile->executable : NULL;
  IdRange program = {flight->seq, 1};
  if (info && info->has_host_transfers) TRY(remember(&course->talkers, program));
  const char *name = course->range.program;
  return name && is_named(flight->request->compile, info, name)
             ? remember(&course->counted, program)
             : NULL;
}

static int replica_count(const RequestEntry *request) {
  if (entry_kind(request) != ENTRY_EXECUTE || !request->execute->device_assignment) return 1;
  return request->execute->device_assignment->replica_count;
}

// A driver may start the replicas of a run together although the recorded one did not.
static Status *follow_run(Course *course, const EntryRow *row, Flight *flight) {
  if (row->status != STATUS_OK) return NULL;
  flight->counts_as_run =
      !map_get_id(&course->gangs, row->program) &&
      (!course->range.program || id_set_contains(&course->counted, row->program));
  course->runs += flight->counts_as_run;
  int replicas = replica_count(flight->request);
  if (replicas <= 1) return NULL;
  int64_t *arrived = map_slot(&course->gangs, row->program, sizeof *arrived);
  if (!arrived) return status_out_of_memory();
  if (++*arrived >= replicas) free(map_remove_id(&course->gangs, row->program));
  return NULL;
}

static bool talks_to_host(const Course *course, const EntryRow *row, EntryKind kind) {
  return kind == ENTRY_HOST_EXCHANGE ||
         (kind == ENTRY_LAUNCH && id_set_contains(&course->talkers, row->program));
}

bool course_entry_converses(const Course *course, const EntryRow *row,
                            const RequestEntry *request) {
  return talks_to_host(course, row, entry_kind(request)) || replica_count(request) > 1;
}

static bool refers_ahead(const Course *course, const RequestEntry *request) {
  References fields[ENTRY_MAX_REFERENCES];
  size_t field_count = entry_references(request, fields);
  for (const References *field = fields; field < fields + field_count; field++) {
    for (size_t i = 0; i < field->count; i++) {
      if (!id_set_contains(&course->seen, field->ids[i])) return true;
    }
  }
  return false;
}

Status *course_follow(Course *course, const EntryRow *row, Flight *flight) {
  const RequestEntry *request = flight->request;
  EntryKind kind = entry_kind(request);
  flight->open_ended = talks_to_host(course, row, kind) || refers_ahead(course, request) ||
                       (replica_count(request) > 1 && row->status != STATUS_OK);
  if (flight->open_ended && flight_has_outcome(flight)) {
    course->horizon = max_i64(course->horizon, row->done_seq);
  }
  int64_t outputs = kind == ENTRY_LAUNCH ? entry_created_handles(request).count : 0;
  TRY(remember(&course->seen, (IdRange){request->operation_id, 1 + outputs}));
  if (kind == ENTRY_COMPILE) return follow_compile(course, flight);
  return entry_table[kind].lane == LANE_COMPUTE ? follow_run(course, row, flight) : NULL;
}
