// Takes chunks of rows through all the members of a band, and shares the chunks between threads.
#include "simulator/kernels/elementwise/band.h"

#include "base/arithmetic.h"
#include "simulator/kernels/elementwise/reduction.h"
#include "simulator/kernels/elementwise/sweep.h"
#include "simulator/kernels/scratch.h"
#include "simulator/program/op_name.h"

enum {
  CHUNK_BYTES = 128 << 10,       // Fits in the second-level cache.
  FEWEST_CHUNK_ELEMENTS = 4096,  // Of the largest member: enough to repay starting it.
  MOST_PARTS = 64,
};

typedef struct Member {
  const Reduction *reduction;  // If there is a reducer.
  const Sweep *sweep;          // Otherwise.
  int64_t row_elements;
  size_t scratch;  // Offset in the call's.
} Member;

typedef struct BandState {
  const Band *band;
  Member *members;
  int64_t chunk_rows;
  int64_t chunk_count;
  int64_t part_count;
  // Offsets in a part's scratch, which begins with that of the member at work.
  size_t tensors, *locals, part_bytes;
  size_t total_tensors;  // The same in the call's.
} BandState;

static void choose_chunks(BandState *state) {
  const Band *band = state->band;
  int64_t widest = 1;
  for (int i = 0; i < band->member_count; i++) {
    state->members[i].row_elements = shape_elements(band->members[i].tensors->shape) / band->rows;
    widest = max_i64(widest, state->members[i].row_elements);
  }
  int64_t rows = max_i64(CHUNK_BYTES / band->row_bytes, divide_up(FEWEST_CHUNK_ELEMENTS, widest));
  if (rows > LOOP_BLOCK) rows -= rows % LOOP_BLOCK;
  state->chunk_rows = min_i64(rows, band->rows);
  state->chunk_count = divide_up(band->rows, state->chunk_rows);
  state->part_count = min_i64(state->chunk_count, MOST_PARTS);
}

// Raises `*part_bytes` to what the member needs.
static Status *prepare_member(KernelSetup *setup, const BandState *state, int index,
                              size_t *part_bytes) {
  const BandMember *described = &state->band->members[index];
  Member *member = &state->members[index];
  KernelSetup own = *setup;
  own.op = described->op;
  own.operands = described->tensors;
  own.results = described->tensors + own.op->operand_count;
  if (own.op->region_count < 2) {
    TRY(sweep_prepare(&own, (SweepOptions){.in_band = true}, &member->sweep));
    *part_bytes = max_i64(*part_bytes, sweep_scratch_bytes(member->sweep));
    return NULL;
  }
  TRY(reduction_prepare(&own, state->part_count, &member->reduction));
  member->scratch = scratch_reserve(&setup->scratch_bytes, own.scratch_bytes);
  *part_bytes = max_i64(*part_bytes, reduction_part_bytes(member->reduction));
  return NULL;
}

static Status *prepare(KernelSetup *setup) {
  const Band *band = setup->state;
  BandState *state = ARENA_NEW(setup->arena, BandState);
  *state = (BandState){
      .band = band,
      .members = ARENA_ARRAY(setup->arena, Member, band->member_count),
      .locals = ARENA_ARRAY(setup->arena, size_t, band->local_count),
  };
  setup->state = state;
  choose_chunks(state);
  int64_t most_tensors = 0;
  for (int i = 0; i < band->member_count; i++) {
    const BandMember *member = &band->members[i];
    TRY(op_blame(member->source, prepare_member(setup, state, i, &state->part_bytes)));
    most_tensors = max_i64(most_tensors, member->op->operand_count + member->op->result_count);
  }
  state->total_tensors = scratch_reserve(&setup->scratch_bytes, most_tensors * sizeof(Tensor));
  state->tensors = scratch_reserve(&state->part_bytes, most_tensors * sizeof(Tensor));
  for (int i = 0; i < band->local_count; i++) {
    state->locals[i] =
        scratch_reserve(&state->part_bytes, state->chunk_rows * band->local_row_bytes[i]);
  }
  return NULL;
}

// The call of one member for the chunk that begins at `row`. It borrows `tensors`. Without a part's
// `scratch`, local tensors have no data.
static KernelCall member_call(const KernelCall *call, int index, Tensor *tensors, char *scratch,
                              int64_t row) {
  const BandState *state = call->state;
  const BandMember *member = &state->band->members[index];
  for (int i = 0; i < member->op->operand_count + member->op->result_count; i++) {
    BandPlace place = member->places[i];
    tensors[i] = member->tensors[i];
    if (place.kind != BAND_LOCAL) {
      const Tensor *whole = place.kind == BAND_OPERAND ? call->operands : call->results;
      tensors[i].data = (char *)whole[place.index].data + place.offset;
    } else if (scratch) {
      // Row 0 would lie before the scratch, but only the chunk's rows are ever reached.
      int64_t skipped = row * state->band->local_row_bytes[place.index];
      tensors[i].data = scratch + state->locals[place.index] + (place.offset - skipped);
    }
  }
  return (KernelCall){
      .op = member->op,
      .operands = tensors,
      .results = tensors + member->op->operand_count,
      .scratch = (char *)call->scratch + state->members[index].scratch,
      .runtime = call->runtime,
  };
}

static Status *run_part(void *context, int64_t part, void *scratch) {
  const KernelCall *call = context;
  const BandState *state = call->state;
  Tensor *tensors = (Tensor *)((char *)scratch + state->tensors);
  int64_t first = state->chunk_count * part / state->part_count;
  for (int64_t chunk = first; chunk < state->chunk_count * (part + 1) / state->part_count;
       chunk++) {
    if (runtime_is_cancelled(call->runtime)) break;
    int64_t row = chunk * state->chunk_rows;
    int64_t end_row = min_i64(row + state->chunk_rows, state->band->rows);
    for (int i = 0; i < state->band->member_count; i++) {
      const Member *member = &state->members[i];
      KernelCall own = member_call(call, i, tensors, scratch, row);
      ReductionSpan span = {row * member->row_elements, end_row * member->row_elements, part,
                            .opens_part = chunk == first};
      if (member->reduction) {
        reduction_run_span(member->reduction, &own, scratch, span);
      } else {
        sweep_range(member->sweep, &own, scratch, span.start, span.end);
      }
    }
  }
  return NULL;
}

static void visit_reductions(const KernelCall *call,
                             void (*visit)(const Reduction *, const KernelCall *)) {
  const BandState *state = call->state;
  Tensor *tensors = (Tensor *)((char *)call->scratch + state->total_tensors);
  for (int i = 0; i < state->band->member_count; i++) {
    if (!state->members[i].reduction) continue;
    KernelCall own = member_call(call, i, tensors, NULL, 0);
    visit(state->members[i].reduction, &own);
  }
}

static Status *run(const KernelCall *call) {
  const BandState *state = call->state;
  visit_reductions(call, reduction_begin);
  TRY(pool_for(call->runtime->pool, state->part_count, state->part_bytes, run_part, (void *)call));
  visit_reductions(call, reduction_end);
  return NULL;
}

const Kernel band_kernel = {.traits = KERNEL_STRIDED, .prepare = prepare, .run = run};
