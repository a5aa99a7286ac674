// One pass over a trace that counts entries, names programs and gathers service times.
#include "replay/summary.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "recorder/chunk.h"
#include "replay/service_time.h"

typedef struct Pass {
  Summary *summary;
  Trace *trace;
  ServiceClock clock;
  Map programs;  // By the seq of their compile.
  int64_t first_ns;
  int64_t last_ns;
  // These die with the current entry.
  Arena scratch;
  Program *program;
  Status *unreadable;
} Pass;

// All functions here but the public ones run below the guard of the summary's arena.

static Status *add_sample(void *tag, int64_t service_ns) {
  ProgramSummary *program = tag;
  ARENA_APPEND(&program->summary->arena, program->samples, program->sample_count, service_ns);
  program->total_ns += (double)service_ns;
  return NULL;
}

static void end_entry(Pass *pass) {
  arena_release(&pass->scratch);
  program_free(pass->program);
  status_free(pass->unreadable);
  pass->program = NULL;
  pass->unreadable = NULL;
}

// Adds the program if it is new. Keeps no reference to `identity`.
static ProgramSummary *find_program(Pass *pass, const ProgramSummary *identity) {
  Summary *summary = pass->summary;
  char key[FINGERPRINT_TEXT_SIZE + HASH_SIZE];
  memcpy(key, identity->fingerprint, FINGERPRINT_TEXT_SIZE);
  chunk_hash((Bytes){(const uint8_t *)identity->name, strlen(identity->name)},
             (uint8_t *)key + FINGERPRINT_TEXT_SIZE);
  ProgramSummary *program = map_get(&summary->by_identity, key, sizeof key);
  if (program) return program;
  program = arena_copy(&summary->arena, identity, 1, sizeof *identity);
  program->summary = summary;
  program->name = arena_printf(&summary->arena, "%s", identity->name);
  if (pass->unreadable) {
    program->unreadable = arena_printf(&summary->arena, "%s", status_message(pass->unreadable));
  }
  map_put_guarded(&summary->arena, &summary->by_identity, key, sizeof key, program);
  ARENA_APPEND(&summary->arena, summary->programs, summary->program_count, program);
  return program;
}

// The name that the driver reported, or NULL.
static const char *reported_name(const ResponseEntry *response) {
  if (!response || response->response_case != STREAM_RESPONSE__ENTRY__RESPONSE_COMPILE) return NULL;
  return response->compile->executable ? response->compile->executable->name : NULL;
}

static Status *add_compile(Pass *pass, const EntryRow *row) {
  RequestEntry *request = NULL;
  ResponseEntry *response = NULL;
  TRY(row_request(row, pass->trace, &pass->scratch, &request));
  if (row->response.data) TRY(row_response(row, NULL, &pass->scratch, &response));
  Bytes code = bytes_from_field(*request_payload(request));
  ProgramSummary identity = {.name = reported_name(response)};
  Program *read = NULL;
  pass->unreadable = program_read(request->compile->format, code, &read);
  if (!pass->unreadable) {
    pass->program = read;
    identity.name = read->name;
    pass->unreadable = program_fingerprint(read, identity.fingerprint);
  }
  if (pass->unreadable) {
    uint8_t hash[HASH_SIZE];
    chunk_hash(code, hash);
    hex_format((Bytes){hash, HASH_SIZE}, identity.fingerprint);
  }
  char made_up[32];
  snprintf(made_up, sizeof made_up, "program_%.8s", identity.fingerprint);
  if (!identity.name) identity.name = made_up;
  ProgramSummary *program = find_program(pass, &identity);
  program->compiles++;
  return map_put_id(&pass->programs, row->seq, program) ? NULL : status_out_of_memory();
}

static void count(Pass *pass, const EntryRow *row, EntryKind kind) {
  Summary *summary = pass->summary;
  summary->entries++;
  summary->ops[kind]++;
  summary->unanswered += row->status == NO_VALUE;
  summary->failed += row->status != NO_VALUE && row->status != STATUS_OK;
  double bytes = (double)max_i64(row->bytes, 0);
  if (entry_table[kind].lane == LANE_UPLOAD) summary->uploaded_bytes += bytes;
  if (entry_table[kind].lane == LANE_DOWNLOAD) summary->downloaded_bytes += bytes;
  pass->first_ns = min_i64(pass->first_ns, row->submit_ns);
  pass->last_ns = max_i64(pass->last_ns, max_i64(row->submit_ns, row->done_ns));
}

static Status *on_entry(void *context, const EntryRow *row) {
  Pass *pass = context;
  if (!row->request.data) return NULL;
  end_entry(pass);
  RequestEntry *request = NULL;
  TRY(row_request(row, NULL, &pass->scratch, &request));
  EntryKind kind = entry_kind(request);
  count(pass, row, kind);
  if (kind == ENTRY_COMPILE && (row->status == STATUS_OK || row->status == NO_VALUE)) {
    TRY(add_compile(pass, row));
  }
  bool runs = entry_table[kind].lane == LANE_COMPUTE;
  ProgramSummary *program = runs ? map_get_id(&pass->programs, row->program) : NULL;
  if (program) program->executions++;
  return service_clock_add(&pass->clock, row, request, row->status == STATUS_OK ? program : NULL);
}

static Status *on_call(UNUSED void *context, UNUSED const CallRow *row) {
  return NULL;
}

static Status *scan(void *argument) {
  Pass *pass = argument;
  TRY(trace_scan(pass->trace, &(TraceVisitor){on_entry, on_call, .context = pass}));
  return service_clock_finish(&pass->clock);
}

static int ascending(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

Status *summary_add_trace(Summary *summary, Trace *trace) {
  Pass pass = {summary, trace, .clock = {.report = add_sample}, .first_ns = INT64_MAX};
  Status *status = arena_guard(&summary->arena, scan, &pass);
  end_entry(&pass);
  service_clock_destroy(&pass.clock);
  map_clear(&pass.programs, NULL);
  summary->incomplete |= !trace_info(trace)->complete;
  summary->duration_ns = max_i64(summary->duration_ns, pass.last_ns - pass.first_ns);
  for (size_t i = 0; i < summary->program_count; i++) {
    ProgramSummary *program = summary->programs[i];
    if (program->samples)
      qsort(program->samples, program->sample_count, sizeof(int64_t), ascending);
  }
  return status;
}

void summary_destroy(Summary *summary) {
  map_clear(&summary->by_identity, NULL);
  arena_release(&summary->arena);
}

double program_median_ns(const ProgramSummary *program) {
  int64_t below = program->samples[(program->sample_count - 1) / 2];
  int64_t above = program->samples[program->sample_count / 2];
  return ((double)below + (double)above) / 2;
}
