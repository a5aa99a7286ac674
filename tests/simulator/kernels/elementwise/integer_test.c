// Every op on every integer type and on pred, against arithmetic in 128 bits.
#include <inttypes.h>

#include "tests/simulator/kernels/elementwise/apply.h"

typedef __int128 Wide;

static Wide low_bits(Wide value, int bits) {
  return value & (((Wide)1 << bits) - 1);
}

static Wide as_signed(Wide value, int bits) {
  value = low_bits(value, bits);
  return value >> (bits - 1) ? value - ((Wide)1 << bits) : value;
}

static Wide value_at(ElementType type, const void *elements, int64_t index) {
  Wide code = code_at(type, elements, index);
  return type_is(type, CLASS_SIGNED) ? as_signed(code, type_table[type].bits) : code;
}

static uint64_t power(Wide base, Wide exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? power(base, -exponent) : 0;
  if (exponent == 0) return 1;
  uint64_t root = power(base, exponent / 2);
  return root * root * (exponent % 2 ? (uint64_t)base : 1);
}

static int leading_zeros(Wide value, int bits) {
  return value ? leading_zeros(value / 2, bits) - 1 : bits;
}

static int ones(Wide value) {
  return value ? ones(value / 2) + (int)(value % 2) : 0;
}

static Wide expected(OpCode code, int bits, Wide a, Wide b) {
  Wide raw = low_bits(a, bits);
  int shift = low_bits(b, bits) < bits ? (int)low_bits(b, bits) : bits;
  switch (code) {
    case OP_ABS: return a < 0 ? -a : a;
    case OP_ADD: return a + b;
    case OP_AND: return a & b;
    case OP_COUNT_LEADING_ZEROS: return leading_zeros(raw, bits);
    case OP_DIVIDE: return b ? a / b : -1;
    case OP_MAXIMUM: return a > b ? a : b;
    case OP_MINIMUM: return a < b ? a : b;
    case OP_MULTIPLY: return (uint64_t)a * (uint64_t)b;
    case OP_NEGATE: return -a;
    case OP_NOT: return ~a;
    case OP_OR: return a | b;
    case OP_POPCNT: return ones(raw);
    case OP_POWER: return power(a, b);
    case OP_REMAINDER: return b ? a % b : a;
    case OP_SHIFT_LEFT: return (Wide)((unsigned __int128)raw << shift);
    case OP_SHIFT_RIGHT_ARITHMETIC: return as_signed(a, bits) >> shift;
    case OP_SHIFT_RIGHT_LOGICAL: return raw >> shift;
    case OP_SIGN: return (a > 0) - (a < 0);
    case OP_SUBTRACT: return a - b;
    default: return a ^ b;
  }
}

static bool holds(Direction direction, Wide a, Wide b) {
  const bool answers[] = {a == b, a != b, a >= b, a > b, a <= b, a < b};
  return answers[direction];
}

// Every pair of 53 values: all those of a small type, and those near each edge of a large one.
enum { SIDE = 53, COUNT = SIDE * SIDE };

static void make_pairs(ElementType type, void **a, void **b) {
  int bits = type_table[type].bits;
  Random random = {type};
  uint64_t codes[SIDE];
  for (int i = 0; i < SIDE; i++) {
    if (i < 19) codes[i] = i - 9;
    if (i >= 19) codes[i] = bits + i - 20;
    if (i >= 22) codes[i] = (UINT64_C(1) << (bits - 1)) + i - 23;
    if (i >= 25) codes[i] = random_bits(&random) >> random_between(&random, 0, 63);
  }
  *a = test_buffer(COUNT * type_bytes(type));
  *b = test_buffer(COUNT * type_bytes(type));
  for (int i = 0; i < COUNT; i++) {
    set_code(type, *a, i, codes[i / SIDE]);
    set_code(type, *b, i, codes[i % SIDE]);
  }
}

