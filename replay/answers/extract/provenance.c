// Lists the creators of handles in one pass, and follows data in a second.
#include "replay/answers/extract/provenance.h"

#include <inttypes.h>
#include <stdlib.h>

#include "driver/leaves.h"
#include "recorder/chunk.h"
#include "recorder/columns.h"
#include "recorder/cursor.h"
#include "replay/answers/glossary.h"
#include "replay/answers/rehearsal.h"
#include "replay/answers/slice.h"

static void restore_size(Trace *trace, const EntryRow *row, Bytes digest,
                         ProtobufCBinaryData *field) {
  if (!field || trace_kept(trace, row, digest) == PAYLOADS_FULL) return;
  *field = (ProtobufCBinaryData){digest_payload_size(digest), NULL};
}

Status *provenance_load(const Provenance *provenance, int64_t seq, bool payloads, Arena *arena,
                        RequestEntry **request, ResponseEntry **response) {
  Trace *trace = provenance->trace;
  EntryRow row;
  TRY(trace_row(trace, TABLE_ENTRIES, seq, &row));
  bool whole = payloads && trace_kept(trace, &row, row.request_payload) == PAYLOADS_FULL;
  TRY(row_request(&row, whole ? trace : NULL, arena, request));
  restore_size(trace, &row, row.request_payload, request_payload(*request));
  if (response) *response = NULL;
  if (!response || !row.response.data) return NULL;
  whole = payloads && trace_kept(trace, &row, row.response_payload) == PAYLOADS_FULL;
  TRY(row_response(&row, whole ? trace : NULL, arena, response));
  restore_size(trace, &row, row.response_payload, response_payload(*response));
  return NULL;
}

