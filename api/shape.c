// The C API's shapes.
#include "api/shape.h"

#include "proto/message.h"

Status *shape_publish(const Xla__ShapeProto *proto, tpurr_shape **shape) {
  Arena arena = {0};
  Bytes wire;
  Status *status = message_pack(&arena, proto, &wire);
  Xla__ShapeProto *copy = status ? NULL : xla__shape_proto__unpack(NULL, wire.size, wire.data);
  arena_release(&arena);
  if (!copy) return status_first(status, status_out_of_memory());
  *shape = (tpurr_shape *)copy;
  return NULL;
}

typedef struct Creation {
  Arena arena;
  Shape shape;
  tpurr_shape **result;
} Creation;

static Status *create(void *argument) {
  Creation *creation = argument;
  TRY(shape_check(creation->shape));
  return shape_publish(shape_to_proto(&creation->arena, creation->shape), creation->result);
}

tpurr_error *tpurr_shape_create(tpurr_type type, const int64_t *dims, size_t rank,
                                tpurr_shape **shape) {
  REQUIRE(shape);
  if (rank > 0) REQUIRE(dims);
  Creation creation = {
      .shape = {(ElementType)type, rank > INT32_MAX ? INT32_MAX : (int)rank, dims},
      .result = shape,
  };
  Status *status = arena_guard(&creation.arena, create, &creation);
  arena_release(&creation.arena);
  return error_from_status(status);
}

void tpurr_shape_free(tpurr_shape *shape) {
  xla__shape_proto__free_unpacked((Xla__ShapeProto *)shape, NULL);
}

tpurr_type tpurr_shape_type(const tpurr_shape *shape) {
  return (tpurr_type)shape_proto(shape)->element_type;
}

size_t tpurr_shape_rank(const tpurr_shape *shape) {
  return shape_proto(shape)->n_dimensions;
}

const int64_t *tpurr_shape_dims(const tpurr_shape *shape) {
  return shape_proto(shape)->dimensions;
}

const int64_t *tpurr_shape_minor_to_major(const tpurr_shape *shape) {
  const Xla__LayoutProto *layout = shape_proto(shape)->layout;
  size_t rank = tpurr_shape_rank(shape);
  for (size_t i = 0; layout && layout->n_minor_to_major == rank && i < rank; i++) {
    if (layout->minor_to_major[i] != (int64_t)(rank - 1 - i)) return layout->minor_to_major;
  }
  return NULL;
}

size_t tpurr_shape_bytes(const tpurr_shape *shape) {
  Shape array;
  Status *status = shape_from_proto(shape_proto(shape), &array);
  size_t size = status ? 0 : shape_bytes(array);
  status_free(status);
  return size;
}

size_t tpurr_shape_tuple_size(const tpurr_shape *shape) {
  return shape_proto(shape)->n_tuple_shapes;
}

const tpurr_shape *tpurr_shape_tuple_element(const tpurr_shape *shape, size_t index) {
  if (index >= tpurr_shape_tuple_size(shape)) return NULL;
  return (const tpurr_shape *)shape_proto(shape)->tuple_shapes[index];
}
