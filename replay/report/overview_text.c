// Words an overview as a document.
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "replay/report/document.h"
#include "replay/report/overview.h"
#include "replay/report/text.h"
#include "replay/statistics.h"

enum { TIME_ROWS = 25, RECOMPILE_ROWS = 10 };

typedef struct Wording {
  const Overview *overview;
  Document document;
} Wording;

// A program, a class of transfers, or the compiles.
typedef struct Spender {
  const char *name;
  const Series *service;
  const ProgramSummary *program;
} Spender;

// All functions here but the public one run below the guard of the document's arena.

static const char *count_text(Arena *arena, int64_t count) {
  return arena_printf(arena, "%" PRId64, count);
}

static const char *share_text(Arena *arena, double part, double whole) {
  return arena_printf(arena, "%.0f%%", whole > 0 ? 100 * part / whole : 0);
}

static void add_notes(Document *document, const TraceOverview *trace) {
  static const Heading headings[] = {{"", CELL_WORDS}, {"", CELL_CODE}, {NULL}};
  Arena *arena = document->arena;
  const char *title =
      arena_printf(arena, "%s: %s", trace->path, trace->complete ? "complete" : "incomplete");
  Section *section = document_add_section(document, title, headings);
  char date[64] = "?";
  struct tm fields;
  if (gmtime_r(&(time_t){trace->start_wall_ns / SECOND}, &fields)) {
    strftime(date, sizeof date, "%F %T UTC", &fields);
  }
  ADD_ROW(document, section, "recorded",
          arena_printf(arena, "%s, by process %" PRId64 " of %" PRId64, date, trace->process_index,
                       trace->process_count));
  for (const TraceNote *note = trace->notes; note < trace->notes + trace->note_count; note++) {
    if (note->label && *note->text) ADD_ROW(document, section, note->label, note->text);
  }
  if (trace->dropped_payloads) {
    ADD_ROW(document, section, "dropped payloads", count_text(arena, trace->dropped_payloads));
  }
  for (size_t i = 0; i < KEPT_VARIABLE_COUNT; i++) {
    if (*trace->variables[i]) ADD_ROW(document, section, kept_variables[i], trace->variables[i]);
  }
  for (const GapRow *gap = trace->gaps; gap && gap < trace->gaps + trace->gap_count; gap++) {
    ADD_ROW(document, section, "not followed",
            arena_printf(arena, "%s (%" PRId64 ", the first at %s)", gap->reason, gap->count,
                         DURATION_TEXT((double)gap->time_ns)));
  }
}

static void add_entries(Document *document, const Summary *summary) {
  static const Heading headings[] = {{"", CELL_NUMBER}, {"", CELL_WORDS}, {NULL}};
  const char *title =
      arena_printf(document->arena,
                   "%" PRId64 " entries in %s: %" PRId64 " failed, %" PRId64
                   " unanswered; %s uploaded, %s downloaded",
                   summary->entries, DURATION_TEXT((double)summary->duration_ns), summary->failed,
                   summary->unanswered, SIZE_TEXT(summary->uploaded_bytes),
                   SIZE_TEXT(summary->downloaded_bytes));
  Section *section = document_add_section(document, title, headings);
  for (EntryKind kind = 0; kind < ENTRY_KIND_COUNT; kind++) {
    if (summary->ops[kind] == 0) continue;
    ADD_ROW(document, section, count_text(document->arena, summary->ops[kind]),
            entry_table[kind].name);
  }
  if (summary->entries == 0) ADD_ROW(document, section, "0", "of any kind");
}

static int longest_first(const void *a, const void *b) {
  double first = ((const Spender *)a)->service->total_ns;
  double second = ((const Spender *)b)->service->total_ns;
  return (first < second) - (first > second);
}

// Returns their number.
static size_t list_spenders(const Summary *summary, Spender *spenders) {
  size_t count = 0;
  for (size_t i = 0; i < summary->catalog.count; i++) {
    const ProgramSummary *program = summary->catalog.programs[i];
    spenders[count++] = (Spender){program->name, &program->service, program};
  }
  for (size_t i = 0; i < TRANSFER_CLASS_COUNT; i++) {
    const Series *service = &summary->transfers[i];
    if (service->count) spenders[count++] = (Spender){transfer_class_names[i], service};
  }
  if (summary->compiles.count) spenders[count++] = (Spender){"compiles", &summary->compiles};
  qsort(spenders, count, sizeof *spenders, longest_first);
  return count;
}

