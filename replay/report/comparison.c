// Words a comparison as a document.
#include "replay/report/comparison.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/arithmetic.h"
#include "replay/report/text.h"

enum {
  TEXT_ROWS = 30,  // Of a table, unless more than that have regressed.
  MAX_ROWS = 150,  // A comment on GitHub holds 65,536 characters.
  MAX_FIGURES = 12,
  TAIL_SAMPLES = 20,  // The 95th percentile of fewer is only their largest.
};

static const Tone tones[VERDICT_COUNT] = {
    [VERDICT_REGRESSED] = TONE_BAD,
    [VERDICT_INCONCLUSIVE] = TONE_UNSURE,
    [VERDICT_IMPROVED] = TONE_GOOD,
};

typedef struct Wording {
  const Verdicts *comparison;
  size_t row_limit;
  Document document;
} Wording;

// All functions here but the public one run below the guard of the document's arena.

static const char *percent_text(Arena *arena, double change) {
  if (isnan(change)) return "";
  if (isinf(change)) return change > 0 ? "+inf" : "-inf";
  return arena_printf(arena, "%+.*f%%", fabs(change) < 10, 100 * change);
}

static const char *interval_text(Arena *arena, Estimate estimate) {
  if (isnan(estimate.low) || isnan(estimate.high)) return "";
  return arena_printf(arena, "%s to %s", percent_text(arena, estimate.low),
                      percent_text(arena, estimate.high));
}

static const char *median_text(Arena *arena, Times side) {
  return side.series ? arena_printf(arena, "%s", DURATION_TEXT(side.median_ns)) : "-";
}

static size_t sample_count(Times side) {
  return side.series ? side.series->count : 0;
}

static void add_sides(Wording *wording) {
  static const Heading headings[] = {
      {"side", CELL_WORDS}, {"runs", CELL_NUMBER}, {"source", CELL_CODE}, {NULL}};
  Document *document = &wording->document;
  Section *section = document_add_section(document, "Compared", headings);
  const ComparisonSide *sides[] = {&wording->comparison->base, &wording->comparison->next};
  for (size_t i = 0; i < COUNT_OF(sides); i++) {
    const ComparisonSide *side = sides[i];
    SectionRow *row = ADD_ROW(document, section, i ? "new" : "base",
                              arena_printf(document->arena, "%" PRId64, side->runs), side->label);
    if (!side->flags) continue;
    row->note = arena_printf(document->arena, "flags: %s", *side->flags ? side->flags : "none");
  }
}

// Tells apart the forms of a program that was compiled in several. NULL if there is no need.
static const char *name_form(Arena *arena, const Verdicts *comparison, const TimeRow *time) {
  const char *fingerprint =
      time->next_fingerprint ? time->next_fingerprint : time->base_fingerprint;
  for (size_t i = 0; fingerprint && i < comparison->time_count; i++) {
    const TimeRow *other = &comparison->times[i];
    if (other != time && strcmp(other->name, time->name) == 0) {
      return arena_printf(arena, "fingerprint %.8s", fingerprint);
    }
  }
  return NULL;
}

static void add_times(Wording *wording) {
  static const Heading headings[] = {
      {"verdict", CELL_VERDICT}, {"change", CELL_NUMBER}, {"interval", CELL_NUMBER},
      {"base", CELL_NUMBER},     {"new", CELL_NUMBER},    {"tail", CELL_NUMBER},
      {"samples", CELL_NUMBER},  {"what", CELL_CODE},     {NULL},
  };
  const Verdicts *comparison = wording->comparison;
  Document *document = &wording->document;
  Arena *arena = document->arena;
  Section *section = document_add_section(document, "Times, the worst first", headings);
  for (size_t i = 0; i < comparison->time_count; i++) {
    const TimeRow *time = &comparison->times[i];
    bool is_total = time->subject != SUBJECT_PROGRAM && time->subject != SUBJECT_TRANSFER;
    if (!is_total && i >= (time->verdict == VERDICT_REGRESSED ? MAX_ROWS : wording->row_limit)) {
      section->left_out++;
      continue;
    }
    bool has_tail =
        sample_count(time->base) >= TAIL_SAMPLES && sample_count(time->next) >= TAIL_SAMPLES;
    SectionRow *row = ADD_ROW(
        document, section, verdict_names[time->verdict], percent_text(arena, time->typical.change),
        interval_text(arena, time->typical), median_text(arena, time->base),
        median_text(arena, time->next), has_tail ? percent_text(arena, time->tail.change) : "",
        arena_printf(arena, "%zu/%zu", sample_count(time->base), sample_count(time->next)),
        time->name);
    row->note = name_form(arena, comparison, time);
    row->tone = tones[time->verdict];
    row->bar = isnan(time->typical.change) ? NULL : &time->typical;
  }
  document->footnote = arena_printf(
      arena,
      "Base and new are medians. A change is of the median (of the mean for steps, and the sum for "
      "compiles), estimated from groups of samples such as runs. The tail is the change of the "
      "95th percentile. The intervals hold together with %g%% confidence.",
      100 * comparison->confidence);
}

static void add_figure(Document *document, const TimeRow *time) {
  if (sample_count(time->base) < 2 || sample_count(time->next) < 2) return;
  Figure figure = {time->name,
                   arena_printf(document->arena, "%s %s", verdict_names[time->verdict],
                                percent_text(document->arena, time->typical.change)),
                   tones[time->verdict],
                   {time->base, time->next}};
  ARENA_APPEND(document->arena, document->figures, document->figure_count, figure);
}

