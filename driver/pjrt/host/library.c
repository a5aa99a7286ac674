// Finds a plugin's table of functions, and makes sure that it can be used.
#include "driver/pjrt/host/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/path.h"
#include "driver/pjrt/call.h"

// From this version on, buffers are placed by memory and a launch can withhold a donation.
enum { OLDEST_MINOR = 40 };

typedef struct Library {
  void *handle;
  const PJRT_Api *api;
  uint64_t variables;  // Their digest.
  struct Library *next;
} Library;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Library *libraries;

// The order of the variables does not matter.
static uint64_t digest_variables(const Settings *settings) {
  uint64_t digest = 0;
  for (size_t i = 0; i < settings->variable_count; i++) {
    UriOption variable = settings->variables[i];
    digest += XXH3_64bits_withSeed(variable.value, strlen(variable.value),
                                   XXH3_64bits(variable.name, strlen(variable.name)));
  }
  return digest;
}

static Status *set_variables(const Settings *settings) {
  for (size_t i = 0; i < settings->variable_count; i++) {
    UriOption variable = settings->variables[i];
    if (setenv(variable.name, variable.value, true)) {
      return status_from_errno("set the variable \"%s\"", variable.name);
    }
  }
  return NULL;
}

static Status *check_table(const char *path, const PJRT_Api *api) {
  if (!api || !PJRT_HAS(api, PJRT_Error_GetCode) || !api->PJRT_Error_Destroy ||
      !api->PJRT_Error_Message || !api->PJRT_Error_GetCode) {
    return status_new(STATUS_INVALID_ARGUMENT,
                      "%s is not a PJRT plugin: GetPjrtApi gives no usable table", path);
  }
  PJRT_Api_Version version = api->pjrt_api_version;
  if (version.major_version == PJRT_API_MAJOR && version.minor_version >= OLDEST_MINOR) return NULL;
  return status_new(STATUS_FAILED_PRECONDITION,
                    "%s has version %d.%d of the PJRT C API; use a plugin of %d.%d or a later %d.x",
                    path, version.major_version, version.minor_version, PJRT_API_MAJOR,
                    OLDEST_MINOR, PJRT_API_MAJOR);
}

static bool is_in_this_library(const void *symbol) {
  Dl_info theirs;
  Dl_info ours;
  return dladdr(symbol, &theirs) && dladdr(&libraries, &ours) && theirs.dli_fbase == ours.dli_fbase;
}

static Status *open_library(const char *path, Library *library) {
  library->handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library->handle) {
    return status_new(STATUS_INVALID_ARGUMENT, "%s is not a library that can be loaded: %s", path,
                      dlerror());
  }
  __typeof__(GetPjrtApi) *get_api = dlsym(library->handle, "GetPjrtApi");
  if (!get_api) {
    return status_new(STATUS_INVALID_ARGUMENT, "%s is not a PJRT plugin: it has no GetPjrtApi",
                      path);
  }
  if (is_in_this_library(get_api)) {
    return status_new(STATUS_INVALID_ARGUMENT,
                      "%s cannot be its own back end; name another plugin, or use sim://", path);
  }
  library->api = get_api();
  return check_table(path, library->api);
}

static const Library *find_loaded(const char *path) {
  void *handle = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
  if (handle) dlclose(handle);
  const Library *library = libraries;
  while (library && library->handle != handle) {
    library = library->next;
  }
  return library;
}

// A plugin is never unloaded, since its threads may outlive its clients.
static Status *load(const char *path, const Settings *settings, const PJRT_Api **api) {
  Library library = {.variables = digest_variables(settings), .next = libraries};
  const Library *loaded = find_loaded(path);
  if (loaded) {
    *api = loaded->api;
    if (loaded->variables == library.variables) return NULL;
    return status_new(STATUS_FAILED_PRECONDITION,
                      "this process has loaded %s with other env options, and a plugin reads them "
                      "only once; use a process for each, or xla.FLAG options",
                      path);
  }
  TRY(set_variables(settings));
  TRY(open_library(path, &library));
  TRY(status_wrap(PJRT_CALL(library.api, Plugin_Initialize, &(PJRT_Plugin_Initialize_Args){0}),
                  "initialise the plugin"));
  Library *kept = malloc(sizeof *kept);
  if (!kept) return status_out_of_memory();
  *kept = library;
  libraries = kept;
  *api = library.api;
  return NULL;
}

// Without a slash, dlopen() would search for the name.
static Status *make_absolute(const char *path, char absolute[PATH_MAX]) {
  if (!*path) {
    return status_new(STATUS_INVALID_ARGUMENT, "name a plugin, as in pjrt:///path/libtpu.so");
  }
  const char *expanded = path_expand_home(path, (char[PATH_MAX]){0});
  return realpath(expanded, absolute) ? NULL : status_from_errno("find the plugin %s", path);
}

Status *library_load(const char *path, const Settings *settings, const PJRT_Api **api) {
  char absolute[PATH_MAX];
  TRY(make_absolute(path, absolute));
  pthread_mutex_lock(&mutex);
  Status *status = load(absolute, settings, api);
  pthread_mutex_unlock(&mutex);
  return status;
}

Status *library_examine(const char *path, PJRT_Api_Version *version) {
  char absolute[PATH_MAX];
  TRY(make_absolute(path, absolute));
  Library library = {0};
  TRY(open_library(absolute, &library));
  *version = library.api->pjrt_api_version;
  return NULL;
}
