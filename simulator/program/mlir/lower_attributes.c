// Reads the attributes of ops that map onto a row of ops.def, by their AttributeKind.
#include <inttypes.h>

#include "simulator/program/mlir/lower.h"

static const AttributeKind attribute_kinds[OP_COUNT] = {
#define OP(code, stablehlo, hlo, attributes, ...) [OP_##code] = ATTRIBUTES_##attributes,
#include "simulator/program/ops.def"
#undef OP
};

static int read_enum(Site *site, MlirAttribute *attribute, const char *name, int least, int most) {
  int64_t value = mlir_integer(site->file, attribute, name);
  if (value < least || value > most) INVALID(site, "%s cannot be %" PRId64, name, value);
  return (int)value;
}

static int site_enum(Site *site, const char *name, int least, int most) {
  return read_enum(site, site_attribute(site, name), name, least, most);
}

// For what older versions of an op lack.
static Ints optional_ints(Site *site, const char *name) {
  return site_attribute(site, name) ? site_ints(site, name) : (Ints){0};
}

static void read_literal(Site *site, Op *op) {
  MlirAttribute *value = site_attribute(site, "value");
  op->attributes.literal = mlir_literal(site->file, value, "value");
  Shape result = site_result_shape(site, 0);
  if (!shape_equal(value->type->shape, result)) {
    INVALID(site, "its value is %s, but its result is %s", SHAPE_TEXT(value->type->shape),
            SHAPE_TEXT(result));
  }
}

static void read_dimension(Site *site, Op *op) {
  int64_t dimension = site_integer(site, op->code == OP_IOTA ? "iota_dimension" : "dimension");
  if (dimension < 0 && op->code == OP_SORT) dimension += site_operand(site, 0)->shape.rank;
  if (dimension < 0) INVALID(site, "its dimension is out of range");
  op->attributes.dimension = dimension;
}

static void read_dimensions(Site *site, Op *op) {
  const char *name = "dimensions";
  if (op->code == OP_BROADCAST) name = "broadcast_dimensions";
  if (op->code == OP_TRANSPOSE) name = "permutation";
  op->attributes.dimensions = site_ints(site, name);
}

static void read_compare(Site *site, Op *op) {
  enum { NO_TYPE, AS_FLOAT, AS_TOTAL_ORDER, AS_SIGNED, AS_UNSIGNED };
  int order = site_enum(site, "compare_type", NO_TYPE, AS_UNSIGNED);
  ElementType type = site_operand(site, 0)->shape.type;
  if ((order == AS_SIGNED && type_is(type, CLASS_UNSIGNED)) ||
      (order == AS_UNSIGNED && type_is(type, CLASS_SIGNED))) {
    INVALID(site, "compare_type does not suit %s", type_name(type));
  }
  op->attributes.compare = (Comparison){
      .direction = site_enum(site, "comparison_direction", DIRECTION_EQ, DIRECTION_LT),
      .total_order = order == AS_TOTAL_ORDER && type_is(type, CLASS_FLOAT),
  };
}

static void read_reduce_precision(Site *site, Op *op) {
  op->attributes.reduce_precision = (ReducePrecision){
      .exponent_bits = site_enum(site, "exponent_bits", INT32_MIN, INT32_MAX),
      .mantissa_bits = site_enum(site, "mantissa_bits", INT32_MIN, INT32_MAX),
  };
}

static void read_slice(Site *site, Op *op) {
  op->attributes.slice = (Slice){
      .starts = site_ints(site, "start_indices"),
      .limits = site_ints(site, "limit_indices"),
      .strides = site_ints(site, "strides"),
  };
}

static void read_pad(Site *site, Op *op) {
  op->attributes.pad = (Padding){
      .low = site_ints(site, "edge_padding_low"),
      .high = site_ints(site, "edge_padding_high"),
      .interior = site_ints(site, "interior_padding"),
  };
}

