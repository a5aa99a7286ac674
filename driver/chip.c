// The table of chips.
#include "driver/chip.h"

#include <string.h>

#include "base/attributes.h"

#define GIB(count) ((int64_t)((count) * (double)(1 << 30)))

const Chip chips[] = {
    [TPU_V2] = {"TPU v2", "v2", 2, 2, GIB(7.48), 16 << 20, 46e12, 716e9},
    [TPU_V3] = {"TPU v3", "v3", 2, 2, GIB(15.48), 16 << 20, 140e12, 825e9},
    [TPU_V4] = {"TPU v4", "v4", 2, 1, GIB(30.75), 16 << 20, 275e12, 1230e9},
    [TPU_V5E] = {"TPU v5 lite", "v5litepod", 1, 1, GIB(15.75), 128 << 20, 197e12, 820e9},
    [TPU_V5P] = {"TPU v5", "v5p", 2, 1, GIB(95.74), 64 << 20, 459e12, 2460e9},
    [TPU_V6E] = {"TPU v6 lite", "v6e", 1, 1, GIB(31.25), 128 << 20, 920e12, 1640e9},
    [TPU_V7X] = {"TPU7x", "tpu7x", 2, 2, GIB(94.75), 64 << 20, 2310e12, 7400e9},
};

const Chip *chip_find(const char *device_kind) {
  for (const Chip *chip = chips; chip < chips + COUNT_OF(chips); chip++) {
    if (strcmp(chip->device_kind, device_kind) == 0) return chip;
  }
  return NULL;
}
