// Walks the tiles of a reducing fusion, and shares them between threads.
//
// The dimensions are ordered into three groups, [outer, length, width]: those that are kept, those
// that are reduced, and those that are kept and follow every reduced one. A part takes a range of
// the outer * width totals. If there are too few of those, the length is cut into segments too.
#include "simulator/kernels/elementwise/reduction.h"

#include <string.h>

#include "base/arithmetic.h"
#include "simulator/kernels/elementwise/convert.h"
#include "simulator/kernels/elementwise/reducer.h"
#include "simulator/kernels/elementwise/sweep.h"
#include "simulator/kernels/scratch.h"

enum { ENOUGH_PARTS = 32, MIN_SEGMENT = 64, MOST_TOTALS_ACROSS_ROWS = 8192 };

struct Reduction {
  const Sweep *sweep;  // NULL if there is nothing to reduce.
  Reducer reducer;
  int64_t length;
  int64_t width;
  int64_t totals;
  int64_t range_size;  // In totals.
  int64_t range_count;
  int64_t segment_length;
  int64_t segment_count;
  bool across_band;  // Each part of a band is a segment.
  // A part's scratch begins with the reducer's, and ends with a bundle of a segment's totals.
  size_t sweep_scratch, segment, part_bytes;
  // The call's scratch begins with a part's. It goes on with a bundle of the initial values, and
  // with each value's array [segment_count, totals].
  size_t initial, initial_elements, *segment_totals;
};

// Fills in the `order` of the dimensions and the sizes of their groups.
static void group_dimensions(Reduction *reduction, Shape shape, Ints reduced, int *order) {
  int end = shape.rank;
  while (end > 0 && (!ints_contain(reduced, end - 1) || shape.dims[end - 1] == 1)) {
    end--;
  }
  int count = 0;
  reduction->length = reduction->width = reduction->totals = 1;
  for (int i = 0; i < end; i++) {
    if (ints_contain(reduced, i)) continue;
    order[count++] = i;
    reduction->totals *= shape.dims[i];
  }
  for (int i = 0; i < shape.rank; i++) {
    if (i < end && !ints_contain(reduced, i)) continue;
    order[count++] = i;
    *(i < end ? &reduction->length : &reduction->width) *= shape.dims[i];
  }
  reduction->totals *= reduction->width;
}

bool reduction_keeps_order(Shape shape, Ints reduced) {
  int order[SHAPE_MAX_RANK] = {0};
  group_dimensions(&(Reduction){0}, shape, reduced, order);
  int last = -1;
  for (int i = 0; i < shape.rank; i++) {
    if (shape.dims[order[i]] == 1) continue;
    if (order[i] < last) return false;
    last = order[i];
  }
  return true;
}

int64_t reduction_rows(Shape shape, Ints reduced, bool *across) {
  int64_t leading = 1;
  for (int i = 0; i < shape.rank && (shape.dims[i] == 1 || !ints_contain(reduced, i)); i++) {
    leading *= shape.dims[i];
  }
  Reduction sizes;
  group_dimensions(&sizes, shape, reduced, (int[SHAPE_MAX_RANK]){0});
  *across = sizes.totals == sizes.width && sizes.length > 1;
  return *across && sizes.totals <= MOST_TOTALS_ACROSS_ROWS ? sizes.length : leading;
}

static void split_into_parts(Reduction *reduction) {
  int64_t part = sweep_part_length(reduction->sweep, reduction->reducer.cost);
  int64_t strip = min_i64(reduction->width, SWEEP_TILE);
  reduction->range_size = strip * divide_up(part, strip * reduction->length);
  reduction->range_count = divide_up(reduction->totals, reduction->range_size);
  int64_t segments = min_i64(reduction->length * strip / part, reduction->length / MIN_SEGMENT);
  segments = clamp_i64(segments, 1, divide_up(ENOUGH_PARTS, reduction->range_count));
  reduction->segment_length = divide_up(reduction->length, segments);
  reduction->segment_count = divide_up(reduction->length, reduction->segment_length);
}

// Whether totals are finished only once all parts are done.
static bool has_segments(const Reduction *reduction) {
  return reduction->segment_count != 1 || reduction->across_band;
}

static void lay_out_scratch(Reduction *reduction, KernelSetup *setup) {
  const Reducer *reducer = &reduction->reducer;
  size_t size = reducer->scratch_bytes;
  if (reduction->sweep) {
    reduction->sweep_scratch = scratch_reserve(&size, sweep_scratch_bytes(reduction->sweep));
  }
  reduction->segment = scratch_reserve(&size, reducer->count * sizeof(void *));
  reduction->part_bytes = size;
  reduction->initial = scratch_reserve(&size, reducer->count * sizeof(void *));
  reduction->initial_elements = scratch_reserve(&size, reducer->count * (size_t)ELEMENT_MAX_BYTES);
  reduction->segment_totals = ARENA_ARRAY(setup->arena, size_t, reducer->count);
  for (int i = 0; has_segments(reduction) && i < reducer->count; i++) {
    size_t bytes = reduction->segment_count * reduction->totals * type_bytes(reducer->types[i]);
    reduction->segment_totals[i] = scratch_reserve(&size, bytes);
  }
  setup->scratch_bytes = size;
}

