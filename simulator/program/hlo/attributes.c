// Copies an instruction's fields into an op's attributes. The checks come later.
#include <string.h>

#include "proto/message.h"
#include "simulator/program/check.h"
#include "simulator/program/hlo/step.h"
#include "simulator/program/mlir/digest.h"

// A repeated field of `message`, copied into the program.
#define LIST(step, message, field) \
  emit_ints(&(step)->emitter, (message)->field, (int)(message)->n_##field)

static const AttributeKind kinds[OP_COUNT] = {
#define OP(code, stablehlo, hlo, attributes, ...) [OP_##code] = ATTRIBUTES_##attributes,
#include "simulator/program/ops.def"
#undef OP
};

static int64_t only_dimension(const Hlo__Instruction *proto) {
  return proto->n_dimensions == 1 ? proto->dimensions[0] : -1;
}

static Status *read_comparison(const Hlo__Instruction *proto, Comparison *comparison) {
  static const char *const names[] = {
      [DIRECTION_EQ] = "EQ", [DIRECTION_NE] = "NE", [DIRECTION_GE] = "GE",
      [DIRECTION_GT] = "GT", [DIRECTION_LE] = "LE", [DIRECTION_LT] = "LT",
  };
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    if (strcmp(proto->comparison_direction, names[i]) != 0) continue;
    *comparison = (Comparison){(Direction)i, strcmp(proto->comparison_type, "TOTALORDER") == 0};
    return NULL;
  }
  return status_new(STATUS_INVALID_ARGUMENT, "\"%s\" is not a comparison direction",
                    proto->comparison_direction);
}

static Slice read_slice(const Step *step) {
  int rank = (int)step->proto->n_slice_dimensions;
  int64_t *starts = ARENA_ARRAY(step->emitter.arena, int64_t, rank);
  int64_t *limits = ARENA_ARRAY(step->emitter.arena, int64_t, rank);
  int64_t *strides = ARENA_ARRAY(step->emitter.arena, int64_t, rank);
  for (int i = 0; i < rank; i++) {
    starts[i] = step->proto->slice_dimensions[i]->start;
    limits[i] = step->proto->slice_dimensions[i]->limit;
    strides[i] = step->proto->slice_dimensions[i]->stride;
  }
  return (Slice){{starts, rank}, {limits, rank}, {strides, rank}};
}

static Padding read_padding(const Step *step) {
  const Hlo__Padding *padding = step->proto->padding_config;
  int rank = padding ? (int)padding->n_dimensions : 0;
  int64_t *low = ARENA_ARRAY(step->emitter.arena, int64_t, rank);
  int64_t *high = ARENA_ARRAY(step->emitter.arena, int64_t, rank);
  int64_t *interior = ARENA_ARRAY(step->emitter.arena, int64_t, rank);
  for (int i = 0; i < rank; i++) {
    low[i] = padding->dimensions[i]->edge_padding_low;
    high[i] = padding->dimensions[i]->edge_padding_high;
    interior[i] = padding->dimensions[i]->interior_padding;
  }
  return (Padding){{low, rank}, {high, rank}, {interior, rank}};
}

static Window read_window(const Step *step) {
  const Hlo__Window *window = step->proto->window;
  int rank = window ? (int)window->n_dimensions : 0;
  WindowDimension *dimensions = ARENA_ARRAY(step->emitter.arena, WindowDimension, rank);
  for (int i = 0; i < rank; i++) {
    const Hlo__Window__Dimension *dimension = window->dimensions[i];
    dimensions[i] = (WindowDimension){
        .size = dimension->size,
        .stride = dimension->stride,
        .padding_low = dimension->padding_low,
        .padding_high = dimension->padding_high,
        .window_dilation = dimension->window_dilation,
        .base_dilation = dimension->base_dilation,
        .reversed = dimension->window_reversal,
    };
  }
  return (Window){dimensions, rank};
}

static Status *read_gather(const Step *step, Indexing *indexing) {
  const Hlo__GatherDimensions *numbers = step->proto->gather_dimension_numbers;
  REQUIRE(numbers, "it has no dimension numbers");
  *indexing = (Indexing){
      .window_dims = LIST(step, numbers, offset_dims),
      .collapsed_dims = LIST(step, numbers, collapsed_slice_dims),
      .operand_batching_dims = LIST(step, numbers, operand_batching_dims),
      .index_batching_dims = LIST(step, numbers, start_indices_batching_dims),
      .index_map = LIST(step, numbers, start_index_map),
      .index_vector_dim = numbers->index_vector_dim,
      .slice_sizes = LIST(step, step->proto, gather_slice_sizes),
  };
  return NULL;
}

