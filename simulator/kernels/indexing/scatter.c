// The scatter kernel. As in XLA, a window that is partly out of bounds is left out whole.
#include <string.h>

#include "base/arithmetic.h"
#include "simulator/kernels/indexing/runs.h"
#include "simulator/kernels/indexing/updater.h"
#include "simulator/kernels/split.h"

typedef struct Scatter {
  Combiner combiner;
  Runs runs;
  bool by_picks;
  int64_t group_size;  // In runs.
  // Where groups are few, each is taken once for each zone of the operand, by the runs that lie
  // there.
  int64_t zone_count;
  int64_t zone_size;
  Split split;  // Of the zones of the groups.
} Scatter;

// Each zone locates all the runs again, which only long ones repay.
static int64_t count_zones(const Runs *runs, ElementType type) {
  enum { MOST_ZONES = 8, LEAST_ZONE_BYTES = 128 << 10 };
  int64_t bytes = runs->length * (int64_t)type_bytes(type);
  int64_t zones = 1;
  while (!runs->overlap && 2 * zones * runs->group_count <= MOST_ZONES &&
         zones * zones * LONG_RUN_BYTES <= bytes &&
         2 * zones * LEAST_ZONE_BYTES <= runs->count * bytes) {
    zones *= 2;
  }
  return zones;
}

static Status *prepare_scatter(KernelSetup *setup) {
  Scatter *scatter = ARENA_NEW(setup->arena, Scatter);
  setup->state = scatter;
  Combiner *combiner = &scatter->combiner;
  TRY(combiner_prepare(setup->arena, setup->op->regions[0], combiner));
  Runs *runs = &scatter->runs;
  const Tensor *indices = &setup->operands[combiner->count];
  bool is_simple = combiner->assigns || combiner->loops;
  runs_plan(setup, setup->results, indices, indices + 1, is_simple ? 1 : UPDATER_LONG_RUN, runs);
  if (runs->count == 0) return NULL;
  scatter->by_picks = is_simple && runs->suits_picks;
  scatter->group_size = runs->count / runs->group_count;
  scatter->zone_count = count_zones(runs, combiner->types[0]);
  scatter->zone_size = divide_up(shape_elements(setup->results->shape), scatter->zone_count);
  Scratch scratch = {0};
  updater_take(combiner, runs->length, runs->count, &scratch);
  double cost = (double)scatter->group_size * (1 + (double)runs->length / 2);
  scatter->split = split_plan(setup, runs->group_count * scatter->zone_count,
                              cost / (double)scatter->zone_count, scratch.used);
  return NULL;
}

// Lists those of `count` runs that are in bounds, and start at most `span` elements after `low`.
// Returns how many they are.
static int64_t list_runs(const Runs *runs, const void *indices, int64_t first, int64_t count,
                         int64_t low, uint64_t span, int64_t *targets, int64_t *sources) {
  bool outside[OFFSET_BATCH];
  runs_locate(runs, indices, first, count, targets, outside);
  walk_list(&runs->in_slices, first, count, sources);
  if (span == UINT64_MAX && !memchr(outside, true, count)) return count;
  int64_t kept = 0;
  for (int64_t i = 0; i < count; i++) {
    int64_t target = targets[kept] = targets[i];
    sources[kept] = sources[i];
    kept += !outside[i] & ((uint64_t)(target - low) <= span);
  }
  return kept;
}

// Applies those of the runs from `first` up to `end` that list_runs() keeps.
static void apply_runs(const KernelCall *call, const Updater *updater, int64_t first, int64_t end,
                       int64_t low, uint64_t span) {
  const Scatter *scatter = call->state;
  const Tensor *indices = &call->operands[scatter->combiner.count];
  for (; first < end; first += OFFSET_BATCH) {
    int64_t targets[OFFSET_BATCH];
    int64_t sources[OFFSET_BATCH];
    int64_t count = list_runs(&scatter->runs, indices->data, first,
                              min_i64(OFFSET_BATCH, end - first), low, span, targets, sources);
    updater_apply(updater, count, call->results, targets, indices + 1, sources);
  }
}

static void scatter_lists(const KernelCall *call, int64_t begin, int64_t end, void *scratch) {
  const Scatter *scatter = call->state;
  const Runs *runs = &scatter->runs;
  Updater updater =
      updater_take(&scatter->combiner, runs->length, runs->count, &(Scratch){scratch});
  int64_t size = scatter->group_size;
  if (scatter->zone_count == 1) {
    apply_runs(call, &updater, begin * size, end * size, 0, UINT64_MAX);
    return;
  }
  for (int64_t item = begin; item < end; item++) {
    int64_t group = item / scatter->zone_count;
    apply_runs(call, &updater, group * size, (group + 1) * size,
               item % scatter->zone_count * scatter->zone_size, scatter->zone_size - 1);
  }
}

// Runs that suit picks are short, so they have one zone.
static void scatter_picks(const KernelCall *call, int64_t begin, int64_t end,
                          UNUSED void *scratch) {
  const Scatter *scatter = call->state;
  const Combiner *combiner = &scatter->combiner;
  const Tensor *indices = &call->operands[combiner->count];
  end *= scatter->group_size;
  for (int64_t first = begin * scatter->group_size; first < end;) {
    Picks picks = runs_pick(&scatter->runs, indices->data, first, end - first);
    for (int i = 0; i < combiner->count; i++) {
      if (combiner->assigns) {
        indexing_loops()->assign(type_bytes(combiner->types[i]), &picks, call->results[i].data,
                                 indices[1 + i].data);
      } else {
        combiner->loops->scatter(&picks, call->results[i].data, indices[1 + i].data);
      }
    }
    first += picks.count;
  }
}

static Status *run_scatter(const KernelCall *call) {
  const Scatter *scatter = call->state;
  return split_run(call, &scatter->split, scatter->by_picks ? scatter_picks : scatter_lists);
}

const Kernel scatter_kernel = {
    .traits = KERNEL_UPDATES,
    .prepare = prepare_scatter,
    .run = run_scatter,
};
