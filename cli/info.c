// tpurr info: what a trace holds.
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/report.h"
#include "recorder/chunk.h"
#include "recorder/rebuild.h"
#include "replay/statistics.h"
#include "replay/summary.h"

// How many programs the table shows.
enum { TABLE_LENGTH = 40 };

static int as_json;
static int list_messages;

typedef struct Info {
  Summary summary;
  json_t *traces;
} Info;

static json_t *describe_trace(const char *path, const TraceInfo *trace) {
  return json_pack(
      "{so sb so so so so so so sI sI sI sI}", "path", json_text(path), "complete", trace->complete,
      "end_reason", json_text(trace->end_reason), "tpurr_version", json_text(trace->tpurr_version),
      "back_end", json_text(trace->back_end), "device_kind", json_text(trace->device_kind),
      "payloads", json_text(trace->payloads), "job", json_text(trace->job), "process_index",
      (json_int_t)trace->process_index, "process_count", (json_int_t)trace->process_count,
      "start_wall_ns", (json_int_t)trace->start_wall_ns, "entries",
      (json_int_t)trace->row_count[TABLE_ENTRIES]);
}

static void print_trace(const char *path, const TraceInfo *trace) {
  char date[64] = "?";
  struct tm fields;
  if (gmtime_r(&(time_t){trace->start_wall_ns / SECOND}, &fields)) {
    strftime(date, sizeof date, "%F %T UTC", &fields);
  }
  printf("%s: %s", path, trace->complete ? "complete" : "incomplete: ");
  if (!trace->complete) print_text(trace->end_reason);
  printf("\n  recorded %s on ", date);
  print_text(trace->back_end);
  if (*trace->device_kind) {
    fputs(", ", stdout);
    print_text(trace->device_kind);
  }
  printf("\n  process %" PRId64 " of %" PRId64 " in job ", trace->process_index,
         trace->process_count);
  print_text(trace->job);
  putchar('\n');
}

static Status *add_trace(void *context, const char *path, Trace *trace) {
  Info *info = context;
  TRY(summary_add_trace(&info->summary, trace));
  clear_progress();
  json_array_append_new(info->traces, describe_trace(path, trace_info(trace)));
  if (!as_json) print_trace(path, trace_info(trace));
  return NULL;
}

static double median_ns(const ProgramSummary *program) {
  double median = 0;
  log_failure(series_statistic(&program->service, STATISTIC_MEDIAN, &median));
  return median;
}

static json_t *describe_program(const ProgramSummary *program) {
  json_t *median = program->service.count ? json_real(median_ns(program)) : json_null();
  return json_pack("{so ss so sI sI so sf}", "name", json_text(program->name), "fingerprint",
                   program->fingerprint, "unreadable", json_text(program->unreadable), "compiles",
                   (json_int_t)program->compiles, "executions", (json_int_t)program->executions,
                   "median_service_ns", median, "total_service_ns", program->service.total_ns);
}

static json_t *describe(const Info *info) {
  const Summary *summary = &info->summary;
  json_t *ops = json_object();
  for (EntryKind kind = 0; kind < ENTRY_KIND_COUNT; kind++) {
    if (kind == ENTRY_UNKNOWN && summary->ops[kind] == 0) continue;
    json_object_set_new(ops, entry_table[kind].name, json_integer(summary->ops[kind]));
  }
  json_t *programs = json_array();
  for (size_t i = 0; i < summary->catalog.count; i++) {
    json_array_append_new(programs, describe_program(summary->catalog.programs[i]));
  }
  return json_pack("{sb sI sI sI sI sI sI so so sO}", "complete", !summary->incomplete, "entries",
                   (json_int_t)summary->entries, "failed", (json_int_t)summary->failed,
                   "unanswered", (json_int_t)summary->unanswered, "duration_ns",
                   (json_int_t)summary->duration_ns, "uploaded_bytes",
                   (json_int_t)summary->uploaded_bytes, "downloaded_bytes",
                   (json_int_t)summary->downloaded_bytes, "ops", ops, "programs", programs,
                   "traces", info->traces);
}

