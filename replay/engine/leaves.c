// Flattens tuples.
#include "replay/engine/leaves.h"

#include "proto/message.h"

typedef struct Flattening {
  Arena *arena;
  Xla__ShapeProto *shape;
  Leaves *leaves;
} Flattening;

static Status *flatten(void *argument) {
  Flattening part = *(Flattening *)argument;
  Xla__ShapeProto *shape = part.shape;
  if (shape->element_type != TYPE_TUPLE) {
    ARENA_APPEND(part.arena, part.leaves->at, part.leaves->count, shape);
    return NULL;
  }
  for (size_t i = 0; i < shape->n_tuple_shapes; i++) {
    part.shape = shape->tuple_shapes[i];
    TRY(flatten(&part));
  }
  return NULL;
}

Status *leaves_append(Arena *arena, const Xla__ShapeProto *shape, Leaves *leaves) {
  if (!shape) return NULL;
  Bytes encoded = NO_BYTES;
  Flattening whole = {arena, .leaves = leaves};
  TRY(message_pack(arena, shape, &encoded));
  TRY(message_unpack(arena, &xla__shape_proto__descriptor, encoded, &whole.shape));
  return arena_guard(arena, flatten, &whole);
}
