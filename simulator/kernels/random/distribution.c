// The stateful rng kernel. An element depends on the run's seed, the draw and its own position.
#include <math.h>
#include <string.h>

#include "simulator/kernels/indexing/offsets.h"
#include "simulator/kernels/random/ciphers.h"
#include "simulator/kernels/split.h"

typedef struct Entropy {
  uint64_t halves[2];
} Entropy;

static Entropy entropy_for(const Runtime *runtime, int64_t position, uint64_t attempt) {
  // A position is below SHAPE_MAX_ELEMENTS, which leaves the counter's upper bits free.
  PhiloxBlock block =
      philox(runtime->seed, attempt * SHAPE_MAX_ELEMENTS + position, runtime->draws);
  Entropy entropy;
  memcpy(&entropy, &block, sizeof entropy);
  return entropy;
}

// From 0 up to 1.
static double fraction(uint64_t bits) {
  return (double)(bits >> 11) * 0x1p-53;
}

static uint64_t nearest_code(ElementType type, double value) {
  if (type == TYPE_F64) {
    uint64_t code;
    memcpy(&code, &value, sizeof code);
    return code;
  }
  return float_encode(type, value);
}

// Each of these gives the code of the element at `position`.

static uint64_t uniform_integer(const KernelCall *call, int64_t position) {
  ElementType type = call->results->shape.type;
  int64_t low = element_as_integer(type, call->operands[0].data, 0);
  int64_t high = element_as_integer(type, call->operands[1].data, 0);
  bool empty = type == TYPE_U64 ? (uint64_t)high <= (uint64_t)low : high <= low;
  uint64_t range = empty ? 1 : (uint64_t)high - (uint64_t)low;
  // With 128 bits to divide, the remainder's bias is below 2^-64.
  Entropy entropy = entropy_for(call->runtime, position, 0);
  unsigned __int128 bits = (unsigned __int128)entropy.halves[1] << 64 | entropy.halves[0];
  return ((uint64_t)low + (uint64_t)(bits % range)) & UINT64_MAX >> (64 - type_table[type].bits);
}

static uint64_t uniform_float(const KernelCall *call, int64_t position) {
  enum { ATTEMPTS = 16 };
  ElementType type = call->results->shape.type;
  double low = element_as_double(type, call->operands[0].data, 0);
  double high = element_as_double(type, call->operands[1].data, 0);
  // The upper bound is excluded, but rounding may reach it.
  for (int attempt = 0; attempt < ATTEMPTS && low < high; attempt++) {
    double share = fraction(entropy_for(call->runtime, position, attempt).halves[0]);
    uint64_t code = nearest_code(type, fmax(low, low * (1 - share) + high * share));
    if (float_decode(type, code) < high) return code;
  }
  return nearest_code(type, low);
}

// By the Box-Muller transform.
static uint64_t normal_float(const KernelCall *call, int64_t position) {
  ElementType type = call->results->shape.type;
  double mean = element_as_double(type, call->operands[0].data, 0);
  double deviation = element_as_double(type, call->operands[1].data, 0);
  Entropy entropy = entropy_for(call->runtime, position, 0);
  double radius = sqrt(-2 * log(1 - fraction(entropy.halves[0])));
  double angle = 2 * M_PI * fraction(entropy.halves[1]);
  return nearest_code(type, mean + deviation * radius * cos(angle));
}

typedef struct Sampler {
  uint64_t (*sample)(const KernelCall *call, int64_t position);
  Split split;
} Sampler;

static Status *prepare_rng(KernelSetup *setup) {
  Shape shape = setup->results->shape;
  bool normal = setup->op->attributes.distribution == DISTRIBUTION_NORMAL;
  if (type_is(shape.type, normal ? ~CLASS_FLOAT : CLASS_COMPLEX)) {
    return status_new(STATUS_UNIMPLEMENTED, "cannot draw %s from a %s distribution; draw floats",
                      type_name(shape.type), normal ? "normal" : "uniform");
  }
  Sampler *sampler = ARENA_NEW(setup->arena, Sampler);
  sampler->sample = type_is(shape.type, CLASS_FLOAT) ? uniform_float : uniform_integer;
  if (normal) sampler->sample = normal_float;
  sampler->split = split_plan(setup, shape_elements(shape), 50, 0);
  setup->state = sampler;
  return NULL;
}

static void sample_elements(const KernelCall *call, int64_t begin, int64_t end,
                            UNUSED void *scratch) {
  const Sampler *sampler = call->state;
  ElementType type = call->results->shape.type;
  for (int64_t i = begin; i < end; i++) {
    uint64_t code = sampler->sample(call, i);
    memcpy(element_at(type, call->results->data, i), &code, type_bytes(type));
  }
}

static Status *run_rng(const KernelCall *call) {
  const Sampler *sampler = call->state;
  TRY(split_run(call, &sampler->split, sample_elements));
  call->runtime->draws++;
  return NULL;
}

const Kernel rng_kernel = {.prepare = prepare_rng, .run = run_rng};
