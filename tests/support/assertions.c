// Compares a Status with what a test expects.
#include "tests/support/assertions.h"

#include <string.h>

void assert_status(Status *status, StatusCode code, const char *words, const char *file, int line) {
  cr_assert(status_code(status) == code && strstr(status_message(status), words),
            "%s:%d: expected %s \"%s\", got %s \"%s\"", file, line, status_code_name(code), words,
            status_code_name(status_code(status)), status_message(status));
  status_free(status);
}
