// Estimates a program's arithmetic and memory traffic, as XLA's cost analysis does.
#include <math.h>

#include "base/arithmetic.h"
#include "simulator/program/program.h"
#include "simulator/program/region_order.h"

// What a multiplication and an addition count as.
enum { FMA_FLOPS = 2 };

// An op, and what one run of each of its regions costs.
typedef struct Item {
  const Op *op;
  const Cost *regions;
} Item;

static double elements(const Value *value) {
  return (double)shape_elements(value->shape);
}

static double total_bytes(Value *const *values, int count) {
  double bytes = 0;
  for (int i = 0; i < count; i++) {
    bytes += (double)shape_bytes(values[i]->shape);
  }
  return bytes;
}

static double bytes_accessed(const Op *op) {
  double operands = total_bytes(op->operands, op->operand_count);
  double results = total_bytes(op->results, op->result_count);
  switch (op->code) {
    case OP_CONSTANT:
    case OP_IDENTITY: return 0;
    // These touch only a part of their first operands.
    case OP_SLICE:
    case OP_DYNAMIC_SLICE:
    case OP_GATHER: return operands - total_bytes(op->operands, 1) + 2 * results;
    case OP_DYNAMIC_UPDATE_SLICE: return operands - results + total_bytes(op->operands + 1, 1);
    case OP_SCATTER:
      return operands - results +
             2 * total_bytes(op->operands + op->result_count + 1, op->result_count);
    // These touch only a triangle.
    case OP_CHOLESKY: return results;
    case OP_TRIANGULAR_SOLVE: return operands + results - total_bytes(op->operands, 1) / 2;
    default: return operands + results;
  }
}

static Cost cost_of_flops(Item item, double flops) {
  return (Cost){.flops = flops, .bytes_accessed = bytes_accessed(item.op)};
}

static void add_cost(Cost *total, Cost cost) {
  total->flops += cost.flops;
  total->transcendentals += cost.transcendentals;
  total->bytes_accessed += cost.bytes_accessed;
}

// The arithmetic of `times` runs of a region that works on scalars.
static Cost repeat(Cost once, double times) {
  return (Cost){.flops = once.flops * times, .transcendentals = once.transcendentals * times};
}

static Cost cost_of_runs(Item item, double times) {
  Cost cost = repeat(item.regions[0], times);
  cost.bytes_accessed = bytes_accessed(item.op);
  return cost;
}

static Cost cost_free(Item item) {
  return cost_of_flops(item, 0);
}

static Cost cost_simple(Item item) {
  double flops = 0;
  for (int i = 0; i < item.op->result_count; i++) {
    flops += elements(item.op->results[i]);
  }
  return cost_of_flops(item, flops);
}

static Cost cost_transcendental(Item item) {
  Cost cost = cost_free(item);
  cost.transcendentals = elements(item.op->results[item.op->result_count - 1]);
  return cost;
}

static Cost cost_call(Item item) {
  Cost cost = {0};
  for (int i = 0; i < item.op->region_count; i++) {
    add_cost(&cost, item.regions[i]);
  }
  return cost;
}

static Cost cost_case(Item item) {
  Cost cost = {0};
  for (int i = 0; i < item.op->region_count; i++) {
    cost.flops = fmax(cost.flops, item.regions[i].flops);
    cost.transcendentals = fmax(cost.transcendentals, item.regions[i].transcendentals);
    cost.bytes_accessed = fmax(cost.bytes_accessed, item.regions[i].bytes_accessed);
  }
  return cost;
}

static Cost cost_map(Item item) {
  return cost_of_runs(item, elements(item.op->results[0]));
}

static Cost cost_reduce(Item item) {
  return cost_of_runs(item,
                      fmax(elements(item.op->operands[0]) - elements(item.op->results[0]), 0));
}

static Cost cost_reduce_window(Item item) {
  const Op *op = item.op;
  double window = 1;
  for (int i = 0; i < op->attributes.window.count; i++) {
    window *= (double)op->attributes.window.at[i].size;
  }
  bool scatters = op->code == OP_SELECT_AND_SCATTER;
  double windows = elements(scatters ? op->operands[1] : op->results[0]);
  Cost cost = cost_of_runs(item, windows * (window - 1));
  if (scatters) add_cost(&cost, repeat(item.regions[1], windows));
  return cost;
}

static Cost cost_scatter(Item item) {
  return cost_of_runs(item, elements(item.op->operands[item.op->operand_count - 1]));
}

static double log2_up(double count) {
  return count > 1 ? ceil(log2(count)) : 0;
}

