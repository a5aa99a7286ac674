// Decodes attributes from a table of their layouts.
#include "simulator/program/mlir/attribute.h"

#include <limits.h>
#include <string.h>

enum { ATTRIBUTE_CODE_COUNT = 26 };

// `fields` has a letter for each field:
//   a attribute   A list of them   D list of pairs of them   o optional attribute   t type
//   v varint      V list of them   z signed varint           Z list of them         b byte
//   s string      B blob           n number of the type before it
typedef struct Layout {
  MlirAttributeKind kind;
  const char *fields;
} Layout;

static const Layout vhlo_layouts[ATTRIBUTE_CODE_COUNT] = {
    [1] = {MLIR_ARRAY, "A"},      [2] = {MLIR_INTEGER, "v"},  // boolean
    [3] = {MLIR_INTEGER, "v"},                                // comparison direction
    [4] = {MLIR_INTEGER, "v"},                                // comparison type
    [5] = {MLIR_INTEGER, "v"},                                // custom call API version
    [6] = {MLIR_DICTIONARY, "D"}, [7] = {MLIR_INTEGER, "v"},  // FFT type
    [8] = {MLIR_FLOAT, "tn"},     [9] = {MLIR_INTEGER, "tn"},
    [10] = {MLIR_RECORD, "ZzZ"},  // output operand alias
    [11] = {MLIR_INTEGER, "v"},   // precision
    [12] = {MLIR_INTEGER, "v"},   // RNG algorithm
    [13] = {MLIR_INTEGER, "v"},   // RNG distribution
    [14] = {MLIR_STRING, "s"},    [15] = {MLIR_TENSOR, "tB"},
    [16] = {MLIR_INTEGER, "v"},                               // transpose
    [17] = {MLIR_TYPE, "t"},      [18] = {MLIR_RECORD, "Z"},  // bounds
    [19] = {MLIR_INTEGER, "v"},                               // result accuracy mode
    [20] = {MLIR_RECORD, "zzza"},                             // result accuracy
    [21] = {MLIR_RECORD, "zz"},                               // sub-axis
    [22] = {MLIR_RECORD, "aA"},                               // axis reference
    [23] = {MLIR_RECORD, "aa"},                               // replica groups by mesh axes
    [24] = {MLIR_RECORD, "az"},                               // mesh axis
    [25] = {MLIR_RECORD, "ao"},                               // mesh
};

static const Layout builtin_layouts[ATTRIBUTE_CODE_COUNT] = {
    [0] = {MLIR_ARRAY, "A"},        [1] = {MLIR_DICTIONARY, "D"},
    [2] = {MLIR_STRING, "s"},       [3] = {MLIR_STRING, "st"},
    [4] = {MLIR_RECORD, "a"},                                 // symbol
    [5] = {MLIR_RECORD, "aA"},                                // nested symbol
    [6] = {MLIR_TYPE, "t"},         [7] = {MLIR_RECORD, ""},  // unit
    [8] = {MLIR_INTEGER, "tn"},     [9] = {MLIR_FLOAT, "tn"},
    [10] = {MLIR_LOCATIONS, "aa"},  // call site: the callee, then the caller
    [11] = {MLIR_FILE_LINE, "avv"}, [12] = {MLIR_LOCATIONS, "A"},   // fused
    [13] = {MLIR_LOCATIONS, "Aa"},                                  // fused, with metadata
    [14] = {MLIR_LOCATIONS, "aa"},                                  // named
    [15] = {MLIR_LOCATIONS, ""},                                    // unknown
    [17] = {MLIR_RECORD, "tvB"},                                    // dense array
    [18] = {MLIR_TENSOR, "tB"},     [22] = {MLIR_FILE_LINE, "aV"},  // range
};

static const Layout sdy_layouts[ATTRIBUTE_CODE_COUNT] = {
    [0] = {MLIR_RECORD, "A"},  // manual axes
    [1] = {MLIR_MESH_AXIS, "sz"}, [2] = {MLIR_MESH, "AZ"},
    [3] = {MLIR_RECORD, "zz"},     // sub-axis
    [4] = {MLIR_RECORD, "so"},     // axis reference
    [5] = {MLIR_RECORD, "Abv"},    // dimension sharding
    [6] = {MLIR_RECORD, "aAA"},    // tensor sharding
    [7] = {MLIR_RECORD, "A"},      // a sharding for each value
    [15] = {MLIR_RECORD, "aAAA"},  // the last two, with unreduced axes
    [16] = {MLIR_RECORD, "A"},    [17] = {MLIR_RECORD, "aAAAz"},
};

