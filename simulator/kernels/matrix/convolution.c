// The convolution op, as the product of the input's patches and the kernel.
//
// A dilated input is mostly holes. Outputs whose windows meet the holes alike form a phase, which
// is a convolution of the undilated input with only the taps that miss them.
#include "base/arithmetic.h"
#include "simulator/kernels/matrix/product.h"
#include "simulator/kernels/matrix/staging.h"

typedef struct Convolver {
  Arithmetic arithmetic;
  const Staging *staging;  // Or NULL.
} Convolver;

// One phase of a running convolution. Phases are planned as they run, since there may be as many
// as there are outputs.
typedef struct Phase {
  const KernelCall *call;  // With the staged input, if there is one.
  Window window;
  int64_t first_outputs[SHAPE_MAX_RANK];  // For each spatial dimension.
  Arena arena;
  Contraction contraction;
  const Product *product;
} Phase;

// How many steps of `step` it takes to meet the holes of a dimension in the same way again.
static int64_t period_of(const WindowDimension *window, int64_t step) {
  return window->base_dilation / gcd_i64(window->base_dilation, step);
}

static void add_index(Phase *phase, Index index) {
  ARENA_APPEND(&phase->arena, phase->contraction.indices, phase->contraction.index_count, index);
}

static void add_feature_indices(Phase *phase) {
  const Convolution *convolution = &phase->call->op->attributes.convolution;
  const Tensor *input = &phase->call->operands[0];
  const Tensor *kernel = &phase->call->operands[1];
  const Tensor *output = &phase->call->results[0];
  // At most one of the two counts is above 1.
  int64_t groups = convolution->feature_group_count * convolution->batch_group_count;
  Index batch = {
      ROLE_ROW,
      output->shape.dims[convolution->output.batch],
      {input->strides[convolution->input.batch], 0, output->strides[convolution->output.batch]}};
  Index inputs = {ROLE_DEPTH,
                  kernel->shape.dims[convolution->kernel.feature],
                  {input->strides[convolution->input.feature],
                   kernel->strides[convolution->kernel.feature], 0}};
  Index outputs = {ROLE_COLUMN,
                   output->shape.dims[convolution->output.feature] / groups,
                   {0, kernel->strides[convolution->kernel.batch],
                    output->strides[convolution->output.feature]}};
  const Index *grouped = convolution->batch_group_count > 1 ? &batch : &inputs;
  add_index(phase, (Index){ROLE_BATCH,
                           groups,
                           {grouped->size * grouped->strides[ARRAY_LHS],
                            outputs.size * outputs.strides[ARRAY_RHS],
                            outputs.size * outputs.strides[ARRAY_RESULT]}});
  add_index(phase, batch);
  add_index(phase, inputs);
  add_index(phase, outputs);
}

// The first tap that misses the holes, for a window at `start`; the window's size if none does.
static int64_t find_first_tap(const WindowDimension *window, int64_t start, int64_t period) {
  for (int64_t tap = 0; tap < min_i64(period, window->size); tap++) {
    if ((start + tap * window->window_dilation) % window->base_dilation == 0) return tap;
  }
  return window->size;
}

