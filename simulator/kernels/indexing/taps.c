// Along each dimension, tap t of window w lies at w * stride + t * window_dilation - padding_low.
// Element i of the operand lies at i * base_dilation.
#include "simulator/kernels/indexing/taps.h"

#include "base/arithmetic.h"

typedef struct Visit {
  Window window;
  const Tensor *operand;
  const Tile *tile;
  int64_t tile_strides[SHAPE_MAX_RANK];
  TapVisitor *visit;
  void *context;
  Tap tap;
} Visit;

// The whole numbers n with `first` <= n <= `last`.
typedef struct Span {
  int64_t first;
  int64_t last;
} Span;

// Those of `span` for which `low` <= n * `step` <= `high`. None is negative.
static Span narrow(Span span, int64_t step, int64_t low, int64_t high) {
  if (high < 0) return (Span){0, -1};
  if (low > span.first * step) span.first = divide_up(low, step);
  if (high < span.last * step) span.last = high / step;
  return span;
}

// From `position` up to the next element, were the operand endless.
static int64_t distance_to_element(const WindowDimension *window, int64_t position) {
  if (position <= 0) return -position;
  return window->base_dilation - 1 - (position - 1) % window->base_dilation;
}

// These two leap over holes, of which a few bytes can describe any number.

// Drops the first of `hits` until one has an element at `shift`.
static Span skip_windows(const WindowDimension *window, Span hits, int64_t shift) {
  while (hits.first <= hits.last) {
    int64_t distance = distance_to_element(window, hits.first * window->stride + shift);
    if (distance == 0) break;
    hits.first += divide_up(distance, window->stride);
  }
  return hits;
}

// How many taps after the one at `shift` none of `windows` has an element.
static int64_t count_empty_taps(const WindowDimension *window, Span windows, int64_t shift) {
  int64_t least = INT64_MAX;
  for (int64_t w = windows.first; w <= windows.last && least > 0; w++) {
    int64_t next = w * window->stride + shift + window->window_dilation;
    least = min_i64(least, distance_to_element(window, next));
  }
  return divide_up(least, window->window_dilation);
}

static void visit_from(Visit *visit, int dim, int64_t elements, int64_t tile_offset,
                       int64_t operand_offset) {
  Tap *tap = &visit->tap;
  if (dim == tap->rank) {
    tap->elements = elements;
    tap->tile_offset = tile_offset;
    tap->operand_offset = operand_offset;
    visit->visit(visit->context, tap);
    return;
  }
  WindowDimension window = visit->window.at[dim];
  int64_t operand_stride = visit->operand->strides[dim];
  int64_t extent = (visit->operand->shape.dims[dim] - 1) * window.base_dilation;
  Span windows = {visit->tile->starts[dim], visit->tile->starts[dim] + visit->tile->dims[dim] - 1};
  Span taps = narrow((Span){0, window.size - 1}, window.window_dilation,
                     window.padding_low - windows.last * window.stride,
                     window.padding_low - windows.first * window.stride + extent);
  // Between the holes of a dilated operand, only every so many windows find an element.
  int64_t divisor = gcd_i64(window.stride, window.base_dilation);
  int64_t period = window.base_dilation / divisor;
  for (int64_t t = taps.first; t <= taps.last; t++) {
    int64_t shift = t * window.window_dilation - window.padding_low;
    Span hits =
        skip_windows(&window, narrow(windows, window.stride, -shift, extent - shift), shift);
    if (hits.first > hits.last) {
      if (t < taps.last) t += count_empty_taps(&window, windows, shift);
      continue;
    }
    int64_t count = tap->dims[dim] = (hits.last - hits.first) / period + 1;
    tap->tile_strides[dim] = count > 1 ? period * visit->tile_strides[dim] : 0;
    tap->operand_strides[dim] = count > 1 ? window.stride / divisor * operand_stride : 0;
    int64_t index = (hits.first * window.stride + shift) / window.base_dilation;
    visit_from(visit, dim + 1, elements * count,
               tile_offset + (hits.first - windows.first) * visit->tile_strides[dim],
               operand_offset + index * operand_stride);
  }
}

void taps_visit(Window window, const Tensor *operand, const Tile *tile, TapVisitor *visit,
                void *context) {
  if (shape_elements(operand->shape) == 0) return;
  Visit state = {window, operand, tile, .visit = visit, .context = context};
  state.tap.rank = window.count;
  shape_row_major_strides((Shape){.rank = window.count, .dims = tile->dims}, state.tile_strides);
  visit_from(&state, 0, 1, 0, 0);
}

// Windows and taps enter the formula alike, so they can trade places.
void taps_visit_window(Window window, const Tensor *operand, const int64_t *index,
                       TapVisitor *visit, void *context) {
  if (shape_elements(operand->shape) == 0) return;
  WindowDimension traded[SHAPE_MAX_RANK];
  Tile taps = {0};
  for (int i = 0; i < window.count; i++) {
    traded[i] = window.at[i];
    traded[i].size = 1;
    traded[i].stride = window.at[i].window_dilation;
    traded[i].padding_low -= index[i] * window.at[i].stride;
    taps.dims[i] = window.at[i].size;
  }
  Visit state = {{traded, window.count}, operand, &taps, .visit = visit, .context = context};
  state.tap.rank = window.count;
  visit_from(&state, 0, 1, 0, 0);
}

double taps_count(Window window, Shape operand) {
  double count = 1;
  for (int i = 0; i < window.count; i++) {
    count *= (double)min_i64(window.at[i].size, operand.dims[i]);
  }
  return count;
}

void tap_walk(const Tap *tap, Walk *walk) {
  walk_start(walk, tap->operand_offset);
  for (int i = 0; i < tap->rank; i++) {
    walk_add(walk, tap->dims[i], tap->operand_strides[i]);
  }
}

Tensor tap_in_tile(const Tap *tap, ElementType type, void *tile) {
  return (Tensor){
      {type, tap->rank, tap->dims}, tap->tile_strides, element_at(type, tile, tap->tile_offset)};
}

Tensor tap_in_operand(const Tap *tap, const Tensor *operand) {
  ElementType type = operand->shape.type;
  return (Tensor){{type, tap->rank, tap->dims},
                  tap->operand_strides,
                  element_at(type, operand->data, tap->operand_offset)};
}
