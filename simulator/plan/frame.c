// malloc(), except that the last large block is kept for the next run.
//
// malloc() maps a large block afresh each time, and a training step would spend a quarter of its
// time on the page faults.
#include "simulator/plan/frame.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/pool.h"

#define SMALLEST_KEPT ((size_t)16 << 20)
#define LARGEST_KEPT ((size_t)2 << 30)

// It lies just before its frame.
typedef struct Header {
  void *allocation;
  size_t size;
} Header;

static _Atomic(Header *) kept;

static void discard(Header *header) {
  if (header) free(header->allocation);
}

void *frame_take(size_t size) {
  Header *header = size >= SMALLEST_KEPT ? atomic_exchange(&kept, NULL) : NULL;
  if (header && header->size >= size) return header + 1;
  discard(header);
  // This is much quicker than aligned_alloc(), which matters to tiny programs.
  char *allocation = malloc(sizeof *header + POOL_SCRATCH_ALIGNMENT + size);
  if (!allocation) return NULL;
  uintptr_t start = align_up((uintptr_t)allocation + sizeof *header, POOL_SCRATCH_ALIGNMENT);
  header = (Header *)(allocation + (start - (uintptr_t)allocation)) - 1;
  *header = (Header){allocation, size};
  return header + 1;
}

void frame_give_back(void *frame) {
  Header *header = (Header *)frame - 1;
  bool keeps = header->size >= SMALLEST_KEPT && header->size <= LARGEST_KEPT;
  discard(keeps ? atomic_exchange(&kept, header) : header);
}
