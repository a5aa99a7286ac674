// A dlsym that puts the tap in front of every PJRT plugin that a process looks up.
//
// Every process of a recorded command loads this file, so it needs only the C library.
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/attributes.h"
#include "recorder/tap/entry.h"

typedef void *Lookup(void *library, const char *name);

// Other libraries' constructors may run before any of ours would.
static Lookup *real_dlsym(void) {
  // Since glibc 2.34, and before that on x86-64 and on AArch64.
  static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"};
  static Lookup *_Atomic found;
  for (size_t i = 0; !found && i < COUNT_OF(versions); i++) {
    found = dlvsym(RTLD_NEXT, "dlsym", versions[i]);
  }
  return found;
}

// The tap lies beside this library.
static void *open_tap(void) {
  Dl_info self;
  if (!dladdr(open_tap, &self)) return NULL;
  char path[PATH_MAX];
  int folder_size = (int)(basename(self.dli_fname) - self.dli_fname);
  snprintf(path, sizeof path, "%.*s%s", folder_size, self.dli_fname, TAP_LIBRARY);
  return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

__attribute__((noinline)) static void *find_plugin(void *library, const char *name) {
  GetApi *plugin = real_dlsym()(library, name);
  if (!plugin) return NULL;
  int saved = errno;
  void *tap = open_tap();
  __typeof__(tpurr_tap) *wrap = tap ? real_dlsym()(tap, "tpurr_tap") : NULL;
  if (wrap) {
    plugin = wrap(plugin);
  } else {
    fprintf(stderr, "tpurr: not recording: %s\n", dlerror());
  }
  dlerror();
  errno = saved;
  return plugin;
}

// The real dlsym learns from its return address whose RTLD_NEXT and RTLD_DEFAULT are meant. The
// call must therefore be a jump, which is why this file is always optimised and never instrumented.
__attribute__((visibility("default"))) void *dlsym(void *restrict handle,
                                                   const char *restrict name) {
  bool is_plugin = handle != RTLD_NEXT && strcmp(name, "GetPjrtApi") == 0;
  void *plugin = is_plugin ? find_plugin(handle, name) : NULL;
  return plugin ? plugin : real_dlsym()(handle, name);
}
