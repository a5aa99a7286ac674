// Translates between PJRT's element types and ours.
#pragma once

#include "driver/element_type.h"
#include "driver/pjrt/abi/buffer.h"

PJRT_Buffer_Type type_to_pjrt(ElementType type);

// TYPE_INVALID for a number that is no type.
ElementType type_from_pjrt(PJRT_Buffer_Type type);

// Whether an element leaves part of its byte unused. A host may have put anything there.
static inline bool has_spare_bits(ElementType type) {
  return type_table[type].bits < 8;
}

// Turns a host's elements into the protocol's, whose spare bits are zero.
void clear_spare_bits(ElementType type, uint8_t *data, size_t size);
