// tpurr export: a timeline for Perfetto.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/log.h"
#include "cli/output.h"
#include "cli/report.h"
#include "replay/report/events.h"

static char *output;
static int force;

typedef struct Export {
  Arena arena;
  TracePaths traces;
  Diagnosis job;  // It has no processes unless the traces are a job's.
  int64_t first_wall_ns;
  double *starts_ns;  // Of each trace, after that of the first.
  double origin_ns;   // The earliest of them.
  size_t visited;
  EventWriter writer;
} Export;

static Status *note_start(void *context, const char *path, Trace *trace) {
  Export *export = context;
  size_t index = export->visited++;
  const TraceInfo *info = trace_info(trace);
  if (index == 0) export->first_wall_ns = info->start_wall_ns;
  export->starts_ns[index] =
      index < export->job.process_count
          ? export->job.processes[index].shift_ns
          : (double)((long double)info->start_wall_ns - (long double)export->first_wall_ns);
  export->origin_ns = fmin(export->origin_ns, export->starts_ns[index]);
  if (!info->complete) log_message("%s is incomplete, and so is its timeline", path);
  return NULL;
}

static Status *diagnose(Export *export, const char *path, TracePaths processes) {
  JobFindings findings;
  TRY(examine_job(&export->arena, path, processes, &export->job, &findings));
  if (findings.straggler) log_text(findings.straggler);
  if (findings.divergence) log_text(findings.divergence);
  return NULL;
}

static Status *line_up(Export *export, const char *path) {
  TracePaths processes;
  TRY(trace_job_first(&export->arena, path, &processes, &export->traces));
  if (processes.count) TRY(diagnose(export, path, processes));
  export->starts_ns = arena_try_alloc(&export->arena, export->traces.count, sizeof(double));
  if (!export->starts_ns) return status_out_of_memory();
  return visit_traces(export->traces, note_start, export);
}

static Status *add_trace(void *context, const char *path, Trace *trace) {
  Export *export = context;
  double offset_ns = fmin(export->starts_ns[export->visited++] - export->origin_ns, 0x1p63);
  return events_add_trace(&export->writer, trace, basename(path), (uint64_t)offset_ns);
}

static Status *write_events(void *context, FILE *stream) {
  Export *export = context;
  export->writer.stream = stream;
  export->visited = 0;
  events_begin(&export->writer);
  TRY(visit_traces(export->traces, add_trace, export));
  events_end(&export->writer);
  return NULL;
}

static int run(const char *const *operands) {
  if (!output) {
    return exit_for(status_new(STATUS_INVALID_ARGUMENT, "export: name the timeline with -o FILE"));
  }
  Export export = {0};
  Status *status = line_up(&export, operands[0]);
  bool prints = strcmp(output, "-") == 0 || strcmp(output, "/dev/stdout") == 0;
  if (!status) {
    status =
        prints ? write_events(&export, stdout) : output_write(output, force, write_events, &export);
  }
  if (!status && !prints) {
    log_message("wrote %" PRId64 " slices to %s; open it in Perfetto", export.writer.slice_count,
                output);
  }
  arena_release(&export.arena);
  return exit_for_trace(status);
}

const Verb export_verb = {
    .name = "export",
    .summary = "Writes a trace's timeline for Perfetto",
    .example = "tpurr export run.trace -o timeline.json",
    .operands = "TRACE -o FILE",
    .operand_count = 1,
    .options =
        (const struct poptOption[]){
            {"output", 'o', POPT_ARG_STRING, &output, 0,
             "The timeline to write, as JSON; - for the standard output", "FILE"},
            {"force", 0, POPT_ARG_NONE, &force, 0, "Overwrite the output if it exists", NULL},
            POPT_TABLEEND,
        },
    .run = run,
};
