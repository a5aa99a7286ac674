// Keeps the last step times of each program.
#include "recorder/pace.h"

#include <stdlib.h>
#include <string.h>

#include "recorder/slots.h"

enum {
  HISTORY = 1000,
  LEAST_HISTORY = 30,
  RECURRENCES = 3,
  MOST_PROGRAMS = 1024,
  SPARE_RUNS = 16,  // A step may have this many runs beyond twice those of the one before it.
};

typedef struct Rhythm {
  int64_t program;
  int64_t unanswered;
  int64_t completions;
  int64_t last_ns;
  int64_t last_completion;  // Among those of all programs.
  int64_t last_runs;        // Of all programs, in its last step.
  float steps[HISTORY];     // A ring.
} Rhythm;

void pace_clear(Pace *pace) {
  map_clear(&pace->running, NULL);
  map_clear(&pace->rhythms, free);
}

static Status *start_run(Pace *pace, const EntryRecord *run) {
  if (map_get_id(&pace->running, run->id)) return NULL;
  Rhythm *oldest = map_first(&pace->rhythms);
  if (map_count(&pace->rhythms) > MOST_PROGRAMS && !oldest->unanswered) {
    free(map_remove_id(&pace->rhythms, oldest->program));
  }
  Rhythm *rhythm = map_slot(&pace->rhythms, run->runs, sizeof *rhythm);
  if (!rhythm) return status_out_of_memory();
  rhythm->program = run->runs;
  rhythm->unanswered++;
  return map_put_id(&pace->running, run->id, rhythm) ? NULL : status_out_of_memory();
}

static bool stands_out(const RingOptions *rule, const float *steps, int64_t count, int64_t step) {
  if (count < LEAST_HISTORY || step <= rule->slow_margin) return false;
  double by_factor = (double)step / rule->slow_factor;
  double by_margin = (double)(step - rule->slow_margin);
  double bar = by_factor < by_margin ? by_factor : by_margin;
  int peers = 0;
  for (int64_t i = 0; i < count && peers < RECURRENCES; i++) {
    peers += steps[i] >= bar;
  }
  return peers < RECURRENCES;
}

static int compare_steps(const void *a, const void *b) {
  return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static int64_t median_step(const float *steps, int64_t count) {
  float sorted[HISTORY];
  qsort(memcpy(sorted, steps, count * sizeof *steps), count, sizeof *steps, compare_steps);
  return (int64_t)sorted[count / 2];
}

static void end_run(Pace *pace, int64_t id, int64_t time_ns, SlowStep *slow) {
  Rhythm *rhythm = map_remove_id(&pace->running, id);
  if (!rhythm) return;
  int64_t runs = ++pace->completions - rhythm->last_completion;
  int64_t step = time_ns - rhythm->last_ns;
  int64_t earlier = rhythm->completions++ - 1;  // Steps before this one.
  int64_t count = min_i64(earlier, HISTORY);
  if (rhythm->last_ns > pace->alarm_ns && runs <= 2 * rhythm->last_runs + SPARE_RUNS &&
      stands_out(&pace->rule, rhythm->steps, count, step)) {
    *slow = (SlowStep){id, step, median_step(rhythm->steps, count)};
    pace->alarm_ns = time_ns;
  }
  if (earlier >= 0) rhythm->steps[earlier % HISTORY] = (float)step;
  rhythm->unanswered--;
  rhythm->last_ns = time_ns;
  rhythm->last_completion = pace->completions;
  rhythm->last_runs = runs;
}

Status *pace_follow(Pace *pace, const BatchRecord *batch, SlowStep *slow) {
  if (pace->rule.slow_factor == 0) return NULL;
  const EntryRecord *entry = batch_first_entry(batch);
  for (uint32_t i = 0; i < batch->count; i++, entry = entry_record_next(entry)) {
    if (entry->runs) TRY(start_run(pace, entry));
    if (batch->type == RECORD_RESPONSES) end_run(pace, entry->id, batch->time_ns, slow);
  }
  return NULL;
}
