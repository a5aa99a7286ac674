// Tries each reading of a trace's URI against the file system.
#include "replay/answers/address.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "driver/uri.h"

// Everything here runs below the guard of the arena.

// Returns whether the file exists.
static bool locate(Arena *arena, Uri *uri) {
  uri->target = arena_printf(arena, "%s", path_expand_home(uri->target, (char[PATH_MAX]){0}));
  char *folder = *uri->target && *uri->target != '/' ? getcwd(NULL, 0) : NULL;
  if (folder) {
    arena_defer(arena, free, folder);
    uri->target = arena_printf(arena, "%s/%s", folder, uri->target);
  }
  return access(uri->target, F_OK) == 0;
}

static Status *read_address(Arena *arena, const char *text, Uri *uri) {
  Status *status = uri_parse(arena, text, uri);
  if (!status && locate(arena, uri)) return NULL;
  const char *start = strstr(text, "://");
  if (!start) return status;
  start += strlen("://");
  for (const char *end = strchr(start, '\0'); end; end = memrchr(start, '?', end - start)) {
    Uri literal = {.target = arena_printf(arena, "%.*s", (int)(end - start), start)};
    if (!locate(arena, &literal)) continue;
    status_free(status);
    TRY(uri_parse(arena, arena_printf(arena, "trace://%s", end), uri));
    uri->target = literal.target;
    return NULL;
  }
  return status;
}

static const char *format(Arena *arena, const Uri *uri) {
  const char *text = arena_printf(arena, "%s://%s", uri->scheme, uri_escape(arena, uri->target));
  for (size_t i = 0; i < uri->option_count; i++) {
    text = arena_printf(arena, "%s%c%s=%s", text, i ? '&' : '?',
                        uri_escape(arena, uri->options[i].name),
                        uri_escape(arena, uri->options[i].value));
  }
  return text;
}

typedef struct Anchoring {
  Arena *arena;
  const char **text;
} Anchoring;

static Status *anchor(void *argument) {
  const Anchoring *anchoring = argument;
  Uri uri;
  TRY(read_address(anchoring->arena, *anchoring->text, &uri));
  *anchoring->text = format(anchoring->arena, &uri);
  return NULL;
}

Status *address_anchor(Arena *arena, const char **uri) {
  return arena_guard(arena, anchor, &(Anchoring){arena, uri});
}