static Cost cost_sort(Item item) {
  double count = elements(item.op->operands[0]);
  return cost_of_flops(item, count * log2_up(count));
}

static Cost cost_dot(Item item) {
  Ints contracting = item.op->attributes.dot.lhs_contracting;
  double products = elements(item.op->results[0]);
  for (int i = 0; i < contracting.count; i++) {
    products *= (double)item.op->operands[0]->shape.dims[contracting.at[i]];
  }
  return cost_of_flops(item, FMA_FLOPS * products);
}

// The pairs of a place and a tap of the window that meet an element of the input, and not padding
// or a hole. Past a limit on the work of counting, it takes padding for elements.
static double count_taps(WindowDimension window, int64_t input_size, int64_t output_size) {
  enum { MOST_COUNTED = 1 << 20 };
  double pairs = (double)window.size * (double)output_size;
  if (pairs == 0 || pairs > MOST_COUNTED) return pairs / (double)window.base_dilation;
  int count = 0;
  for (int64_t place = 0; place < output_size; place++) {
    for (int64_t tap = 0; tap < window.size; tap++) {
      int64_t at = place * window.stride - window.padding_low + tap * window.window_dilation;
      count += at >= 0 && at % window.base_dilation == 0 && at / window.base_dilation < input_size;
    }
  }
  return count;
}

static Cost cost_convolution(Item item) {
  const Convolution *convolution = &item.op->attributes.convolution;
  const int64_t *input = item.op->operands[0]->shape.dims;
  const int64_t *kernel = item.op->operands[1]->shape.dims;
  const int64_t *output = item.op->results[0]->shape.dims;
  double products =
      (double)(output[convolution->output.batch] * output[convolution->output.feature]) *
      (double)kernel[convolution->kernel.feature];
  for (int i = 0; i < convolution->window.count; i++) {
    products *= count_taps(convolution->window.at[i], input[convolution->input.spatial.at[i]],
                           output[convolution->output.spatial.at[i]]);
  }
  return cost_of_flops(item, FMA_FLOPS * products);
}

static Cost cost_fft(Item item) {
  enum { FMAS_IN_A_COMPLEX_PRODUCT = 4 };
  Ints lengths = item.op->attributes.fft.lengths;
  double products = elements(item.op->operands[0]);
  for (int i = 0; i < lengths.count; i++) {
    products *= floor(log2((double)max_i64(lengths.at[i], 1)));
  }
  return cost_of_flops(item, FMA_FLOPS * FMAS_IN_A_COMPLEX_PRODUCT * products);
}

// XLA counts Cholesky and the triangular solve. The others have their textbook leading terms.
static Cost cost_factorization(Item item) {
  const Op *op = item.op;
  Shape a = op->operands[0]->shape;
  double order = (double)min_i64(a.dims[a.rank - 2], a.dims[a.rank - 1]);
  double longer = (double)max_i64(a.dims[a.rank - 2], a.dims[a.rank - 1]);
  double cubes = elements(op->results[0]) * order;
  double triangular = cubes * (1 - order / fmax(3 * longer, 1));
  switch (op->code) {
    case OP_CHOLESKY: return cost_of_flops(item, cubes / 3);
    case OP_TRIANGULAR_SOLVE: return cost_of_flops(item, FMA_FLOPS * cubes);
    case OP_LU: return cost_of_flops(item, triangular);
    case OP_EIGH: return cost_of_flops(item, 9 * cubes);
    default: return cost_of_flops(item, 2 * triangular);
  }
}

static Cost (*const estimators[OP_COUNT])(Item) = {
#define OP(code, stablehlo, hlo, attributes, operands, types, check, cost, ...) \
  [OP_##code] = cost_##cost,
#include "simulator/program/ops.def"
#undef OP
};

static Status *add_regions(Arena *scratch, const RegionOrder *order, void *total) {
  Cost *costs = ARENA_ARRAY(scratch, Cost, order->count);
  for (int i = 0; i < order->count; i++) {
    for (int j = 0; j < order->at[i]->op_count; j++) {
      const Op *op = order->at[i]->ops[j];
      Cost *regions = op->region_count ? ARENA_ARRAY(scratch, Cost, op->region_count) : NULL;
      for (int k = 0; k < op->region_count; k++) {
        regions[k] = costs[region_position(order, op->regions[k])];
      }
      add_cost(&costs[i], estimators[op->code]((Item){op, regions}));
    }
  }
  *(Cost *)total = costs[order->count - 1];
  return NULL;
}

Status *program_cost(const Program *program, Cost *cost) {
  return region_pass_run(program->main, add_regions, cost);
}
