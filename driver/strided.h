// Copies between arrays of any strides.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Copies an array of `width`-byte elements with at most SHAPE_MAX_RANK dimensions. Strides count
// units of `stride_unit` bytes: pass `width` for strides in elements and 1 for strides in bytes.
// They may be negative, and the source's may be 0. Nothing need be aligned; nothing may overlap.
void strided_copy(int rank, const int64_t *dims, size_t width, size_t stride_unit, void *target,
                  const int64_t *target_strides, const void *source, const int64_t *source_strides);

// Writes `count` copies of `value`, one after another.
void fill_elements(size_t width, int64_t count, void *target, const void *value);
