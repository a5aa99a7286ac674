// Lowers ops that take sizes as operands. Their results have static shapes, which say most of it.
#include "base/arithmetic.h"
#include "simulator/program/mlir/lower.h"

// How many ops may be visited for one number. It also bounds the depth.
enum { FOLD_STEPS = 256 };

static bool fold(const Value *value, int64_t index, int *steps, int64_t *number);

static int64_t wrap(ElementType type, uint64_t number) {
  int spare = 64 - type_table[type].bits;
  return type_is(type, CLASS_SIGNED) ? (int64_t)(number << spare) >> spare
                                     : (int64_t)(number << spare >> spare);
}

static bool fold_arithmetic(const Op *op, int64_t index, int *steps, int64_t *number) {
  int64_t a = 0;
  int64_t b = 0;
  if (op->operand_count != 2 || !fold(op->operands[0], index, steps, &a) ||
      !fold(op->operands[1], index, steps, &b)) {
    return false;
  }
  switch (op->code) {
    case OP_ADD: *number = (int64_t)((uint64_t)a + (uint64_t)b); return true;
    case OP_SUBTRACT: *number = (int64_t)((uint64_t)a - (uint64_t)b); return true;
    case OP_MULTIPLY: *number = (int64_t)((uint64_t)a * (uint64_t)b); return true;
    case OP_MAXIMUM: *number = max_i64(a, b); return true;
    case OP_MINIMUM: *number = min_i64(a, b); return true;
    case OP_DIVIDE: *number = b > 0 ? a / b : 0; return b > 0;
    case OP_REMAINDER: *number = b > 0 ? a % b : 0; return b > 0;
    default: return false;
  }
}

static bool fold_concatenate(const Op *op, int64_t index, int *steps, int64_t *number) {
  for (int i = 0; op->attributes.dimension == 0 && i < op->operand_count && --*steps > 0; i++) {
    int64_t size = shape_elements(op->operands[i]->shape);
    if (index < size) return fold(op->operands[i], index, steps, number);
    index -= size;
  }
  return false;
}

static bool fold_unary(const Op *op, int64_t index, int *steps, int64_t *number) {
  const Value *operand = op->operands[0];
  const Slice *slice = &op->attributes.slice;
  switch (op->code) {
    case OP_CONVERT:
    case OP_IDENTITY:
    case OP_RESHAPE: return fold(operand, index, steps, number);
    case OP_BROADCAST:
      return shape_elements(operand->shape) == 1 && fold(operand, 0, steps, number);
    case OP_NEGATE:
      if (!fold(operand, index, steps, number)) return false;
      *number = (int64_t)(0 - (uint64_t)*number);
      return true;
    case OP_SLICE:
      return slice->starts.count == 1 && slice->strides.count == 1 &&
             !__builtin_mul_overflow(index, slice->strides.at[0], &index) &&
             !__builtin_add_overflow(index, slice->starts.at[0], &index) &&
             fold(operand, index, steps, number);
    default: return false;
  }
}

// Element `index`, in row-major order, of a value that only integer constants lead to. The ops are
// not checked yet.
static bool fold(const Value *value, int64_t index, int *steps, int64_t *number) {
  const Op *op = value->op;
  ElementType type = value->shape.type;
  if (!op || op->result_count != 1 || --*steps < 0 || !type_is(type, CLASS_INTEGER) || index < 0 ||
      index >= shape_elements(value->shape)) {
    return false;
  }
  bool known = true;
  if (op->code == OP_CONSTANT) {
    Literal literal = op->attributes.literal;
    *number = element_as_integer(type, literal.data, literal.splat ? 0 : index);
  } else if (op->code == OP_CONCATENATE) {
    known = fold_concatenate(op, index, steps, number);
  } else if (op->operand_count == 1) {
    known = fold_unary(op, index, steps, number);
  } else {
    known = fold_arithmetic(op, index, steps, number);
  }
  if (known) *number = wrap(type, *number);
  return known && (*number >= 0 || type != TYPE_U64);
}

// All elements of operand `index`, if they are known without running the program.
static bool fold_operand(Site *site, int index, Ints *list) {
  const Value *value = site_operand(site, index);
  int64_t count = shape_elements(value->shape);
  int64_t numbers[2 * SHAPE_MAX_RANK] = {0};
  if (count > (int64_t)COUNT_OF(numbers)) INVALID(site, "operand %d is too long", index);
  for (int i = 0; i < count; i++) {
    int steps = FOLD_STEPS;
    if (!fold(value, i, &steps, &numbers[i])) return false;
  }
  *list = site_list(site, numbers, (int)count);
  return true;
}

static void emit_unfoldable(Site *site) {
  const char *name =
      arena_printf(site->arena, "%s with sizes that are not constants", site->rule->schema.name);
  site_make_opaque(site, site_emit(site, OP_UNKNOWN), OP_UNKNOWN, name);
}

