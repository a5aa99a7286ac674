// Decides which records reach which file.
#include "recorder/router.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "recorder/folder.h"
#include "recorder/pace.h"
#include "recorder/ring.h"

// A job that keeps stalling must not fill the disk. Signals are not counted.
enum { MOST_SLOW_DUMPS = 32 };

enum { DESCRIPTION_SIZE = PROGRAM_NAME_SIZE + 128 };

typedef enum Route { ROUTE_TRACE, ROUTE_LIVE, ROUTE_WINDOW, ROUTE_RING } Route;

// A file that is being written.
typedef struct Output {
  Store *store;
  Joiner *joiner;
} Output;

struct Router {
  TraceOptions options;
  Arena arena;  // Holds their texts.
  int64_t start_wall;
  Route route;
  Output trace;
  Notes notes;
  pthread_mutex_t mutex;  // Guards changes to `live`, and other threads' reading it.
  Live live;
  Excerpt window;
  Ring ring;
  Pace pace;
  int dump_number;
  int slow_dumps;
};

static Status *output_open(const TraceOptions *options, int64_t start_wall, Output *output) {
  TRY(store_create(options, start_wall, &output->store));
  Status *status = joiner_create(output->store, options->capture.payloads, &output->joiner);
  if (status) status_free(store_close(output->store, status));
  return status;
}

static Status *output_close(Output output, const Status *fault) {
  joiner_destroy(output.joiner);
  return store_close(output.store, fault);
}

static Status *copy_texts(void *argument) {
  Router *router = argument;
  const char **texts[] = {&router->options.path, &router->options.back_end, &router->options.job};
  for (size_t i = 0; i < COUNT_OF(texts); i++) {
    if (*texts[i]) *texts[i] = arena_printf(&router->arena, "%s", *texts[i]);
  }
  return NULL;
}

Status *router_create(const TraceOptions *options, int64_t start_wall, Router **router) {
  const CaptureOptions *capture = &options->capture;
  Router *created = malloc(sizeof *created);
  if (!created) return status_out_of_memory();
  *created = (Router){
      .options = *options,
      .start_wall = start_wall,
      .route = capture->window.launches ? ROUTE_LIVE : ROUTE_TRACE,
      .mutex = PTHREAD_MUTEX_INITIALIZER,
      .ring = {.limit = capture->ring.size},
      .pace = {.rule = capture->ring},
  };
  if (capture->ring.size) created->route = ROUTE_RING;
  Status *status = arena_guard(&created->arena, copy_texts, created);
  if (!status) status = notes_describe_process(&created->notes);
  if (!status) status = output_open(options, start_wall, &created->trace);
  if (status) router_destroy(created);
  *router = status ? NULL : created;
  return status;
}

// Takes the first name that is free, so that no dump replaces another.
static Status *open_dump(Router *router, char **path, Output *output) {
  TraceOptions options = router->options;
  options.overwrite = false;
  for (;;) {
    TRY(trace_sibling_path(router->options.path, "dump", ++router->dump_number, path));
    options.path = *path;
    Status *status = output_open(&options, router->start_wall, output);
    if (status_code(status) != STATUS_ALREADY_EXISTS) return status;
    status_free(status);
    free(*path);
  }
}

static void dump(Router *router, const char *cause) {
  char description[DESCRIPTION_SIZE];
  snprintf(description, sizeof description, "the flight recorder, %s", cause);
  char *path = NULL;
  Output output = {0};
  Status *status = open_dump(router, &path, &output);
  if (!status) {
    status = ring_write(&router->ring, description, &router->notes, output.store, output.joiner);
    if (!status) status = notes_store(&router->notes, output.store);
    if (!status) status = joiner_commit(output.joiner);
    status = status_first(status, output_close(output, status));
  }
  if (!status) log_message("wrote %s: %s", path, description);
  log_failure(status_wrap(status, "write the dump %s", path ? path : ""));
  free(path);
}

void router_dump(Router *router) {
  dump(router, "on a signal");
}

