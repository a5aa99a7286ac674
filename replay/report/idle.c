// Sweeps a timeline, and gives each idle moment to what was outstanding then.
#include "replay/report/idle.h"

#include "base/arithmetic.h"
#include "replay/report/timeline.h"

const char *const idle_cause_names[IDLE_CAUSE_COUNT] = {
    [IDLE_COMPILE] = "compile", [IDLE_DOWNLOAD] = "download", [IDLE_UPLOAD] = "upload",
    [IDLE_COPY] = "copy",       [IDLE_HOST] = "host",
};

typedef struct Sweep {
  Idleness *idleness;
  bool has_run;
  int64_t first_ns;
  int64_t now_ns;  // The time before this has been given out.
  int64_t outstanding_until_ns[IDLE_CAUSE_COUNT];
  IdleGap gap;  // The one that starts when the runs so far have ended.
} Sweep;

static void advance(Sweep *sweep, int64_t to_ns) {
  sweep->now_ns = max_i64(sweep->now_ns, sweep->gap.start_ns);
  for (IdleCause cause = 0; cause < IDLE_CAUSE_COUNT; cause++) {
    int64_t until = cause == IDLE_HOST ? to_ns : min_i64(sweep->outstanding_until_ns[cause], to_ns);
    if (until <= sweep->now_ns) continue;
    sweep->gap.by_cause_ns[cause] += until - sweep->now_ns;
    sweep->now_ns = until;
  }
}

static void add_gap(Idleness *idleness, IdleGap gap) {
  for (IdleCause cause = 0; cause < IDLE_CAUSE_COUNT; cause++) {
    gap.duration_ns += gap.by_cause_ns[cause];
    idleness->by_cause_ns[cause] += gap.by_cause_ns[cause];
    if (gap.by_cause_ns[cause] > gap.by_cause_ns[gap.cause]) gap.cause = cause;
  }
  if (gap.duration_ns == 0) return;
  idleness->idle_ns += gap.duration_ns;
  size_t at = idleness->longest_count;
  if (at < LONGEST_GAPS) idleness->longest_count++;
  for (; at && idleness->longest[at - 1].duration_ns < gap.duration_ns; at--) {
    if (at < LONGEST_GAPS) idleness->longest[at] = idleness->longest[at - 1];
  }
  if (at < LONGEST_GAPS) idleness->longest[at] = gap;
}

static void add_run(Sweep *sweep, const Span *run) {
  IdleGap gap = sweep->gap;
  gap.next_program = run->program;
  gap.next_id = run->id;
  if (sweep->has_run) {
    add_gap(sweep->idleness, gap);
  } else {
    sweep->has_run = true;
    sweep->first_ns = run->start_ns;
  }
  if (run->end_ns < gap.start_ns) return;
  sweep->gap = (IdleGap){.start_ns = run->end_ns, .previous_program = run->program};
  sweep->idleness->span_ns = run->end_ns - sweep->first_ns;
}

static Status *add_span(void *context, Span *span) {
  static const IdleCause causes[] = {
      [LANE_NONE] = IDLE_COMPILE,
      [LANE_UPLOAD] = IDLE_UPLOAD,
      [LANE_DOWNLOAD] = IDLE_DOWNLOAD,
      [LANE_COPY] = IDLE_COPY,
  };
  Sweep *sweep = context;
  advance(sweep, span->start_ns);
  Lane lane = entry_table[span->kind].lane;
  if (lane == LANE_COMPUTE) {
    add_run(sweep, span);
  } else if (lane != LANE_NONE || span->kind == ENTRY_COMPILE || span->kind == ENTRY_LOAD) {
    int64_t *until = &sweep->outstanding_until_ns[causes[lane]];
    *until = max_i64(*until, span->end_ns);
  }
  return NULL;
}

Status *idleness_measure(Trace *trace, Catalog *catalog, Idleness *idleness) {
  *idleness = (Idleness){0};
  return timeline_scan(trace, catalog, add_span, &(Sweep){idleness});
}
