// Expresses every element-wise op on every type with the loops that exist.
#include "simulator/kernels/elementwise/translate.h"

static Term *unary(Graph *graph, LoopCode code, ElementType type, Term *a) {
  return term_apply(graph, code, type, a, NULL, NULL);
}

static Term *binary(Graph *graph, LoopCode code, ElementType type, Term *a, Term *b) {
  return term_apply(graph, code, type, a, b, NULL);
}

static Term *with_bits(Graph *graph, LoopCode code, ElementType type, Term *a, uint64_t bits) {
  return binary(graph, code, type, a, term_bits(graph, type, bits));
}

// Accepts NULL.
static Term *widen(Graph *graph, ElementType type, Term *term) {
  return term ? term_convert(graph, compute_type(type), type, term) : NULL;
}

static Term *narrow(Graph *graph, ElementType type, Term *term) {
  return term_convert(graph, type, compute_type(type), term);
}

// Applies `code` in the compute type, and leaves the result there.
static Term *compute(Graph *graph, LoopCode code, ElementType type, Term *a, Term *b) {
  a = widen(graph, type, a);
  return binary(graph, code, compute_type(type), a, widen(graph, type, b));
}

// Whether it is a float whose top bit is a sign in every code.
static bool has_sign_bit(ElementType type) {
  FloatSpecials specials = type_table[type].specials;
  return type_is(type, CLASS_FLOAT) && specials != SPECIALS_NAN_MINUS_ZERO &&
         specials != SPECIALS_EXPONENT_ONLY;
}

static Term *translate_sign_change(Graph *graph, OpCode code, ElementType type, Term *a) {
  if (compute_type(type) == type || !has_sign_bit(type)) {
    return narrow(graph, type, compute(graph, code, type, a, NULL));
  }
  uint64_t sign = UINT64_C(1) << (type_table[type].bits - 1);
  if (code == OP_ABS) return with_bits(graph, OP_AND, storage_type(type), a, sign - 1);
  return with_bits(graph, OP_XOR, storage_type(type), a, sign);
}

// These ops see an integer as bits, so the op and not the type says how to extend a small one.
static Term *translate_bit_op(Graph *graph, OpCode code, ElementType type, Term *a, Term *b) {
  int bits = type_table[type].bits;
  ElementType plain = integer_type(CLASS_UNSIGNED, bits);
  a = widen(graph, code == OP_SHIFT_RIGHT_ARITHMETIC ? integer_type(CLASS_SIGNED, bits) : plain, a);
  Term *result = binary(graph, code, compute_type(plain), a, widen(graph, plain, b));
  if (code == OP_COUNT_LEADING_ZEROS && bits < 8) {
    result = with_bits(graph, OP_SUBTRACT, TYPE_U8, result, 8 - bits);
  }
  return narrow(graph, plain, result);
}

static Term *translate_compare(Graph *graph, Comparison comparison, ElementType type, Term *a,
                               Term *b) {
  static const struct {
    LoopCode code;
    bool swapped;
  } forms[] = {
      [DIRECTION_EQ] = {LOOP_EQUAL},      [DIRECTION_NE] = {LOOP_NOT_EQUAL},
      [DIRECTION_LT] = {LOOP_LESS},       [DIRECTION_LE] = {LOOP_LESS_EQUAL},
      [DIRECTION_GT] = {LOOP_LESS, true}, [DIRECTION_GE] = {LOOP_LESS_EQUAL, true},
  };
  if (comparison.total_order && type_is(type, CLASS_FLOAT)) {
    if (!has_sign_bit(type) || type_table[type].bits < 8) {
      a = widen(graph, type, a);
      b = widen(graph, type, b);
      type = compute_type(type);
    }
    type = integer_type(CLASS_SIGNED, type_table[type].bits);
    a = unary(graph, LOOP_ORDER_KEY, type, a);
    b = unary(graph, LOOP_ORDER_KEY, type, b);
  }
  bool swapped = forms[comparison.direction].swapped;
  return compute(graph, forms[comparison.direction].code, type, swapped ? b : a, swapped ? a : b);
}

// Rounds away the last `dropped` bits, ties to even.
static Term *round_mantissa(Graph *graph, ElementType bits, Term *x, int dropped) {
  uint64_t unit = UINT64_C(1) << dropped;
  Term *kept = with_bits(graph, OP_SHIFT_RIGHT_LOGICAL, bits, x, dropped);
  Term *bias =
      with_bits(graph, OP_ADD, bits, with_bits(graph, OP_AND, bits, kept, 1), unit / 2 - 1);
  return with_bits(graph, OP_AND, bits, binary(graph, OP_ADD, bits, x, bias), -unit);
}