// A list of `count` numbers, or an empty one that stands for defaults.
static Ints window_list(Site *site, Ints list, const char *name, int count) {
  if (list.count && list.count != count) {
    INVALID(site, "%s has %d numbers, not %d", name, list.count, count);
  }
  return list;
}

static int64_t item_or(Ints list, int index, int64_t fallback) {
  return list.count ? list.at[index] : fallback;
}

static Window read_window(Site *site, Ints sizes, Ints padding, const char *base_name,
                          const char *window_name) {
  int rank = sizes.count;
  if (rank > SHAPE_MAX_RANK) INVALID(site, "its window has %d dimensions", rank);
  window_list(site, padding, "padding", 2 * rank);
  Ints strides = window_list(site, site_ints(site, "window_strides"), "window_strides", rank);
  Ints base = window_list(site, optional_ints(site, base_name), base_name, rank);
  Ints window = window_list(site, optional_ints(site, window_name), window_name, rank);
  Ints reversal =
      window_list(site, optional_ints(site, "window_reversal"), "window_reversal", rank);
  WindowDimension *dimensions = ARENA_ARRAY(site->arena, WindowDimension, rank);
  for (int i = 0; i < rank; i++) {
    dimensions[i] = (WindowDimension){
        .size = sizes.at[i],
        .stride = item_or(strides, i, 1),
        .padding_low = item_or(padding, 2 * i, 0),
        .padding_high = item_or(padding, 2 * i + 1, 0),
        .base_dilation = item_or(base, i, 1),
        .window_dilation = item_or(window, i, 1),
        .reversed = item_or(reversal, i, false),
    };
  }
  return (Window){dimensions, rank};
}

static void read_reduction_window(Site *site, Op *op) {
  op->attributes.window =
      read_window(site, site_ints(site, "window_dimensions"), site_ints(site, "padding"),
                  "base_dilations", "window_dilations");
}

void lower_indexing(Site *site, Op *op) {
  bool gather = op->code == OP_GATHER;
  op->attributes.indexing = (Indexing){
      .window_dims = site_ints(site, gather ? "offset_dims" : "update_window_dims"),
      .collapsed_dims = site_ints(site, gather ? "collapsed_slice_dims" : "inserted_window_dims"),
      .operand_batching_dims =
          optional_ints(site, gather ? "operand_batching_dims" : "input_batching_dims"),
      .index_batching_dims = optional_ints(
          site, gather ? "start_indices_batching_dims" : "scatter_indices_batching_dims"),
      .index_map = site_ints(site, gather ? "start_index_map" : "scatter_dims_to_operand_dims"),
      .index_vector_dim = site_integer(site, "index_vector_dim"),
  };
}

static void read_indexing(Site *site, Op *op) {
  lower_indexing(site, op);
  if (op->code == OP_GATHER) op->attributes.indexing.slice_sizes = site_ints(site, "slice_sizes");
}

static void read_distribution(Site *site, Op *op) {
  op->attributes.distribution =
      site_enum(site, "rng_distribution", DISTRIBUTION_UNIFORM, DISTRIBUTION_NORMAL);
}

static void read_rng_algorithm(Site *site, Op *op) {
  op->attributes.rng_algorithm = site_enum(site, "rng_algorithm", RNG_DEFAULT, RNG_PHILOX);
}

void lower_precision(Site *site, Precision precision[2]) {
  const char *name = "precision_config";
  const MlirAttribute *list = mlir_expect(site->file, site_attribute(site, name), MLIR_ARRAY, name);
  if (list->item_count > 2) INVALID(site, "%s has %d items", name, list->item_count);
  for (int i = 0; i < list->item_count; i++) {
    precision[i] =
        read_enum(site, mlir_item(site->file, list, i), name, PRECISION_DEFAULT, PRECISION_HIGHEST);
  }
}

// Stand-ins, beside ElementType's values, for the operand types of dot algorithms.
enum { ANY_F8 = TYPE_COUNT, TF32 };

typedef struct AlgorithmFields {
  int operands;
  int accumulator;
  int64_t passes;
  bool imprecise;
} AlgorithmFields;

