// Lists a folder's traces.
#include "recorder/folder.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "recorder/reader.h"

typedef struct Listing {
  Arena *arena;
  const char *path;
  struct dirent **names;
  int name_count;
  TracePaths *traces;
} Listing;

// A trace that is damaged or too new counts, so that it is reported and not passed over.
static bool is_trace(const char *path) {
  struct stat file;
  if (stat(path, &file) != 0 || !S_ISREG(file.st_mode)) return false;
  if (fnmatch("*.trace", path, 0) == 0) return true;
  Trace *trace = NULL;
  Status *status = trace_open(path, &trace);
  StatusCode code = status_code(status);
  status_free(status);
  trace_close(trace);
  return code == STATUS_OK || code == STATUS_DATA_LOSS || code == STATUS_UNIMPLEMENTED;
}

static Status *collect(void *argument) {
  Listing *listing = argument;
  TracePaths *traces = listing->traces;
  if (listing->name_count < 0) {
    ARENA_APPEND(listing->arena, traces->paths, traces->count, listing->path);
    return NULL;
  }
  const char *separator = strchr(listing->path, 0)[-1] == '/' ? "" : "/";
  for (int i = 0; i < listing->name_count; i++) {
    const char *path =
        arena_printf(listing->arena, "%s%s%s", listing->path, separator, listing->names[i]->d_name);
    if (is_trace(path)) ARENA_APPEND(listing->arena, traces->paths, traces->count, path);
  }
  if (traces->count) return NULL;
  return status_new(STATUS_NOT_FOUND, "%s: the folder holds no traces", listing->path);
}

Status *trace_paths(Arena *arena, const char *path, TracePaths *traces) {
  *traces = (TracePaths){0};
  Listing listing = {.arena = arena, .path = path, .name_count = -1, .traces = traces};
  struct stat file;
  if (stat(path, &file) == 0 && S_ISDIR(file.st_mode)) {
    listing.name_count = scandir(path, &listing.names, NULL, versionsort);
    if (listing.name_count < 0) return status_from_errno("%s", path);
  }
  Status *status = arena_guard(arena, collect, &listing);
  for (int i = 0; i < listing.name_count; i++) {
    free(listing.names[i]);
  }
  free(listing.names);
  return status;
}

Status *trace_sibling_path(const char *trace, const char *kind, int number, char **path) {
  const char *name = basename(trace);
  const char *extension = strrchr(name, '.');
  if (!extension || extension == name) extension = name + strlen(name);
  int stem = (int)(extension - trace);
  if (asprintf(path, "%.*s.%s-%d%s", stem, trace, kind, number, extension) >= 0) return NULL;
  *path = NULL;
  return status_out_of_memory();
}
