// HLO's tuples, as trees over a flat list of arrays.
#pragma once

#include "simulator/program/ir.h"

// One array or tuple within a shape.
typedef struct Nest {
  int first_leaf;
  int leaf_count;
  int child_count;  // -1 for an array.
  struct Nest *children;
} Nest;

// What an instruction gives.
typedef struct Bundle {
  const Xla__ShapeProto *proto;
  Nest nest;
  Shape *shapes;   // Of each leaf. They borrow from the proto.
  Value **values;  // Of each leaf.
} Bundle;

// All of these run below arena_guard().

// A bundle of checked, static shapes, whose values are yet to be filled in.
MUST_USE Status *bundle_from_shape(Arena *arena, const Xla__ShapeProto *proto, Bundle *bundle);

// The array or tuple at a path of tuple indices.
MUST_USE Status *nest_find(const Nest *nest, const int64_t *path, size_t length,
                           const Nest **found);

// As Program.result_nesting.
Ints nest_describe(Arena *arena, const Nest *nest);