Status *reduction_prepare(KernelSetup *setup, int64_t band_parts, const Reduction **prepared) {
  Reduction *reduction = ARENA_NEW(setup->arena, Reduction);
  int order[SHAPE_MAX_RANK];
  Shape shape = setup->operands[0].shape;
  Ints reduced = setup->op->attributes.dimensions;
  group_dimensions(reduction, shape, reduced, order);
  ReducerLimits limits = {
      .capacity = min_i64(reduction->totals * max_i64(reduction->length, 1), SWEEP_TILE),
      .total_capacity = min_i64(reduction->width, SWEEP_TILE),
      .additions = reduction->length + 1,
  };
  TRY(reducer_prepare(setup->arena, setup->op->regions[1], limits, &reduction->reducer));
  if (reduction->totals > 0 && reduction->length > 0) {
    SweepOptions options = {
        .order = reduction_keeps_order(shape, reduced) ? NULL : order,
        .width = reduction->width,
        .handed_types = reduction->reducer.types,
        .handed_count = reduction->reducer.count,
        .in_sequence = !band_parts && reduction->width <= SWEEP_TILE,
        .in_band = band_parts > 0,
    };
    TRY(sweep_prepare(setup, options, &reduction->sweep));
    split_into_parts(reduction);
  }
  if (band_parts) {
    reduction_rows(shape, reduced, &reduction->across_band);
    reduction->segment_length = reduction->length;
    reduction->segment_count = reduction->across_band ? band_parts : 1;
  }
  lay_out_scratch(reduction, setup);
  *prepared = reduction;
  return NULL;
}

typedef struct Job {
  const Reduction *reduction;
  const KernelCall *call;
} Job;

static void *shared(const Job *job, size_t offset) {
  return (char *)job->call->scratch + offset;
}

// Where a segment keeps total `index` of one of the values.
static void *segment_total(const Job *job, int value, int64_t segment, int64_t index) {
  const Reduction *reduction = job->reduction;
  size_t bytes = type_bytes(reduction->reducer.types[value]);
  return shared(job,
                reduction->segment_totals[value] + (segment * reduction->totals + index) * bytes);
}

// Stores `count` results from `first` on. NULL `totals` stand for nothing but the initial values.
static void finish(const Job *job, void *scratch, Bundle totals, int64_t first, int64_t count) {
  const Reducer *reducer = &job->reduction->reducer;
  totals =
      reducer_start_from(reducer, scratch, shared(job, job->reduction->initial), totals, count);
  for (int i = 0; i < reducer->count; i++) {
    const Tensor *result = &job->call->results[i];
    convert_elements(result->shape.type,
                     (char *)result->data + first * type_bytes(result->shape.type),
                     reducer->types[i], totals[i], count);
  }
}

// The part of the length that is being reduced.
typedef struct Segment {
  int64_t index;
  int64_t start;
  int64_t end;
  bool resumed;  // What came before `start` is in the segment's totals.
} Segment;

static Bundle segment_totals(const Job *job, const void **values, int64_t segment, int64_t first) {
  for (int i = 0; i < job->reduction->reducer.count; i++) {
    values[i] = segment_total(job, i, segment, first);
  }
  return values;
}

// Reduces one segment of `width` neighbouring totals, whose elements begin at `start`.
static Bundle reduce_strip(const Job *job, void *scratch, Segment segment, int64_t start,
                           int64_t width) {
  const Reduction *reduction = job->reduction;
  const Reducer *reducer = &reduction->reducer;
  void *sweep_scratch = (char *)scratch + reduction->sweep_scratch;
  for (int64_t row = segment.start; row < segment.end;) {
    int64_t at = start + row * reduction->width;
    int64_t rows = width < reduction->width ? 1 : sweep_reach(reduction->sweep, at) / width;
    rows = min_i64(rows, segment.end - row);
    Bundle values = sweep_tile(reduction->sweep, job->call, sweep_scratch, at, rows * width);
    reducer_add(reducer, scratch, reducer_collapse(reducer, scratch, values, 1, rows, width),
                width);
    row += rows;
    if (runtime_is_cancelled(job->call->runtime)) break;
  }
  return reducer_total(reducer, scratch, width);
}

