// The table of URI schemes: the only place that knows every back end.
#include "api/schemes.h"

#include <string.h>

#include "api/outline.h"
#include "driver/grpc/client.h"
#include "simulator/device/simulator.h"

static Status *open_plugin(const Uri *uri, Driver **driver) {
  return host_open(uri, outline_read_program, driver);
}

static const struct {
  const char *name;
  Status *(*open)(const Uri *uri, Driver **driver);
} schemes[] = {
    {"sim", simulator_open},
    {"grpc", remote_driver_open},
    {"pjrt", open_plugin},
};

static Status *open_parsed(const Uri *uri, Driver **driver) {
  for (size_t i = 0; i < COUNT_OF(schemes); i++) {
    if (strcmp(uri->scheme, schemes[i].name) == 0) {
      return schemes[i].open(uri, driver);
    }
  }
  return status_new(STATUS_INVALID_ARGUMENT,
                    "unknown scheme \"%s\"; use sim://, grpc:// or pjrt://", uri->scheme);
}

Status *driver_open(const char *uri, Driver **driver) {
  Arena arena = {0};
  Uri parsed;
  Status *status = uri_parse(&arena, uri, &parsed);
  if (!status) status = status_wrap(open_parsed(&parsed, driver), "open %s", uri);
  arena_release(&arena);
  return status;
}
