// Gives each of a process's plugins a tap, and a copy of its table that leads there.
#include "recorder/tap/ports.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "recorder/process.h"
#include "recorder/tap/download.h"
#include "recorder/tap/entry.h"
#include "recorder/tap/slots.h"

enum { PORT_COUNT = 4 };

typedef struct Port {
  GetApi *_Atomic plugin;  // NULL while the port is free.
  PJRT_Api *table;
  Tap tap;
} Port;

static Port ports[PORT_COUNT];
static pthread_mutex_t table_mutex = PTHREAD_MUTEX_INITIALIZER;

// The plugin's table may be longer or shorter than ours. Its version and extensions stay its own.
static void copy_table(Port *port, const PJRT_Api *api, void (*patch)(PJRT_Api *)) {
  Dl_info library;
  const char *path = dladdr(port->plugin, &library) ? library.dli_fname : "";
  if (api->pjrt_api_version.major_version != PJRT_API_MAJOR) {
    log_message("not recording %s: its PJRT API has the major version %d, and tpurr knows only %d",
                path, api->pjrt_api_version.major_version, PJRT_API_MAJOR);
    return;
  }
  port->table = malloc(api->struct_size);
  if (!port->table) {
    log_message("not recording %s: out of memory", path);
    return;
  }
  patch(memcpy(port->table, api, api->struct_size));
  tap_init(&port->tap, api, path);
  process_leave_mark(MARK_LOADED);
}

static const PJRT_Api *get_table(Port *port, void (*patch)(PJRT_Api *)) {
  const PJRT_Api *api = port->plugin();
  if (!api || !PJRT_HAS(api, pjrt_api_version)) return api;
  pthread_mutex_lock(&table_mutex);
  if (!port->table) copy_table(port, api, patch);
  bool is_tapped = port->table && port->tap.api == api;
  pthread_mutex_unlock(&table_mutex);
  return is_tapped ? port->table : api;
}

#define PORT 0
#define PORT_NAME(name) first_##name
#include "recorder/tap/port.inc"
#define PORT 1
#define PORT_NAME(name) second_##name
#include "recorder/tap/port.inc"
#define PORT 2
#define PORT_NAME(name) third_##name
#include "recorder/tap/port.inc"
#define PORT 3
#define PORT_NAME(name) fourth_##name
#include "recorder/tap/port.inc"

static GetApi *const entry_points[PORT_COUNT] = {first_get_api, second_get_api, third_get_api,
                                                 fourth_get_api};

void ports_finish(void) {
  for (Port *port = ports; port < ports + PORT_COUNT; port++) {
    downloads_drain(&port->tap);
    tap_finish(&port->tap);
  }
}

static void forget_parent(void) {
  table_mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  for (Port *port = ports; port < ports + PORT_COUNT; port++) {
    tap_init(&port->tap, port->tap.api, port->tap.path);
  }
}

static void watch_process(void) {
  pthread_atfork(NULL, NULL, forget_parent);
  atexit(ports_finish);
}

// The tap keeps pointers into the plugin, which therefore stays loaded.
static void pin(GetApi *plugin) {
  Dl_info library;
  if (dladdr(plugin, &library)) dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

GetApi *tpurr_tap(GetApi *plugin) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!process_variable(TAP_VARIABLE)) return plugin;
  pthread_once(&once, watch_process);
  for (int i = 0; i < PORT_COUNT; i++) {
    GetApi *occupant = NULL;
    if (atomic_compare_exchange_strong(&ports[i].plugin, &occupant, plugin)) pin(plugin);
    if (!occupant || occupant == plugin) return entry_points[i];
  }
  log_message("only the first %d PJRT plugins of a process are recorded", PORT_COUNT);
  return plugin;
}
