// Names the traces of a command's processes.
#include "api/environment.h"

#include <stdio.h>
#include <string.h>

Status *child_trace_path(const char *trace, int number, char **path) {
  const char *name = basename(trace);
  const char *extension = strrchr(name, '.');
  if (!extension || extension == name) extension = name + strlen(name);
  int length = number == 0 ? asprintf(path, "%s", trace)
                           : asprintf(path, "%.*s.child-%d%s", (int)(extension - trace), trace,
                                      number, extension);
  if (length >= 0) return NULL;
  *path = NULL;
  return status_out_of_memory();
}