static const AlgorithmFields algorithms[DOT_ALGORITHM_COUNT] = {
    [DOT_F8_F8_F32] = {ANY_F8, TYPE_F32, 1},
    [DOT_F8_F8_F32_FAST_ACCUM] = {ANY_F8, TYPE_F32, 1, true},
    [DOT_F16_F16_F16] = {TYPE_F16, TYPE_F16, 1},
    [DOT_F16_F16_F32] = {TYPE_F16, TYPE_F32, 1},
    [DOT_BF16_BF16_BF16] = {TYPE_BF16, TYPE_BF16, 1},
    [DOT_BF16_BF16_F32] = {TYPE_BF16, TYPE_F32, 1},
    [DOT_BF16_BF16_F32_X3] = {TYPE_BF16, TYPE_F32, 3},
    [DOT_BF16_BF16_F32_X6] = {TYPE_BF16, TYPE_F32, 6},
    [DOT_BF16_BF16_F32_X9] = {TYPE_BF16, TYPE_F32, 9},
    [DOT_TF32_TF32_F32] = {TF32, TYPE_F32, 1},
    [DOT_TF32_TF32_F32_X3] = {TF32, TYPE_F32, 3},
    [DOT_F32_F32_F32] = {TYPE_F32, TYPE_F32, 1},
    [DOT_F64_F64_F64] = {TYPE_F64, TYPE_F64, 1},
};

static int read_algorithm_type(Site *site, const char *name) {
  const MlirType *type = mlir_expect(site->file, site_attribute(site, name), MLIR_TYPE, name)->type;
  if (type->kind == MLIR_TYPE_TF32) return TF32;
  if (type->kind != MLIR_TYPE_SCALAR) return TYPE_INVALID;
  ElementType scalar = type->shape.type;
  return type_is(scalar, CLASS_FLOAT) && type_table[scalar].bits == 8 ? ANY_F8 : (int)scalar;
}

// DOT_ALGORITHM_COUNT for fields that describe none of XLA's algorithms.
static DotAlgorithm read_algorithm(Site *site) {
  const MlirAttribute *passes = site_attribute(site, "num_primitive_operations");
  if (!passes || passes->kind == MLIR_TYPE) return DOT_UNSET;  // Unset fields hold the none type.
  AlgorithmFields fields = {
      .operands = read_algorithm_type(site, "lhs_precision_type"),
      .accumulator = read_algorithm_type(site, "accumulation_type"),
      .passes = site_integer(site, "num_primitive_operations"),
      .imprecise = site_integer(site, "allow_imprecise_accumulation"),
  };
  if (fields.operands != read_algorithm_type(site, "rhs_precision_type") ||
      site_integer(site, "lhs_component_count") != 1 ||
      site_integer(site, "rhs_component_count") != 1) {
    return DOT_ALGORITHM_COUNT;
  }
  DotAlgorithm algorithm = DOT_UNSET + 1;
  for (; algorithm < DOT_ALGORITHM_COUNT; algorithm++) {
    const AlgorithmFields *known = &algorithms[algorithm];
    if (known->operands == fields.operands && known->accumulator == fields.accumulator &&
        known->passes == fields.passes && known->imprecise == fields.imprecise) {
      break;
    }
  }
  return algorithm;
}

static void read_dot(Site *site, Op *op) {
  Dot *dot = &op->attributes.dot;
  *dot = (Dot){
      .lhs_batch = site_ints(site, "lhs_batching_dimensions"),
      .rhs_batch = site_ints(site, "rhs_batching_dimensions"),
      .lhs_contracting = site_ints(site, "lhs_contracting_dimensions"),
      .rhs_contracting = site_ints(site, "rhs_contracting_dimensions"),
      .algorithm = read_algorithm(site),
  };
  lower_precision(site, dot->precision);
  if (dot->algorithm == DOT_ALGORITHM_COUNT) {
    site_make_opaque(site, op, OP_UNKNOWN, "dot_general with a non-standard algorithm");
  }
}

