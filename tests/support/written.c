// Streams into memory.
#include "tests/support/written.h"

#include <stdlib.h>
#include <string.h>

#include "tests/support/assertions.h"
#include "tests/support/builder.h"

static char *buffer;
static size_t size;

FILE *written_start(void) {
  FILE *stream = open_memstream(&buffer, &size);
  cr_assert(stream);
  return stream;
}

const char *written_finish(FILE *stream) {
  cr_assert_eq(fclose(stream), 0);
  arena_defer(test_arena(), free, buffer);
  return buffer;
}

static void release_json(void *value) {
  json_decref(value);
}

json_t *json_keep(json_t *value) {
  cr_assert(value, "it is not JSON");
  arena_defer(test_arena(), release_json, value);
  return value;
}

size_t count_of(const char *text, const char *words) {
  size_t count = 0;
  for (; (text = strstr(text, words)); text++) {
    count++;
  }
  return count;
}

void assert_has(const char *text, const char *words) {
  cr_assert(strstr(text, words), "\"%s\" is not in:\n%s", words, text);
}