static int compare_ids(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static int compare_with_handles(const void *handle, const void *creator) {
  int64_t id = *(const int64_t *)handle;
  IdRange handles = ((const Creator *)creator)->handles;
  return id < handles.first ? -1 : id - handles.first >= handles.count;
}

const Creator *provenance_creator(const Provenance *provenance, int64_t handle) {
  if (provenance->creator_count == 0) return NULL;
  return bsearch(&handle, provenance->creators, provenance->creator_count, sizeof(Creator),
                 compare_with_handles);
}

bool provenance_is_freed(const Provenance *provenance, int64_t handle) {
  return provenance->freed_count &&
         bsearch(&handle, provenance->freed, provenance->freed_count, sizeof handle, compare_ids);
}

// An execute names a load, which names a compile.
Status *provenance_find_compile(const Provenance *provenance, int64_t seq, Arena *arena,
                                int64_t *compile_seq) {
  for (int hops = 0; hops < 3; hops++) {
    RequestEntry *request = NULL;
    TRY(provenance_load(provenance, seq, false, arena, &request, NULL));
    *compile_seq = seq;
    if (entry_kind(request) == ENTRY_COMPILE) return NULL;
    References fields[ENTRY_MAX_REFERENCES];
    bool has_program = entry_references(request, fields) > 1 && fields[1].role == ROLE_PROGRAM;
    const Creator *creator = has_program ? provenance_creator(provenance, *fields[1].ids) : NULL;
    if (!creator) break;
    seq = creator->seq;
  }
  return status_new(STATUS_INVALID_ARGUMENT, "it has no program");
}

static Status *describe_output(const Provenance *provenance, const Creator *creator,
                               const LaunchRequest *launch, size_t position, Arena *arena,
                               AllocateRequest *request) {
  int64_t seq = 0;
  ResponseEntry *compiled = NULL;
  Leaves leaves = {0};
  TRY(provenance_find_compile(provenance, creator->seq, arena, &seq));
  TRY(provenance_load(provenance, seq, false, arena, &(RequestEntry *){NULL}, &compiled));
  if (compiled && compiled->response_case == STREAM_RESPONSE__ENTRY__RESPONSE_COMPILE) {
    TRY(leaves_append(arena, compiled->compile->metadata->program_shape->result, &leaves));
  }
  if (leaves.count == 0 || leaves.count * launch->n_core_id != (size_t)creator->handles.count) {
    return status_new(STATUS_FAILED_PRECONDITION, "the trace does not say what shape it has");
  }
  size_t result = position % leaves.count;
  const ExecutableInfo *info = compiled->compile->executable;
  *request = (AllocateRequest)ALLOCATE_REQUEST__INIT;
  request->core_id = launch->core_id[position / leaves.count];
  request->size_case = ALLOCATE_REQUEST__SIZE_SHAPE;
  request->shape = leaves.at[result];
  if (info && result < info->n_output_memory_kind && *info->output_memory_kind[result]) {
    request->memory_kind = info->output_memory_kind[result];
  }
  return NULL;
}

Status *provenance_describe_buffer(const Provenance *provenance, int64_t handle, Arena *arena,
                                   AllocateRequest **request) {
  const Creator *creator = provenance_creator(provenance, handle);
  RequestEntry *entry = NULL;
  if (creator) TRY(provenance_load(provenance, creator->seq, false, arena, &entry, NULL));
  EntryKind kind = entry ? entry_kind(entry) : ENTRY_UNKNOWN;
  if (kind != ENTRY_ALLOC && kind != ENTRY_LAUNCH) {
    return status_new(STATUS_UNIMPLEMENTED, "buffer %" PRId64 " has no shape", handle);
  }
  *request = kind == ENTRY_ALLOC ? entry->alloc : arena_try_alloc_raw(arena, sizeof **request);
  if (!*request) return status_out_of_memory();
  if (kind == ENTRY_ALLOC) return NULL;
  return status_wrap(describe_output(provenance, creator, entry->launch,
                                     handle - creator->handles.first, arena, *request),
                     "buffer %" PRId64, handle);
}

Status *provenance_buffer_size(const Provenance *provenance, int64_t handle, Arena *arena,
                               size_t *size) {
  AllocateRequest *request = NULL;
  TRY(provenance_describe_buffer(provenance, handle, arena, &request));
  int64_t bytes = columns_allocated_bytes(request);
  *size = bytes > 0 ? bytes : 0;
  return NULL;
}

// The functions below run below the guard of the provenance's arena.

typedef struct Visit {
  Provenance *provenance;
  const EntryRow *row;
  const RequestEntry *request;
  Task *task;
} Visit;

static Status *list_handles(void *argument) {
  const Visit *visit = argument;
  Provenance *provenance = visit->provenance;
  const EntryRow *row = visit->row;
  Creator creator = {
      entry_created_handles(visit->request), row->seq,
      entry_table[entry_kind(visit->request)].creates == OBJECT_BUFFER && row->status == STATUS_OK};
  int64_t end = id_make(id_client(row->id), id_counter(row->id) + creator.handles.count + 1);
  if (end > provenance->spare_id) provenance->spare_id = end;
  if (creator.handles.count) {
    ARENA_APPEND(&provenance->arena, provenance->creators, provenance->creator_count, creator);
  }
  References fields[ENTRY_MAX_REFERENCES];
  size_t field_count = row->seq < provenance->seq ? entry_references(visit->request, fields) : 0;
  for (const References *field = fields; field < fields + field_count; field++) {
    for (size_t i = 0; field->role == ROLE_FREE && i < field->count; i++) {
      ARENA_APPEND(&provenance->arena, provenance->freed, provenance->freed_count, field->ids[i]);
    }
  }
  return NULL;
}

static bool is_of_client(const Provenance *provenance, const EntryRow *row) {
  return row->request.data && id_client(row->id) == id_client(provenance->id);
}

static Status *visit_entry(void *context, const EntryRow *row) {
  Provenance *provenance = context;
  if (!is_of_client(provenance, row)) return NULL;
  Arena scratch = {0};
  RequestEntry *request = NULL;
  Status *status = row_request(row, NULL, &scratch, &request);
  if (!status) {
    status = arena_guard(&provenance->arena, list_handles, &(Visit){provenance, row, request});
  }
  arena_release(&scratch);
  return status;
}

// A rehearsal's ids are of another client than the recorded ones.
static int64_t recorded_handle(const Provenance *provenance, const Object *buffer) {
  return id_make(id_client(provenance->id), id_counter(buffer->handle));
}

static Status *find_form(const Provenance *provenance, const Object *buffer, Glossary *glossary,
                         Arena *arena, const Form **form) {
  AllocateRequest *request = NULL;
  TRY(provenance_describe_buffer(provenance, recorded_handle(provenance, buffer), arena, &request));
  return glossary_allocated_form(glossary, request, form);
}

// Whether the task is a copy whose target is known to get the very bytes of its source.
static bool copies_bytes(const Provenance *provenance, Task *task) {
  if (task->kind != ENTRY_TRANSFER_FROM_TO) return false;
  Glossary glossary = {0};
  const Form *source = NULL;
  const Form *target = NULL;
  Status *unknown = find_form(provenance, task->reads.at[0], &glossary, &task->arena, &source);
  if (!unknown)
    unknown = find_form(provenance, task->writes.at[0], &glossary, &task->arena, &target);
  bool copies = !unknown && !copy_reorders(target, source);
  status_free(unknown);
  glossary_destroy(&glossary);
  return copies;
}

static Version *add_version(Provenance *provenance, Object *buffer, Step *writer) {
  Version *version = buffer->value = ARENA_NEW(&provenance->arena, Version);
  *version = (Version){recorded_handle(provenance, buffer), writer, version};
  return version;
}

static void add_reads(Provenance *provenance, Objects buffers, Step *step) {
  for (size_t i = 0; i < buffers.count; i++) {
    Version *version = buffers.at[i]->value;
    if (!version) version = add_version(provenance, buffers.at[i], NULL);
    ARENA_APPEND(&provenance->arena, step->reads.at, step->reads.count, version);
  }
}

static void add_writes(Provenance *provenance, Objects buffers, Step *step) {
  for (size_t i = 0; i < buffers.count; i++) {
    ARENA_APPEND(&provenance->arena, step->writes.at, step->writes.count,
                 add_version(provenance, buffers.at[i], step));
  }
}

static void add_step(Provenance *provenance, Task *const *parts, size_t part_count) {
  Step *step = ARENA_NEW(&provenance->arena, Step);
  step->kind = parts[0]->kind;
  ARENA_APPEND(&provenance->arena, provenance->steps, provenance->step_count, step);
  for (size_t i = 0; i < part_count; i++) {
    int64_t seq = task_row(parts[i])->seq;
    if (seq == provenance->seq) provenance->target = step;
    ARENA_APPEND(&provenance->arena, step->seqs, step->seq_count, seq);
    add_reads(provenance, parts[i]->reads, step);
    add_writes(provenance, step->kind == ENTRY_LAUNCH ? parts[i]->creates : parts[i]->writes, step);
  }
  if (copies_bytes(provenance, parts[0]))
    step->writes.at[0]->original = step->reads.at[0]->original;
}

// After the target, only copies matter: a download of one gives the original's bytes.
static void follow_later_write(const Provenance *provenance, Task *task) {
  bool copies = copies_bytes(provenance, task);
  for (size_t i = 0; i < task->writes.count; i++) {
    task->writes.at[i]->value = copies ? task->reads.at[0]->value : NULL;
  }
}

static void note_contents(const Provenance *provenance, const Object *buffer, Bytes digest,
                          Fact fact) {
  Version *version = buffer->value;
  if (!version || trace_kept(provenance->trace, NULL, digest) != PAYLOADS_FULL) return;
  if (!version->original->fact.kind) version->original->fact = fact;
  bool is_own = id_counter(version->handle) == id_counter(buffer->handle);
  if (fact.kind == FACT_DOWNLOAD && is_own && !version->download_seq)
    version->download_seq = fact.seq;
}

static Status *note_payloads(const Provenance *provenance, Task *task, const EntryRow *row) {
  if (task->kind == ENTRY_TRANSFER_TO) {
    note_contents(provenance, task->writes.at[0], row->request_payload,
                  (Fact){.seq = row->seq, .kind = FACT_UPLOAD});
  } else if (task->kind == ENTRY_TRANSFER_FROM) {
    ResponseEntry *response = NULL;
    TRY(row_response(row, NULL, &task->arena, &response));
    if (response_is_uncomputed(response)) return NULL;
    note_contents(provenance, task->reads.at[0], row->response_payload,
                  (Fact){.seq = row->seq, .kind = FACT_DOWNLOAD});
  } else if (task->kind == ENTRY_LAUNCH) {
    CheckpointRow *rows = NULL;
    size_t count = 0;
    size_t inputs = task->reads.count;
    TRY(trace_checkpoint(provenance->trace, row->id, &task->arena, &rows, &count));
    for (size_t i = 0; count == inputs + task->creates.count && i < count; i++) {
      if (!rows[i].payload.data || !digest_has_hashes(rows[i].payload)) continue;
      // A checkpoint's chunks are kept in every mode.
      note_contents(provenance, i < inputs ? task->reads.at[i] : task->creates.at[i - inputs],
                    NO_BYTES, (Fact){.seq = rows[i].seq, .kind = FACT_CHECKPOINT});
    }
  }
  return NULL;
}

static Status *follow_data(void *argument) {
  Provenance *provenance = ((Visit *)argument)->provenance;
  Task *task = ((Visit *)argument)->task;
  const EntryRow *row = task_row(task);
  if (!is_of_client(provenance, row) || entry_table[task->kind].lane == LANE_NONE) return NULL;
  Task *const *parts = task->kind == ENTRY_EXECUTE ? task->replicas : &task;
  size_t part_count = task->kind == ENTRY_EXECUTE ? task->replica_count : 1;
  if (provenance->target) {
    for (size_t i = 0; i < part_count; i++) {
      follow_later_write(provenance, parts[i]);
    }
  } else if (task->kind != ENTRY_TRANSFER_FROM || row->seq == provenance->seq) {
    add_step(provenance, parts, part_count);
  }
  return row->status == STATUS_OK ? note_payloads(provenance, task, row) : NULL;
}

// No task fails here, so that an entry can be extracted with the failure that it inherited.
static Status *follow(void *context, Task *task) {
  Provenance *provenance = context;
  return arena_guard(&provenance->arena, follow_data, &(Visit){provenance, .task = task});
}

static void keep(UNUSED ObjectKind kind, UNUSED void *value) {}

static Status *find_target(Provenance *provenance, int64_t id) {
  TRY(trace_find_entry(provenance->trace, id, &provenance->seq));
  if (!provenance->seq) {
    return status_new(
        STATUS_NOT_FOUND,
        "it has no entry %" PRId64 "; the ids are in the id column of its entries table", id);
  }
  EntryRow row;
  TRY(trace_row(provenance->trace, TABLE_ENTRIES, provenance->seq, &row));
  provenance->id = row.id;
  provenance->status = row.status;
  return NULL;
}

Status *provenance_read(Trace *trace, int64_t id, Provenance *provenance) {
  *provenance = (Provenance){trace};
  Arena *arena = &provenance->arena;
  RequestEntry *request = NULL;
  TRY(find_target(provenance, id));
  TRY(provenance_load(provenance, provenance->seq, false, arena, &request, NULL));
  if (entry_kind(request) == ENTRY_HOST_EXCHANGE) {
    TRY(find_target(provenance, request->host_exchange->launch_operation_id));
  }
  TRY(trace_scan(trace, &(TraceVisitor){visit_entry, .context = provenance}));
  // A creator starts with the id that it is sorted by.
  if (provenance->creators) {
    qsort(provenance->creators, provenance->creator_count, sizeof(Creator), compare_ids);
  }
  if (provenance->freed) qsort(provenance->freed, provenance->freed_count, sizeof id, compare_ids);
  SystemInfo *slice = NULL;
  int core_count = 0;
  Rehearsal *rehearsal = NULL;
  TRY(slice_read(trace, arena, &slice, &core_count));
  TRY(rehearsal_open(trace, core_count, (Actor){follow, keep, provenance}, &rehearsal));
  Status *status = rehearsal_finish(rehearsal);
  rehearsal_close(rehearsal);
  if (!provenance->target) provenance->step_count = 0;
  return status;
}
