// When each buffer holds something, and which buffers can therefore be one.
//
// Lowering copies generously: into and around loops, before an update, into results. Here the two
// sides of a copy share memory whenever they are never both in use, and the copy goes. That one
// rule gives in-place updates, loops without copies, donation, and results computed where they
// belong.
#include "base/arithmetic.h"
#include "simulator/kernels/planned.h"
#include "simulator/plan/planner.h"

static bool is_needed(const Step *step) {
  if (step->kind != STEP_KERNEL || step->kernel->traits & KERNEL_HAS_EFFECTS) return true;
  for (int i = 0; i < step->result_count; i++) {
    if (step->results[i].buffer->needed) return true;
  }
  return false;
}

// One backward pass is enough, since a loop's last step needs all that the loop carries.
static Steps drop_dead_steps(Planner *planner, const Block *block) {
  Steps steps = {0};
  for (Step *step = block->first; step; step = step->next) {
    ARENA_APPEND(planner->arena, steps.at, steps.count, step);
  }
  int first = steps.count;
  for (int i = steps.count - 1; i >= 0; i--) {
    Step *step = steps.at[i];
    if (step->group) fuse_finish(planner, step);
    if (!is_needed(step)) continue;
    for (int j = 0; j < step->operand_count; j++) {
      step->operands[j].buffer->needed = true;
    }
    steps.at[--first] = step;
  }
  steps = (Steps){steps.at + first, steps.count - first};
  for (int i = 0; i < steps.count; i++) {
    steps.at[i]->position = i;
  }
  return steps;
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
static bool is_read_before_writes(const Step *step, const View *operand) {
  return step->kind == STEP_KERNEL && step->kernel->traits & KERNEL_IN_PLACE &&
         step->op->region_count < 2 && view_is_whole(operand);
}

static void note_step(Timeline *timeline, const Step *step) {
  int late = 2 * step->position + 1;
  for (int i = 0; i < step->operand_count; i++) {
    const View *operand = &step->operands[i];
    note_read(timeline, operand->buffer, late - is_read_before_writes(step, operand));
  }
  bool updates = step->kind == STEP_KERNEL && step->kernel->traits & KERNEL_UPDATES;
  for (int i = 0; !updates && i < step->result_count; i++) {
    begin_interval(timeline, step->results[i].buffer, late);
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

static bool intervals_overlap(const Interval *a, const Interval *b) {
  while (a && b) {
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

// Returns whether the copy's two sides now share memory.
static bool try_to_share(const Step *copy) {
  if (!view_is_whole(&copy->operands[0])) return false;
  Buffer *kept = buffer_owner(copy->operands[0].buffer);
  Buffer *other = buffer_owner(copy->results[0].buffer);
  if (kept == other) return true;
  if (kept->home == HOME_ARGUMENT || kept->home == HOME_CONSTANT) return false;
  if (other->home == HOME_RESULT) {
    Buffer *result = other;
    other = kept;
    kept = result;
  }
  if (other->home == HOME_RESULT || intervals_overlap(kept->intervals, other->intervals)) {
    return false;
  }
  kept->intervals = intervals_merge(kept->intervals, other->intervals);
  other->shares = kept;
  return true;
}

Steps lifetime_analyse(Planner *planner, const Block *block) {
  Steps steps = drop_dead_steps(planner, block);
  Timeline timeline = {.arena = planner->arena};
  for (int i = 0; i < steps.count; i++) {
    note_step(&timeline, steps.at[i]);
  }
  int kept = 0;
  for (int i = 0; i < steps.count; i++) {
    Step *step = steps.at[i];
    if (step->kernel != &copy_kernel || !try_to_share(step)) steps.at[kept++] = step;
  }
  return (Steps){steps.at, kept};
}
