// Hashes what a program computes. Each region is hashed once, and referred to by its hash: whether
// two calls share one function depends on the state of a client's caches.
#include "simulator/program/fingerprint.h"

#define XXH_STATIC_LINKING_ONLY
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "simulator/program/mlir/digest.h"
#include "simulator/program/region_order.h"

typedef XXH3_state_t Hash;

typedef struct Row {
  const char *code;  // By name, so that a new row of ops.def changes no fingerprint.
  AttributeKind attributes;
} Row;

static const Row rows[OP_COUNT] = {
#define OP(code, stablehlo, hlo, attributes, ...) [OP_##code] = {#code, ATTRIBUTES_##attributes},
#include "simulator/program/ops.def"
#undef OP
};

static void add_number(Hash *hash, int64_t number) {
  XXH3_128bits_update(hash, &number, sizeof number);
}

static void add_bytes(Hash *hash, const void *data, size_t size) {
  add_number(hash, size);
  XXH3_128bits_update(hash, data, size);
}

static void add_text(Hash *hash, const char *text) {
  add_bytes(hash, text, text ? strlen(text) : 0);
}

static void add_ints(Hash *hash, Ints list) {
  add_bytes(hash, list.at, list.count * sizeof *list.at);
}

#define ADD_NUMBERS(hash, ...) \
  XXH3_128bits_update(hash, (const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}))

// An array of one repeated element hashes alike whether or not it is stored as a splat.
static void add_literal(Hash *hash, Literal literal, Shape shape) {
  size_t size = shape_bytes(shape);
  size_t width = type_bytes(shape.type);
  const char *data = literal.data;
  if (size > width && (literal.splat || memcmp(data, data + width, size - width) == 0)) {
    size = width;
  }
  add_bytes(hash, data, size);
}

static void add_window(Hash *hash, Window window) {
  add_number(hash, window.count);
  for (int i = 0; i < window.count; i++) {
    const WindowDimension *at = &window.at[i];
    ADD_NUMBERS(hash, at->size, at->stride, at->padding_low, at->padding_high, at->window_dilation,
                at->base_dilation, at->reversed);
  }
}

static void add_lists(Hash *hash, const Ints *lists, int count) {
  add_number(hash, count);
  for (int i = 0; i < count; i++) {
    add_ints(hash, lists[i]);
  }
}

static void add_indexing(Hash *hash, const Indexing *indexing) {
  const Ints lists[] = {
      indexing->window_dims,         indexing->collapsed_dims, indexing->operand_batching_dims,
      indexing->index_batching_dims, indexing->index_map,      indexing->slice_sizes};
  add_lists(hash, lists, COUNT_OF(lists));
  add_number(hash, indexing->index_vector_dim);
}

static void add_dot(Hash *hash, const Dot *dot) {
  const Ints lists[] = {dot->lhs_batch, dot->rhs_batch, dot->lhs_contracting, dot->rhs_contracting};
  add_lists(hash, lists, COUNT_OF(lists));
  ADD_NUMBERS(hash, dot->precision[0], dot->precision[1], dot->algorithm);
}

static void add_convolution(Hash *hash, const Convolution *convolution) {
  const ConvolutionLayout layouts[] = {convolution->input, convolution->kernel,
                                       convolution->output};
  for (size_t i = 0; i < COUNT_OF(layouts); i++) {
    ADD_NUMBERS(hash, layouts[i].batch, layouts[i].feature);
    add_ints(hash, layouts[i].spatial);
  }
  add_window(hash, convolution->window);
  ADD_NUMBERS(hash, convolution->feature_group_count, convolution->batch_group_count,
              convolution->precision[0], convolution->precision[1]);
}

static void add_sharding(Hash *hash, Sharding sharding, const Value *array, int device_count) {
  int64_t tile_count = sharding_tile_count(sharding, array->shape.rank);
  add_number(hash, tile_count);
  if (tile_count == 1) return;
  add_ints(hash, (Ints){sharding.counts, array->shape.rank});
  add_ints(hash, (Ints){sharding.tile_of, device_count});
}