// The rule's op, without the last `dropped` operands.
static Op *emit_without(Site *site, int dropped) {
  Op *op = site_emit(site, site->rule->code);
  if (op->operand_count < dropped) INVALID(site, "it has too few operands");
  op->operand_count -= dropped;
  return op;
}

// The last operand is the shape of the result.
void lower_without_shape_operand(Site *site) {
  lower_attributes(site, emit_without(site, 1));
  Shape result = site_result_shape(site, 0);
  Ints dims = {0};
  if (fold_operand(site, site->source->operand_count - 1, &dims) &&
      !shape_same_dims(result, (Shape){result.type, dims.count, dims.at})) {
    INVALID(site, "its shape operand does not match its result, %s", SHAPE_TEXT(result));
  }
}

void lower_dynamic_slice(Site *site) {
  Ints sizes = site_ints(site, "slice_sizes");
  Shape result = site_result_shape(site, 0);
  if (!shape_same_dims(result, (Shape){result.type, sizes.count, sizes.at})) {
    INVALID(site, "slice_sizes does not match its result, %s", SHAPE_TEXT(result));
  }
  site_emit(site, OP_DYNAMIC_SLICE);
}

void lower_dynamic_pad(Site *site) {
  Padding pad = {0};
  if (fold_operand(site, 2, &pad.low) && fold_operand(site, 3, &pad.high) &&
      fold_operand(site, 4, &pad.interior)) {
    emit_without(site, 3)->attributes.pad = pad;
  } else {
    emit_unfoldable(site);
  }
}

void lower_dynamic_convolution(Site *site) {
  Ints padding = {0};
  if (fold_operand(site, 2, &padding)) {
    lower_convolution(site, emit_without(site, 1), padding);
  } else {
    emit_unfoldable(site);
  }
}

// A slice is as wide as the result's offset dimensions, and 1 wide in the others.
void lower_dynamic_gather(Site *site) {
  Op *op = emit_without(site, 1);
  lower_indexing(site, op);
  Indexing *indexing = &op->attributes.indexing;
  Shape operand = site_operand(site, 0)->shape;
  Shape result = site_result_shape(site, 0);
  int64_t sizes[SHAPE_MAX_RANK];
  int next = 0;
  for (int i = 0; i < operand.rank; i++) {
    sizes[i] = min_i64(operand.dims[i], 1);
    if (ints_contain(indexing->collapsed_dims, i)) continue;
    if (ints_contain(indexing->operand_batching_dims, i)) continue;
    int64_t offset = next < indexing->window_dims.count ? indexing->window_dims.at[next++] : -1;
    if (offset < 0 || offset >= result.rank) {
      INVALID(site, "offset_dims does not suit its result, %s", SHAPE_TEXT(result));
    }
    sizes[i] = result.dims[offset];
  }
  indexing->slice_sizes = site_list(site, sizes, operand.rank);
}

static Value *emit_slice(Site *site, Value *operand, Slice slice, Shape result) {
  Op *op = site_step(site, OP_SLICE, &operand, 1, result);
  op->attributes.slice = slice;
  return op->results[0];
}

static Value *emit_element(Site *site, Value *vector, int64_t index) {
  Ints one = site_list(site, (int64_t[]){1}, 1);
  Slice slice = {site_list(site, &index, 1), site_list(site, (int64_t[]){index + 1}, 1), one};
  Value *element = emit_slice(site, vector, slice, (Shape){vector->shape.type, 1, one.at});
  return site_step(site, OP_RESHAPE, &element, 1, (Shape){.type = vector->shape.type})->results[0];
}

// The limits follow from the result's shape. A dynamic slice takes the span, and a static one then
// strides through it.
void lower_real_dynamic_slice(Site *site) {
  Ints strides = {0};
  if (!fold_operand(site, 3, &strides)) {
    emit_unfoldable(site);
    return;
  }
  Shape result = site_result_shape(site, 0);
  if (strides.count != result.rank) INVALID(site, "it needs a stride for each dimension");
  Value *operands[1 + SHAPE_MAX_RANK] = {site_operand(site, 0)};
  int64_t *span = ARENA_ARRAY(site->arena, int64_t, result.rank);
  for (int i = 0; i < result.rank; i++) {
    if (strides.at[i] < 1 || result.dims[i] - 1 > SHAPE_MAX_ELEMENTS / strides.at[i]) {
      INVALID(site, "stride %d is out of range", i);
    }
    span[i] = result.dims[i] ? (result.dims[i] - 1) * strides.at[i] + 1 : 0;
    operands[1 + i] = emit_element(site, site_operand(site, 1), i);
  }
  Shape shape = {result.type, result.rank, span};
  site_check(site, shape_check(shape));
  Value *value = site_step(site, OP_DYNAMIC_SLICE, operands, 1 + result.rank, shape)->results[0];
  Ints origin = {ARENA_ARRAY(site->arena, int64_t, result.rank), result.rank};
  Slice slice = {origin, {span, result.rank}, strides};
  site_define_one(site, emit_slice(site, value, slice, result));
}
