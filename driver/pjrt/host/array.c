// Arrays, and the PJRT buffers that they hold.
#include "driver/pjrt/host/array.h"

#include <stdlib.h>
#include <string.h>

#include "driver/pjrt/host/buffer.h"
#include "driver/pjrt/host/layout.h"

// A job that has borrowed a buffer keeps it when another stream replaces it.
typedef struct Contents {
  atomic_int references;
  bool permuted;
  const PJRT_Api *api;
  PJRT_Buffer *buffer;
} Contents;

static void contents_release(void *argument) {
  Contents *contents = argument;
  if (!contents || --contents->references > 0) return;
  host_buffer_destroy(contents->api, contents->buffer);
  free(contents);
}

Status *host_find_memory_kind(const Host *host, const char *kind, int *position) {
  for (*position = 0; (size_t)*position < host->info->n_memory_kind; ++*position) {
    if (!kind || !*kind || strcmp(kind, host->info->memory_kind[*position]) == 0) return NULL;
  }
  return status_new(STATUS_INVALID_ARGUMENT, "the plugin's devices have no memory of kind \"%s\"",
                    kind);
}

PJRT_Memory *host_memory_of(const Host *host, const Array *array) {
  return host->memories[array->core * host->info->n_memory_kind + array->memory_kind];
}

// `strides` count elements, and may be NULL.
static Status *create(const Port *port, bool typed, const int64_t *strides, Object *object) {
  int rank = port->shape.rank;
  Array *array = object->value = malloc(sizeof *array + sizeof(int64_t) * rank * (strides ? 2 : 1));
  if (!array) return status_out_of_memory();
  *array = (Array){
      .shape = {port->shape.type, rank, array->storage},
      .typed = typed,
      .wire_strides = strides ? array->storage + rank : NULL,
      .core = object->core,
      .memory_kind = port->memory_kind,
  };
  for (int i = 0; i < rank; i++) {
    array->storage[i] = port->shape.dims[i];
    if (strides) array->storage[rank + i] = strides[i] * (int64_t)type_bytes(port->shape.type);
  }
  return NULL;
}

Status *host_array_create(const Port *port, Object *object) {
  return create(port, true, NULL, object);
}

Status *host_array_allocate(const Host *host, const AllocateRequest *request, Object *object) {
  if (request->region != MEMORY_REGION__HBM) {
    return status_new(STATUS_INVALID_ARGUMENT, "unknown memory region %d", request->region);
  }
  Port port = {.shape = {TYPE_U8, 1, &request->num_bytes}};
  TRY(host_find_memory_kind(host, request->memory_kind, &port.memory_kind));
  if (request->size_case == ALLOCATE_REQUEST__SIZE_NUM_BYTES) {
    TRY(status_wrap(shape_check(port.shape), "invalid size"));
    return create(&port, false, NULL, object);
  }
  int64_t strides[SHAPE_MAX_RANK];
  int64_t row_major[SHAPE_MAX_RANK];
  bool shaped = request->size_case == ALLOCATE_REQUEST__SIZE_SHAPE;
  TRY(shape_from_proto(shaped ? request->shape : NULL, &port.shape));
  TRY(shape_strides_from_proto(request->shape, port.shape, strides));
  shape_row_major_strides(port.shape, row_major);
  bool in_order = memcmp(strides, row_major, port.shape.rank * sizeof *strides) == 0;
  return create(&port, true, in_order ? NULL : strides, object);
}

void host_array_free(Array *array) {
  contents_release(array->contents);
  free(array);
}

// Clients stand in any empty array for a token.
bool host_array_fits(const Array *array, Shape shape) {
  bool by_size = !array->typed || array->shape.type == TYPE_TOKEN || shape.type == TYPE_TOKEN;
  return by_size ? shape_bytes(array->shape) == shape_bytes(shape)
                 : shape_equal(array->shape, shape);
}

Status *host_array_assign(Host *host, Array *array, PJRT_Buffer *buffer, bool permuted) {
  Contents *contents = malloc(sizeof *contents);
  if (!contents) {
    host_buffer_destroy(host->api, buffer);
    return status_out_of_memory();
  }
  *contents = (Contents){1, permuted, host->api, buffer};
  pthread_mutex_lock(&host->mutex);
  Contents *previous = array->contents;
  array->contents = contents;
  pthread_mutex_unlock(&host->mutex);
  contents_release(previous);
  return NULL;
}

static Status *fill(Job *job, Array *array, Shape shape, const void *data) {
  PJRT_Buffer *buffer;
  TRY(host_buffer_from_copy(job->host, host_memory_of(job->host, array), shape, data, &buffer));
  return host_array_assign(job->host, array, buffer, false);
}

static Contents *borrow(Job *job, Array *array) {
  pthread_mutex_lock(&job->host->mutex);
  Contents *contents = array->contents;
  if (contents) contents->references++;
  pthread_mutex_unlock(&job->host->mutex);
  if (contents) arena_defer(job->arena, contents_release, contents);
  return contents;
}

Status *host_array_borrow(Job *job, Array *array, PJRT_Buffer **buffer, bool *permuted) {
  const Contents *contents;
  while (!(contents = borrow(job, array))) {
    TRY(fill(job, array, array->shape, ARENA_ARRAY(job->arena, char, shape_bytes(array->shape))));
  }
  *buffer = contents->buffer;
  *permuted = contents->permuted;
  return NULL;
}

// Gives an array that was allocated by size the shape of its use. It waits for the device.
static Status *retype(Job *job, Array *array, Shape shape) {
  PJRT_Buffer *buffer;
  Shape own;
  void *data;
  TRY(host_array_borrow(job, array, &buffer, &(bool){false}));
  TRY(host_buffer_shape(job->host->api, buffer, &own));
  if (shape_equal(own, shape)) return NULL;
  TRY(host_buffer_read_now(job, buffer, own, &data));
  return fill(job, array, shape, data);
}

Status *host_array_borrow_as(Job *job, Array *array, const Port *port, PJRT_Buffer **buffer) {
  bool permuted;
  if (!array->typed) TRY(retype(job, array, port->shape));
  TRY(host_array_borrow(job, array, buffer, &permuted));
  if (!permuted && !port->minor_to_major) return NULL;
  PJRT_Buffer *copy;
  TRY(host_layout_convert(job, *buffer, array->core, port, &copy));
  if (!copy) return NULL;
  TRY(host_array_assign(job->host, array, copy, true));
  return host_array_borrow(job, array, buffer, &permuted);
}
