// Places arrays, and words a failure as a TPU does.
#include "simulator/device/hbm.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/arithmetic.h"

enum { SIZE_TEXT_SIZE = 32, LISTED_ARRAYS = 5 };

static const char *format_size(int64_t bytes, char text[SIZE_TEXT_SIZE]) {
  double size = (double)bytes;
  if (bytes >= 1 << 30) {
    snprintf(text, SIZE_TEXT_SIZE, "%.2fG", size / (1 << 30));
  } else if (bytes >= 1 << 20) {
    snprintf(text, SIZE_TEXT_SIZE, "%.2fM", size / (1 << 20));
  } else {
    snprintf(text, SIZE_TEXT_SIZE, bytes >= 1 << 10 ? "%.1fK" : "%.0fB",
             bytes >= 1 << 10 ? size / (1 << 10) : size);
  }
  return text;
}

#define SIZE_TEXT(bytes) format_size(bytes, (char[SIZE_TEXT_SIZE]){0})

static void print_array(FILE *stream, const Allocation *array) {
  int64_t unpadded =
      divide_up(shape_elements(*array->shape) * max_i64(type_table[array->shape->type].bits,
                                                        array->shape->type == TYPE_PRED ? 8 : 1),
                8);
  fprintf(stream, "Size: %s\n     Shape: %s\n     Unpadded size: %s", SIZE_TEXT(array->size),
          SHAPE_TEXT(*array->shape), SIZE_TEXT(unpadded));
  if (array->size <= unpadded) return;
  fprintf(stream, "\n     Extra memory due to padding: %s (%.1fx expansion)",
          SIZE_TEXT(array->size - unpadded), (double)array->size / (double)unpadded);
}

static void print_largest(FILE *stream, const Hbm *hbm) {
  const Allocation *largest[LISTED_ARRAYS] = {0};
  for (const Allocation *live = hbm->live; live; live = live->next) {
    const Allocation *moving = live;
    for (int i = 0; moving && i < LISTED_ARRAYS; i++) {
      if (largest[i] && largest[i]->size >= moving->size) continue;
      const Allocation *displaced = largest[i];
      largest[i] = moving;
      moving = displaced;
    }
  }
  if (hbm->live) fputs("\n\nLargest program allocations in hbm:", stream);
  for (int i = 0; i < LISTED_ARRAYS && largest[i]; i++) {
    fprintf(stream, "\n  %d. ", i + 1);
    print_array(stream, largest[i]);
  }
}

// Consumes `headline`. `wanted` may be NULL.
static Status *explain(const Hbm *hbm, Status *headline, const Allocation *wanted) {
  char *details = NULL;
  size_t size = 0;
  FILE *stream = open_memstream(&details, &size);
  if (!stream) return headline;
  if (wanted) {
    fputs("\n\nThe allocation that failed:\n     ", stream);
    print_array(stream, wanted);
  }
  print_largest(stream, hbm);
  fclose(stream);
  Status *status = status_new(STATUS_RESOURCE_EXHAUSTED, "%s%s", status_message(headline),
                              details ? details : "");
  status_free(headline);
  free(details);
  return status;
}

static Status *refuse(const Hbm *hbm, const Allocation *wanted, bool defragmented) {
  int64_t available = hbm->capacity - hbm->in_use;
  int64_t contiguous = (int64_t)heap_largest_gap(&hbm->heap, hbm->capacity);
  Status *headline = NULL;
  if (defragmented) {
    headline = status_new(STATUS_RESOURCE_EXHAUSTED,
                          "Error allocating device buffer: Attempting to allocate %s. That was not "
                          "possible. There are %s free.; (core %d, HBM0)",
                          SIZE_TEXT(wanted->size), SIZE_TEXT(available), hbm->core);
  } else {
    headline = status_new(
        STATUS_RESOURCE_EXHAUSTED,
        "Could not allocate %" PRId64 " bytes in memory HBM0 of core %d; %" PRId64
        " bytes allocatable, %" PRId64 " bytes available%s",
        wanted->size, hbm->core, contiguous, available,
        wanted->size <= available ? ". That is due to fragmentation, which compaction undoes" : "");
  }
  return explain(hbm, headline, wanted);
}

Status *hbm_take(Hbm *hbm, Allocation *allocation, bool defragment) {
  if (allocation->size == 0) return NULL;
  if (!heap_reserve(&hbm->heap, hbm->live_count + 1)) return status_out_of_memory();
  if (!heap_take(&hbm->heap, allocation->size, hbm->capacity, &allocation->offset)) {
    if (defragment) hbm_compact(hbm);
    if (!heap_take(&hbm->heap, allocation->size, hbm->capacity, &allocation->offset)) {
      return refuse(hbm, allocation, defragment);
    }
  }
  allocation->taken = true;
  DL_APPEND(hbm->live, allocation);
  hbm->live_count++;
  hbm->total_count++;
  hbm->in_use += allocation->size;
  hbm->peak = max_i64(hbm->peak, hbm->in_use);
  hbm->largest = max_i64(hbm->largest, allocation->size);
  return NULL;
}

void hbm_give_back(Hbm *hbm, Allocation *allocation) {
  if (!allocation->taken) return;
  allocation->taken = false;
  heap_give_back(&hbm->heap, allocation->offset, allocation->size);
  DL_DELETE(hbm->live, allocation);
  hbm->live_count--;
  hbm->in_use -= allocation->size;
}

void hbm_compact(Hbm *hbm) {
  heap_empty(&hbm->heap);
  for (Allocation *live = hbm->live; live; live = live->next) {
    live->offset = hbm->heap.top;
    hbm->heap.top += live->size;
  }
}

Status *hbm_check_temporaries(const Hbm *hbm, int64_t bytes) {
  int64_t excess = bytes - (hbm->capacity - hbm->in_use);
  if (excess <= 0) return NULL;
  return explain(
      hbm,
      status_new(
          STATUS_RESOURCE_EXHAUSTED,
          "Ran out of memory in memory space hbm. Used %s of %s hbm. Exceeded hbm "
          "capacity by %s. Of that use on core %d, %s is an estimate of the program's temporaries",
          SIZE_TEXT(hbm->in_use + bytes), SIZE_TEXT(hbm->capacity), SIZE_TEXT(excess), hbm->core,
          SIZE_TEXT(bytes)),
      NULL);
}

MemoryStatsResponse hbm_statistics(const Hbm *hbm) {
  MemoryStatsResponse usage = MEMORY_STATS_RESPONSE__INIT;
  usage.bytes_in_use = hbm->in_use;
  usage.peak_bytes_in_use = hbm->peak;
  usage.num_allocs = hbm->total_count;
  usage.largest_alloc_size = hbm->largest;
  usage.bytes_limit = hbm->capacity;
  usage.largest_free_block_bytes = (int64_t)heap_largest_gap(&hbm->heap, hbm->capacity);
  usage.has_peak_bytes_in_use = usage.has_num_allocs = usage.has_largest_alloc_size = true;
  usage.has_bytes_limit = usage.has_largest_free_block_bytes = true;
  return usage;
}

void hbm_destroy(Hbm *hbm) {
  heap_destroy(&hbm->heap);
}
