// Trees of combinations: pairwise within a tile, and in levels from one tile to the next.
#include "simulator/kernels/elementwise/reducer.h"

#include <string.h>

#include "base/arithmetic.h"
#include "driver/strided.h"
#include "simulator/kernels/elementwise/repeat.h"
#include "simulator/kernels/elementwise/schedule.h"
#include "simulator/kernels/scratch.h"

// A level of a running total takes this many additions and then passes its sum up, so that rounding
// errors grow with the logarithm of the length.
enum { LEVEL_ADDITIONS = 16 };

// The bundles in scratch.
enum { LEFT, RIGHT, PAIRS, REST, FIRST_LEVEL };

static void lay_out_scratch(Arena *arena, Reducer *reducer) {
  int bundles = FIRST_LEVEL + reducer->level_count;
  size_t size = reducer->loop ? 0 : formula_scratch_bytes(reducer->formula);
  reducer->arguments = scratch_reserve(&size, 2 * sizeof(void *) * reducer->count);
  reducer->tables = scratch_reserve(&size, bundles * sizeof(void *) * reducer->count);
  reducer->counts = scratch_reserve(&size, reducer->level_count * sizeof(int));
  reducer->arrays = ARENA_ARRAY(arena, size_t, bundles * reducer->count);
  for (int i = 0; i < bundles * reducer->count; i++) {
    bool is_level = i / reducer->count >= FIRST_LEVEL;
    int64_t capacity = is_level ? reducer->total_capacity : reducer->capacity;
    size_t bytes = capacity * type_bytes(reducer->types[i % reducer->count]);
    reducer->arrays[i] = scratch_reserve(&size, bytes + REPEAT_SLACK);
  }
  reducer->scratch_bytes = size;
}

Status *reducer_prepare(Arena *arena, const Region *region, ReducerLimits limits,
                        Reducer *reducer) {
  ElementType *types = ARENA_ARRAY(arena, ElementType, region->result_count);
  *reducer = (Reducer){
      .count = region->result_count,
      .types = types,
      .capacity = limits.capacity,
      .total_capacity = limits.total_capacity,
      .level_count = 1,
  };
  TRY(formula_compile(arena, region, &reducer->formula));
  for (int i = 0; i < reducer->count; i++) {
    types[i] = region->results[i]->shape.type;
  }
  reducer->cost = reducer->formula->cost + 2 * reducer->count;
  OpCode combiner = formula_combiner(reducer->formula);
  if (combiner != OP_UNKNOWN) {
    types[0] = compute_type(types[0]);
    reducer->loop = loop_find(combiner, types[0]);
    reducer->fold = fold_find(combiner, types[0]);
    reducer->cost = 1;
  }
  for (int64_t left = limits.additions; left >= LEVEL_ADDITIONS; left /= LEVEL_ADDITIONS) {
    reducer->level_count++;
  }
  lay_out_scratch(arena, reducer);
  return NULL;
}

static void **bundle_at(const Reducer *reducer, void *scratch, int index) {
  return (void **)((char *)scratch + reducer->tables) + index * reducer->count;
}

// How many additions each level holds.
static int *level_counts(const Reducer *reducer, void *scratch) {
  return (int *)((char *)scratch + reducer->counts);
}

void reducer_begin(const Reducer *reducer, void *scratch) {
  if (!reducer->loop) formula_begin(reducer->formula, scratch, reducer->capacity);
  void **arrays = bundle_at(reducer, scratch, 0);
  for (int i = 0; i < (FIRST_LEVEL + reducer->level_count) * reducer->count; i++) {
    arrays[i] = (char *)scratch + reducer->arrays[i];
  }
  memset(level_counts(reducer, scratch), 0, reducer->level_count * sizeof(int));
}

// `out` may be either operand. Returns it.
static Bundle combine(const Reducer *reducer, void *scratch, void **out, Bundle left, Bundle right,
                      int64_t count) {
  if (reducer->loop) {
    reducer->loop->run(count, out[0], left[0], right[0], right[0], 3);
    return (Bundle)out;
  }
  const void **arguments = (const void **)((char *)scratch + reducer->arguments);
  for (int i = 0; i < reducer->count; i++) {
    arguments[i] = left[i];
    arguments[reducer->count + i] = right[i];
  }
  formula_run(reducer->formula, scratch, count, arguments, out);
  return (Bundle)out;
}

// Always inlined, so that the compiler vectorises it for a constant `bytes`.
__attribute__((always_inline)) static inline void unzip_elements(size_t bytes, int64_t pairs,
                                                                 char *restrict evens,
                                                                 char *restrict odds,
                                                                 const char *restrict elements) {
#pragma omp simd
  for (int64_t i = 0; i < pairs; i++) {
    memcpy(evens + i * bytes, elements + 2 * i * bytes, bytes);
    memcpy(odds + i * bytes, elements + (2 * i + 1) * bytes, bytes);
  }
}

static void unzip(size_t bytes, int64_t pairs, char *evens, char *odds, const char *elements) {
  switch (bytes) {
    case 1: unzip_elements(1, pairs, evens, odds, elements); break;
    case 2: unzip_elements(2, pairs, evens, odds, elements); break;
    case 4: unzip_elements(4, pairs, evens, odds, elements); break;
    case 8: unzip_elements(8, pairs, evens, odds, elements); break;
    default: unzip_elements(bytes, pairs, evens, odds, elements); break;
  }
}

