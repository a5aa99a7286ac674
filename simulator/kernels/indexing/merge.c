// Merges many pairs of runs in step, so that each call of the comparator advances all of them.
#include "simulator/kernels/indexing/merge.h"

#include <string.h>

#include "base/arithmetic.h"
#include "simulator/kernels/indexing/offsets.h"

enum { LANES = 256 };

// Two neighbouring runs that are being merged, as ranges of the list.
typedef struct Merge {
  int64_t left;
  int64_t middle;
  int64_t right;
  int64_t end;
} Merge;

// One round, which merges runs of a list of offsets into runs of twice the length.
typedef struct Round {
  const Merger *merger;
  void *const *operands;
  const int64_t *source;
  int64_t *target;
  int count;
  Merge merges[LANES];
} Round;

Merger merger_take(const Formula *comparator, const ElementType *types, int count,
                   Scratch *scratch) {
  Merger merger = {.comparator = comparator, .types = types, .count = count};
  merger.formula_scratch = scratch_take_formula(scratch, comparator, LANES);
  merger.inputs = scratch_take(scratch, 2 * count, sizeof *merger.inputs);
  for (int i = 0; i < 2 * count; i++) {
    void *input = scratch_take(scratch, LANES, type_bytes(types[i / 2]));
    if (merger.inputs) merger.inputs[i] = input;
  }
  return merger;
}

static int64_t next_place(Merge merge) {
  return merge.left + merge.right - merge.middle;
}

// Keeps `merge` for the next step if both runs have elements, and else copies what is left.
static void continue_merge(Round *round, Merge merge) {
  if (merge.left < merge.middle && merge.right < merge.end) {
    round->merges[round->count++] = merge;
    return;
  }
  int64_t place = next_place(merge);
  int64_t rest = merge.left < merge.middle ? merge.left : merge.right;
  memcpy(round->target + place, round->source + rest, (merge.end - place) * sizeof(int64_t));
}

// Moves one element in each merge. The right one goes only if it is strictly less.
static void step(Round *round) {
  const Merger *merger = round->merger;
  int count = round->count;
  int64_t heads[2][LANES];
  for (int i = 0; i < count; i++) {
    heads[0][i] = round->source[round->merges[i].right];
    heads[1][i] = round->source[round->merges[i].left];
  }
  for (int i = 0; i < 2 * merger->count; i++) {
    copy_runs(type_bytes(merger->types[i / 2]), 1, count, merger->inputs[i], NULL,
              round->operands[i / 2], heads[i % 2]);
  }
  uint8_t right_is_less[LANES];
  formula_run(merger->comparator, merger->formula_scratch, count,
              (const void *const *)merger->inputs, (void *[]){right_is_less});
  round->count = 0;
  for (int i = 0; i < count; i++) {
    Merge merge = round->merges[i];
    bool right = right_is_less[i];
    round->target[next_place(merge)] = heads[!right][i];
    merge.right += right;
    merge.left += !right;
    continue_merge(round, merge);
  }
}

static void merge_runs(Round *round, int64_t line_count, int64_t length, int64_t run) {
  for (int64_t line_end = length; line_end <= line_count * length; line_end += length) {
    for (int64_t left = line_end - length; left < line_end; left += 2 * run) {
      int64_t middle = min_i64(left + run, line_end);
      continue_merge(round, (Merge){left, middle, middle, min_i64(middle + run, line_end)});
      while (round->count == LANES) {
        step(round);
      }
    }
  }
  while (round->count > 0) {
    step(round);
  }
}

void merger_order(const Merger *merger, void *const *operands, int64_t line_count, int64_t length,
                  int64_t *order, int64_t *spare) {
  for (int64_t i = 0; i < line_count * length; i++) {
    order[i] = i;
  }
  Round round = {.merger = merger, .operands = operands, .source = order};
  for (int64_t run = 1; run < length; run *= 2) {
    round.target = round.source == order ? spare : order;
    merge_runs(&round, line_count, length, run);
    round.source = round.target;
  }
  for (int64_t start = 0; start < line_count * length; start += length) {
    for (int64_t i = start; i < start + length; i++) {
      order[i] = round.source[i] - start;
    }
  }
}
