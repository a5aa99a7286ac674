// The attributes of the vhlo, builtin and sdy dialects, decoded on demand, one level at a time.
#pragma once

#include "simulator/program/ir.h"
#include "simulator/program/mlir/type.h"

// Each comment names the members of MlirAttribute that are set.
typedef enum MlirAttributeKind {
  MLIR_UNDECODED,   // Text: `bytes`. Or a code that we do not know.
  MLIR_ARRAY,       // `items`
  MLIR_DICTIONARY,  // `items`: each key, then its value.
  MLIR_STRING,      // `bytes`
  MLIR_INTEGER,     // Also booleans and enums: `numbers`, extended to 64 bits.
  MLIR_FLOAT,       // `type`, `numbers`: the bits.
  MLIR_TENSOR,      // `type`, `bytes`
  MLIR_TYPE,        // `type`
  MLIR_RECORD,      // Anything else, field by field: `items`, `numbers`, `bytes`.
  MLIR_FILE_LINE,   // `items`: the file's name; `numbers`: the line first, if known.
  MLIR_LOCATIONS,   // `items`: locations, the innermost first, among other things.
  MLIR_MESH,        // `items`: the axes.
  MLIR_MESH_AXIS,   // `bytes`: the name; `numbers`: the size.
  MLIR_KIND_COUNT,
} MlirAttributeKind;

typedef struct MlirAttribute {
  MlirAttributeKind kind;
  Dialect dialect;
  uint64_t code;  // Within the dialect.
  const MlirType *type;
  Bytes bytes;
  int *items;  // Attribute numbers, in range. They may form cycles.
  int64_t *numbers;
  int item_count;
  int number_count;

  // What has been worked out from the attribute, so that sharing one costs nothing. NULL until
  // then.
  const Literal *literal;
  const Ints *ints;
  const Location *location;
  const char *text;
  const struct Digest *digest;
} MlirAttribute;

// Attribute number `index`, which is in range.
MlirAttribute *mlir_attribute(MlirFile *file, int index);

// Reads a reference to an attribute.
MlirAttribute *mlir_read_attribute(MlirFile *file, Cursor *cursor);

static inline MlirAttribute *mlir_item(MlirFile *file, const MlirAttribute *attribute, int index) {
  return mlir_attribute(file, attribute->items[index]);
}

// `attribute`, which is called `name`. Refuses it if it is NULL or of another kind.
MlirAttribute *mlir_expect(MlirFile *file, MlirAttribute *attribute, MlirAttributeKind kind,
                           const char *name);

// The value of `key`. NULL if there is none, or if `dictionary` is NULL or no dictionary.
MlirAttribute *mlir_lookup(MlirFile *file, const MlirAttribute *dictionary, const char *key);

// These refuse what mlir_expect() would. What they return lasts.

int64_t mlir_integer(MlirFile *file, MlirAttribute *attribute, const char *name);
const char *mlir_text(MlirFile *file, MlirAttribute *attribute, const char *name);

// The elements of a tensor, whose shape is in its `type`.
Literal mlir_literal(MlirFile *file, MlirAttribute *attribute, const char *name);

// The elements of a tensor of integers or booleans.
Ints mlir_ints(MlirFile *file, MlirAttribute *attribute, const char *name);
