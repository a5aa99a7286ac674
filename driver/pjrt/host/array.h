// What a buffer's handle names. A PJRT buffer never changes, so a write replaces it with another.
//
// Any thread may use an array. Functions that take a job run below the guard of its arena.
#pragma once

#include "driver/pjrt/host/state.h"

typedef struct Array {
  Shape shape;  // u8[n] if it was allocated by size. It then takes any shape of that size.
  bool typed;
  const int64_t *wire_strides;  // In a transfer, in bytes, if they are not row-major.
  int core;
  int memory_kind;            // Its position in SystemInfo.memory_kind.
  bool donated;               // Set by the launch that consumes it.
  struct Contents *contents;  // NULL until it is first used.
  int64_t storage[];
} Array;

// A parameter or an output of a program, on one device.
typedef struct Port {
  Shape shape;
  const int64_t *minor_to_major;  // On the device; NULL for row-major.
  int memory_kind;
} Port;

// The position of `kind`, which is the default's if it is NULL or empty.
MUST_USE Status *host_find_memory_kind(const Host *host, const char *kind, int *position);
PJRT_Memory *host_memory_of(const Host *host, const Array *array);

// Each makes the array of `object`. It takes no memory on the device until it is used.
MUST_USE Status *host_array_allocate(const Host *host, const AllocateRequest *request,
                                     Object *object);
MUST_USE Status *host_array_create(const Port *port, Object *object);
void host_array_free(Array *array);

// Whether the array can hold a value of `shape`.
bool host_array_fits(const Array *array, Shape shape);

// Takes `buffer`, even if it fails. It is `permuted` unless it is known to be row-major or to have
// the device's default layout. Needs no guard.
MUST_USE Status *host_array_assign(Host *host, Array *array, PJRT_Buffer *buffer, bool permuted);

// Lends the array's buffer for as long as the job lasts. An array never written holds zeros.
MUST_USE Status *host_array_borrow(Job *job, Array *array, PJRT_Buffer **buffer, bool *permuted);

// The same, converted for good to the shape and layout of a port that the array fits.
MUST_USE Status *host_array_borrow_as(Job *job, Array *array, const Port *port,
                                      PJRT_Buffer **buffer);