static void add_manual(Hash *hash, const Op *op) {
  const Manual *manual = &op->attributes.manual;
  add_lists(hash, manual->peers.groups, manual->peers.group_count);
  for (int i = 0; i < op->operand_count; i++) {
    add_sharding(hash, manual->operand_shardings[i], op->regions[0]->parameters[i],
                 manual->device_count);
  }
  for (int i = 0; i < op->result_count; i++) {
    add_sharding(hash, manual->result_shardings[i], op->results[i], manual->device_count);
  }
}

static void add_attributes(Hash *hash, const Op *op) {
  const OpAttributes *all = &op->attributes;
  switch (rows[op->code].attributes) {
    case ATTRIBUTES_NONE:
    case ATTRIBUTE_KIND_COUNT: break;
    case ATTRIBUTES_LITERAL: add_literal(hash, all->literal, op->results[0]->shape); break;
    case ATTRIBUTES_DIMENSION: add_number(hash, all->dimension); break;
    case ATTRIBUTES_DIMENSIONS: add_ints(hash, all->dimensions); break;
    case ATTRIBUTES_WINDOW: add_window(hash, all->window); break;
    case ATTRIBUTES_INDEXING: add_indexing(hash, &all->indexing); break;
    case ATTRIBUTES_TOP_K: add_number(hash, all->largest); break;
    case ATTRIBUTES_DISTRIBUTION: add_number(hash, all->distribution); break;
    case ATTRIBUTES_RNG_ALGORITHM: add_number(hash, all->rng_algorithm); break;
    case ATTRIBUTES_DOT: add_dot(hash, &all->dot); break;
    case ATTRIBUTES_CONVOLUTION: add_convolution(hash, &all->convolution); break;
    case ATTRIBUTES_CHANNEL:
      add_number(hash, all->channel);
      if (all->host_device) add_number(hash, all->host_device);
      break;
    case ATTRIBUTES_COMPARE:
      ADD_NUMBERS(hash, all->compare.direction, all->compare.total_order);
      break;
    case ATTRIBUTES_REDUCE_PRECISION:
      ADD_NUMBERS(hash, all->reduce_precision.exponent_bits, all->reduce_precision.mantissa_bits);
      break;
    case ATTRIBUTES_SLICE:
      add_lists(hash, (Ints[]){all->slice.starts, all->slice.limits, all->slice.strides}, 3);
      break;
    case ATTRIBUTES_PAD:
      add_lists(hash, (Ints[]){all->pad.low, all->pad.high, all->pad.interior}, 3);
      break;
    case ATTRIBUTES_FFT:
      add_number(hash, all->fft.kind);
      add_ints(hash, all->fft.lengths);
      break;
    case ATTRIBUTES_TRIANGLE:
      ADD_NUMBERS(hash, all->triangle.lower, all->triangle.unsorted, all->triangle.left_side,
                  all->triangle.unit_diagonal, all->triangle.transpose);
      break;
    case ATTRIBUTES_COLLECTIVE:
      add_lists(hash, all->collective.groups, all->collective.group_count);
      ADD_NUMBERS(hash, all->collective.split_dimension, all->collective.concat_dimension);
      break;
    case ATTRIBUTES_MANUAL: add_manual(hash, op); break;
    case ATTRIBUTES_OPAQUE:
      add_text(hash, all->opaque.name);
      add_bytes(hash, all->opaque.config.data, all->opaque.config.size);
      break;
  }
}

static void add_definitions(Hash *hash, Value *const *values, int count) {
  add_number(hash, count);
  for (int i = 0; i < count; i++) {
    ADD_NUMBERS(hash, values[i]->index, values[i]->shape.type);
    add_ints(hash, (Ints){values[i]->shape.dims, values[i]->shape.rank});
  }
}

// A value is known by its index, and by how many regions out from `region` it is defined.
static void add_uses(Hash *hash, const Region *region, Value *const *values, int count) {
  add_number(hash, count);
  for (int i = 0; i < count; i++) {
    int distance = 0;
    for (const Region *outer = region; outer != values[i]->region; outer = outer->parent) {
      distance++;
    }
    ADD_NUMBERS(hash, distance, values[i]->index);
  }
}