static Status *add_to_ring(Router *router, Bytes record) {
  TRY(ring_add(&router->ring, record));
  RecordType type = record_type(record);
  if (type != RECORD_REQUESTS && type != RECORD_RESPONSES) return NULL;
  SlowStep slow = {0};
  TRY(pace_follow(&router->pace, (const BatchRecord *)record.data, &slow));
  if (!slow.duration || router->slow_dumps == MOST_SLOW_DUMPS) return NULL;
  char cause[128];
  snprintf(cause, sizeof cause,
           "after a step of %" PRId64 " us, against a median of %" PRId64
           " us, that ended with entry %" PRId64,
           slow.duration / MICROSECOND, slow.median / MICROSECOND, slow.id);
  dump(router, cause);
  if (++router->slow_dumps == MOST_SLOW_DUMPS) {
    log_message("after %d slow steps, only a signal gives further dumps", MOST_SLOW_DUMPS);
  }
  return NULL;
}

static Status *open_window(Router *router, int64_t time_ns) {
  const CaptureWindow *window = &router->options.capture.window;
  char description[DESCRIPTION_SIZE];
  snprintf(description, sizeof description, "a window of launches %" PRId64 " to %" PRId64 " of %s",
           window->first, window->first + window->launches - 1,
           *window->program ? window->program : "any program");
  router->route = ROUTE_WINDOW;
  router->window =
      (Excerpt){&router->live, &router->notes, router->trace.store, router->trace.joiner};
  return excerpt_start(&router->window, description, time_ns);
}

// The only tensors that come before a window are the contents of the buffers that it starts with.
static Status *add_before_window(Router *router, Bytes record) {
  if (record_type(record) == RECORD_CHUNK && !((const ChunkRecord *)record.data)->of_program) {
    return joiner_add(router->trace.joiner, record);
  }
  pthread_mutex_lock(&router->mutex);
  Status *status = live_follow(&router->live, record);
  pthread_mutex_unlock(&router->mutex);
  return status;
}

static Status *add_text(Router *router, const TextRecord *record) {
  const char *text = record->texts + strlen(record->texts) + 1;
  if (record->type == RECORD_WINDOW) return open_window(router, record->time_ns);
  if (record->type == RECORD_GAP) return notes_add_gap(&router->notes, text, record->time_ns);
  return notes_set(&router->notes, record->texts, text);
}

Status *router_add(void *context, Bytes record) {
  Router *router = context;
  if (record_type(record) >= RECORD_NOTE) return add_text(router, (const TextRecord *)record.data);
  switch (router->route) {
    case ROUTE_LIVE: return add_before_window(router, record);
    case ROUTE_WINDOW: return excerpt_add(&router->window, record);
    case ROUTE_RING: return add_to_ring(router, record);
    default: return joiner_add(router->trace.joiner, record);
  }
}

Status *router_commit(Router *router) {
  if (router->notes.changed) TRY(notes_store(&router->notes, router->trace.store));
  router->notes.changed = false;
  return joiner_commit(router->trace.joiner);
}

Status *router_flush(Router *router) {
  if (router->route == ROUTE_RING) {
    TRY(ring_write(&router->ring, "the flight recorder, at the end", &router->notes,
                   router->trace.store, router->trace.joiner));
  }
  return router_commit(router);
}

Status *router_close(Router *router, const Status *fault) {
  pthread_mutex_lock(&router->mutex);
  live_clear(&router->live);
  pthread_mutex_unlock(&router->mutex);
  ring_clear(&router->ring);
  pace_clear(&router->pace);
  return output_close(router->trace, fault);
}

void router_destroy(Router *router) {
  if (!router) return;
  notes_clear(&router->notes);
  arena_release(&router->arena);
  pthread_mutex_destroy(&router->mutex);
  free(router);
}

typedef struct Listing {
  UnreadBuffer *buffers;  // NULL while they are only counted.
  size_t count;
} Listing;

static void list_if_unread(void *context, void *value) {
  Listing *listing = context;
  const LiveObject *object = value;
  if (!object->writer || object->contents.data || live_has_failed(object)) return;
  if (listing->buffers) {
    listing->buffers[listing->count] = (UnreadBuffer){object->handle, object->writer};
  }
  listing->count++;
}

Status *router_list_unread(Router *router, Arena *arena, UnreadBuffer **buffers, size_t *count) {
  Listing listing = {0};
  pthread_mutex_lock(&router->mutex);
  live_each(&router->live, list_if_unread, &listing);
  listing = (Listing){arena_try_alloc(arena, listing.count, sizeof *listing.buffers)};
  if (listing.buffers) live_each(&router->live, list_if_unread, &listing);
  pthread_mutex_unlock(&router->mutex);
  *buffers = listing.buffers;
  *count = listing.count;
  return listing.buffers ? NULL : status_out_of_memory();
}
