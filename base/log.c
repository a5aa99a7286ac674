// Lines on stderr.
#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

void log_message(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  flockfile(stderr);
  fputs("tpurr: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  funlockfile(stderr);
  va_end(arguments);
}

void log_failure(Status *status) {
  if (status) log_message("%s", status_message(status));
  status_free(status);
}
