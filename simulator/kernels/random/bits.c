// The rng_bit_generator kernel, which gives the same bits and the same next state as XLA:CPU.
//
// The state is a key and a counter. Each count yields a block of 32-bit words. An element of 64
// bits takes two words, and any other the low bits of one.
#include <string.h>

#include "base/arithmetic.h"
#include "simulator/kernels/indexing/offsets.h"
#include "simulator/kernels/random/ciphers.h"
#include "simulator/kernels/split.h"

enum { BATCH = 256 };  // Blocks.

typedef struct Generator {
  bool threefry;
  int64_t block_count;
  // If `length` is not 0, the output is seen as [outer, length, inner], and the two words of a
  // block go to neighbours along the middle dimension. Otherwise words fill it in order.
  int64_t length;
  int64_t inner;
  Split split;
} Generator;

typedef struct GeneratorState {
  uint64_t key;
  uint64_t low;
  uint64_t high;  // Philox alone has it. In a state of two words, the key stands in.
} GeneratorState;

// XLA pairs Threefry's words along the first even dimension, or else the first of the longest.
static int paired_dimension(Shape shape) {
  int longest = 0;
  for (int i = 0; i < shape.rank; i++) {
    if (shape.dims[i] % 2 == 0) return i;
    if (shape.dims[i] > shape.dims[longest]) longest = i;
  }
  return longest;
}

static Status *prepare_generator(KernelSetup *setup) {
  Shape state = setup->operands->shape;
  Shape output = setup->results[1].shape;
  size_t state_bits = shape_elements(state) * type_table[state.type].bits;
  if ((state_bits != 128 && state_bits != 192) || shape_bytes(state) * 8 != state_bits) {
    return status_new(STATUS_UNIMPLEMENTED, "a state of %s is not supported; use u64[2] or u64[3]",
                      SHAPE_TEXT(state));
  }
  if (!type_is(output.type, CLASS_INTEGER | CLASS_FLOAT)) {
    return status_new(STATUS_UNIMPLEMENTED, "cannot generate %s; ask for integers and convert them",
                      type_name(output.type));
  }
  Generator *generator = ARENA_NEW(setup->arena, Generator);
  generator->threefry = setup->op->attributes.rng_algorithm == RNG_THREE_FRY;
  int64_t count = shape_elements(output);
  bool wide = type_bytes(output.type) == 8;
  generator->block_count = divide_up(wide ? 2 * count : count, generator->threefry ? 2 : 4);
  if (generator->threefry && !wide && count > 1) {
    int dimension = paired_dimension(output);
    generator->length = output.dims[dimension];
    generator->inner = shape_elements(
        (Shape){output.type, output.rank - dimension - 1, output.dims + dimension + 1});
    generator->block_count = count / generator->length * divide_up(generator->length, 2);
  }
  generator->split = split_plan(setup, generator->block_count, 4, 0);
  setup->state = generator;
  return NULL;
}

static GeneratorState read_state(const Tensor *operand) {
  GeneratorState state;
  memcpy(&state.key, operand->data, sizeof state.key);
  state.high = state.key;
  memcpy(&state, operand->data, shape_bytes(operand->shape));
  return state;
}

static GeneratorState advance(GeneratorState state, uint64_t blocks) {
  state.high += __builtin_add_overflow(state.low, blocks, &state.low);
  return state;
}

static void generate(bool is_threefry, GeneratorState state, int64_t count, uint32_t *words) {
  if (is_threefry) {
    for (int64_t i = 0; i < count; i++) {
      ThreefryBlock block = threefry(state.key, state.low + i);
      words[2 * i] = block.words[0];
      words[2 * i + 1] = block.words[1];
    }
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    GeneratorState next = advance(state, i);
    PhiloxBlock block = philox(next.key, next.low, next.high);
    memcpy(&words[4 * i], block.words, sizeof block.words);
  }
}

// Stores every `step`th word as an element of at most 32 bits, `count` in all.
static void store_words(const Tensor *output, int64_t offset, const uint32_t *words, int step,
                        int64_t count) {
  const TypeInfo *type = &type_table[output->shape.type];
  void *target = element_at(output->shape.type, output->data, offset);
  for (int64_t i = 0; i < count; i++) {
    uint32_t word = words[i * step];
    switch (type->bytes) {
      case 1: ((uint8_t *)target)[i] = word & ((1U << type->bits) - 1); break;
      case 2: ((uint16_t *)target)[i] = word; break;
      default: ((uint32_t *)target)[i] = word; break;
    }
  }
}

static void store_in_order(const Tensor *output, int64_t first_word, const uint32_t *words,
                           int64_t count) {
  size_t width = type_bytes(output->shape.type);
  count = min_i64(count, shape_elements(output->shape) * (width == 8 ? 2 : 1) - first_word);
  if (width >= sizeof *words) {
    memcpy((uint32_t *)output->data + first_word, words, count * sizeof *words);
  } else {
    store_words(output, first_word, words, 1, count);
  }
}

static void store_pairs(const Generator *generator, const Tensor *output, int64_t first,
                        const uint32_t *words, int64_t count) {
  int64_t length = generator->length;
  int64_t inner = generator->inner;
  int64_t pairs = divide_up(length, 2);
  int64_t lane = first % inner;
  int64_t row = first / inner % pairs * 2;
  int64_t slab = first / inner / pairs * length;
  while (count > 0) {
    int64_t lanes = min_i64(count, inner - lane);
    int64_t offset = (slab + row) * inner + lane;
    store_words(output, offset, words, 2, lanes);
    if (row + 1 < length) store_words(output, offset + inner, words + 1, 2, lanes);
    words += 2 * lanes;
    count -= lanes;
    lane = 0;
    row += 2;
    if (row >= length) {
      row = 0;
      slab += length;
    }
  }
}

static void generate_blocks(const KernelCall *call, int64_t begin, int64_t end,
                            UNUSED void *scratch) {
  const Generator *generator = call->state;
  const Tensor *output = &call->results[1];
  GeneratorState state = read_state(call->operands);
  int block_words = generator->threefry ? 2 : 4;
  bool in_order = generator->length == 0 || (generator->inner == 1 && generator->length % 2 == 0);
  for (int64_t first = begin; first < end; first += BATCH) {
    int64_t count = min_i64(BATCH, end - first);
    uint32_t words[4 * BATCH];
    generate(generator->threefry, advance(state, first), count, words);
    if (in_order) {
      store_in_order(output, first * block_words, words, count * block_words);
    } else {
      store_pairs(generator, output, first, words, count);
    }
  }
}

static Status *run_generator(const KernelCall *call) {
  const Generator *generator = call->state;
  GeneratorState next = advance(read_state(call->operands), generator->block_count);
  memcpy(call->results->data, &next, shape_bytes(call->results->shape));
  return split_run(call, &generator->split, generate_blocks);
}

const Kernel rng_bit_generator_kernel = {.prepare = prepare_generator, .run = run_generator};
