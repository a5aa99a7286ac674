// Passes every call on to the wrapped driver, and shows it to the writer.
#include "recorder/shim.h"

#include <stdlib.h>

#include "base/clock.h"
#include "recorder/writer.h"

typedef struct Shim {
  Driver base;
  Driver *inner;
  Writer *writer;
} Shim;

typedef struct ShimStream {
  Stream base;
  Stream *inner;
  Writer *writer;
  Listener listener;
  uint32_t number;
} ShimStream;

static Status *call(Driver *driver, Call *call) {
  Shim *shim = (Shim *)driver;
  int64_t start = clock_now();
  Status *status = driver_call(shim->inner, call);
  writer_call(shim->writer, call, start, status);
  return status;
}

static void on_response(void *context, const StreamResponse *response, Bytes wire) {
  ShimStream *stream = context;
  writer_response(stream->writer, stream->number, response, wire);
  stream->listener.on_response(stream->listener.context, response, wire);
}

static Status *open_stream(Driver *driver, Listener listener, Stream **stream) {
  Shim *shim = (Shim *)driver;
  ShimStream *opened = malloc(sizeof *opened);
  if (!opened) return status_out_of_memory();
  *opened = (ShimStream){.base = {driver}, .writer = shim->writer, .listener = listener};
  int64_t start = clock_now();
  Status *status = driver_open_stream(shim->inner, (Listener){on_response, opened}, &opened->inner);
  if (status) {
    free(opened);
    return status;
  }
  opened->number = writer_open_stream(shim->writer, start);
  *stream = &opened->base;
  return NULL;
}

static void submit(Stream *base, const StreamRequest *request, Bytes wire) {
  ShimStream *stream = (ShimStream *)base;
  writer_request(stream->writer, stream->number, request, wire);
  stream_submit(stream->inner, request, wire);
}

static void close_stream(Stream *base) {
  ShimStream *stream = (ShimStream *)base;
  int64_t start = clock_now();
  stream_close(stream->inner);
  writer_close_stream(stream->writer, stream->number, start);
  free(stream);
}

static void destroy(Driver *driver) {
  Shim *shim = (Shim *)driver;
  driver_destroy(shim->inner);
  writer_destroy(shim->writer);
  free(shim);
}

static const DriverVtable vtable = {
    .call = call,
    .open_stream = open_stream,
    .submit = submit,
    .close_stream = close_stream,
    .destroy = destroy,
};

Status *shim_create(Driver *inner, const ShimOptions *options, Driver **shim) {
  Shim *created = malloc(sizeof *created);
  if (!created) return status_out_of_memory();
  *created = (Shim){.base = {&vtable}, .inner = inner};
  Status *status = writer_create(options, &created->writer);
  if (status) {
    free(created);
    return status;
  }
  *shim = &created->base;
  return NULL;
}

void shim_mark(Driver *shim, const char *mark) {
  writer_mark(((Shim *)shim)->writer, mark);
}

Status *shim_finish(Driver *shim) {
  return writer_finish(((Shim *)shim)->writer);
}
