// Decodes types. Both dialects have the same forms, under different codes.
#include "simulator/program/mlir/type.h"

#include <string.h>

#include "base/arithmetic.h"

enum { TYPE_MAX_DEPTH = 64, TUPLE_MAX_LEAVES = 1 << 16, TYPE_CODE_COUNT = 43 };

typedef enum Form {
  FORM_UNKNOWN,
  FORM_SCALAR,
  FORM_INTEGER,
  FORM_COMPLEX,
  FORM_TF32,
  FORM_NONE,
  FORM_TOKEN,
  FORM_TENSOR,
  FORM_ENCODED_TENSOR,
  FORM_UNRANKED,
  FORM_TUPLE,
  FORM_QUANTIZED,
} Form;

typedef struct TypeCode {
  Form form;
  ElementType scalar;
  const char *text;  // How writers from before the code existed spell the type.
} TypeCode;

static const TypeCode vhlo_codes[TYPE_CODE_COUNT] = {
    [0] = {FORM_SCALAR, TYPE_PRED},
    [1] = {FORM_COMPLEX},
    [2] = {FORM_SCALAR, TYPE_BF16},
    [3] = {FORM_SCALAR, TYPE_F16},
    [4] = {FORM_SCALAR, TYPE_F32},
    [5] = {FORM_SCALAR, TYPE_F64},
    [6] = {FORM_SCALAR, TYPE_F8E4M3FN},
    [7] = {FORM_SCALAR, TYPE_F8E5M2},
    [9] = {FORM_SCALAR, TYPE_S64},  // index
    [10] = {FORM_SCALAR, TYPE_S4},
    [11] = {FORM_SCALAR, TYPE_S8},
    [12] = {FORM_SCALAR, TYPE_S16},
    [13] = {FORM_SCALAR, TYPE_S32},
    [14] = {FORM_SCALAR, TYPE_S64},
    [15] = {FORM_SCALAR, TYPE_U4},
    [16] = {FORM_SCALAR, TYPE_U8},
    [17] = {FORM_SCALAR, TYPE_U16},
    [18] = {FORM_SCALAR, TYPE_U32},
    [19] = {FORM_SCALAR, TYPE_U64},
    [20] = {FORM_TENSOR},
    [21] = {FORM_ENCODED_TENSOR},
    [22] = {FORM_TOKEN},
    [23] = {FORM_TUPLE},
    [24] = {FORM_QUANTIZED},
    [25] = {FORM_UNRANKED},
    [27] = {FORM_SCALAR, TYPE_F8E4M3FNUZ},
    [28] = {FORM_SCALAR, TYPE_F8E5M2FNUZ},
    [29] = {FORM_SCALAR, TYPE_F8E4M3B11FNUZ},
    [30] = {FORM_QUANTIZED},
    [31] = {FORM_SCALAR, TYPE_S2},
    [32] = {FORM_SCALAR, TYPE_U2},
    [33] = {FORM_NONE},
    [34] = {FORM_TF32},
    [35] = {FORM_SCALAR, TYPE_F8E4M3},
    [36] = {FORM_SCALAR, TYPE_F8E3M4},
    [37] = {FORM_SCALAR, TYPE_F4E2M1FN},
    [38] = {FORM_SCALAR, TYPE_F6E2M3FN},
    [39] = {FORM_SCALAR, TYPE_F6E3M2FN},
    [40] = {FORM_SCALAR, TYPE_F8E8M0FNU},
    [41] = {FORM_TENSOR},  // A buffer, which only custom calls can touch.
    [42] = {FORM_TUPLE},   // A future, which we fulfil at once.
};

