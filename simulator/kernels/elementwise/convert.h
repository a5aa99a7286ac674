// The convert op as a function, for kernels that compute in another type than they are given.
#pragma once

#include "driver/element_type.h"

// Converts `count` dense elements between any two types but token. The arrays do not overlap.
// Any thread may call it.
void convert_elements(ElementType target_type, void *target, ElementType source_type,
                      const void *source, int64_t count);
