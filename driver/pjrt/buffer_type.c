// The table of PJRT's element types.
#include "driver/pjrt/buffer_type.h"

static const PJRT_Buffer_Type buffer_types[TYPE_COUNT] = {
    [TYPE_PRED] = PJRT_Buffer_Type_PRED,
    [TYPE_S1] = PJRT_Buffer_Type_S1,
    [TYPE_S2] = PJRT_Buffer_Type_S2,
    [TYPE_S4] = PJRT_Buffer_Type_S4,
    [TYPE_S8] = PJRT_Buffer_Type_S8,
    [TYPE_S16] = PJRT_Buffer_Type_S16,
    [TYPE_S32] = PJRT_Buffer_Type_S32,
    [TYPE_S64] = PJRT_Buffer_Type_S64,
    [TYPE_U1] = PJRT_Buffer_Type_U1,
    [TYPE_U2] = PJRT_Buffer_Type_U2,
    [TYPE_U4] = PJRT_Buffer_Type_U4,
    [TYPE_U8] = PJRT_Buffer_Type_U8,
    [TYPE_U16] = PJRT_Buffer_Type_U16,
    [TYPE_U32] = PJRT_Buffer_Type_U32,
    [TYPE_U64] = PJRT_Buffer_Type_U64,
    [TYPE_F4E2M1FN] = PJRT_Buffer_Type_F4E2M1FN,
    [TYPE_F6E2M3FN] = PJRT_Buffer_Type_F6E2M3FN,
    [TYPE_F6E3M2FN] = PJRT_Buffer_Type_F6E3M2FN,
    [TYPE_F8E3M4] = PJRT_Buffer_Type_F8E3M4,
    [TYPE_F8E4M3] = PJRT_Buffer_Type_F8E4M3,
    [TYPE_F8E4M3B11FNUZ] = PJRT_Buffer_Type_F8E4M3B11FNUZ,
    [TYPE_F8E4M3FN] = PJRT_Buffer_Type_F8E4M3FN,
    [TYPE_F8E4M3FNUZ] = PJRT_Buffer_Type_F8E4M3FNUZ,
    [TYPE_F8E5M2] = PJRT_Buffer_Type_F8E5M2,
    [TYPE_F8E5M2FNUZ] = PJRT_Buffer_Type_F8E5M2FNUZ,
    [TYPE_F8E8M0FNU] = PJRT_Buffer_Type_F8E8M0FNU,
    [TYPE_BF16] = PJRT_Buffer_Type_BF16,
    [TYPE_F16] = PJRT_Buffer_Type_F16,
    [TYPE_F32] = PJRT_Buffer_Type_F32,
    [TYPE_F64] = PJRT_Buffer_Type_F64,
    [TYPE_C64] = PJRT_Buffer_Type_C64,
    [TYPE_C128] = PJRT_Buffer_Type_C128,
    [TYPE_TOKEN] = PJRT_Buffer_Type_TOKEN,
};

PJRT_Buffer_Type type_to_pjrt(ElementType type) {
  return buffer_types[type];
}

ElementType type_from_pjrt(PJRT_Buffer_Type type) {
  for (int i = 0; i < TYPE_COUNT; i++) {
    if (buffer_types[i] == type) return (ElementType)i;
  }
  return TYPE_INVALID;
}

void clear_spare_bits(ElementType type, uint8_t *data, size_t size) {
  if (!has_spare_bits(type)) return;
  uint8_t mask = (1 << type_table[type].bits) - 1;
  for (size_t i = 0; i < size; i++) {
    data[i] = type == TYPE_PRED ? data[i] != 0 : data[i] & mask;
  }
}
