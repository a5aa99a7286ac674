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
  if (info && info->has_host_transfers) TRY(id_set_include(&course->talkers, program));
  const char *name = course->range.program;
  return name && is_named(flight->request->compile, info, name)
             ? id_set_include(&course->counted, program)
             : NULL;
}

// A driver may start the replicas of a run together although the recorded one did not.
static Status *follow_run(Course *course, const EntryRow *row, Flight *flight) {
  if (row->status != STATUS_OK) return NULL;
  flight->counts_as_run =
      !map_get_id(&course->gangs, row->program) &&
      (!course->range.program || id_set_contains(&course->counted, row->program));
  course->runs += flight->counts_as_run;
  int replicas = request_replica_count(flight->request);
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
  return talks_to_host(course, row, entry_kind(request)) || request_replica_count(request) > 1;
}

typedef struct Looking {
  const Course *course;
  Flight *flight;
} Looking;

// Notes the ids that the entry names before the trace has come to them.
static Status *look_ahead(void *argument) {
  const Course *course = ((Looking *)argument)->course;
  Flight *flight = ((Looking *)argument)->flight;
  References fields[ENTRY_MAX_REFERENCES];
  size_t field_count = entry_references(flight->request, fields);
  for (const References *field = fields; field < fields + field_count; field++) {
    for (const int64_t *id = field->ids; id < field->ids + field->count; id++) {
      if (id_set_contains(&course->seen, *id)) continue;
      ARENA_APPEND(&flight->arena, flight->ahead, flight->ahead_count, *id);
    }
  }
  return NULL;
}

Status *course_follow(Course *course, const EntryRow *row, Flight *flight) {
  const RequestEntry *request = flight->request;
  EntryKind kind = entry_kind(request);
  TRY(arena_guard(&flight->arena, look_ahead, &(Looking){course, flight}));
  flight->converses = kind == ENTRY_LAUNCH && talks_to_host(course, row, kind);
  flight->open_ended = talks_to_host(course, row, kind) || flight->ahead_count ||
                       (request_replica_count(request) > 1 && row->status != STATUS_OK);
  if (flight->open_ended && flight_has_outcome(flight)) {
    course->horizon = max_i64(course->horizon, row->done_seq);
  }
  flight->ids = request_ids(request);
  TRY(id_set_include(&course->seen, flight->ids));
  if (kind == ENTRY_COMPILE) return follow_compile(course, flight);
  return entry_table[kind].lane == LANE_COMPUTE ? follow_run(course, row, flight) : NULL;
}