static const TypeCode builtin_codes[TYPE_CODE_COUNT] = {
    [0] = {FORM_INTEGER},
    [1] = {FORM_SCALAR, TYPE_S64},  // index
    [3] = {FORM_SCALAR, TYPE_BF16},
    [4] = {FORM_SCALAR, TYPE_F16},
    [5] = {FORM_SCALAR, TYPE_F32},
    [6] = {FORM_SCALAR, TYPE_F64},
    [9] = {FORM_COMPLEX},
    [12] = {FORM_NONE},
    [13] = {FORM_TENSOR},
    [14] = {FORM_ENCODED_TENSOR},
    [15] = {FORM_TUPLE},
    [18] = {FORM_UNRANKED},
    [21] = {FORM_TF32, TYPE_INVALID, "tf32"},
    [22] = {FORM_SCALAR, TYPE_F8E5M2, "f8E5M2"},
    [23] = {FORM_SCALAR, TYPE_F8E4M3, "f8E4M3"},
    [24] = {FORM_SCALAR, TYPE_F8E4M3FN, "f8E4M3FN"},
    [25] = {FORM_SCALAR, TYPE_F8E5M2FNUZ, "f8E5M2FNUZ"},
    [26] = {FORM_SCALAR, TYPE_F8E4M3FNUZ, "f8E4M3FNUZ"},
    [27] = {FORM_SCALAR, TYPE_F8E4M3B11FNUZ, "f8E4M3B11FNUZ"},
    [28] = {FORM_SCALAR, TYPE_F8E3M4, "f8E3M4"},
    [29] = {FORM_SCALAR, TYPE_F4E2M1FN, "f4E2M1FN"},
    [30] = {FORM_SCALAR, TYPE_F6E2M3FN, "f6E2M3FN"},
    [31] = {FORM_SCALAR, TYPE_F6E3M2FN, "f6E3M2FN"},
    [32] = {FORM_SCALAR, TYPE_F8E8M0FNU, "f8E8M0FNU"},
};

// Shardy's ops carry tokens in StableHLO's own dialect.
static const TypeCode stablehlo_codes[TYPE_CODE_COUNT] = {[0] = {FORM_TOKEN}};

static const TypeCode *const codes_of[DIALECT_COUNT] = {
    [DIALECT_BUILTIN] = builtin_codes,
    [DIALECT_VHLO] = vhlo_codes,
    [DIALECT_STABLEHLO] = stablehlo_codes,
};

static const char dynamic_problem[] =
    "dynamic shapes are not supported; refine the program to static shapes first";
static const char unknown_problem[] = "it uses a type that is not supported";

static const MlirType *type_at(MlirFile *file, int index, int depth);

static const MlirType *read_child(MlirFile *file, Cursor *cursor, int depth) {
  return type_at(file, cursor_index(cursor, file->type_count, "type"), depth + 1);
}

static MlirType unsupported(const char *problem) {
  return (MlirType){.kind = MLIR_TYPE_UNSUPPORTED, .problem = problem};
}

static MlirType scalar(ElementType type) {
  if (type == TYPE_INVALID) return unsupported(unknown_problem);
  return (MlirType){.kind = MLIR_TYPE_SCALAR, .shape.type = type, .problem = unknown_problem};
}

static MlirType array(Shape shape) {
  return (MlirType){.kind = MLIR_TYPE_ARRAY, .shape = shape, .leaf_count = 1};
}

static MlirType decode_integer(Cursor *cursor) {
  enum { SIGNLESS = 0, UNSIGNED = 2 };
  uint64_t packed = cursor_varint(cursor);
  uint64_t bits = packed >> 2;
  if (bits == 1 && (packed & 3) == SIGNLESS) return scalar(TYPE_PRED);
  TypeClass class = (packed & 3) == UNSIGNED ? CLASS_UNSIGNED : CLASS_SIGNED;
  for (ElementType type = 0; type < TYPE_COUNT; type++) {
    if (type_is(type, class) && (uint64_t)type_table[type].bits == bits) return scalar(type);
  }
  return unsupported(unknown_problem);
}

static MlirType decode_complex(MlirFile *file, Cursor *cursor, int depth) {
  const MlirType *part = read_child(file, cursor, depth);
  if (part->kind == MLIR_TYPE_SCALAR && part->shape.type == TYPE_F32) return scalar(TYPE_C64);
  if (part->kind == MLIR_TYPE_SCALAR && part->shape.type == TYPE_F64) return scalar(TYPE_C128);
  return unsupported(unknown_problem);
}

static MlirType decode_tensor(MlirFile *file, Cursor *cursor, int depth) {
  int rank = cursor_count(cursor);
  int64_t *dims = ARENA_ARRAY(file->lasting, int64_t, rank);
  for (int i = 0; i < rank; i++) {
    dims[i] = cursor_signed(cursor);
    if (dims[i] == INT64_MIN) return unsupported(dynamic_problem);
  }
  const MlirType *element = read_child(file, cursor, depth);
  if (element->kind != MLIR_TYPE_SCALAR) {
    return unsupported(element->problem ? element->problem : unknown_problem);
  }
  Shape shape = {element->shape.type, rank, dims};
  Status *status = shape_check(shape);
  if (status) scratch_refuse(&file->scratch, status);
  return array(shape);
}

