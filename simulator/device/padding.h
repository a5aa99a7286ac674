// How much HBM an array takes, once its two most minor dimensions are padded to whole tiles.
#pragma once

#include "driver/chip.h"
#include "driver/shape.h"

// `layout` may be NULL, and otherwise has been checked. With no order of dimensions there, it is
// the one that pads least; with no tile, the generation's usual one. INT64_MAX stands for any more.
int64_t padded_bytes(Generation generation, Shape shape, const Xla__LayoutProto *layout);
