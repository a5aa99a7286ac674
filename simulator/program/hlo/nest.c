// Walks tuple shapes. Decoding has already bounded how deep they are.
#include "simulator/program/hlo/nest.h"

#include "simulator/program/check.h"

static Status *add_leaf(Arena *arena, const Xla__ShapeProto *proto, Bundle *bundle, int *count) {
  Shape shape;
  TRY(shape_from_proto(proto, &shape));
  for (size_t i = 0; i < proto->n_is_dynamic_dimension; i++) {
    if (!proto->is_dynamic_dimension[i]) continue;
    return status_new(STATUS_UNIMPLEMENTED,
                      "dimension %zu of %s is dynamic; only static shapes are supported", i,
                      SHAPE_TEXT(shape));
  }
  ARENA_APPEND(arena, bundle->shapes, *count, shape);
  return NULL;
}

static Status *add_nest(Arena *arena, const Xla__ShapeProto *proto, Bundle *bundle, int *count,
                        Nest *nest) {
  *nest = (Nest){.first_leaf = *count, .child_count = -1};
  if (proto->element_type == TYPE_TUPLE) {
    nest->child_count = (int)proto->n_tuple_shapes;
    nest->children = ARENA_ARRAY(arena, Nest, nest->child_count);
    for (int i = 0; i < nest->child_count; i++) {
      TRY(add_nest(arena, proto->tuple_shapes[i], bundle, count, &nest->children[i]));
    }
  } else {
    TRY(add_leaf(arena, proto, bundle, count));
  }
  nest->leaf_count = *count - nest->first_leaf;
  return NULL;
}

Status *bundle_from_shape(Arena *arena, const Xla__ShapeProto *proto, Bundle *bundle) {
  REQUIRE(proto, "it has no shape");
  *bundle = (Bundle){.proto = proto};
  int count = 0;
  TRY(add_nest(arena, proto, bundle, &count, &bundle->nest));
  bundle->values = ARENA_ARRAY(arena, Value *, count);
  return NULL;
}

Status *nest_find(const Nest *nest, const int64_t *path, size_t length, const Nest **found) {
  for (size_t i = 0; i < length; i++) {
    REQUIRE(path[i] >= 0 && path[i] < nest->child_count, "there is no tuple element %" PRId64,
            path[i]);
    nest = &nest->children[path[i]];
  }
  *found = nest;
  return NULL;
}

static void append_sizes(Arena *arena, const Nest *nest, int64_t **sizes, int *count) {
  ARENA_APPEND(arena, *sizes, *count, nest->child_count);
  for (int i = 0; i < nest->child_count; i++) {
    append_sizes(arena, &nest->children[i], sizes, count);
  }
}

Ints nest_describe(Arena *arena, const Nest *nest) {
  int64_t *sizes = NULL;
  int count = 0;
  append_sizes(arena, nest, &sizes, &count);
  return (Ints){sizes, count};
}