static void add_spatial_indices(Phase *phase, int dimension) {
  const KernelCall *call = phase->call;
  const Convolution *convolution = &call->op->attributes.convolution;
  const WindowDimension *window = &phase->window.at[dimension];
  int64_t input_size = call->operands[0].shape.dims[convolution->input.spatial.at[dimension]];
  int64_t output_size = call->results[0].shape.dims[convolution->output.spatial.at[dimension]];
  int64_t input_stride = call->operands[0].strides[convolution->input.spatial.at[dimension]];
  int64_t kernel_stride = call->operands[1].strides[convolution->kernel.spatial.at[dimension]];
  int64_t output_stride = call->results[0].strides[convolution->output.spatial.at[dimension]];
  Contraction *contraction = &phase->contraction;

  int64_t first_output = phase->first_outputs[dimension];
  int64_t period = period_of(window, window->stride);
  Index outputs = {.role = ROLE_ROW, .size = divide_up(output_size - first_output, period)};
  outputs.strides[ARRAY_RESULT] = offset_advance(0, period, output_stride);
  contraction->offsets[ARRAY_RESULT] += first_output * output_stride;

  int64_t start = first_output * window->stride - window->padding_low;
  int64_t tap_period = period_of(window, window->window_dilation);
  int64_t first_tap = find_first_tap(window, start, tap_period);
  Index taps = {.role = ROLE_DEPTH, .size = divide_up(window->size - first_tap, tap_period)};
  if (taps.size > 0) {
    int64_t tap = window->reversed ? window->size - 1 - first_tap : first_tap;
    contraction->offsets[ARRAY_RHS] += tap * kernel_stride;
    taps.strides[ARRAY_RHS] =
        offset_advance(0, window->reversed ? -tap_period : tap_period, kernel_stride);

    int64_t origin = (start + first_tap * window->window_dilation) / window->base_dilation;
    int64_t output_step = window->stride / (window->base_dilation / period);
    int64_t tap_step = window->window_dilation / (window->base_dilation / tap_period);
    contraction->offsets[ARRAY_LHS] =
        offset_advance(contraction->offsets[ARRAY_LHS], origin, input_stride);
    outputs.strides[ARRAY_LHS] = offset_advance(0, output_step, input_stride);
    taps.strides[ARRAY_LHS] = offset_advance(0, tap_step, input_stride);
    int64_t last = origin + (outputs.size - 1) * output_step + (taps.size - 1) * tap_step;
    if (origin < 0 || last >= input_size) {
      outputs.step = output_step;
      taps.step = tap_step;
      outputs.bound = taps.bound = contraction->bound_count;
      Bound bound = {origin, input_size};
      ARENA_APPEND(&phase->arena, contraction->bounds, contraction->bound_count, bound);
    }
  }
  add_index(phase, outputs);
  add_index(phase, taps);
}

static Status *plan_phase(void *context) {
  Phase *phase = context;
  const KernelCall *call = phase->call;
  phase->contraction = (Contraction){
      .types = {call->operands[0].shape.type, call->operands[1].shape.type,
                call->results[0].shape.type},
      .arithmetic = ((const Convolver *)call->state)->arithmetic,
  };
  add_feature_indices(phase);
  for (int i = 0; i < call->op->attributes.convolution.window.count; i++) {
    add_spatial_indices(phase, i);
  }
  phase->product = product_plan(&phase->arena, &phase->contraction);
  return NULL;
}

// Returns false after the last phase.
static bool next_phase(Phase *phase) {
  const Convolution *convolution = &phase->call->op->attributes.convolution;
  for (int i = 0; i < convolution->window.count; i++) {
    const WindowDimension *window = &convolution->window.at[i];
    int64_t outputs = phase->call->results[0].shape.dims[convolution->output.spatial.at[i]];
    if (++phase->first_outputs[i] < min_i64(period_of(window, window->stride), outputs)) {
      return true;
    }
    phase->first_outputs[i] = 0;
  }
  return false;
}

static Status *prepare_convolution(KernelSetup *setup) {
  Convolver *convolver = ARENA_NEW(setup->arena, Convolver);
  setup->state = convolver;
  TRY(arithmetic_choose(setup, setup->op->attributes.convolution.precision, DOT_UNSET, true,
                        &convolver->arithmetic));
  convolver->staging = staging_plan(setup, &convolver->arithmetic);
  return NULL;
}

static Status *run_convolution(const KernelCall *given) {
  const Staging *staging = ((const Convolver *)given->state)->staging;
  Tensor operands[] = {given->operands[0], given->operands[1]};
  KernelCall call = *given;
  call.operands = operands;
  Phase phase = {.call = &call, .window = call.op->attributes.convolution.window};
  if (staging) {
    TRY(staging_run(staging, given));
    operands[0] = staging->tensor;
    operands[0].data = call.scratch;
    phase.window = staging->window;
  }
  Status *status;
  do {
    status = arena_guard(&phase.arena, plan_phase, &phase);
    if (!status) status = product_run(phase.product, &call);
    arena_release(&phase.arena);
  } while (!status && next_phase(&phase));
  return status;
}

const Kernel convolution_kernel = {
    .traits = KERNEL_STRIDED | KERNEL_ANY_ORDER,
    .prepare = prepare_convolution,
    .run = run_convolution,
};
