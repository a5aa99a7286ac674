// The type and dimensions of an array, and their form on the wire.
#pragma once

#include "base/arena.h"
#include "driver/element_type.h"
#include "proto/xla_data.pb-c.h"

enum { SHAPE_MAX_RANK = 64, SHAPE_TEXT_SIZE = 128 };

// The most elements that a shape may have, not counting dimensions of 0. Byte counts, and products
// of a shape's dimensions, therefore cannot overflow.
#define SHAPE_MAX_ELEMENTS (INT64_C(1) << 48)

// A token is a scalar of no bytes. A Shape has no layout, and is never a tuple.
typedef struct Shape {
  ElementType type;
  int rank;
  const int64_t *dims;  // Borrowed.
} Shape;

// Refuses unknown types, negative dimensions and shapes past the limits. The other functions here
// take only shapes that pass.
MUST_USE Status *shape_check(Shape shape);

int64_t shape_elements(Shape shape);
size_t shape_bytes(Shape shape);
bool shape_same_dims(Shape a, Shape b);
bool shape_equal(Shape a, Shape b);

// Fills in the strides of a dense, row-major array, in elements.
void shape_row_major_strides(Shape shape, int64_t *strides);

// "f32[2,3]", cut short if need be. Returns `text`.
const char *shape_format(Shape shape, char text[SHAPE_TEXT_SIZE]);

// The same for a message: the text lives to the end of the enclosing block.
#define SHAPE_TEXT(shape) shape_format(shape, (char[SHAPE_TEXT_SIZE]){0})

// A checked array shape that borrows from `proto`. Refuses a tuple.
MUST_USE Status *shape_from_proto(const Xla__ShapeProto *proto, Shape *shape);

// Fills in the strides, in elements, of the layout in `proto`, whose shape is `shape`. No layout
// means row-major.
MUST_USE Status *shape_strides_from_proto(const Xla__ShapeProto *proto, Shape shape,
                                          int64_t *strides);

// With a row-major layout, spelled as the legacy client needs it. Runs below arena_guard().
Xla__ShapeProto *shape_to_proto(Arena *arena, Shape shape);