// Reduces as many totals from `first` on as go together, but at most `most`. Returns how many.
static int64_t reduce_some(const Job *job, void *scratch, Segment segment, int64_t first,
                           int64_t most) {
  const Reduction *reduction = job->reduction;
  const Reducer *reducer = &reduction->reducer;
  int64_t width = reduction->width;
  int64_t column = first % width;
  int64_t start = (first - column) * reduction->length + column;
  int64_t reach = sweep_reach(reduction->sweep, start);
  int64_t groups = min_i64(reach / reduction->length, most) / width;
  if (column == 0 && groups > 0 && !has_segments(reduction)) {
    Bundle values =
        sweep_tile(reduction->sweep, job->call, (char *)scratch + reduction->sweep_scratch, start,
                   groups * reduction->length * width);
    values = reducer_collapse(reducer, scratch, values, groups, reduction->length, width);
    finish(job, scratch, values, first, groups * width);
    return groups * width;
  }
  int64_t count = min_i64(min_i64(reach, most), width - column);
  if (segment.resumed) {
    const void **values = (const void **)((char *)scratch + reduction->segment);
    reducer_add(reducer, scratch, segment_totals(job, values, segment.index, first), count);
  }
  Bundle totals = reduce_strip(job, scratch, segment, start, count);
  if (!has_segments(reduction)) finish(job, scratch, totals, first, count);
  for (int i = 0; has_segments(reduction) && i < reducer->count; i++) {
    memcpy(segment_total(job, i, segment.index, first), totals[i],
           count * type_bytes(reducer->types[i]));
  }
  return count;
}

static void reduce_range(const Job *job, void *scratch, Segment segment, int64_t first,
                         int64_t end) {
  const Reduction *reduction = job->reduction;
  reducer_begin(&reduction->reducer, scratch);
  sweep_begin(reduction->sweep, (char *)scratch + reduction->sweep_scratch);
  while (first < end) {
    first += reduce_some(job, scratch, segment, first, end - first);
  }
}

static Status *reduce_part(void *context, int64_t index, void *scratch) {
  const Job *job = context;
  const Reduction *reduction = job->reduction;
  Segment segment = {.index = index % reduction->segment_count};
  segment.start = segment.index * reduction->segment_length;
  segment.end = min_i64(segment.start + reduction->segment_length, reduction->length);
  int64_t first = index / reduction->segment_count * reduction->range_size;
  reduce_range(job, scratch, segment, first,
               min_i64(first + reduction->range_size, reduction->totals));
  return NULL;
}

void reduction_run_span(const Reduction *reduction, const KernelCall *call, void *scratch,
                        ReductionSpan span) {
  Job job = {reduction, call};
  if (reduction->across_band) {
    Segment segment = {span.part, span.start / reduction->width, span.end / reduction->width,
                       .resumed = !span.opens_part};
    reduce_range(&job, scratch, segment, 0, reduction->totals);
  } else {
    reduce_range(&job, scratch, (Segment){.end = reduction->length}, span.start / reduction->length,
                 span.end / reduction->length);
  }
}

size_t reduction_part_bytes(const Reduction *reduction) {
  return reduction->part_bytes;
}

void reduction_begin(const Reduction *reduction, const KernelCall *call) {
  const Reducer *reducer = &reduction->reducer;
  Job job = {reduction, call};
  void **initial = shared(&job, reduction->initial);
  for (int i = 0; i < reducer->count; i++) {
    const Tensor *given = &call->operands[call->op->regions[0]->parameter_count + i];
    initial[i] = shared(&job, reduction->initial_elements + i * (size_t)ELEMENT_MAX_BYTES);
    convert_elements(reducer->types[i], initial[i], given->shape.type, given->data, 1);
  }
}

// Finishes every total from its segments, of which there may be none.
void reduction_end(const Reduction *reduction, const KernelCall *call) {
  if (!has_segments(reduction)) return;
  const Reducer *reducer = &reduction->reducer;
  Job job = {reduction, call};
  const void **values = shared(&job, reduction->segment);
  int64_t strip = min_i64(reduction->sweep ? reduction->width : reduction->totals, SWEEP_TILE);
  reducer_begin(reducer, call->scratch);
  for (int64_t first = 0; first < reduction->totals; first += strip) {
    int64_t count = min_i64(strip, reduction->totals - first);
    for (int64_t segment = 0; segment < reduction->segment_count; segment++) {
      reducer_add(reducer, call->scratch, segment_totals(&job, values, segment, first), count);
    }
    finish(&job, call->scratch, reducer_total(reducer, call->scratch, count), first, count);
  }
}

Status *reduction_run(const Reduction *reduction, const KernelCall *call) {
  Job job = {reduction, call};
  reduction_begin(reduction, call);
  int64_t parts = reduction->range_count * reduction->segment_count;
  if (parts == 1) return reduce_part(&job, 0, call->scratch);
  TRY(pool_for(call->runtime->pool, parts, reduction->part_bytes, reduce_part, &job));
  reduction_end(reduction, call);
  return NULL;
}