static void start(Hash *hash) {
  XXH3_INITSTATE(hash);
  XXH3_128bits_reset(hash);
}

uint64_t op_fingerprint(const Op *op) {
  Hash hash;
  start(&hash);
  add_text(&hash, rows[op->code].code);
  add_attributes(&hash, op);
  return XXH3_128bits_digest(&hash).low64;
}

typedef struct Walk {
  Hash hash;  // Of the whole program.
  bool is_strict;
  const RegionOrder *order;
  XXH128_hash_t *digests;  // Of the regions so far.
} Walk;

static void add_region(Hash *hash, const Walk *walk, const Region *region) {
  add_definitions(hash, region->parameters, region->parameter_count);
  add_number(hash, region->op_count);
  for (int i = 0; i < region->op_count; i++) {
    const Op *op = region->ops[i];
    add_text(hash, rows[op->code].code);
    add_uses(hash, region, op->operands, op->operand_count);
    add_definitions(hash, op->results, op->result_count);
    add_attributes(hash, op);
    if (walk->is_strict) add_bytes(hash, &op->leeway, sizeof op->leeway);
    add_number(hash, op->region_count);
    for (int j = 0; j < op->region_count; j++) {
      int position = region_position(walk->order, op->regions[j]);
      add_bytes(hash, &walk->digests[position], sizeof *walk->digests);
    }
  }
  add_uses(hash, region, region->results, region->result_count);
}

static Status *add_regions(Arena *scratch, const RegionOrder *order, void *context) {
  Walk *walk = context;
  walk->order = order;
  walk->digests = ARENA_ARRAY(scratch, XXH128_hash_t, order->count);
  for (int i = 0; i < order->count; i++) {
    Hash own;
    start(&own);
    add_region(&own, walk, order->at[i]);
    walk->digests[i] = XXH3_128bits_digest(&own);
  }
  add_bytes(&walk->hash, &walk->digests[order->count - 1], sizeof *walk->digests);
  return NULL;
}

static void add_ports(Hash *hash, const Port *ports, Value *const *arrays, int count,
                      int device_count) {
  for (int i = 0; device_count > 1 && i < count; i++) {
    add_sharding(hash, ports[i].sharding, arrays[i], device_count);
    ADD_NUMBERS(hash, ports[i].term_count, ports[i].is_scalar_sum);
  }
}

static void format(Digest digest, char text[FINGERPRINT_TEXT_SIZE]) {
  snprintf(text, FINGERPRINT_TEXT_SIZE, "%016" PRIx64 "%016" PRIx64, digest.high, digest.low);
}

static Status *fingerprint(const Program *program, bool is_strict,
                           char text[FINGERPRINT_TEXT_SIZE]) {
  Walk walk = {.is_strict = is_strict};
  Hash *hash = &walk.hash;
  start(hash);
  TRY(region_pass_run(program->main, add_regions, &walk));
  add_ints(hash, program->result_nesting);
  add_number(hash, program->partition_count);
  const Region *main = program->main;
  add_ports(hash, program->parameters, main->parameters, main->parameter_count,
            program->partition_count);
  add_ports(hash, program->results, main->results, main->result_count, program->partition_count);
  XXH128_hash_t digest = XXH3_128bits_digest(hash);
  format((Digest){digest.low64, digest.high64}, text);
  return NULL;
}

Status *program_fingerprint(const Program *program, char text[FINGERPRINT_TEXT_SIZE]) {
  return fingerprint(program, false, text);
}

Status *program_strict_fingerprint(const Program *program, char text[FINGERPRINT_TEXT_SIZE]) {
  return fingerprint(program, true, text);
}

void code_fingerprint(Bytes code, char text[FINGERPRINT_TEXT_SIZE]) {
  Digest digest = {0};
  digest_add_module(&digest, code);
  format(digest, text);
}
