// The attributes of an op, by name. A file stores only their order.
#pragma once

#include "simulator/program/mlir/attribute.h"
#include "simulator/program/mlir/operation.h"

typedef struct OpSchema {
  // "add" for any version of that VHLO op that we know. Other ops keep their dialect: "sdy.mesh",
  // "vhlo.add_v9".
  const char *name;
  const char *properties;  // Their names in the order of the file, each followed by a space.
} OpSchema;

// The name lasts.
OpSchema property_schema(MlirFile *file, const MlirOpName *name);

// The property `name` of `op`, or else that entry of its dictionary, or else NULL.
MlirAttribute *property_find(MlirFile *file, const MlirOp *op, OpSchema schema, const char *name);
