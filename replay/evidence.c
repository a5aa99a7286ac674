// Keeps the earliest judgement of each sort, and then looks up the runs that they belong to.
#include "replay/evidence.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "driver/entry.h"
#include "replay/catalog.h"

typedef struct Addition {
  Evidence *evidence;
  const Judgement *judgement;
} Addition;

// Makes `seq` the place's, if it is the earliest so far.
static bool claim(RunPlace *place, int64_t seq) {
  if (place->seq && place->seq <= seq) return false;
  place->seq = seq;
  return true;
}

static const char *describe_failure(Arena *arena, const Status *failure) {
  if (!failure) return NULL;
  return arena_printf(arena, "%s: %s", status_code_name(status_code(failure)),
                      status_message(failure));
}

// Returns whether the judgement is of the earliest entry that differs.
static bool note_divergence(Evidence *evidence, const Judgement *judgement) {
  Divergence *divergence = evidence->divergence;
  if (claim(&divergence->first, judgement->key.seq)) {
    evidence->first_seq = judgement->key.seq;
    evidence->first_done_seq = judgement->done_seq;
    divergence->failures[PARTY_BASE] = divergence->failures[PARTY_NEW] = NULL;
    divergence->differences = NULL;
    divergence->difference_count = 0;
  }
  return evidence->first_seq == judgement->key.seq;
}

static void note_unchecked(Divergence *divergence, const Judgement *judgement) {
  const Status *const *failures = judgement->failures;
  Party party = failures[PARTY_BASE] ? PARTY_BASE : PARTY_NEW;
  bool is_run = judgement->key.item == ITEM_RUN;
  // A run's own failure says more than that of a download after it.
  bool is_better = is_run && divergence->first_unchecked.seq == judgement->key.seq;
  if (!claim(&divergence->first_unchecked, judgement->key.seq) && !is_better) return;
  const char *cause = describe_failure(&divergence->arena, failures[party]);
  divergence->why_unchecked =
      is_run ? arena_printf(&divergence->arena, "it fails on both sides: %s", cause)
             : arena_printf(&divergence->arena, "the %s side does not have it: %s",
                            party_names[party], cause);
}

static void add_run(Evidence *evidence, const Judgement *judgement) {
  Divergence *divergence = evidence->divergence;
  const Status *const *failures = judgement->failures;
  divergence->runs++;
  if (!failures[PARTY_BASE] != !failures[PARTY_NEW]) {
    if (!note_divergence(evidence, judgement)) return;
    for (Party party = 0; party < PARTY_COUNT; party++) {
      divergence->failures[party] = describe_failure(&divergence->arena, failures[party]);
    }
  } else if (failures[PARTY_BASE] && judgement->had_succeeded) {
    divergence->failed_runs++;
    note_unchecked(divergence, judgement);
  }
}

static void add_array(Evidence *evidence, const Judgement *judgement) {
  Divergence *divergence = evidence->divergence;
  if (judgement->failures[PARTY_BASE] || judgement->failures[PARTY_NEW]) {
    divergence->unchecked++;
    note_unchecked(divergence, judgement);
    return;
  }
  divergence->compared++;
  if (!judgement->difference) {
    if (judgement->error.absolute > 0) claim(&divergence->first_inexact, judgement->key.seq);
  } else if (note_divergence(evidence, judgement)) {
    const char *worst =
        arena_printf(&divergence->arena, "%s", status_message(judgement->difference));
    ARENA_APPEND(&divergence->arena, divergence->differences, divergence->difference_count,
                 ((ResultDifference){judgement->key.item, 1, judgement->error, -1, worst}));
  }
}

static Status *add(void *argument) {
  const Addition *addition = argument;
  (addition->judgement->key.item == ITEM_RUN ? add_run : add_array)(addition->evidence,
                                                                    addition->judgement);
  return NULL;
}

Status *evidence_add(Evidence *evidence, const Judgement *judgement) {
  return arena_guard(&evidence->divergence->arena, add, &(Addition){evidence, judgement});
}

// A scan for the run that a place's entry is, or talks to.
typedef struct Lookup {
  Trace *trace;
  Catalog catalog;
  Map programs;  // By the seq of a compile.
  RunPlace found;
} Lookup;

static int64_t count_runs(const Catalog *catalog, const char *name) {
  int64_t runs = 0;
  for (size_t i = 0; i < catalog->count; i++) {
    if (strcmp(catalog->programs[i]->name, name) == 0) runs += catalog->programs[i]->executions;
  }
  return runs;
}

