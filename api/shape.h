// A tpurr_shape is a ShapeProto under its public name, so a server's layout survives a round trip.
#pragma once

#include "api/error.h"
#include "driver/shape.h"

static inline const Xla__ShapeProto *shape_proto(const tpurr_shape *shape) {
  return (const Xla__ShapeProto *)shape;
}

// A deep copy, for tpurr_shape_free().
MUST_USE Status *shape_publish(const Xla__ShapeProto *proto, tpurr_shape **shape);
