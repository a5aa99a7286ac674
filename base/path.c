// Expands the home folder.
#include "base/path.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *path_expand_home(const char *path, char buffer[PATH_MAX]) {
  const char *home = getenv("HOME");
  if (!home || strncmp(path, "~/", 2) != 0) return path;
  return snprintf(buffer, PATH_MAX, "%s%s", home, path + 1) < PATH_MAX ? buffer : path;
}