static MlirType decode_tuple(MlirFile *file, Cursor *cursor, int depth) {
  MlirType tuple = {.kind = MLIR_TYPE_TUPLE, .item_count = cursor_count(cursor)};
  tuple.items = ARENA_ARRAY(&file->scratch.arena, const MlirType *, tuple.item_count);
  tuple.first_leaves = ARENA_ARRAY(&file->scratch.arena, int, tuple.item_count);
  // Types are shared, so a small file can describe a vast tree; `leaf_count` and `height` bound it.
  for (int i = 0; i < tuple.item_count; i++) {
    const MlirType *item = tuple.items[i] = read_child(file, cursor, depth);
    if (item->problem) return unsupported(item->problem);
    tuple.first_leaves[i] = tuple.leaf_count;
    tuple.leaf_count += item->leaf_count;
    tuple.height = max_i64(tuple.height, item->height + 1);
    if (tuple.leaf_count > TUPLE_MAX_LEAVES || tuple.height > TYPE_MAX_DEPTH) {
      return unsupported("it uses a tuple that is too large or too deep");
    }
  }
  return tuple;
}

static TypeCode read_code(const MlirEntry *entry, Cursor *cursor) {
  const TypeCode *codes = codes_of[entry->dialect];
  if (!codes) return (TypeCode){FORM_UNKNOWN};
  if (!entry->is_text) {
    uint64_t code = cursor_varint(cursor);
    return code < TYPE_CODE_COUNT ? codes[code] : (TypeCode){FORM_UNKNOWN};
  }
  Bytes text = {entry->bytes.data, strnlen((const char *)entry->bytes.data, entry->bytes.size)};
  for (int i = 0; i < TYPE_CODE_COUNT; i++) {
    if (codes[i].text && bytes_equal_text(text, codes[i].text)) return codes[i];
  }
  return (TypeCode){FORM_UNKNOWN};
}

static MlirType decode(MlirFile *file, const MlirEntry *entry, int depth) {
  Cursor cursor = container_cursor(file, entry->bytes);
  TypeCode code = read_code(entry, &cursor);
  switch (code.form) {
    case FORM_SCALAR: return scalar(code.scalar);
    case FORM_INTEGER: return decode_integer(&cursor);
    case FORM_COMPLEX: return decode_complex(file, &cursor, depth);
    case FORM_TF32: return (MlirType){.kind = MLIR_TYPE_TF32, .problem = unknown_problem};
    case FORM_NONE: return (MlirType){.kind = MLIR_TYPE_NONE, .problem = unknown_problem};
    case FORM_TOKEN: return array((Shape){.type = TYPE_TOKEN});
    case FORM_TENSOR: return decode_tensor(file, &cursor, depth);
    case FORM_ENCODED_TENSOR:
      cursor_varint(&cursor);  // The bounds of dynamic dimensions.
      return decode_tensor(file, &cursor, depth);
    case FORM_UNRANKED: return unsupported(dynamic_problem);
    case FORM_TUPLE: return decode_tuple(file, &cursor, depth);
    case FORM_QUANTIZED:
      return unsupported("quantized types are not supported; lower them to integers first");
    case FORM_UNKNOWN: break;
  }
  return unsupported(unknown_problem);
}

static const MlirType *type_at(MlirFile *file, int index, int depth) {
  MlirEntry *entry = &file->types[index];
  if (entry->decoded) return entry->decoded;
  if (depth > TYPE_MAX_DEPTH) MALFORMED(&file->scratch, "types nest too deeply");
  MlirType type = decode(file, entry, depth);
  entry->decoded = arena_copy(&file->scratch.arena, &type, 1, sizeof type);
  return entry->decoded;
}

const MlirType *mlir_type(MlirFile *file, int index) {
  return type_at(file, index, 0);
}

const MlirType *mlir_read_type(MlirFile *file, Cursor *cursor) {
  return read_child(file, cursor, 0);
}
