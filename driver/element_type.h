// The types of array elements, and their encodings.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The values are xla.PrimitiveType's.
typedef enum ElementType {
  TYPE_INVALID = 0,
  TYPE_PRED = 1,
  TYPE_S8 = 2,
  TYPE_S16 = 3,
  TYPE_S32 = 4,
  TYPE_S64 = 5,
  TYPE_U8 = 6,
  TYPE_U16 = 7,
  TYPE_U32 = 8,
  TYPE_U64 = 9,
  TYPE_F16 = 10,
  TYPE_F32 = 11,
  TYPE_F64 = 12,
  TYPE_TUPLE = 13,  // Only in a ShapeProto.
  TYPE_C64 = 15,
  TYPE_BF16 = 16,
  TYPE_TOKEN = 17,
  TYPE_C128 = 18,
  TYPE_F8E5M2 = 19,
  TYPE_F8E4M3FN = 20,
  TYPE_S4 = 21,
  TYPE_U4 = 22,
  TYPE_F8E4M3B11FNUZ = 23,
  TYPE_F8E5M2FNUZ = 24,
  TYPE_F8E4M3FNUZ = 25,
  TYPE_S2 = 26,
  TYPE_U2 = 27,
  TYPE_F8E4M3 = 28,
  TYPE_F8E3M4 = 29,
  TYPE_S1 = 30,
  TYPE_U1 = 31,
  TYPE_F4E2M1FN = 32,
  TYPE_F8E8M0FNU = 33,
  TYPE_F6E3M2FN = 35,
  TYPE_F6E2M3FN = 36,
  TYPE_COUNT,
} ElementType;

// Bits, so that a check can accept several.
typedef enum TypeClass {
  CLASS_PRED = 1,
  CLASS_SIGNED = 2,
  CLASS_UNSIGNED = 4,
  CLASS_FLOAT = 8,
  CLASS_COMPLEX = 16,
  CLASS_TOKEN = 32,
  CLASS_INTEGER = CLASS_SIGNED | CLASS_UNSIGNED,
  CLASS_INEXACT = CLASS_FLOAT | CLASS_COMPLEX,
  CLASS_NUMBER = CLASS_INTEGER | CLASS_INEXACT,
} TypeClass;

// How a floating-point format spends its last codes.
typedef enum FloatSpecials {
  SPECIALS_IEEE,            // The top exponent holds infinities and NaNs.
  SPECIALS_NAN_ALL_ONES,    // No infinity; NaN has every exponent and mantissa bit set.
  SPECIALS_NAN_MINUS_ZERO,  // No infinity; NaN takes the place of -0.
  SPECIALS_NONE,            // Every code is finite, and overflow saturates.
  SPECIALS_EXPONENT_ONLY,   // A power of two with no sign and no zero; NaN is all ones.
} FloatSpecials;

typedef struct TypeInfo {
  const char *name;  // XLA's: "bf16". NULL for a number that is no element type.
  TypeClass class;
  int bits;   // That carry the value.
  int bytes;  // That an element takes. One of fewer than 8 bits has a byte, with the rest zero.
  // Of a float, or of each part of a complex number:
  int exponent_bits;
  int mantissa_bits;
  int bias;
  FloatSpecials specials;
} TypeInfo;

extern const TypeInfo type_table[TYPE_COUNT];

static inline bool type_is_valid(int64_t type) {
  return type > 0 && type < TYPE_COUNT && type_table[type].name;
}

static inline bool type_is(ElementType type, unsigned classes) {
  return type_table[type].class & classes;
}

static inline size_t type_bytes(ElementType type) {
  return type_table[type].bytes;
}

static inline const char *type_name(ElementType type) {
  return type_table[type].name;
}

// TYPE_INVALID for a name that is no type's.
ElementType type_from_name(const char *name);

// The type of a complex number's parts; any other type itself.
ElementType type_real_part(ElementType type);

// The exact value of a floating-point code.
double float_decode(ElementType type, uint64_t code);

// The nearest code, ties to even, in a format of at most 32 bits. What is out of range becomes
// infinity, or NaN in a format without one, or the largest number in a format without either.
uint32_t float_encode(ElementType type, double value);

// Element `index` of an array of pred or integers, extended to 64 bits. It need not be aligned.
int64_t element_as_integer(ElementType type, const void *elements, int64_t index);

// Element `index` of an array of any type that is not complex. It need not be aligned.
double element_as_double(ElementType type, const void *elements, int64_t index);