static Status *read_scatter(const Step *step, Indexing *indexing) {
  const Hlo__ScatterDimensions *numbers = step->proto->scatter_dimension_numbers;
  REQUIRE(numbers, "it has no dimension numbers");
  *indexing = (Indexing){
      .window_dims = LIST(step, numbers, update_window_dims),
      .collapsed_dims = LIST(step, numbers, inserted_window_dims),
      .operand_batching_dims = LIST(step, numbers, input_batching_dims),
      .index_batching_dims = LIST(step, numbers, scatter_indices_batching_dims),
      .index_map = LIST(step, numbers, scatter_dims_to_operand_dims),
      .index_vector_dim = numbers->index_vector_dim,
  };
  return NULL;
}

static Precision read_precision(const Step *step, size_t operand) {
  const Hlo__PrecisionConfig *config = step->proto->precision_config;
  if (!config || operand >= config->n_operand_precision) return PRECISION_DEFAULT;
  return (Precision)config->operand_precision[operand];
}

static Dot read_dot(const Step *step, const Hlo__DotDimensions *numbers) {
  static const Hlo__DotDimensions none = HLO__DOT_DIMENSIONS__INIT;
  if (!numbers) numbers = &none;
  const Hlo__PrecisionConfig *config = step->proto->precision_config;
  return (Dot){
      .lhs_batch = LIST(step, numbers, lhs_batch_dimensions),
      .rhs_batch = LIST(step, numbers, rhs_batch_dimensions),
      .lhs_contracting = LIST(step, numbers, lhs_contracting_dimensions),
      .rhs_contracting = LIST(step, numbers, rhs_contracting_dimensions),
      .precision = {read_precision(step, 0), read_precision(step, 1)},
      .algorithm = config ? (DotAlgorithm)config->algorithm : DOT_UNSET,
  };
}

static Status *read_convolution(const Step *step, Convolution *convolution) {
  const Hlo__Instruction *proto = step->proto;
  const Hlo__ConvolutionDimensions *numbers = proto->convolution_dimension_numbers;
  REQUIRE(numbers, "it has no dimension numbers");
  *convolution = (Convolution){
      .input = {numbers->input_batch_dimension, numbers->input_feature_dimension,
                LIST(step, numbers, input_spatial_dimensions)},
      .kernel = {numbers->kernel_output_feature_dimension, numbers->kernel_input_feature_dimension,
                 LIST(step, numbers, kernel_spatial_dimensions)},
      .output = {numbers->output_batch_dimension, numbers->output_feature_dimension,
                 LIST(step, numbers, output_spatial_dimensions)},
      .window = read_window(step),
      .feature_group_count = proto->feature_group_count ? proto->feature_group_count : 1,
      .batch_group_count = proto->batch_group_count ? proto->batch_group_count : 1,
      .precision = {read_precision(step, 0), read_precision(step, 1)},
  };
  return NULL;
}

static Triangle read_triangle(const Hlo__Instruction *proto, OpCode code) {
  const Hlo__TriangularSolveOptions *solve = proto->triangular_solve_options;
  if (code == OP_CHOLESKY || !solve) {
    return (Triangle){.lower = proto->cholesky_options && proto->cholesky_options->lower};
  }
  return (Triangle){
      .lower = solve->lower,
      .left_side = solve->left_side,
      .unit_diagonal = solve->unit_diagonal,
      .transpose = (Transpose)solve->transpose_a,
  };
}

