// Translates between PJRT's element types and ours.
#pragma once

#include "driver/element_type.h"
#include "driver/pjrt/abi/buffer.h"

PJRT_Buffer_Type type_to_pjrt(ElementType type);

// TYPE_INVALID for a number that is no type.
ElementType type_from_pjrt(PJRT_Buffer_Type type);