// The time per step comes first, and then the worst of the rest.
static void add_figures(Wording *wording) {
  const TimeRow *times = wording->comparison->times;
  size_t count = wording->comparison->time_count;
  Document *document = &wording->document;
  for (size_t i = 0; i < count; i++) {
    if (times[i].subject == SUBJECT_STEP) add_figure(document, &times[i]);
  }
  for (size_t i = 0; i < count && document->figure_count < MAX_FIGURES; i++) {
    if (times[i].subject != SUBJECT_STEP) add_figure(document, &times[i]);
  }
}

static const char *cost_text(Arena *arena, CostUnit unit, double value) {
  static const char *(*const formats[])(double value, char *text) = {
      [COST_COUNT] = format_count,
      [COST_BYTES] = format_size,
      [COST_FLOPS] = format_count,
      [COST_NANOSECONDS] = format_duration,
  };
  return formats[unit](value, ARENA_ARRAY(arena, char, QUANTITY_TEXT_SIZE));
}

static void add_costs(Wording *wording) {
  static const Heading headings[] = {
      {"verdict", CELL_VERDICT}, {"change", CELL_NUMBER}, {"base", CELL_NUMBER},
      {"new", CELL_NUMBER},      {"what", CELL_CODE},     {NULL},
  };
  Document *document = &wording->document;
  Arena *arena = document->arena;
  Section *section = document_add_section(document, "Costs, the worst first", headings);
  for (size_t i = 0; i < wording->comparison->cost_count; i++) {
    const CostRow *cost = &wording->comparison->costs[i];
    SectionRow *row =
        ADD_ROW(document, section, verdict_names[cost->verdict], percent_text(arena, cost->change),
                cost_text(arena, cost->unit, cost->base), cost_text(arena, cost->unit, cost->next),
                cost->name);
    row->tone = tones[cost->verdict];
    if (isnan(cost->change)) continue;
    row->bar = arena_copy(arena, &(Estimate){cost->change, NAN, NAN}, 1, sizeof(Estimate));
  }
  document->footnote = "Costs are those of one run. None of them is a measured time.";
}

static void add_changes(Wording *wording) {
  static const Heading headings[] = {{"change", CELL_WORDS}, {"program", CELL_CODE}, {NULL}};
  const Verdicts *comparison = wording->comparison;
  Document *document = &wording->document;
  Section *section = document_add_section(document, "Programs that differ", headings);
  size_t shown = min_i64((int64_t)comparison->change_count, (int64_t)wording->row_limit);
  for (size_t i = 0; i < shown; i++) {
    const ProgramChange *change = &comparison->changes[i];
    ADD_ROW(document, section, program_change_names[change->kind], change->name)->note =
        change->detail;
  }
  section->left_out = comparison->change_count - shown;
}

// Names the first row that has the comparison's verdict, and counts the others.
static const char *find_reason(const Verdicts *comparison, Arena *arena) {
  if (comparison->reason) return comparison->reason;
  const char *first = NULL;
  size_t count = 0;
  for (size_t i = 0; i < comparison->time_count; i++) {
    const TimeRow *time = &comparison->times[i];
    if (time->verdict != comparison->verdict || count++) continue;
    first = arena_printf(arena, "%s by %s", time->name, percent_text(arena, time->typical.change));
  }
  for (size_t i = 0; i < comparison->cost_count; i++) {
    const CostRow *cost = &comparison->costs[i];
    if (cost->verdict != comparison->verdict || count++) continue;
    first = arena_printf(arena, "%s from %s to %s", cost->name,
                         cost_text(arena, cost->unit, cost->base),
                         cost_text(arena, cost->unit, cost->next));
  }
  const char *threshold =
      arena_printf(arena, "at a threshold of %g%%", 100 * comparison->threshold);
  if (comparison->verdict == VERDICT_UNCHANGED) {
    return arena_printf(arena, "nothing regressed, %s", threshold);
  }
  if (count == 0) return threshold;
  if (count == 1) return arena_printf(arena, "%s, %s", first, threshold);
  return arena_printf(arena, "%s, and %zu more, %s", first, count - 1, threshold);
}

static Status *word(void *argument) {
  Wording *wording = argument;
  const Verdicts *comparison = wording->comparison;
  Document *document = &wording->document;
  document->title = comparison->measure == BY_TIME ? "tpurr, by time" : "tpurr, by cost";
  document->verdict = verdict_names[comparison->verdict];
  document->reason = find_reason(comparison, document->arena);
  document->tone = tones[comparison->verdict];
  document->threshold = comparison->threshold;
  document->warnings = comparison->warnings;
  document->warning_count = comparison->warning_count;
  add_sides(wording);
  (comparison->measure == BY_TIME ? add_times : add_costs)(wording);
  add_changes(wording);
  add_figures(wording);
  return NULL;
}

Status *comparison_write(const Verdicts *comparison, ReportFormat format, FILE *stream) {
  Arena arena = {0};
  Wording wording = {comparison, format == REPORT_PAGE ? MAX_ROWS : TEXT_ROWS, {&arena}};
  Status *status = arena_guard(&arena, word, &wording);
  if (!status) {
    switch (format) {
      case REPORT_PAGE: document_write_page(&wording.document, stream); break;
      case REPORT_MARKDOWN: document_write_markdown(&wording.document, stream); break;
      default: document_write_terminal(&wording.document, stream, format != REPORT_TERMINAL);
    }
  }
  arena_release(&arena);
  return status;
}
