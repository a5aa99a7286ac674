// When each buffer holds something, and which buffers can therefore be one.
//
// Lowering copies generously: into and around loops, before an update, into results. Here the two
// sides of a copy share memory whenever they are never both in use, and the copy goes. That one
// rule gives in-place updates, loops without copies, donation, and results computed where they
// belong.
#include <limits.h>

#include "base/arithmetic.h"
#include "simulator/kernels/planned.h"
#include "simulator/plan/planner.h"

static bool is_needed(const Step *step) {
  if (step->kind != STEP_KERNEL || step->kernel->traits & KERNEL_HAS_EFFECTS) return true;
  for (int i = 0; i < step->result_count; i++) {
    if (step->results[i].buffer->read_count > 0) return true;
  }
  return false;
}

// One backward pass is enough, since a loop's last step needs all that the loop carries.
Steps lifetime_drop_dead(Planner *planner, const Block *block) {
  Steps steps = {0};
  for (Step *step = block->first; step; step = step->next) {
    ARENA_APPEND(planner->arena, steps.at, steps.count, step);
  }
  int first = steps.count;
  for (int i = steps.count - 1; i >= 0; i--) {
    Step *step = steps.at[i];
    if (step->group) outline_group(planner, step);
    if (!is_needed(step)) continue;
    for (int j = 0; j < step->operand_count; j++) {
      step->operands[j].buffer->read_count++;
    }
    steps.at[--first] = step;
  }
  return (Steps){steps.at + first, steps.count - first};
}

typedef struct Timeline {
  Arena *arena;
  const Step *loops[REGION_MAX_DEPTH + 1];  // The heads of those around the step, outermost first.
  int depth;
} Timeline;

static void begin_interval(Timeline *timeline, Buffer *buffer, int moment) {
  Interval *interval = ARENA_NEW(timeline->arena, Interval);
  *interval = (Interval){moment, moment, buffer->intervals};
  buffer->intervals = interval;
}

static void note_read(Timeline *timeline, Buffer *buffer, int moment) {
  if (!buffer->intervals) begin_interval(timeline, buffer, 0);
  // What was written before a loop is read again in its next turn.
  for (int i = 0; i < timeline->depth; i++) {
    const Step *head = timeline->loops[i];
    if (head->position <= buffer->written_at) continue;
    moment = 2 * head->targets[0]->position + 1;
    break;
  }
  buffer->intervals->last = (int)max_i64(buffer->intervals->last, moment);
}

// Whether a result of the step could take the operand's memory.
static bool is_read_before_writes(const Step *step, int operand) {
  // An initial value may be read last of all.
  if (operand >= step->operand_count - step_reduced_count(step)) return false;
  bool in_place = step->kind == STEP_KERNEL && step->kernel->traits & KERNEL_IN_PLACE;
  return (in_place || operand < step->early_count) && view_is_whole(&step->operands[operand]);
}

static void note_step(Timeline *timeline, const Step *step) {
  int late = 2 * step->position + 1;
  for (int i = 0; i < step->operand_count; i++) {
    note_read(timeline, step->operands[i].buffer, late - is_read_before_writes(step, i));
  }
  bool updates = step->kind == STEP_KERNEL && step->kernel->traits & KERNEL_UPDATES;
  for (int i = 0; !updates && i < step->result_count; i++) {
    // A total is stored while other elements have yet to be read.
    begin_interval(timeline, step->results[i].buffer, late - (i < step_reduced_count(step)));
    step->results[i].buffer->written_at = step->position;
  }
  if (step->kind == STEP_LABEL && step->target_count > 0) {
    // What the loop carries is written anew for each turn.
    const Step *last = step->targets[0];
    for (int i = 0; i < last->operand_count; i++) {
      last->operands[i].buffer->written_at = step->position;
    }
    timeline->loops[timeline->depth++] = step;
  } else if (timeline->depth > 0 && timeline->loops[timeline->depth - 1]->targets[0] == step) {
    timeline->depth--;
  }
}

Buffer *buffer_owner(Buffer *buffer) {
  while (buffer->shares) {
    if (buffer->shares->shares) buffer->shares = buffer->shares->shares;
    buffer = buffer->shares;
  }
  return buffer;
}

// Errs towards yes rather than look at more than `patience` intervals.
static bool intervals_overlap(const Interval *a, const Interval *b, int patience) {
  while (a && b) {
    if (patience-- == 0) return true;
    if (a->first > b->last) {
      a = a->earlier;
    } else if (b->first > a->last) {
      b = b->earlier;
    } else {
      return true;
    }
  }
  return false;
}

static Interval *intervals_merge(Interval *a, Interval *b) {
  Interval *merged = NULL;
  Interval **tail = &merged;
  while (a && b) {
    Interval **later = a->first > b->first ? &a : &b;
    *tail = *later;
    tail = &(*later)->earlier;
    *later = *tail;
  }
  *tail = a ? a : b;
  return merged;
}

// Returns whether the two now share memory.
static bool try_to_share(Buffer *read, Buffer *written, int patience) {
  Buffer *kept = buffer_owner(read);
  Buffer *other = buffer_owner(written);
  if (kept == other) return true;
  if (kept->home == HOME_ARGUMENT || kept->home == HOME_CONSTANT) return false;
  if (other->home == HOME_RESULT) {
    Buffer *result = other;
    other = kept;
    kept = result;
  }
  if (other->home == HOME_RESULT ||
      intervals_overlap(kept->intervals, other->intervals, patience)) {
    return false;
  }
  kept->intervals = intervals_merge(kept->intervals, other->intervals);
  other->shares = kept;
  return true;
}

static bool is_needless_copy(const Step *step) {
  return step->kernel == &copy_kernel && view_is_whole(step->operands) &&
         try_to_share(step->operands->buffer, step->results->buffer, INT_MAX);
}

// Memory that has just been read is in the cache, so it is the best place for a result.
static void overwrite_operands(const Step *step) {
  enum { RESULTS_TRIED = 8, PATIENCE = 32 };
  for (int i = 0; i < step->operand_count; i++) {
    Buffer *operand = step->operands[i].buffer;
    if (!is_read_before_writes(step, i)) continue;
    for (int j = 0; j < min_i64(step->result_count, RESULTS_TRIED); j++) {
      Buffer *result = step->results[j].buffer;
      if (result->bytes == operand->bytes && try_to_share(operand, result, PATIENCE)) break;
    }
  }
}

Steps lifetime_share(Planner *planner, Steps steps) {
  for (int i = 0; i < steps.count; i++) {
    steps.at[i]->position = i;
  }
  Timeline timeline = {.arena = planner->arena};
  for (int i = 0; i < steps.count; i++) {
    note_step(&timeline, steps.at[i]);
  }
  int kept = 0;
  for (int i = 0; i < steps.count; i++) {
    if (!is_needless_copy(steps.at[i])) steps.at[kept++] = steps.at[i];
  }
  for (int i = 0; i < kept; i++) {
    overwrite_operands(steps.at[i]);
  }
  return (Steps){steps.at, kept};
}