static int longest_first(const void *a, const void *b) {
  double first = (*(ProgramSummary *const *)a)->service.total_ns;
  double second = (*(ProgramSummary *const *)b)->service.total_ns;
  return (first < second) - (first > second);
}

static void print_programs(Summary *summary) {
  if (summary->catalog.count == 0) return;
  qsort(summary->catalog.programs, summary->catalog.count, sizeof *summary->catalog.programs,
        longest_first);
  printf("\n%10s %10s %10s  %-11s  %s\n", "executions", "median", "total", "fingerprint",
         "program");
  for (size_t i = 0; i < summary->catalog.count && i < TABLE_LENGTH; i++) {
    const ProgramSummary *program = summary->catalog.programs[i];
    printf("%10" PRId64 " %10s %10s  %-11.8s  ", program->executions,
           program->service.count ? DURATION_TEXT(median_ns(program)) : "-",
           DURATION_TEXT(program->service.total_ns), program->fingerprint);
    print_text(program->name);
    puts(program->unreadable ? " (tpurr cannot read it; --json says why)" : "");
  }
  if (summary->catalog.count > TABLE_LENGTH) {
    printf("and %zu more programs, which --json lists\n", summary->catalog.count - TABLE_LENGTH);
  }
}

static void print_summary(Summary *summary) {
  printf("\n%" PRId64 " entries in %s: %" PRId64 " failed, %" PRId64
         " unanswered; %s uploaded, %s downloaded\n",
         summary->entries, DURATION_TEXT((double)summary->duration_ns), summary->failed,
         summary->unanswered, SIZE_TEXT(summary->uploaded_bytes),
         SIZE_TEXT(summary->downloaded_bytes));
  for (EntryKind kind = 0; kind < ENTRY_KIND_COUNT; kind++) {
    if (summary->ops[kind])
      printf("%10" PRId64 " %s\n", summary->ops[kind], entry_table[kind].name);
  }
  print_programs(summary);
}

static Status *summarise(TracePaths traces) {
  Info info = {.traces = json_array()};
  Status *status = visit_traces(traces, add_trace, &info);
  if (!status && as_json) print_json(describe(&info));
  if (!status && !as_json) print_summary(&info.summary);
  json_decref(info.traces);
  summary_destroy(&info.summary);
  return status;
}

static Status *print_message(UNUSED void *context, const TraceMessage *message) {
  char *hex = malloc(2 * message->wire.size + 1);
  if (!hex) return status_out_of_memory();
  hex_format(message->wire, hex);
  json_t *stream = message->stream == NO_VALUE ? json_null() : json_integer(message->stream);
  json_t *line = json_pack("{so so sb sI ss}", "method", json_text(message->method), "stream",
                           stream, "is_response", message->is_response, "time_ns",
                           (json_int_t)message->time_ns, "hex", hex);
  free(hex);
  if (!line) return status_out_of_memory();
  json_dumpf(line, stdout, 0);
  putchar('\n');
  json_decref(line);
  return NULL;
}

static Status *print_messages(UNUSED void *context, UNUSED const char *path, Trace *trace) {
  return trace_rebuild(trace, print_message, NULL);
}

static int run(const char *const *operands) {
  Arena arena = {0};
  TracePaths traces;
  Status *status = trace_paths(&arena, operands[0], &traces);
  if (!status)
    status = list_messages ? visit_traces(traces, print_messages, NULL) : summarise(traces);
  arena_release(&arena);
  return exit_for_trace(status);
}

const Verb info_verb = {
    .name = "info",
    .summary = "Says what a trace holds",
    .operands = "TRACE",
    .operand_count = 1,
    .options =
        (const struct poptOption[]){
            {"json", 0, POPT_ARG_NONE, &as_json, 0, "Print JSON", NULL},
            {"messages", 0, POPT_ARG_NONE, &list_messages, 0,
             "Print every recorded message instead, byte for byte, as a line of JSON", NULL},
            POPT_TABLEEND,
        },
    .run = run,
};
