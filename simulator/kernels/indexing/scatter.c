// The scatter kernel. As in XLA, a window that is partly out of bounds is left out whole.
#include <string.h>

#include "base/arithmetic.h"
#include "simulator/kernels/indexing/runs.h"
#include "simulator/kernels/indexing/updater.h"

typedef struct Scatter {
  Combiner combiner;
  Runs runs;
  int64_t group_size;  // In runs.
  Split split;         // Of the groups.
} Scatter;

static Status *prepare_scatter(KernelSetup *setup) {
  Scatter *scatter = ARENA_NEW(setup->arena, Scatter);
  setup->state = scatter;
  Combiner *combiner = &scatter->combiner;
  TRY(combiner_prepare(setup->arena, setup->op->regions[0], combiner));
  Runs *runs = &scatter->runs;
  const Tensor *indices = &setup->operands[combiner->count];
  int64_t shortest = combiner->assigns || combiner->loops ? 1 : UPDATER_LONG_RUN;
  runs_plan(setup, setup->results, indices, indices + 1, shortest, runs);
  if (runs->count == 0) return NULL;
  scatter->group_size = runs->count / runs->group_count;
  Scratch scratch = {0};
  updater_take(combiner, runs->length, runs->count, &scratch);
  double cost = (double)scatter->group_size * (3 + (double)runs->length / 2);
  scatter->split = split_plan(setup, runs->group_count, cost, scratch.used);
  return NULL;
}

// Lists those of `count` runs that are in bounds. Returns how many they are.
static int64_t list_runs(const Runs *runs, const void *indices, int64_t first, int64_t count,
                         int64_t *targets, int64_t *sources) {
  bool outside[OFFSET_BATCH];
  runs_locate(runs, indices, first, count, targets, outside);
  walk_list(&runs->in_slices, first, count, sources);
  if (!memchr(outside, true, count)) return count;
  int64_t kept = 0;
  for (int64_t i = 0; i < count; i++) {
    targets[kept] = targets[i];
    sources[kept] = sources[i];
    kept += !outside[i];
  }
  return kept;
}

static void scatter_groups(const KernelCall *call, int64_t begin, int64_t end, void *scratch) {
  const Scatter *scatter = call->state;
  const Runs *runs = &scatter->runs;
  const Tensor *indices = &call->operands[scatter->combiner.count];
  Updater updater =
      updater_take(&scatter->combiner, runs->length, runs->count, &(Scratch){scratch});
  end *= scatter->group_size;
  for (int64_t first = begin * scatter->group_size; first < end; first += OFFSET_BATCH) {
    int64_t targets[OFFSET_BATCH];
    int64_t sources[OFFSET_BATCH];
    int64_t count =
        list_runs(runs, indices->data, first, min_i64(OFFSET_BATCH, end - first), targets, sources);
    updater_apply(&updater, count, call->results, targets, indices + 1, sources);
  }
}

static Status *run_scatter(const KernelCall *call) {
  const Scatter *scatter = call->state;
  return split_run(call, &scatter->split, scatter_groups);
}

const Kernel scatter_kernel = {
    .traits = KERNEL_UPDATES,
    .prepare = prepare_scatter,
    .run = run_scatter,
};