static Status *add_time(Document *document, const Summary *summary) {
  static const Heading headings[] = {
      {"total", CELL_NUMBER},
      {"share", CELL_NUMBER},
      {"count", CELL_NUMBER},
      {"median", CELL_NUMBER},
      {"fingerprint", CELL_WORDS},
      {"what", CELL_CODE},
      {NULL},
  };
  Arena *arena = document->arena;
  Section *section = document_add_section(document, "Where the service time went", headings);
  Spender *spenders =
      ARENA_ARRAY(arena, Spender, summary->catalog.count + TRANSFER_CLASS_COUNT + 1);
  size_t count = list_spenders(summary, spenders);
  double whole_ns = 0;
  for (size_t i = 0; i < count; i++) {
    whole_ns += spenders[i].service->total_ns;
  }
  for (size_t i = 0; i < count; i++) {
    const Series *service = spenders[i].service;
    const ProgramSummary *program = spenders[i].program;
    if (program && i >= TIME_ROWS) {
      section->left_out++;
      continue;
    }
    double median_ns = 0;
    if (service->count) TRY(series_statistic(service, STATISTIC_MEDIAN, &median_ns));
    SectionRow *row = ADD_ROW(
        document, section, DURATION_TEXT(service->total_ns),
        share_text(arena, service->total_ns, whole_ns), count_text(arena, (int64_t)service->count),
        service->count ? DURATION_TEXT(median_ns) : "-",
        program ? arena_printf(arena, "%.8s", program->fingerprint) : "", spenders[i].name);
    if (program && program->unreadable) row->note = "tpurr cannot read it; --json says why";
  }
  return NULL;
}

static void add_recompiles(Document *document, const Overview *overview) {
  static const Heading headings[] = {
      {"compiles", CELL_NUMBER}, {"program", CELL_CODE}, {"last change", CELL_WORDS}, {NULL}};
  Section *section = document_add_section(document, "What was compiled again", headings);
  size_t shown = min_i64((int64_t)overview->recompile_count, RECOMPILE_ROWS);
  for (size_t i = 0; i < shown; i++) {
    const Recompile *name = overview->recompiles[i];
    ADD_ROW(document, section, count_text(document->arena, name->compiles), name->latest->name,
            name->change_count ? name->changes[name->change_count - 1] : "none");
  }
  section->left_out = overview->recompile_count - shown;
}

// "compile 80%, host 20%", without the causes that round to nothing.
static const char *causes_text(Arena *arena, const int64_t *by_cause_ns, int64_t whole_ns) {
  const char *text = "";
  for (IdleCause cause = 0; cause < IDLE_CAUSE_COUNT; cause++) {
    if (by_cause_ns[cause] <= whole_ns / 200) continue;
    text = arena_printf(arena, "%s%s%s %s", text, *text ? ", " : "", idle_cause_names[cause],
                        share_text(arena, (double)by_cause_ns[cause], (double)whole_ns));
  }
  return text;
}

static void add_idleness(Document *document, const TraceOverview *trace, bool is_alone) {
  static const Heading headings[] = {{"gap", CELL_NUMBER},
                                     {"at", CELL_NUMBER},
                                     {"waiting for", CELL_WORDS},
                                     {"before", CELL_CODE},
                                     {NULL}};
  Arena *arena = document->arena;
  const Idleness *idleness = &trace->idleness;
  const char *title = arena_printf(
      arena, "%s sat idle for %s of %s (%s): %s", is_alone ? "The device" : trace->path,
      DURATION_TEXT((double)idleness->idle_ns), DURATION_TEXT((double)idleness->span_ns),
      share_text(arena, (double)idleness->idle_ns, (double)idleness->span_ns),
      causes_text(arena, idleness->by_cause_ns, idleness->idle_ns));
  Section *section = document_add_section(document, title, headings);
  for (size_t i = 0; i < idleness->longest_count; i++) {
    const IdleGap *gap = &idleness->longest[i];
    ADD_ROW(document, section, DURATION_TEXT((double)gap->duration_ns),
            DURATION_TEXT((double)gap->start_ns),
            causes_text(arena, gap->by_cause_ns, gap->duration_ns),
            gap->next_program ? gap->next_program : "an unknown program");
  }
}

static Status *word(void *argument) {
  const Overview *overview = ((Wording *)argument)->overview;
  Document *document = &((Wording *)argument)->document;
  for (size_t i = 0; i < overview->trace_count; i++) {
    add_notes(document, &overview->traces[i]);
  }
  add_entries(document, &overview->summary);
  TRY(add_time(document, &overview->summary));
  add_recompiles(document, overview);
  for (size_t i = 0; i < overview->trace_count; i++) {
    add_idleness(document, &overview->traces[i], overview->trace_count == 1);
  }
  return NULL;
}

Status *overview_write(const Overview *overview, FILE *stream) {
  Arena arena = {0};
  Wording wording = {overview, {&arena}};
  Status *status = arena_guard(&arena, word, &wording);
  if (!status) document_write_terminal(&wording.document, stream, false);
  arena_release(&arena);
  return status;
}