Status *hlo_read_attributes(const Step *step, OpCode code, OpAttributes *all) {
  const Hlo__Instruction *proto = step->proto;
  switch (kinds[code]) {
    case ATTRIBUTES_DIMENSION: all->dimension = only_dimension(proto); break;
    case ATTRIBUTES_DIMENSIONS: all->dimensions = LIST(step, proto, dimensions); break;
    case ATTRIBUTES_COMPARE: return read_comparison(proto, &all->compare);
    case ATTRIBUTES_REDUCE_PRECISION:
      all->reduce_precision = (ReducePrecision){proto->exponent_bits, proto->mantissa_bits};
      break;
    case ATTRIBUTES_SLICE: all->slice = read_slice(step); break;
    case ATTRIBUTES_PAD: all->pad = read_padding(step); break;
    case ATTRIBUTES_WINDOW: all->window = read_window(step); break;
    case ATTRIBUTES_INDEXING:
      return (code == OP_GATHER ? read_gather : read_scatter)(step, &all->indexing);
    case ATTRIBUTES_TOP_K: all->largest = proto->largest; break;
    case ATTRIBUTES_DISTRIBUTION: all->distribution = (Distribution)proto->distribution; break;
    case ATTRIBUTES_RNG_ALGORITHM: all->rng_algorithm = (RngAlgorithm)proto->rng_algorithm; break;
    case ATTRIBUTES_DOT: all->dot = read_dot(step, proto->dot_dimension_numbers); break;
    case ATTRIBUTES_CONVOLUTION: return read_convolution(step, &all->convolution);
    case ATTRIBUTES_FFT:
      all->fft = (Fft){(FftKind)proto->fft_type, LIST(step, proto, fft_length)};
      break;
    case ATTRIBUTES_TRIANGLE: all->triangle = read_triangle(proto, code); break;
    case ATTRIBUTES_COLLECTIVE: return hlo_read_collective(step, code, &all->collective);
    case ATTRIBUTES_CHANNEL: all->channel = proto->channel_id; break;
    default: break;
  }
  return NULL;
}

Expansion hlo_read_expansion(const Step *step) {
  const Hlo__Instruction *proto = step->proto;
  Expansion expansion = {
      .epsilon = proto->epsilon,
      .dimension = proto->n_dimensions ? only_dimension(proto) : proto->feature_index,
      .carry_count = proto->num_carries,
      .reversed = proto->is_reverse,
  };
  const Hlo__RaggedDotDimensions *ragged = proto->ragged_dot_dimension_numbers;
  if (ragged) {
    expansion.dot = read_dot(step, ragged->dot_dimension_numbers);
    expansion.lhs_ragged = LIST(step, ragged, lhs_ragged_dimensions);
    expansion.rhs_group = LIST(step, ragged, rhs_group_dimensions);
  }
  return expansion;
}

Status *hlo_read_backend_config(const Step *step, Bytes *config) {
  const Hlo__Payload *payload = step->proto->backend_config_payload;
  *config = bytes_from_field(step->proto->backend_config);
  if (payload && payload->value.len) {
    *config = bytes_from_field(payload->value);
  } else if (payload && payload->source_case == HLO__PAYLOAD__SOURCE_ID) {
    REQUIRE((uint64_t)payload->id < step->module->n_payloads, "there is no payload %" PRId64,
            payload->id);
    *config = bytes_from_field(step->module->payloads[payload->id]);
  }
  return NULL;
}

Status *hlo_read_leeway(const Step *step, uint64_t *leeway) {
  const Hlo__Instruction *proto = step->proto;
  Bytes config;
  TRY(hlo_read_backend_config(step, &config));
  Digest digest = {.low = proto->is_stable};
  Bytes accuracy = bytes_from_field(proto->result_accuracy);
  if (accuracy.size) digest_add_bytes(&digest, accuracy.data, accuracy.size);
  if (config.size && memmem(config.data, config.size, "recall_target", strlen("recall_target"))) {
    digest_add_bytes(&digest, config.data, config.size);
  }
  *leeway = digest.low;
  return NULL;
}

Status *hlo_read_opaque(const Step *step, const char *name, Opaque *opaque) {
  // Fields that this schema lacks are kept. Those that only name or place the instruction go.
  Hlo__Instruction bare = *step->proto;
  Bytes config;
  TRY(hlo_read_backend_config(step, &config));
  Digest digest = {0};
  digest_add_config(&digest, config);
  bare.backend_config = field_from_bytes((Bytes){(const uint8_t *)&digest, sizeof digest});
  bare.backend_config_payload = NULL;
  bare.name = "";
  bare.shape = NULL;
  bare.metadata = NULL;
  bare.original_value.len = 0;
  bare.id = 0;
  bare.n_operand_ids = bare.n_control_predecessor_ids = bare.n_called_computation_ids = 0;
  opaque->name = arena_printf(step->emitter.arena, "%s", name);
  return message_pack(step->emitter.arena, &bare, &opaque->config);
}
