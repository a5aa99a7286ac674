// Paths as users type them. Any thread may call this.
#pragma once

#include <limits.h>

// `path`, or `buffer` with the home folder in place of a leading "~/", which a shell leaves alone
// inside a URI or after an equals sign.
const char *path_expand_home(const char *path, char buffer[PATH_MAX]);
