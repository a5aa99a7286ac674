// Gathers what traces note about themselves, their idle time and their recompiles.
#include "replay/report/overview.h"

#include <stdlib.h>
#include <string.h>

typedef struct Addition {
  Overview *overview;
  const char *path;
  Trace *trace;
} Addition;

// The static functions here run below the guard of the overview's arena.

static void copy_notes(Arena *arena, const TraceInfo *info, TraceOverview *copy) {
  const TraceNote notes[] = {
      {"end_reason", info->complete ? NULL : "cut short", info->end_reason},
      {"excerpt", "holds", info->excerpt},
      {"job", "job", info->job},
      {"command", "command", info->command},
      {"back_end", "back end", info->back_end},
      {"device_kind", "device", info->device_kind},
      {"plugin", "plugin", info->plugin},
      {"platform", "platform", info->platform},
      {"plugin_api", "PJRT version", info->plugin_api},
      {"plugin_version", "plugin version", info->plugin_version},
      {"tpurr_version", "tpurr version", info->tpurr_version},
      {"payloads", "payloads", info->payloads},
  };
  copy->note_count = COUNT_OF(notes);
  copy->notes = arena_copy(arena, notes, COUNT_OF(notes), sizeof *notes);
  for (size_t i = 0; i < COUNT_OF(notes); i++) {
    copy->notes[i].text = arena_printf(arena, "%s", notes[i].text);
  }
  for (size_t i = 0; i < KEPT_VARIABLE_COUNT; i++) {
    copy->variables[i] = arena_printf(arena, "%s", info->variables[i]);
  }
}

static Status *add_trace(void *argument) {
  const Addition *addition = argument;
  Overview *overview = addition->overview;
  Arena *arena = &overview->arena;
  const TraceInfo *info = trace_info(addition->trace);
  TraceOverview trace = {
      .path = addition->path,
      .complete = info->complete,
      .process_index = info->process_index,
      .process_count = info->process_count,
      .start_wall_ns = info->start_wall_ns,
      .entries = info->row_count[TABLE_ENTRIES],
      .dropped_payloads = info->dropped_payloads,
  };
  copy_notes(arena, info, &trace);
  for (int64_t seq = 1; seq <= info->row_count[TABLE_GAPS]; seq++) {
    GapRow gap;
    TRY(trace_row(addition->trace, TABLE_GAPS, seq, &gap));
    gap.reason = arena_printf(arena, "%s", gap.reason ? gap.reason : "");
    ARENA_APPEND(arena, trace.gaps, trace.gap_count, gap);
  }
  TRY(summary_add_trace(&overview->summary, addition->trace));
  TRY(idleness_measure(addition->trace, &overview->summary.catalog, &trace.idleness));
  ARENA_APPEND(arena, overview->traces, overview->trace_count, trace);
  return NULL;
}

Status *overview_add_trace(Overview *overview, const char *path, Trace *trace) {
  return arena_guard(&overview->arena, add_trace, &(Addition){overview, path, trace});
}

static void add_form(Overview *overview, Map *by_name, const ProgramSummary *program) {
  Arena *arena = &overview->arena;
  size_t key_size = strlen(program->name) + 1;
  Recompile *name = map_get(by_name, program->name, key_size);
  if (name) {
    const char *change = program_difference(arena, name->latest, program);
    ARENA_APPEND(arena, name->changes, name->change_count,
                 change ? change : "the shapes are the same, and the code is not");
  } else {
    name = ARENA_NEW(arena, Recompile);
    map_put_guarded(arena, by_name, program->name, key_size, name);
  }
  name->latest = program;
  name->compiles += program->compiles;
}

static void keep_if_recompiled(void *context, void *value) {
  Overview *overview = context;
  Recompile *name = value;
  if (name->change_count == 0 && name->compiles <= (int64_t)overview->trace_count) return;
  ARENA_APPEND(&overview->arena, overview->recompiles, overview->recompile_count, name);
}

static int most_compiled_first(const void *a, const void *b) {
  const Recompile *first = *(Recompile *const *)a;
  const Recompile *second = *(Recompile *const *)b;
  if (first->compiles != second->compiles) return first->compiles < second->compiles ? 1 : -1;
  return strcmp(first->latest->name, second->latest->name);
}

static Status *finish(void *argument) {
  Overview *overview = argument;
  const Catalog *catalog = &overview->summary.catalog;
  Map *by_name = map_in_arena(&overview->arena);
  for (size_t i = 0; i < catalog->count; i++) {
    add_form(overview, by_name, catalog->programs[i]);
  }
  map_each(by_name, keep_if_recompiled, overview);
  if (overview->recompiles) {
    qsort(overview->recompiles, overview->recompile_count, sizeof *overview->recompiles,
          most_compiled_first);
  }
  return NULL;
}

Status *overview_finish(Overview *overview) {
  return arena_guard(&overview->arena, finish, overview);
}

void overview_destroy(Overview *overview) {
  summary_destroy(&overview->summary);
  arena_release(&overview->arena);
}
