// Arrays over shared storage, charged to their cores by their unpadded size.
#include "simulator/device/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"

const char *const memory_kinds[MEMORY_KIND_COUNT] = {"device", "pinned_host", "unpinned_host"};

Storage *storage_new(size_t bytes) {
  enum { CACHE_LINE = 64 };
  Storage *storage = malloc(sizeof *storage + CACHE_LINE + bytes);
  if (!storage) return NULL;
  char *after = (char *)(storage + 1);
  storage->references = 1;
  storage->data = after + (align_up((uintptr_t)after, CACHE_LINE) - (uintptr_t)after);
  return storage;
}

void storage_release(void *storage) {
  if (storage && --((Storage *)storage)->references == 0) free(storage);
}

Status *memory_init(Memory *memory, int core_count, int64_t hbm_bytes) {
  *memory = (Memory){.mutex = PTHREAD_MUTEX_INITIALIZER, .hbm_bytes = hbm_bytes};
  memory->usage = calloc(core_count, sizeof *memory->usage);
  if (!memory->usage) return status_out_of_memory();
  for (MemoryStatsResponse *usage = memory->usage; usage < memory->usage + core_count; usage++) {
    memory_stats_response__init(usage);
    usage->bytes_limit = hbm_bytes;
    usage->has_bytes_limit = usage->has_peak_bytes_in_use = true;
    usage->has_num_allocs = usage->has_largest_alloc_size = true;
  }
  return NULL;
}

void memory_deinit(Memory *memory) {
  free(memory->usage);
}

MemoryStatsResponse memory_usage(Memory *memory, int core) {
  pthread_mutex_lock(&memory->mutex);
  MemoryStatsResponse usage = memory->usage[core];
  pthread_mutex_unlock(&memory->mutex);
  return usage;
}

static Status *charge(Memory *memory, int core, Shape shape) {
  int64_t bytes = (int64_t)shape_bytes(shape);
  MemoryStatsResponse *usage = &memory->usage[core];
  pthread_mutex_lock(&memory->mutex);
  int64_t available = memory->hbm_bytes - usage->bytes_in_use;
  if (bytes <= available) {
    usage->bytes_in_use += bytes;
    usage->num_allocs++;
    usage->peak_bytes_in_use = max_i64(usage->peak_bytes_in_use, usage->bytes_in_use);
    usage->largest_alloc_size = max_i64(usage->largest_alloc_size, bytes);
  }
  pthread_mutex_unlock(&memory->mutex);
  if (bytes <= available) return NULL;
  return status_new(STATUS_RESOURCE_EXHAUSTED,
                    "Could not allocate %" PRId64 " bytes for %s in the HBM of core %d; %" PRId64
                    " of %" PRId64 " bytes are available",
                    bytes, SHAPE_TEXT(shape), core, available, memory->hbm_bytes);
}

static void discharge(Memory *memory, Array *array) {
  if (array->in_hbm) memory->usage[array->core].bytes_in_use -= (int64_t)shape_bytes(array->shape);
  array->in_hbm = false;
}

static Status *find_memory_kind(const char *name, int *kind) {
  for (*kind = 0; *kind < MEMORY_KIND_COUNT; ++*kind) {
    if (!name || strcmp(name, memory_kinds[*kind]) == 0) return NULL;
  }
  return status_new(STATUS_INVALID_ARGUMENT,
                    "unknown memory kind \"%s\"; the kinds are %s, %s and %s", name,
                    memory_kinds[0], memory_kinds[1], memory_kinds[2]);
}

// `wire_strides` may be NULL.
static Status *create(Memory *memory, int core, const char *memory_kind, Shape shape,
                      const int64_t *wire_strides, Array **created) {
  int kind = 0;
  TRY(find_memory_kind(memory_kind, &kind));
  size_t list_size = shape.rank * sizeof(int64_t);
  Array *array = malloc(sizeof *array + (wire_strides ? 3 : 2) * list_size);
  if (!array) return status_out_of_memory();
  Status *status = kind == 0 ? charge(memory, core, shape) : NULL;
  if (status) {
    free(array);
    return status;
  }
  int64_t *lists = (int64_t *)(array + 1);
  *array = (Array){.shape = shape, .typed = true, .core = core, .in_hbm = kind == 0};
  if (shape.rank) array->shape.dims = memcpy(lists, shape.dims, list_size);
  array->strides = lists + shape.rank;
  if (wire_strides)
    array->wire_strides = memcpy(array->strides + shape.rank, wire_strides, list_size);
  *created = array;
  return NULL;
}

Status *array_new(Memory *memory, int core, const char *memory_kind, Shape shape, Array **array) {
  return create(memory, core, memory_kind, shape, NULL, array);
}

Status *array_from_request(Memory *memory, const AllocateRequest *request, Array **array) {
  if (request->region != MEMORY_REGION__HBM) {
    return status_new(STATUS_INVALID_ARGUMENT, "unknown memory region %d", request->region);
  }
  if (request->size_case == ALLOCATE_REQUEST__SIZE_NUM_BYTES) {
    Shape shape = {TYPE_U8, 1, &request->num_bytes};
    TRY(status_wrap(shape_check(shape), "invalid size"));
    TRY(array_new(memory, request->core_id, request->memory_kind, shape, array));
    (*array)->typed = false;
    return NULL;
  }
  if (request->size_case != ALLOCATE_REQUEST__SIZE_SHAPE) {
    return status_new(STATUS_INVALID_ARGUMENT, "it gives neither a size nor a shape");
  }
  Shape shape;
  int64_t strides[SHAPE_MAX_RANK];
  int64_t row_major[SHAPE_MAX_RANK];
  TRY(shape_from_proto(request->shape, &shape));
  TRY(shape_strides_from_proto(request->shape, shape, strides));
  shape_row_major_strides(shape, row_major);
  bool permuted = memcmp(strides, row_major, shape.rank * sizeof *strides) != 0;
  return create(memory, request->core_id, request->memory_kind, shape, permuted ? strides : NULL,
                array);
}

void array_free(Memory *memory, Array *array) {
  pthread_mutex_lock(&memory->mutex);
  discharge(memory, array);
  if (memory->last_upload == array) memory->last_upload = NULL;
  pthread_mutex_unlock(&memory->mutex);
  storage_release(array->storage);
  free(array);
}

void array_donate(Memory *memory, Array *array) {
  pthread_mutex_lock(&memory->mutex);
  discharge(memory, array);
  array->donated = true;
  pthread_mutex_unlock(&memory->mutex);
}
