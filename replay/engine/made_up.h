// Stand-ins for tensor contents that a trace does not hold.
#pragma once

#include "base/bytes.h"
#include "driver/element_type.h"

// The same for payloads that have the same hashes. One without hashes goes by its entry's `id`.
uint64_t made_up_seed(Bytes digest, int64_t id);

// Fills `data` with values that suit most programs: floats are positive, normal where the type
// allows, and at most 1/8 (1 in types of 8 bits or fewer); integers are from 0 to 7, as far as they
// fit. TYPE_INVALID gives zeros, which every type has a meaning for.
void made_up_fill(ElementType type, uint64_t seed, uint8_t *data, size_t size);