static const Layout *const layouts_of[DIALECT_COUNT] = {
    [DIALECT_BUILTIN] = builtin_layouts,
    [DIALECT_VHLO] = vhlo_layouts,
    [DIALECT_SDY] = sdy_layouts,
};

static const char *const kind_names[MLIR_KIND_COUNT] = {
    [MLIR_ARRAY] = "an array",    [MLIR_DICTIONARY] = "a dictionary",
    [MLIR_STRING] = "a string",   [MLIR_INTEGER] = "an integer",
    [MLIR_FLOAT] = "a float",     [MLIR_TENSOR] = "a tensor",
    [MLIR_TYPE] = "a type",       [MLIR_MESH] = "a mesh",
    [MLIR_MESH_AXIS] = "an axis",
};

static void add_item(MlirFile *file, MlirAttribute *attribute, uint64_t index) {
  int item = checked_index(&file->scratch, index, file->attribute_count, "attribute");
  ARENA_APPEND(&file->scratch.arena, attribute->items, attribute->item_count, item);
}

static void add_number(MlirFile *file, MlirAttribute *attribute, int64_t number) {
  ARENA_APPEND(&file->scratch.arena, attribute->numbers, attribute->number_count, number);
}

// Up to 8 bits are one byte. More are a signed varint of the bits, extended with zeros.
static int64_t read_number(Cursor *cursor, ElementType type) {
  int bits = type_table[type].bits;
  uint64_t value = bits <= 8 ? cursor_byte(cursor) : (uint64_t)cursor_signed(cursor);
  if (!type_is(type, CLASS_SIGNED)) return (int64_t)value;
  return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static void read_field(MlirFile *file, Cursor *cursor, MlirAttribute *attribute, char letter) {
  switch (letter) {
    case 'a': add_item(file, attribute, cursor_varint(cursor)); break;
    case 'v': add_number(file, attribute, (int64_t)cursor_varint(cursor)); break;
    case 'z': add_number(file, attribute, cursor_signed(cursor)); break;
    case 'b': add_number(file, attribute, cursor_byte(cursor)); break;
    case 's': attribute->bytes = container_string(file, cursor); break;
    case 'B': attribute->bytes = cursor_blob(cursor); break;
    case 't': attribute->type = mlir_read_type(file, cursor); break;
    case 'o': {
      bool present = false;
      uint64_t index = cursor_flagged(cursor, &present);
      if (present) add_item(file, attribute, index);
      break;
    }
    case 'n':
      if (attribute->type && attribute->type->kind == MLIR_TYPE_SCALAR) {
        add_number(file, attribute, read_number(cursor, attribute->type->shape.type));
      } else {
        attribute->kind = MLIR_UNDECODED;
      }
      break;
    default: {
      int count = cursor_count(cursor) * (letter == 'D' ? 2 : 1);
      // A record keeps the lengths of its lists, or two different ones could look alike.
      if (attribute->kind == MLIR_RECORD) add_number(file, attribute, count);
      for (int i = 0; i < count; i++) {
        read_field(file, cursor, attribute, letter == 'V' ? 'v' : letter == 'Z' ? 'z' : 'a');
      }
    }
  }
}

MlirAttribute *mlir_attribute(MlirFile *file, int index) {
  MlirEntry *entry = &file->attributes[index];
  if (entry->decoded) return entry->decoded;
  MlirAttribute *attribute = entry->decoded = ARENA_NEW(&file->scratch.arena, MlirAttribute);
  attribute->dialect = entry->dialect;
  const Layout *layouts = layouts_of[entry->dialect];
  if (entry->is_text) {
    attribute->bytes = entry->bytes;
  } else if (layouts) {
    Cursor cursor = container_cursor(file, entry->bytes);
    attribute->code = cursor_varint(&cursor);
    Layout layout = attribute->code < ATTRIBUTE_CODE_COUNT ? layouts[attribute->code] : (Layout){0};
    attribute->kind = layout.kind;
    for (const char *letter = layout.fields; letter && *letter; letter++) {
      read_field(file, &cursor, attribute, *letter);
    }
  }
  return attribute;
}

MlirAttribute *mlir_read_attribute(MlirFile *file, Cursor *cursor) {
  return mlir_attribute(file, cursor_index(cursor, file->attribute_count, "attribute"));
}

static _Noreturn void refuse_attribute(MlirFile *file, const char *name, const char *expected) {
  scratch_refuse(&file->scratch,
                 status_new(STATUS_INVALID_ARGUMENT, "attribute %s must be %s", name, expected));
}

MlirAttribute *mlir_expect(MlirFile *file, MlirAttribute *attribute, MlirAttributeKind kind,
                           const char *name) {
  if (!attribute || attribute->kind != kind) refuse_attribute(file, name, kind_names[kind]);
  return attribute;
}

MlirAttribute *mlir_lookup(MlirFile *file, const MlirAttribute *dictionary, const char *key) {
  if (!dictionary || dictionary->kind != MLIR_DICTIONARY) return NULL;
  for (int i = 0; i < dictionary->item_count; i += 2) {
    const MlirAttribute *name = mlir_item(file, dictionary, i);
    if (name->kind == MLIR_STRING && bytes_equal_text(name->bytes, key)) {
      return mlir_item(file, dictionary, i + 1);
    }
  }
  return NULL;
}

int64_t mlir_integer(MlirFile *file, MlirAttribute *attribute, const char *name) {
  return mlir_expect(file, attribute, MLIR_INTEGER, name)->numbers[0];
}

const char *mlir_text(MlirFile *file, MlirAttribute *attribute, const char *name) {
  mlir_expect(file, attribute, MLIR_STRING, name);
  if (!attribute->text) attribute->text = bytes_to_text(file->lasting, attribute->bytes);
  return attribute->text;
}

static Literal unpack_bits(Arena *arena, Bytes packed, int64_t count) {
  uint8_t *elements = arena_alloc(arena, count, 1);
  for (int64_t i = 0; i < count; i++) {
    elements[i] = packed.data[i / 8] >> (i % 8) & 1;
  }
  return (Literal){.data = elements};
}

// The size of the blob tells whether it holds bits, one element for all, or every element.
static Literal decode_literal(MlirFile *file, Shape shape, Bytes blob, const char *name) {
  int64_t count = shape_elements(shape);
  if (shape.type == TYPE_PRED && count > 1 && blob.size == (size_t)(count + 7) / 8) {
    return unpack_bits(file->lasting, blob, count);
  }
  bool splat = blob.size == type_bytes(shape.type);
  if (shape.type == TYPE_TOKEN || (!splat && blob.size != shape_bytes(shape))) {
    refuse_attribute(file, name, "a tensor with as many elements as its type says");
  }
  uint8_t *elements = arena_copy(file->lasting, blob.data, blob.size, 1);
  int bits = shape.type == TYPE_PRED ? 1 : type_table[shape.type].bits;
  for (size_t i = 0; bits < 8 && i < blob.size; i++) {
    elements[i] &= (1 << bits) - 1;
  }
  return (Literal){.data = elements, .splat = splat};
}

Literal mlir_literal(MlirFile *file, MlirAttribute *attribute, const char *name) {
  mlir_expect(file, attribute, MLIR_TENSOR, name);
  if (attribute->literal) return *attribute->literal;
  if (attribute->type->kind != MLIR_TYPE_ARRAY) refuse_attribute(file, name, "of static shape");
  Literal literal = decode_literal(file, attribute->type->shape, attribute->bytes, name);
  attribute->literal = arena_copy(&file->scratch.arena, &literal, 1, sizeof literal);
  return literal;
}

Ints mlir_ints(MlirFile *file, MlirAttribute *attribute, const char *name) {
  Literal literal = mlir_literal(file, attribute, name);
  if (attribute->ints) return *attribute->ints;
  Shape shape = attribute->type->shape;
  int64_t count = shape_elements(shape);
  // No valid list repeats one number more often than a padding can.
  int64_t most = literal.splat ? 2 * SHAPE_MAX_RANK : INT_MAX;
  if (count > most || !type_is(shape.type, CLASS_INTEGER | CLASS_PRED)) {
    refuse_attribute(file, name, "a short list of integers");
  }
  int64_t *at = ARENA_ARRAY(file->lasting, int64_t, count);
  for (int64_t i = 0; i < count; i++) {
    at[i] = element_as_integer(shape.type, literal.data, literal.splat ? 0 : i);
  }
  Ints ints = {at, (int)count};
  attribute->ints = arena_copy(&file->scratch.arena, &ints, 1, sizeof ints);
  return ints;
}