static ConvolutionLayout read_layout(Site *site, const char *batch, const char *feature,
                                     const char *spatial) {
  return (ConvolutionLayout){site_integer(site, batch), site_integer(site, feature),
                             site_ints(site, spatial)};
}

void lower_convolution(Site *site, Op *op, Ints padding) {
  Convolution *convolution = &op->attributes.convolution;
  *convolution = (Convolution){
      .input = read_layout(site, "input_batch_dimension", "input_feature_dimension",
                           "input_spatial_dimensions"),
      .kernel = read_layout(site, "kernel_output_feature_dimension",
                            "kernel_input_feature_dimension", "kernel_spatial_dimensions"),
      .output = read_layout(site, "output_batch_dimension", "output_feature_dimension",
                            "output_spatial_dimensions"),
      .feature_group_count = site_integer(site, "feature_group_count"),
      .batch_group_count = site_integer(site, "batch_group_count"),
  };
  lower_precision(site, convolution->precision);
  Shape kernel = site_operand(site, 1)->shape;
  Ints spatial = convolution->kernel.spatial;
  int64_t sizes[SHAPE_MAX_RANK];
  for (int i = 0; i < spatial.count; i++) {
    if (i >= kernel.rank || spatial.at[i] < 0 || spatial.at[i] >= kernel.rank) {
      INVALID(site, "kernel_spatial_dimensions does not suit %s", SHAPE_TEXT(kernel));
    }
    sizes[i] = kernel.dims[spatial.at[i]];
  }
  convolution->window =
      read_window(site, (Ints){sizes, spatial.count}, padding, "lhs_dilation", "rhs_dilation");
}

static void read_convolution(Site *site, Op *op) {
  lower_convolution(site, op, site_ints(site, "padding"));
}

static void read_fft(Site *site, Op *op) {
  op->attributes.fft = (Fft){
      .kind = site_enum(site, "fft_type", FFT_FORWARD, FFT_INVERSE_REAL),
      .lengths = site_ints(site, "fft_length"),
  };
}

static void read_triangle(Site *site, Op *op) {
  Triangle *triangle = &op->attributes.triangle;
  triangle->lower = site_integer(site, "lower");
  if (op->code != OP_TRIANGULAR_SOLVE) return;
  triangle->left_side = site_integer(site, "left_side");
  triangle->unit_diagonal = site_integer(site, "unit_diagonal");
  triangle->transpose = site_enum(site, "transpose_a", TRANSPOSE_NONE, TRANSPOSE_ADJOINT);
}

// The other kinds belong to ops with rules of their own.
static void (*const readers[ATTRIBUTE_KIND_COUNT])(Site *site, Op *op) = {
    [ATTRIBUTES_LITERAL] = read_literal,
    [ATTRIBUTES_DIMENSION] = read_dimension,
    [ATTRIBUTES_DIMENSIONS] = read_dimensions,
    [ATTRIBUTES_COMPARE] = read_compare,
    [ATTRIBUTES_REDUCE_PRECISION] = read_reduce_precision,
    [ATTRIBUTES_SLICE] = read_slice,
    [ATTRIBUTES_PAD] = read_pad,
    [ATTRIBUTES_WINDOW] = read_reduction_window,
    [ATTRIBUTES_INDEXING] = read_indexing,
    [ATTRIBUTES_DISTRIBUTION] = read_distribution,
    [ATTRIBUTES_RNG_ALGORITHM] = read_rng_algorithm,
    [ATTRIBUTES_DOT] = read_dot,
    [ATTRIBUTES_CONVOLUTION] = read_convolution,
    [ATTRIBUTES_FFT] = read_fft,
    [ATTRIBUTES_TRIANGLE] = read_triangle,
    [ATTRIBUTES_COLLECTIVE] = lower_collective_attributes,
};

void lower_attributes(Site *site, Op *op) {
  AttributeKind kind = attribute_kinds[op->code];
  if (readers[kind]) readers[kind](site, op);
}
