// TPU generations, from Google's published figures and public logs.
#pragma once

#include <stdint.h>

typedef enum Generation { TPU_V2, TPU_V3, TPU_V4, TPU_V5E, TPU_V5P, TPU_V6E, TPU_V7X } Generation;

typedef struct Chip {
  const char *device_kind;
  const char *cloud_name;  // With a count of TensorCores, it names a slice: "v5litepod-8".
  int tensor_cores;
  int cores;          // The devices that a client sees.
  int64_t hbm_bytes;  // That a client can use on each core.
  int64_t vmem_bytes;
  // Of the whole chip:
  double flops_per_second;  // In bf16.
  double hbm_bytes_per_second;
} Chip;

extern const Chip chips[];  // By generation.

// NULL for a device that is not a known TPU.
const Chip *chip_find(const char *device_kind);
