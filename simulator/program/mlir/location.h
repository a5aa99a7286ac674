// The line of the user's program that an MLIR location stands for.
#pragma once

#include "simulator/program/mlir/attribute.h"

// The innermost frame that has a file, in attribute number `index`. The file's name lasts.
Location mlir_location(MlirFile *file, int index);
