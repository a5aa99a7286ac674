// Reads a threshold.
#include "cli/threshold.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

Status *threshold_parse(const char *text, double *threshold) {
  if (!text) return NULL;
  char *end = NULL;
  double percent = strtod(text, &end);
  const char *rest = end + strspn(end, " ");
  rest += *rest == '%';
  if (end == text || rest[strspn(rest, " \r\n")] || !isfinite(percent) || percent < 0) {
    return status_new(STATUS_INVALID_ARGUMENT,
                      "--threshold must be a percentage of at least 0, not \"%s\"", text);
  }
  *threshold = percent / 100;
  return NULL;
}
