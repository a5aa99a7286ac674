// Plays all the scripts on one true clock, and stores the rows of one process as they fall due.
#include "tests/replay/job/staged.h"

#include <string.h>
#include <xxhash.h>

#include "base/arithmetic.h"
#include "driver/entry.h"
#include "driver/shape.h"
#include "recorder/store.h"
#include "tests/support/blank_entry.h"

#define HOST_TIME (200 * MICROSECOND)
#define ENTRY_TIME (10 * MICROSECOND)
#define START_WALL (1800000000 * SECOND)

enum { ARRAY_BYTES = 4 };

static const char letters[] = "sepl";
static const char *const names[] = {"jit_step", "jit_eval", "jit_pair", "jit_local"};

typedef struct Stage {
  const StagedJob *job;
  int process;  // Whose trace is written.
  Arena arena;
  Store *store;
  int64_t seq;
  int64_t last_id;
  int64_t compile_seqs[COUNT_OF(names)];
  LaunchSpan *spans[COUNT_OF(names)];
  RequestEntry *entries[ENTRY_KIND_COUNT];  // One of each kind, used over and over.
  int64_t steps[STAGED_MOST_PROCESSES];     // That each process has finished,
  int64_t times[STAGED_MOST_PROCESSES];     // and when.
} Stage;

typedef struct Sharers {
  int first;
  int end;
} Sharers;

// All but the public function run below the guard of the stage's arena.

static Sharers sharers_of(const Stage *stage, char letter, int process) {
  int count = stage->job->process_count;
  if (letter == 'l') return (Sharers){process, process + 1};
  return (Sharers){letter == 'p' ? count - 2 : 0, count};
}

static char next_letter(const Stage *stage, int process) {
  const char *own = stage->job->processes[process].script;
  return (own ? own : stage->job->script)[stage->steps[process]];
}

static int64_t arrival(const Stage *stage, int process) {
  const StagedProcess *own = &stage->job->processes[process];
  int64_t step = stage->steps[process];
  uint64_t noise = XXH3_64bits_withSeed(&step, sizeof step, process);
  return stage->times[process] + HOST_TIME + own->delay + (step ? 0 : own->first_delay) +
         (int64_t)(noise % (uint64_t)(stage->job->jitter + 1));
}

static int64_t recorded_time(const Stage *stage, int64_t time) {
  return time + (int64_t)((double)time * stage->job->processes[stage->process].drift);
}

static RequestEntry *entry(Stage *stage, EntryKind kind) {
  if (!stage->entries[kind]) stage->entries[kind] = blank_entry(&stage->arena, kind);
  return stage->entries[kind];
}

// `row` has its true times, and its program if it has one. `response` may be NULL.
static Status *put(Stage *stage, EntryKind kind, EntryRow row, ResponseEntry *response) {
  RequestEntry *request = entry(stage, kind);
  StatusMessage success = STATUS_MESSAGE__INIT;
  ResponseEntry plain = STREAM_RESPONSE__ENTRY__INIT;
  if (!response) response = &plain;
  response->status = &success;
  row.id = request->operation_id = response->operation_id = id_make(1, ++stage->last_id);
  row.seq = ++stage->seq;
  row.kind = entry_table[kind].name;
  row.client = 1;
  row.bytes = ARRAY_BYTES;
  row.submit_ns = recorded_time(stage, row.submit_ns);
  Arena scratch = {0};
  Status *status = message_pack(&scratch, request, &row.request);
  if (row.done_ns == NO_VALUE) {
    row.done_seq = row.done_index = row.status = NO_VALUE;
  } else {
    row.done_seq = ++stage->seq;
    row.done_ns = recorded_time(stage, row.done_ns);
    status = status_first(status, message_pack(&scratch, response, &row.response));
  }
  if (!status) status = store_put_entries(stage->store, &(const EntryRow *){&row}, 1);
  arena_release(&scratch);
  return status;
}

static Status *put_brief(Stage *stage, EntryKind kind, int64_t time) {
  return put(stage, kind,
             (EntryRow){.program = NO_VALUE, .submit_ns = time, .done_ns = time + ENTRY_TIME},
             NULL);
}

static Status *put_step(Stage *stage, char letter, int64_t submit, int64_t done) {
  size_t program = strchr(letters, letter) - letters;
  int64_t input = id_make(1, stage->last_id + 1);
  int64_t *handles = entry(stage, ENTRY_FREE)->free->handle;
  handles[0] = entry(stage, ENTRY_TRANSFER_TO)->transfer_to->target_handle = input;
  handles[1] = entry(stage, ENTRY_TRANSFER_FROM)->transfer_from->source_handle = input + 3;
  LaunchRequest *request = entry(stage, ENTRY_LAUNCH)->launch;
  request->compiled_program_handle = id_make(1, (int64_t)program + 1);
  request->span = stage->spans[program];
  if (request->span) request->span->sequence++;
  int64_t first_recorded = stage->job->processes[stage->process].first_recorded;
  if (stage->steps[stage->process] < first_recorded) return NULL;
  TRY(put_brief(stage, ENTRY_ALLOC, submit - 2 * ENTRY_TIME));
  TRY(put_brief(stage, ENTRY_TRANSFER_TO, submit - ENTRY_TIME));
  EntryRow launch = {.program = stage->compile_seqs[program], .submit_ns = submit, .done_ns = done};
  TRY(put(stage, ENTRY_LAUNCH, launch, NULL));
  stage->last_id++;  // Its output.
  if (done == NO_VALUE) return NULL;
  TRY(put_brief(stage, ENTRY_TRANSFER_FROM, done));
  return put_brief(stage, ENTRY_FREE, done + ENTRY_TIME);
}

