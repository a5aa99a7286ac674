// The gather kernel.
#include <string.h>

#include "base/arithmetic.h"
#include "simulator/kernels/indexing/loops.h"
#include "simulator/kernels/split.h"

typedef struct Gather {
  Runs runs;
  Split split;
} Gather;

static Status *prepare_gather(KernelSetup *setup) {
  Gather *gather = ARENA_NEW(setup->arena, Gather);
  Runs *runs = &gather->runs;
  runs_plan(setup, &setup->operands[0], &setup->operands[1], setup->results, 1, runs);
  double bytes = (double)runs->length * (double)type_bytes(setup->results->shape.type);
  gather->split = split_plan(setup, runs->count, 1 + bytes / 16, 0);
  setup->state = gather;
  return NULL;
}

static void gather_runs(const KernelCall *call, int64_t begin, int64_t end, UNUSED void *scratch) {
  const Runs *runs = &((const Gather *)call->state)->runs;
  ElementType type = call->results->shape.type;
  for (int64_t first = begin; first < end; first += OFFSET_BATCH) {
    int64_t count = min_i64(OFFSET_BATCH, end - first);
    int64_t offsets[OFFSET_BATCH];
    bool clamped[OFFSET_BATCH];
    runs_locate(runs, call->operands[1].data, first, count, offsets, clamped);
    copy_runs(type_bytes(type), runs->length, count,
              element_at(type, call->results->data, first * runs->length), NULL,
              call->operands[0].data, offsets);
  }
}

static void gather_picks(const KernelCall *call, int64_t begin, int64_t end, UNUSED void *scratch) {
  const Runs *runs = &((const Gather *)call->state)->runs;
  const IndexingLoops *loops = indexing_loops();
  while (begin < end) {
    Picks picks = runs_pick(runs, call->operands[1].data, begin, end - begin);
    loops->gather(type_bytes(call->results->shape.type), &picks, call->results->data,
                  call->operands[0].data);
    begin += picks.count;
  }
}

static Status *run_gather(const KernelCall *call) {
  const Gather *gather = call->state;
  // An operand that is empty along a collapsed dimension has nothing to give.
  if (gather->runs.count == 0) memset(call->results->data, 0, shape_bytes(call->results->shape));
  return split_run(call, &gather->split, gather->runs.suits_picks ? gather_picks : gather_runs);
}

const Kernel gather_kernel = {
    .traits = KERNEL_STRIDED,
    .prepare = prepare_gather,
    .run = run_gather,
};
