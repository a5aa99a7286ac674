// Shapes: limits, sizes, text and protos.
#include "driver/shape.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "proto/message.h"

Status *shape_check(Shape shape) {
  if (!type_is_valid(shape.type)) {
    return status_new(STATUS_INVALID_ARGUMENT, "%d is not the element type of an array",
                      shape.type);
  }
  if (shape.rank < 0 || shape.rank > SHAPE_MAX_RANK) {
    return status_new(STATUS_INVALID_ARGUMENT, "an array has %d dimensions; the limit is %d",
                      shape.rank, SHAPE_MAX_RANK);
  }
  int64_t elements = 1;
  for (int i = 0; i < shape.rank; i++) {
    if (shape.dims[i] < 0) {
      return status_new(STATUS_INVALID_ARGUMENT, "%s has a negative dimension", SHAPE_TEXT(shape));
    }
    if (__builtin_mul_overflow(elements, max_i64(shape.dims[i], 1), &elements) ||
        elements > SHAPE_MAX_ELEMENTS) {
      return status_new(STATUS_INVALID_ARGUMENT, "%s is past the limit of 2^48 elements",
                        SHAPE_TEXT(shape));
    }
  }
  return NULL;
}

int64_t shape_elements(Shape shape) {
  int64_t elements = 1;
  for (int i = 0; i < shape.rank; i++) {
    elements *= shape.dims[i];
  }
  return elements;
}

size_t shape_bytes(Shape shape) {
  return shape_elements(shape) * type_bytes(shape.type);
}

bool shape_same_dims(Shape a, Shape b) {
  return a.rank == b.rank && (a.rank == 0 || memcmp(a.dims, b.dims, a.rank * sizeof *a.dims) == 0);
}

bool shape_equal(Shape a, Shape b) {
  return a.type == b.type && shape_same_dims(a, b);
}

void shape_row_major_strides(Shape shape, int64_t *strides) {
  int64_t stride = 1;
  for (int i = shape.rank - 1; i >= 0; i--) {
    strides[i] = stride;
    stride *= shape.dims[i];
  }
}

const char *shape_format(Shape shape, char text[SHAPE_TEXT_SIZE]) {
  enum { ROOM_FOR_A_DIMENSION = 28 };
  int used = snprintf(text, SHAPE_TEXT_SIZE, "%s[", type_name(shape.type));
  int i = 0;
  for (; i < shape.rank && used < SHAPE_TEXT_SIZE - ROOM_FOR_A_DIMENSION; i++) {
    used +=
        snprintf(text + used, SHAPE_TEXT_SIZE - used, "%s%" PRId64, i ? "," : "", shape.dims[i]);
  }
  snprintf(text + used, SHAPE_TEXT_SIZE - used, "%s]", i < shape.rank ? ",..." : "");
  return text;
}

Status *shape_from_proto(const Xla__ShapeProto *proto, Shape *shape) {
  if (!proto) return status_new(STATUS_INVALID_ARGUMENT, "a shape is missing");
  if (proto->element_type == TYPE_TUPLE) {
    return status_new(STATUS_INVALID_ARGUMENT, "expected the shape of an array, found a tuple");
  }
  *shape = (Shape){
      .type = (ElementType)proto->element_type,
      .rank = (int)min_i64(proto->n_dimensions, INT32_MAX),
      .dims = proto->dimensions,
  };
  return shape_check(*shape);
}

Status *shape_strides_from_proto(const Xla__ShapeProto *proto, Shape shape, int64_t *strides) {
  const Xla__LayoutProto *layout = proto->layout;
  if (!layout || layout->n_minor_to_major == 0) {
    shape_row_major_strides(shape, strides);
    return NULL;
  }
  bool seen[SHAPE_MAX_RANK] = {0};
  bool valid = layout->n_minor_to_major == (size_t)shape.rank;
  int64_t stride = 1;
  for (int i = 0; valid && i < shape.rank; i++) {
    int64_t dim = layout->minor_to_major[i];
    valid = dim >= 0 && dim < shape.rank && !seen[dim];
    if (!valid) break;
    seen[dim] = true;
    strides[dim] = stride;
    stride *= shape.dims[dim];
  }
  if (valid) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT, "the layout of %s is not an order of its dimensions",
                    SHAPE_TEXT(shape));
}

Xla__ShapeProto *shape_to_proto(Arena *arena, Shape shape) {
  Xla__ShapeProto *proto = message_new(arena, &xla__shape_proto__descriptor);
  proto->element_type = (int32_t)shape.type;
  if (shape.type == TYPE_TOKEN) return proto;
  proto->n_dimensions = proto->n_is_dynamic_dimension = shape.rank;
  proto->dimensions = arena_copy(arena, shape.dims, shape.rank, sizeof *shape.dims);
  proto->is_dynamic_dimension = ARENA_ARRAY(arena, protobuf_c_boolean, shape.rank);
  proto->layout = message_new(arena, &xla__layout_proto__descriptor);
  proto->layout->format = XLA__FORMAT__DENSE;
  proto->layout->n_minor_to_major = shape.rank;
  proto->layout->minor_to_major = ARENA_ARRAY(arena, int64_t, shape.rank);
  for (int i = 0; i < shape.rank; i++) {
    proto->layout->minor_to_major[i] = shape.rank - 1 - i;
  }
  return proto;
}
