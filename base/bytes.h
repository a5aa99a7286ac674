// A borrowed run of bytes.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct Bytes {
  const uint8_t *data;  // May be NULL when `size` is 0.
  size_t size;
} Bytes;

#define NO_BYTES ((Bytes){NULL, 0})