// For a type with IEEE's special values.
static Term *reduce_precision(Graph *graph, ReducePrecision to, ElementType type, Term *original) {
  const TypeInfo *info = &type_table[type];
  ElementType bits = storage_type(type);
  uint64_t sign_bit = UINT64_C(1) << (info->bits - 1);
  uint64_t infinity = sign_bit - (UINT64_C(1) << info->mantissa_bits);
  Term *x = original;
  if (to.mantissa_bits < info->mantissa_bits) {
    x = round_mantissa(graph, bits, x, info->mantissa_bits - to.mantissa_bits);
  }
  if (to.exponent_bits < info->exponent_bits) {
    uint64_t reach = (UINT64_C(1) << (to.exponent_bits - 1)) - 1;
    Term *exponent = with_bits(graph, OP_AND, bits, x, infinity);
    Term *zero = with_bits(graph, OP_AND, bits, x, sign_bit);
    Term *fits = with_bits(graph, LOOP_LESS_EQUAL, bits, exponent,
                           (info->bias + reach) << info->mantissa_bits);
    Term *vanishes = with_bits(graph, LOOP_LESS_EQUAL, bits, exponent,
                               (info->bias - reach) << info->mantissa_bits);
    x = term_apply(graph, OP_SELECT, bits, fits, x, with_bits(graph, OP_OR, bits, zero, infinity));
    x = term_apply(graph, OP_SELECT, bits, vanishes, zero, x);
  }
  if (x == original) return x;
  Term *magnitude = with_bits(graph, OP_AND, bits, original, sign_bit - 1);
  Term *is_number = with_bits(graph, LOOP_LESS_EQUAL, bits, magnitude, infinity);
  // A format without a mantissa has no NaN.
  Term *nan = to.mantissa_bits > 0 ? original : term_bits(graph, bits, infinity);
  return term_apply(graph, OP_SELECT, bits, is_number, x, nan);
}

static Term *translate_reduce_precision(Graph *graph, ReducePrecision to, ElementType type,
                                        Term *a) {
  if (type_table[type].specials == SPECIALS_IEEE) return reduce_precision(graph, to, type, a);
  return narrow(graph, type, reduce_precision(graph, to, TYPE_F32, widen(graph, type, a)));
}

static Term *translate_clamp(Graph *graph, ElementType type, Term *least, Term *x, Term *most) {
  x = compute(graph, OP_MAXIMUM, type, x, least);
  x = binary(graph, OP_MINIMUM, compute_type(type), x, widen(graph, type, most));
  return narrow(graph, type, x);
}

static Term *translate_logistic(Graph *graph, ElementType type, Term *x) {
  ElementType wide = compute_type(type);
  Term *one = term_convert(graph, wide, TYPE_U8, term_bits(graph, TYPE_U8, 1));
  x = unary(graph, OP_EXPONENTIAL, wide, compute(graph, OP_NEGATE, type, x, NULL));
  x = binary(graph, OP_DIVIDE, wide, one, binary(graph, OP_ADD, wide, one, x));
  return narrow(graph, type, x);
}

Term *translate_elementwise(Graph *graph, const Op *op, Term *const *operands) {
  OpCode code = op->code;
  ElementType type = op->operands[0]->shape.type;
  ElementType result = op->results[0]->shape.type;
  bool is_complex = type_is(type, CLASS_COMPLEX);
  Term *a = operands[0];
  Term *b = op->operand_count > 1 ? operands[1] : NULL;
  switch (code) {
    case OP_ABS:
    case OP_NEGATE: return translate_sign_change(graph, code, type, a);
    case OP_CLAMP: return translate_clamp(graph, type, a, b, operands[2]);
    case OP_COMPARE: return translate_compare(graph, op->attributes.compare, type, a, b);
    case OP_COMPLEX: return binary(graph, code, result, a, b);
    case OP_CONVERT: return term_convert(graph, result, type, a);
    case OP_COUNT_LEADING_ZEROS:
    case OP_POPCNT:
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT_ARITHMETIC:
    case OP_SHIFT_RIGHT_LOGICAL: return translate_bit_op(graph, code, type, a, b);
    case OP_IMAG: return is_complex ? unary(graph, code, type, a) : term_bits(graph, type, 0);
    case OP_IS_FINITE: return compute(graph, code, type, a, NULL);
    case OP_LOGISTIC: return translate_logistic(graph, type, a);
    case OP_REAL: return is_complex ? unary(graph, code, type, a) : a;
    case OP_REDUCE_PRECISION:
      return translate_reduce_precision(graph, op->attributes.reduce_precision, type, a);
    case OP_REINTERPRET: return a;
    case OP_SELECT: return term_apply(graph, code, storage_type(result), a, b, operands[2]);
    default: return narrow(graph, type, compute(graph, code, type, a, b));
  }
}