static Status *visit_entry(void *context, const EntryRow *row) {
  Lookup *lookup = context;
  EntryKind kind = entry_kind_from_name(row->kind);
  ProgramSummary *program = NULL;
  if (kind == ENTRY_COMPILE && row->request.data) {
    TRY(catalog_add(&lookup->catalog, lookup->trace, row, &program));
    return map_put_id(&lookup->programs, row->seq, program) ? NULL : status_out_of_memory();
  }
  if (entry_table[kind].lane != LANE_COMPUTE) return NULL;
  program = map_get_id(&lookup->programs, row->program);
  if (program) program->executions++;
  if (row->id != lookup->found.id) return NULL;
  lookup->found = (RunPlace){row->seq, row->id, entry_table[kind].name,
                             program ? program->name : "an unknown program",
                             program ? count_runs(&lookup->catalog, program->name) : 0};
  return status_new(STATUS_CANCELLED, "the run has been found");
}

static void destroy_lookup(void *argument) {
  Lookup *lookup = argument;
  map_clear(&lookup->programs, NULL);
  catalog_destroy(&lookup->catalog);
}

static Status *read_entry(Trace *trace, Arena *arena, int64_t seq, EntryRow *row,
                          RequestEntry **request) {
  TRY(trace_row(trace, TABLE_ENTRIES, seq, row));
  return row_request(row, NULL, arena, request);
}

static Status *look_up(Trace *trace, Arena *arena, RunPlace *place) {
  if (!place->seq) return NULL;
  EntryRow row;
  RequestEntry *request = NULL;
  TRY(read_entry(trace, arena, place->seq, &row, &request));
  Lookup *lookup = ARENA_NEW(arena, Lookup);
  arena_defer(arena, destroy_lookup, lookup);
  lookup->trace = trace;
  bool exchanges = entry_kind(request) == ENTRY_HOST_EXCHANGE;
  lookup->found.id = exchanges ? request->host_exchange->launch_operation_id : row.id;
  Status *status = trace_scan(trace, &(TraceVisitor){visit_entry, .context = lookup});
  if (!lookup->found.seq) {
    return status ? status : status_new(STATUS_DATA_LOSS, "damaged: a run is missing");
  }
  status_free(status);
  *place = lookup->found;
  return NULL;
}

static int compare_differences(const void *left, const void *right) {
  const ResultDifference *a = left;
  const ResultDifference *b = right;
  if (a->output != b->output) return a->output < b->output ? -1 : 1;
  return (a->core > b->core) - (a->core < b->core);
}

static void merge(ResultDifference *whole, const ResultDifference *shard) {
  if (shard->error.absolute > whole->error.absolute) {
    whole->core = shard->core;
    whole->worst = shard->worst;
  }
  whole->shards++;
  whole->error.elements += shard->error.elements;
  whole->error.differing += shard->error.differing;
  whole->error.absolute = fmax(whole->error.absolute, shard->error.absolute);
  whole->error.relative = fmax(whole->error.relative, shard->error.relative);
}

// A launch lists all of one core's outputs, and then the next core's.
static Status *join_shards(Trace *trace, Divergence *divergence) {
  if (!divergence->difference_count || divergence->differences->output < 0) return NULL;
  EntryRow row;
  RequestEntry *request = NULL;
  TRY(read_entry(trace, &divergence->arena, divergence->first.seq, &row, &request));
  const LaunchRequest *launch = entry_kind(request) == ENTRY_LAUNCH ? request->launch : NULL;
  int64_t cores = launch ? (int64_t)launch->n_core_id : 0;
  int64_t period = cores && launch->output_count % cores == 0 ? launch->output_count / cores : 0;
  ResultDifference *all = divergence->differences;
  for (ResultDifference *shard = all; shard < all + divergence->difference_count; shard++) {
    shard->core = period ? launch->core_id[shard->output / period] : row.core;
    if (period) shard->output %= period;
  }
  qsort(all, divergence->difference_count, sizeof *all, compare_differences);
  size_t count = 1;
  for (size_t i = 1; i < divergence->difference_count; i++) {
    if (all[i].output == all[count - 1].output) {
      merge(&all[count - 1], &all[i]);
    } else {
      all[count++] = all[i];
    }
  }
  divergence->difference_count = count;
  return NULL;
}

typedef struct Conclusion {
  Divergence *divergence;
  Trace *trace;
} Conclusion;

static Status *conclude(void *argument) {
  const Conclusion *conclusion = argument;
  Divergence *divergence = conclusion->divergence;
  TRY(join_shards(conclusion->trace, divergence));
  TRY(look_up(conclusion->trace, &divergence->arena, &divergence->first));
  RunPlace *earlier[] = {&divergence->first_inexact, &divergence->first_unchecked};
  for (size_t i = 0; i < COUNT_OF(earlier); i++) {
    if (divergence->first.seq && earlier[i]->seq >= divergence->first.seq) earlier[i]->seq = 0;
    TRY(look_up(conclusion->trace, &divergence->arena, earlier[i]));
  }
  return NULL;
}

Status *evidence_conclude(Evidence *evidence, Trace *trace) {
  return arena_guard(&evidence->divergence->arena, conclude,
                     &(Conclusion){evidence->divergence, trace});
}
