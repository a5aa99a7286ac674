// The arrays of shapes that may be nested tuples.
#pragma once

#include "driver/shape.h"

// A zeroed list is empty.
typedef struct Leaves {
  Xla__ShapeProto **at;
  size_t count;
} Leaves;

// Appends copies of the arrays in `shape`, which may be NULL, in order. Needs no guard.
MUST_USE Status *leaves_append(Arena *arena, const Xla__ShapeProto *shape, Leaves *leaves);
