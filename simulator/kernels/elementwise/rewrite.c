// Finds fewer or cheaper loops for a term as it is made. Each rule returns NULL if it does not
// apply.
#include <math.h>

#include "simulator/kernels/elementwise/term.h"

// A term that is about to be made.
typedef struct Request {
  Graph *graph;
  LoopCode code;
  ElementType type;
  Term *a, *b, *c;
} Request;

typedef Term *Rule(const Request *request);

static bool is_integer(const Term *term, ElementType type, int64_t value) {
  return term->constant && element_as_integer(type, term->constant, 0) == value;
}

// Polynomials are made of this.
static Term *add_to_product(const Request *r) {
  bool has_loop = type_is(r->type, CLASS_FLOAT | CLASS_INTEGER);
  if (!has_loop || r->a->uniform || r->a->loop != loop_find(OP_MULTIPLY, r->type)) return NULL;
  return term_call(r->graph, LOOP_MULTIPLY_ADD, r->type, r->a->operands[0], r->a->operands[1],
                   r->b);
}

// The amount by which `term` shifts, if it is that kind of shift by a constant. Otherwise 0.
static int64_t constant_shift(const Term *term, OpCode code, ElementType type) {
  if (term->loop != loop_find(code, type) || !term->operands[1]->constant) return 0;
  int64_t amount = element_as_integer(type, term->operands[1]->constant, 0);
  return amount > 0 && amount < type_table[type].bits ? amount : 0;
}

// Random number generators are made of this.
static Term *rotate(const Request *r) {
  if (!type_is(r->type, CLASS_INTEGER) || r->a->operands[0] != r->b->operands[0]) return NULL;
  int64_t left = constant_shift(r->a, OP_SHIFT_LEFT, r->type);
  int64_t right = constant_shift(r->b, OP_SHIFT_RIGHT_LOGICAL, r->type);
  if (left + right != type_table[r->type].bits) return NULL;
  return term_call(r->graph, LOOP_ROTATE, r->type, r->a->operands[0], r->a->operands[1], NULL);
}

// Whether `term` applies `code` to a signed integer and 0.
static bool compares_with_zero(const Term *term, LoopCode code) {
  return term->code == code && type_is(term->type, CLASS_SIGNED) &&
         is_integer(term->operands[1], term->type, 0);
}

static bool is_power_of_two(int64_t value) {
  return (value & (value - 1)) == 0;
}

// If remainder_by_constant() has made `term` from an s32, the constant. Otherwise 0.
static int64_t divisor_of_remainder(const Term *term) {
  return term->code == LOOP_MULTIPLY_ADD ? term->divisor : 0;
}

// This rule and the next three undo how JAX spells `%`, `//` and indices that count from the end.
static Term *differs_from_false(const Request *r) {
  bool is_comparison = r->a->code >= LOOP_EQUAL && r->a->code <= LOOP_LESS_EQUAL;
  return r->type == TYPE_PRED && is_comparison && is_integer(r->b, TYPE_PRED, 0) ? r->a : NULL;
}

static Term *negative_and_nonzero(const Request *r) {
  bool applies = compares_with_zero(r->a, LOOP_LESS) && compares_with_zero(r->b, LOOP_NOT_EQUAL);
  return applies && r->a->operands[0] == r->b->operands[0] ? r->a : NULL;
}

static Term *wrap_negative(const Request *r) {
  if (!compares_with_zero(r->a, LOOP_LESS) || r->a->operands[0] != r->c) return NULL;
  if (r->b->loop != loop_find(OP_ADD, r->a->type) || r->b->operands[0] != r->c) return NULL;
  Term *span = r->b->operands[1];
  int64_t divisor = divisor_of_remainder(r->c);
  if (divisor && is_power_of_two(divisor) && is_integer(span, TYPE_S32, divisor)) {
    Term *mask = term_bits(r->graph, TYPE_S32, divisor - 1);
    return term_call(r->graph, OP_AND, TYPE_S32, r->c->operands[2], mask, NULL);
  }
  return term_call(r->graph, LOOP_WRAP_NEGATIVE, r->a->type, r->c, span, NULL);
}

// select(sign(x) != 1 && x % d != 0, x / d - 1, x / d), with d a positive constant.
static Term *divide_downwards(const Request *r) {
  Term *quotient = r->c;
  if (quotient->code != LOOP_SCALE_DOWN || r->a->code != OP_AND || r->b->code != OP_SUBTRACT ||
      r->b->operands[0] != quotient || !is_integer(r->b->operands[1], TYPE_S32, 1)) {
    return NULL;
  }
  Term *x = quotient->operands[0];
  const Term *signs = r->a->operands[0];
  const Term *inexact = r->a->operands[1];
  if (signs->code != LOOP_NOT_EQUAL || !compares_with_zero(inexact, LOOP_NOT_EQUAL)) return NULL;
  const Term *sign = signs->operands[0];
  Term *remainder = inexact->operands[0];
  if (sign->loop != loop_find(OP_SIGN, TYPE_S32) || sign->operands[0] != x ||
      !is_integer(signs->operands[1], TYPE_S32, 1) ||
      divisor_of_remainder(remainder) != quotient->divisor || remainder->operands[2] != x) {
    return NULL;
  }
  bool shifts = is_power_of_two(quotient->divisor);
  Term *amount = term_bits(r->graph, TYPE_S32, shifts ? __builtin_ctzll(quotient->divisor) : 31);
  Term *shifted = term_call(r->graph, OP_SHIFT_RIGHT_ARITHMETIC, TYPE_S32, shifts ? x : remainder,
                            amount, NULL);
  return shifts ? shifted : term_call(r->graph, OP_ADD, TYPE_S32, quotient, shifted, NULL);
}

