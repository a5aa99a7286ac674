// The types of the vhlo and builtin dialects, decoded on demand.
#pragma once

#include "driver/shape.h"
#include "simulator/program/mlir/container.h"

typedef enum MlirTypeKind {
  MLIR_TYPE_UNSUPPORTED,
  MLIR_TYPE_SCALAR,
  MLIR_TYPE_ARRAY,  // A tensor or a token: what the IR has values of.
  MLIR_TYPE_TUPLE,
  // These two appear in dot algorithms.
  MLIR_TYPE_TF32,
  MLIR_TYPE_NONE,
} MlirTypeKind;

typedef struct MlirType {
  MlirTypeKind kind;
  Shape shape;                    // Of a scalar or an array. It is checked, and lasts.
  const struct MlirType **items;  // Of a tuple. Each is an array or a tuple.
  int *first_leaves;              // The number of the first array in each item.
  int item_count;
  int leaf_count;       // The arrays in a value of this type.
  int height;           // The most tuples around one of them.
  const char *problem;  // Why there is no such value, unless this is an array or a tuple.
} MlirType;

// Type number `index`, which is in range. A type that we cannot use is no error here.
const MlirType *mlir_type(MlirFile *file, int index);

// Reads a reference to a type.
const MlirType *mlir_read_type(MlirFile *file, Cursor *cursor);