// Halves an even `length` by combining neighbours. An odd one leaves out the last of each group.
static Bundle combine_neighbours(const Reducer *reducer, void *scratch, Bundle values,
                                 int64_t groups, int64_t length, int64_t width) {
  void **left = bundle_at(reducer, scratch, LEFT);
  void **right = bundle_at(reducer, scratch, RIGHT);
  int64_t pairs = length / 2;
  int64_t runs = length % 2 ? groups : 1;
  for (int i = 0; i < reducer->count; i++) {
    size_t bytes = width * type_bytes(reducer->types[i]);
    for (int64_t run = 0; run < runs; run++) {
      unzip(bytes, groups / runs * pairs, (char *)left[i] + run * pairs * bytes,
            (char *)right[i] + run * pairs * bytes, (const char *)values[i] + run * length * bytes);
    }
  }
  return combine(reducer, scratch, bundle_at(reducer, scratch, PAIRS), (Bundle)left, (Bundle)right,
                 groups * pairs * width);
}

static void copy_last_of_groups(const Reducer *reducer, void **out, Bundle values, int64_t groups,
                                int64_t length, int64_t width) {
  for (int i = 0; i < reducer->count; i++) {
    size_t bytes = width * type_bytes(reducer->types[i]);
    strided_copy(1, &groups, bytes, bytes, out[i], &(int64_t){1},
                 (const char *)values[i] + (length - 1) * bytes, &length);
  }
}

static Bundle collapse_in_order(const Reducer *reducer, void *scratch, Bundle values,
                                int64_t groups, int64_t length, int64_t width) {
  void **left = bundle_at(reducer, scratch, LEFT);
  void **rest = bundle_at(reducer, scratch, REST);  // What odd lengths have left out.
  bool has_rest = false;
  for (; length > 1; length /= 2) {
    if (length % 2) {
      copy_last_of_groups(reducer, has_rest ? left : rest, values, groups, length, width);
      if (has_rest) combine(reducer, scratch, rest, (Bundle)left, (Bundle)rest, groups * width);
      has_rest = true;
    }
    values = combine_neighbours(reducer, scratch, values, groups, length, width);
  }
  return has_rest ? combine(reducer, scratch, rest, values, (Bundle)rest, groups * width) : values;
}

// For a commutative op: combines the two halves of the rows until one row is left, at `out`.
static void collapse_by_halves(const Reducer *reducer, char *out, const char *rows, int64_t length,
                               int64_t width) {
  size_t row_bytes = width * type_bytes(reducer->types[0]);
  for (; length > 1; length /= 2, rows = out) {
    reducer->loop->run(length / 2 * width, out, rows, rows + length / 2 * row_bytes, rows, 3);
    if (length % 2) reducer->loop->run(width, out, out, rows + (length - 1) * row_bytes, rows, 3);
  }
}

Bundle reducer_collapse(const Reducer *reducer, void *scratch, Bundle values, int64_t groups,
                        int64_t length, int64_t width) {
  if (length == 1) return values;
  void **out = bundle_at(reducer, scratch, PAIRS);
  if (reducer->fold && width == 1) {
    reducer->fold(groups, length, out[0], values[0]);
  } else if (reducer->loop && (groups == 1 || width >= LOOP_BLOCK)) {
    size_t row_bytes = width * type_bytes(reducer->types[0]);
    for (int64_t group = 0; group < groups; group++) {
      collapse_by_halves(reducer, (char *)out[0] + group * row_bytes,
                         (const char *)values[0] + group * length * row_bytes, length, width);
    }
  } else {
    return collapse_in_order(reducer, scratch, values, groups, length, width);
  }
  return (Bundle)out;
}

void reducer_add(const Reducer *reducer, void *scratch, Bundle values, int64_t count) {
  int *counts = level_counts(reducer, scratch);
  for (int level = 0;; level++) {
    void **sum = bundle_at(reducer, scratch, FIRST_LEVEL + level);
    if (counts[level] > 0) combine(reducer, scratch, sum, (Bundle)sum, values, count);
    for (int i = 0; counts[level] == 0 && i < reducer->count; i++) {
      memcpy(sum[i], values[i], count * type_bytes(reducer->types[i]));
    }
    if (++counts[level] < LEVEL_ADDITIONS) return;
    counts[level] = 0;
    values = (Bundle)sum;
  }
}

Bundle reducer_total(const Reducer *reducer, void *scratch, int64_t count) {
  int *counts = level_counts(reducer, scratch);
  Bundle total = NULL;
  for (int level = 0; level < reducer->level_count; level++) {
    if (counts[level] == 0) continue;
    counts[level] = 0;
    void **sum = bundle_at(reducer, scratch, FIRST_LEVEL + level);
    total = total ? combine(reducer, scratch, sum, (Bundle)sum, total, count) : (Bundle)sum;
  }
  return total;
}

Bundle reducer_start_from(const Reducer *reducer, void *scratch, Bundle initial, Bundle values,
                          int64_t count) {
  void **left = bundle_at(reducer, scratch, LEFT);
  for (int i = 0; i < reducer->count; i++) {
    repeat_element(left[i], initial[i], type_table[reducer->types[i]].bytes, count);
  }
  if (!values) return (Bundle)left;
  return combine(reducer, scratch, left, (Bundle)left, values, count);
}