static bool is_recorded(const Stage *stage) {
  int64_t last = stage->job->processes[stage->process].last_recorded;
  return !last || stage->steps[stage->process] < last;
}

// Sets `*ran` if the process's next launch can run.
static Status *try_step(Stage *stage, int process, bool *ran) {
  char letter = next_letter(stage, process);
  if (!letter) return NULL;
  Sharers sharers = sharers_of(stage, letter, process);
  int64_t start = 0;
  for (int i = sharers.first; i < sharers.end; i++) {
    if (next_letter(stage, i) != letter) return NULL;
    start = max_i64(start, arrival(stage, i));
  }
  for (int i = sharers.first; i < sharers.end; i++) {
    if (i == stage->process && is_recorded(stage)) {
      TRY(put_step(stage, letter, arrival(stage, i), start + STAGED_RUN_TIME));
    }
    stage->times[i] = start + STAGED_RUN_TIME;
    stage->steps[i]++;
  }
  *ran = true;
  return NULL;
}

static LaunchSpan *make_span(Stage *stage, char letter) {
  Sharers sharers = sharers_of(stage, letter, stage->process);
  LaunchSpan *span = message_new(&stage->arena, &launch_span__descriptor);
  for (int i = sharers.first; i < sharers.end; i++) {
    ARENA_APPEND(&stage->arena, span->process, span->n_process, i);
    ARENA_APPEND(&stage->arena, span->core_on_host, span->n_core_on_host, 0);
  }
  span->has_sequence = true;
  return span;
}

static Status *put_compile(Stage *stage, size_t program) {
  Arena *arena = &stage->arena;
  entry(stage, ENTRY_COMPILE)->compile->hlo_program =
      (ProtobufCBinaryData){strlen(names[program]), (uint8_t *)names[program]};
  ResponseEntry *response = message_new(arena, &stream_response__entry__descriptor);
  response->response_case = STREAM_RESPONSE__ENTRY__RESPONSE_COMPILE;
  CompileResponse *compiled = response->compile = message_new(arena, &compile_response__descriptor);
  compiled->metadata = message_new(arena, &compiled_program_metadata__descriptor);
  compiled->metadata->program_shape = message_new(arena, &xla__program_shape_proto__descriptor);
  compiled->executable = message_new(arena, &executable_info__descriptor);
  compiled->executable->name = compiled->executable->fingerprint = (char *)names[program];
  stage->compile_seqs[program] = stage->seq + 1;
  return put(stage, ENTRY_COMPILE, (EntryRow){.program = stage->seq + 1}, response);
}

static void prepare_entries(Stage *stage) {
  Arena *arena = &stage->arena;
  AllocateRequest *alloc = entry(stage, ENTRY_ALLOC)->alloc;
  alloc->size_case = ALLOCATE_REQUEST__SIZE_SHAPE;
  alloc->shape = shape_to_proto(arena, (Shape){TYPE_F32, 1, (const int64_t[]){1}});
  entry(stage, ENTRY_TRANSFER_TO)->transfer_to->data =
      (ProtobufCBinaryData){ARRAY_BYTES, ARENA_ARRAY(arena, uint8_t, ARRAY_BYTES)};
  FreeRequest *release = entry(stage, ENTRY_FREE)->free;
  release->handle = ARENA_ARRAY(arena, int64_t, release->n_handle = 2);
  LaunchRequest *launch = entry(stage, ENTRY_LAUNCH)->launch;
  launch->core_id = ARENA_NEW(arena, int32_t);
  launch->input_handle = release->handle;
  launch->n_core_id = launch->n_input_handle = launch->output_count = 1;
}

static Status *play(void *argument) {
  Stage *stage = argument;
  prepare_entries(stage);
  stage->spans[0] = stage->spans[1] = make_span(stage, 's');
  stage->spans[2] = make_span(stage, 'p');
  if (stage->job->processes[stage->process].first_recorded) {
    TRY(store_note_text(stage->store, "excerpt", "its end"));
  }
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    TRY(put_compile(stage, i));
  }
  for (bool ran = true; ran;) {
    ran = false;
    for (int i = 0; i < stage->job->process_count; i++) {
      TRY(try_step(stage, i, &ran));
    }
  }
  char stuck = next_letter(stage, stage->process);
  if (!stuck || !is_recorded(stage)) return NULL;
  return put_step(stage, stuck, arrival(stage, stage->process), NO_VALUE);
}

Status *staged_job_write(const StagedJob *job, int process, const char *path) {
  TraceOptions options = {path, .job = job->name, .process_index = process,
                          .process_count = job->process_count};
  Stage stage = {job, process};
  TRY(store_create(&options, START_WALL + job->processes[process].clock_error, &stage.store));
  Status *status = arena_guard(&stage.arena, play, &stage);
  arena_release(&stage.arena);
  if (!status) status = store_commit(stage.store);
  Status *cut = job->processes[process].last_recorded ? status_new(STATUS_ABORTED, "killed") : NULL;
  status = status_first(status, store_close(stage.store, cut));
  status_free(cut);
  return status;
}