static void check_op(OpCode code, ElementType type, const void *a, const void *b) {
  int bits = type_table[type].bits;
  const void *got = apply((Operation){code, type}, COUNT, a, b);
  for (int i = 0; i < COUNT; i++) {
    Wide x = value_at(type, a, i);
    Wide y = b ? value_at(type, b, i) : 0;
    CHECK(code_at(type, got, i) == low_bits(expected(code, bits, x, y), bits),
          "op %d on %s of %" PRId64 " and %" PRId64, code, type_name(type), (int64_t)x, (int64_t)y);
  }
}

Test(integer, arithmetic_wraps_and_has_no_undefined_cases) {
  static const OpCode unary[] = {OP_ABS, OP_COUNT_LEADING_ZEROS, OP_NEGATE, OP_NOT, OP_POPCNT,
                                 OP_SIGN};
  static const OpCode binary[] = {OP_ADD,
                                  OP_AND,
                                  OP_DIVIDE,
                                  OP_MAXIMUM,
                                  OP_MINIMUM,
                                  OP_MULTIPLY,
                                  OP_OR,
                                  OP_POWER,
                                  OP_REMAINDER,
                                  OP_SHIFT_LEFT,
                                  OP_SHIFT_RIGHT_ARITHMETIC,
                                  OP_SHIFT_RIGHT_LOGICAL,
                                  OP_SUBTRACT,
                                  OP_XOR};
  for (ElementType type = 0; type < TYPE_COUNT; type++) {
    if (!type_is(type, CLASS_INTEGER)) continue;
    void *a, *b;
    make_pairs(type, &a, &b);
    for (size_t i = 0; i < COUNT_OF(unary); i++) {
      check_op(unary[i], type, a, NULL);
    }
    for (size_t i = 0; i < COUNT_OF(binary); i++) {
      check_op(binary[i], type, a, b);
    }
  }
}

Test(integer, comparisons_respect_the_sign) {
  for (ElementType type = 0; type < TYPE_COUNT; type++) {
    if (!type_is(type, CLASS_INTEGER)) continue;
    void *a, *b;
    make_pairs(type, &a, &b);
    for (Direction direction = DIRECTION_EQ; direction <= DIRECTION_LT; direction++) {
      Operation compare = {OP_COMPARE, type, TYPE_PRED, {.compare = {direction}}};
      const uint8_t *got = apply(compare, COUNT, a, b);
      for (int i = 0; i < COUNT; i++) {
        CHECK(got[i] == holds(direction, value_at(type, a, i), value_at(type, b, i)),
              "direction %d on %s at %d", direction, type_name(type), i);
      }
    }
  }
}

Test(integer, any_byte_but_zero_is_a_true_pred) {
  static const struct {
    OpCode code;
    OpCode meaning;
  } ops[] = {{OP_ADD, OP_OR},       {OP_AND, OP_AND}, {OP_MAXIMUM, OP_OR}, {OP_MINIMUM, OP_AND},
             {OP_MULTIPLY, OP_AND}, {OP_OR, OP_OR},   {OP_XOR, OP_XOR},    {OP_NOT, OP_NOT}};
  uint8_t *a, *b;
  make_pairs(TYPE_U8, (void **)&a, (void **)&b);
  for (size_t k = 0; k < COUNT_OF(ops); k++) {
    const uint8_t *got =
        apply((Operation){ops[k].code, TYPE_PRED}, COUNT, a, ops[k].code == OP_NOT ? NULL : b);
    for (int i = 0; i < COUNT; i++) {
      CHECK(got[i] == (expected(ops[k].meaning, 1, !!a[i], !!b[i]) & 1), "op %zu at %d", k, i);
    }
  }
  for (Direction direction = DIRECTION_EQ; direction <= DIRECTION_LT; direction++) {
    Operation compare = {OP_COMPARE, TYPE_PRED, .attributes.compare = {direction}};
    const uint8_t *got = apply(compare, COUNT, a, b);
    for (int i = 0; i < COUNT; i++) {
      CHECK(got[i] == holds(direction, !!a[i], !!b[i]), "direction %d at %d", direction, i);
    }
  }
  const int32_t *numbers = apply((Operation){OP_CONVERT, TYPE_PRED, TYPE_S32}, COUNT, a, NULL);
  for (int i = 0; i < COUNT; i++) {
    CHECK(numbers[i] == !!a[i], "convert of %d", a[i]);
  }
}
