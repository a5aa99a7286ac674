// The ops and regions of a file, as a tree in the scratch arena.
#pragma once

#include "simulator/program/ir.h"
#include "simulator/program/mlir/container.h"

typedef struct MlirValue {
  int type;        // In range.
  Value **leaves;  // The arrays that it was lowered to, one for each in its type; NULL until then.
} MlirValue;

typedef struct MlirOp MlirOp;

// A region of one block, or an empty one.
typedef struct MlirRegion {
  MlirValue *arguments;
  MlirOp *ops;
  int argument_count;
  int op_count;
} MlirRegion;

// The numbers of its name and attributes are in range.
struct MlirOp {
  int name;
  int location;
  int dictionary;  // -1 if there is none.
  int operand_count;
  int result_count;
  int region_count;
  Bytes properties;
  MlirValue **operands;  // Defined earlier, in this region or one around it.
  MlirValue *results;
  MlirRegion *regions;
};

// The one op at the top of the file, which has one region.
const MlirOp *operation_read_module(MlirFile *file);