static Term *select_by_constant(const Request *r) {
  if (!r->a->constant) return NULL;
  return *(const uint8_t *)r->a->constant ? r->b : r->c;
}

// The reciprocal of a power of two is exact.
static Term *multiply_by_reciprocal(const Request *r) {
  if (r->type != TYPE_F32 || !r->b->constant) return NULL;
  float divisor = *(const float *)r->b->constant;
  int exponent = 0;
  if (frexpf(divisor, &exponent) != 0.5F || !isnormal(divisor) || !isnormal(1 / divisor)) {
    return NULL;
  }
  Term *reciprocal = term_constant(r->graph, TYPE_F32, &(float){1 / divisor});
  return term_call(r->graph, OP_MULTIPLY, TYPE_F32, r->a, reciprocal, NULL);
}

// The second operand, if it is a constant of a 32-bit integer type and at least 2. Otherwise 0.
static int64_t constant_divisor(const Request *r) {
  if (!r->b->constant || (r->type != TYPE_S32 && r->type != TYPE_U32)) return 0;
  int64_t divisor = element_as_integer(r->type, r->b->constant, 0);
  return divisor >= 2 ? divisor : 0;
}

// A factor of 32 bits is precise enough for a dividend of 31 and a sign.
static Term *divide_by_constant(const Request *r) {
  int64_t divisor = constant_divisor(r);
  if (!divisor) return NULL;
  int bits = 64 - __builtin_clzll(divisor - 1);
  if (r->type == TYPE_U32) {
    if (!is_power_of_two(divisor)) return NULL;
    return term_call(r->graph, OP_SHIFT_RIGHT_LOGICAL, r->type, r->a,
                     term_bits(r->graph, r->type, bits), NULL);
  }
  uint64_t factor = ((UINT64_C(1) << (31 + bits)) + divisor - 1) / divisor;
  Term *quotient =
      term_call(r->graph, LOOP_SCALE_DOWN, r->type, r->a, term_bits(r->graph, r->type, factor),
                term_bits(r->graph, r->type, 31 + bits));
  quotient->divisor = divisor;
  return quotient;
}

static Term *remainder_by_constant(const Request *r) {
  Term *quotient = divide_by_constant(r);
  if (!quotient) return NULL;
  Term *remainder = term_call(r->graph, LOOP_MULTIPLY_ADD, r->type, quotient,
                              term_bits(r->graph, r->type, -constant_divisor(r)), r->a);
  remainder->divisor = quotient->divisor;
  return remainder;
}

static Term *square_or_cube(const Request *r) {
  if (!type_is(r->type, CLASS_FLOAT) || !r->b->constant) return NULL;
  double exponent = element_as_double(r->type, r->b->constant, 0);
  if (exponent != 2 && exponent != 3) return NULL;
  Term *square = term_call(r->graph, OP_MULTIPLY, r->type, r->a, r->a, NULL);
  return exponent == 2 ? square : term_call(r->graph, OP_MULTIPLY, r->type, square, r->a, NULL);
}

static const struct {
  Rule *rule;
  LoopCode code;
  bool commutes;
} rules[] = {
    {add_to_product, OP_ADD, true},
    {negative_and_nonzero, OP_AND, true},
    {divide_by_constant, OP_DIVIDE},
    {multiply_by_reciprocal, OP_DIVIDE},
    {rotate, OP_OR, true},
    {square_or_cube, OP_POWER},
    {remainder_by_constant, OP_REMAINDER},
    {select_by_constant, OP_SELECT},
    {wrap_negative, OP_SELECT},
    {divide_downwards, OP_SELECT},
    {differs_from_false, LOOP_NOT_EQUAL, true},
};

Term *term_apply(Graph *graph, LoopCode code, ElementType type, Term *a, Term *b, Term *c) {
  for (size_t i = 0; i < COUNT_OF(rules); i++) {
    if (rules[i].code != code) continue;
    Term *term = rules[i].rule(&(Request){graph, code, type, a, b, c});
    if (!term && rules[i].commutes) term = rules[i].rule(&(Request){graph, code, type, b, a, c});
    if (term) return term;
  }
  return term_call(graph, code, type, a, b, c);
}
